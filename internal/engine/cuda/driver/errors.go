//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"fmt"
	"reflect"

	"github.com/nasgpu/nasgpu/engine"
)

// Faults that the headers of CUDA 12.0 do not name.
const (
	errorContained        = 226
	errorTensorMemoryLeak = 721
)

// check turns the result of a driver call into an error that begins with what was being done.
func check(doing string, result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	cause := fmt.Sprintf("CUDA error %d", result)
	var text *C.char
	if C.cuGetErrorString(result, &text) == C.CUDA_SUCCESS && text != nil {
		cause += ", " + C.GoString(text)
	}
	switch result {
	case C.CUDA_ERROR_OUT_OF_MEMORY:
		return fmt.Errorf("%s: %w", doing, engine.ErrNoMemory)
	case C.CUDA_ERROR_ILLEGAL_ADDRESS, C.CUDA_ERROR_LAUNCH_TIMEOUT, C.CUDA_ERROR_ASSERT,
		C.CUDA_ERROR_HARDWARE_STACK_ERROR, C.CUDA_ERROR_ILLEGAL_INSTRUCTION, C.CUDA_ERROR_MISALIGNED_ADDRESS,
		C.CUDA_ERROR_INVALID_ADDRESS_SPACE, C.CUDA_ERROR_INVALID_PC, C.CUDA_ERROR_LAUNCH_FAILED,
		C.CUDA_ERROR_ECC_UNCORRECTABLE, C.CUDA_ERROR_NVLINK_UNCORRECTABLE, C.CUDA_ERROR_EXTERNAL_DEVICE,
		C.CUDA_ERROR_CONTEXT_IS_DESTROYED, C.CUDA_ERROR_DEINITIALIZED, C.CUDA_ERROR_UNKNOWN,
		C.CUDA_ERROR_MPS_CLIENT_TERMINATED, errorContained, errorTensorMemoryLeak:
		return fmt.Errorf("%s: %w (%s)", doing, engine.ErrDeviceLost, cause)
	case C.CUDA_ERROR_DEVICE_UNAVAILABLE:
		cause += "; another process may hold the card in exclusive mode: see nvidia-smi"
	case C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
		cause += "; driver mismatch: the driver is older than these kernels, so upgrade it"
	case C.CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
		cause += "; the driver's libnvidia-ptxjitcompiler is missing, so reinstall the driver"
	}
	return fmt.Errorf("%s: %s", doing, cause)
}

// wrap is check for a call made through gorgonia.org/cu, whose errors are the driver's
// numbers in a type that it does not export.
func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	if v := reflect.ValueOf(err); v.CanInt() {
		return check(doing, C.CUresult(v.Int()))
	}
	return fmt.Errorf("%s: %w", doing, err)
}
