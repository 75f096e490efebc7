//go:build gpu

package driver

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>
#include <dlfcn.h>

// start returns the loader's complaint, or NULL and the result of cuInit.
static const char *start(int *result) {
	void *library = dlopen("libcuda.so.1", RTLD_NOW);
	if (!library) return dlerror();
	*result = nasgpu_start_driver(library);
	return NULL;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"
)

// oldestDriver is CUDA 12.0, in the form of cuDriverGetVersion. It came with driver 525.
const oldestDriver = 12000

// ErrNoGPU is wrapped by the error of a machine that has no NVIDIA driver or no card, as opposed to a broken one.
var ErrNoGPU = errors.New("no GPU")

// An noGPUError is an ErrNoGPU that says only what is missing.
type noGPUError struct{ error }

func (noGPUError) Unwrap() error { return ErrNoGPU }

// start opens the driver. The driver allows one attempt in a process.
var start = sync.OnceValue(func() error {
	runtime.LockOSThread() // the loader's complaint belongs to the thread
	defer runtime.UnlockOSThread()
	var result C.int
	if complaint := C.start(&result); complaint != nil {
		return noGPUError{fmt.Errorf("no NVIDIA driver was found (%s); "+
			"install driver 525 or later, or start the container with --gpus all",
			C.GoString(complaint))}
	}
	if result != C.CUDA_SUCCESS {
		return startError(C.CUresult(result))
	}
	if cu.Version() < oldestDriver {
		return fmt.Errorf("the NVIDIA driver supports CUDA %s but nasgpu needs 12.0; install driver 525 or later", Version())
	}
	return nil
})

// startError gives the cause and remedy of a failed cuInit.
func startError(result C.CUresult) error {
	var advice string
	switch result {
	case C.CUDA_ERROR_NO_DEVICE:
		return noGPUError{errors.New("the NVIDIA driver sees no card; " +
			"check nvidia-smi and CUDA_VISIBLE_DEVICES, or start the container with --gpus all")}
	case C.CUDA_ERROR_INVALID_DEVICE:
		advice = "CUDA_VISIBLE_DEVICES is not a valid list of GPUs; correct or unset it"
	case C.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
		advice = "driver mismatch: libcuda.so.1 and the NVIDIA kernel module are of different versions; " +
			"reboot if the driver was just upgraded, or else reinstall it"
	case C.CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
		advice = "driver mismatch: libcuda.so.1 is newer than the kernel module and this GPU has no forward compatibility; " +
			"reboot if the driver was just upgraded, or else remove the cuda-compat package or upgrade the host's driver"
	case C.CUDA_ERROR_STUB_LIBRARY:
		advice = "libcuda.so.1 is the CUDA toolkit's stub, not a driver; take the stubs folder out of LD_LIBRARY_PATH"
	case C.CUDA_ERROR_SYSTEM_NOT_READY:
		advice = "the GPUs are not ready; start nvidia-fabricmanager, in the same version as the driver"
	default:
		advice = "the NVIDIA driver did not start; check nvidia-smi, then reload the nvidia_uvm module or reboot"
	}
	return fmt.Errorf("%s (CUDA error %d)", advice, result)
}

// Version returns the newest CUDA that the driver supports, such as "13.0",
// or "" before Cards or Open has found a driver.
func Version() string {
	v := cu.Version()
	if v <= 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", v/1000, v%1000/10)
}
