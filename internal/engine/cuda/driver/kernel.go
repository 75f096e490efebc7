//go:build gpu

package driver

/*
#include <cuda.h>

// launch stands in for gorgonia.org/cu's Launch, which assigns Go pointers in uninitialised C memory.
// The garbage collector's write barrier then follows whatever was there, and can crash the program.
static CUresult launch(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
		unsigned shared, CUstream stream, uint64_t *words, int n) {
	void *arguments[n + 1];
	for (int i = 0; i < n; i++) arguments[i] = &words[i];
	arguments[n] = NULL;
	return cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, stream, arguments, NULL);
}
*/
import "C"

import (
	"fmt"
	"math"
	"strings"
	"unsafe"

	"gorgonia.org/cu"
)

// A Module is a set of kernels on a card.
type Module struct {
	card   *Card
	module cu.Module
	ptx    string
}

// Load compiles PTX for the card. The driver keeps the result on disk for the next process.
func (c *Card) Load(ptx string) (*Module, error) {
	m := &Module{card: c, ptx: ptx}
	err := c.BetweenCaptures(func() (err error) {
		m.module, err = cu.LoadData(ptx)
		return err
	})
	if err != nil {
		return nil, wrap(fmt.Sprintf("loading kernels on cuda:%d", c.Ordinal), err)
	}
	return m, nil
}

// Close unloads the module, whose kernels must have finished.
func (m *Module) Close() error {
	return wrap("unloading kernels", m.card.BetweenCaptures(m.module.Unload))
}

// A Kernel is a function of a module. Several streams may launch it at once.
type Kernel struct {
	name     string
	function C.CUfunction
	arity    int
}

// Kernel finds a kernel and allows it all of the card's shared memory.
func (m *Module) Kernel(name string) (Kernel, error) {
	doing := "finding kernel " + name
	function, err := m.module.Function(name)
	if err != nil {
		return Kernel{}, wrap(doing, err)
	}
	static, err := function.Attribute(C.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
	if err != nil {
		return Kernel{}, wrap(doing, err)
	}
	raw := *(*C.CUfunction)(unsafe.Pointer(&function)) // its only field, which is not exported
	dynamic := m.card.SharedMemory - static
	result := C.cuFuncSetAttribute(raw, C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(dynamic))
	_, parameters, _ := strings.Cut(m.ptx, ".entry "+name+"(")
	parameters, _, _ = strings.Cut(parameters, ")")
	return Kernel{name, raw, strings.Count(parameters, ".param ")}, check(doing, result)
}

// A Dim is the size of a grid or block. A Y or Z of 0 means 1.
type Dim struct{ X, Y, Z int }

// Launch queues a kernel. Each argument is widened to 8 bytes: a Ptr to a pointer,
// an integer or bool to a long long, a float to a double.
func (s *Stream) Launch(k Kernel, grid, block Dim, sharedBytes int, args ...any) error {
	if len(args) != k.arity { // the driver would read past them
		return fmt.Errorf("launching %s: it takes %d arguments, not %d", k.name, k.arity, len(args))
	}
	words := make([]uint64, len(args))
	for i, arg := range args {
		var ok bool
		if words[i], ok = widen(arg); !ok {
			return fmt.Errorf("launching %s: argument %d is a %T, which a kernel cannot take", k.name, i, arg)
		}
	}
	result := C.launch(k.function, C.uint(grid.X), C.uint(max(grid.Y, 1)), C.uint(max(grid.Z, 1)),
		C.uint(block.X), C.uint(max(block.Y, 1)), C.uint(max(block.Z, 1)),
		C.uint(sharedBytes), s.c(), (*C.uint64_t)(unsafe.SliceData(words)), C.int(len(words)))
	if result != C.CUDA_SUCCESS {
		action := fmt.Sprintf("launching %s (grid %v, block %v, %d bytes shared)", k.name, grid, block, sharedBytes)
		return check(action, result)
	}
	return nil
}

func widen(arg any) (word uint64, ok bool) {
	switch v := arg.(type) {
	case Ptr:
		return uint64(v), true
	case int:
		return uint64(v), true
	case int64:
		return uint64(v), true
	case uint32:
		return uint64(v), true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case float32:
		return math.Float64bits(float64(v)), true
	case float64:
		return math.Float64bits(v), true
	}
	return 0, false
}
