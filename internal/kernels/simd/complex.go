package simd

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A Complex is the complex product C (M, N) = A (M, K) times the conjugate of B (K, N), with N a
// multiple of Lanes. A number is a word of two bfloat16, or a float32 with its imaginary part elsewhere.
type Complex struct {
	A, B, C             unsafe.Pointer
	M, N, K             int
	ARow, AStep         int // to the next m and the next k
	BStep, CRow         int
	AImag, BImag, CImag int // from a float32 real part to its imaginary part
	// Stream sends C straight to memory, which is faster if another core will read it or has lately.
	// Its vectors must then be aligned, and an atomic operation must follow before that core reads.
	Stream bool
	Next   Next
}

// MultiplyComplex computes c.
func (k Kernels) MultiplyComplex(c *Complex) {
	paced := *c
	paced.Next.paceProduct(k, ints.CeilDiv(c.M, 12)*c.N/k.ISA.Lanes(), c.K)
	k.complex(&paced)
}

func (k Kernels) complexGo(c *Complex) {
	for m := range c.M {
		for n := 0; n < c.N; n += len(block{}) {
			var re, im block
			for i := range c.K {
				x, y := k.loadComplex(unsafe.Add(c.A, m*c.ARow+i*c.AStep), c.AImag, 0)
				u, v := k.complexBlock(unsafe.Add(c.B, i*c.BStep+4*n), c.BImag)
				for j := range re {
					re[j] += x*u[j] + y*v[j]
					im[j] += y*u[j] - x*v[j]
				}
			}
			for j := range re {
				k.storeComplex(unsafe.Add(c.C, m*c.CRow), c.CImag, n+j, re[j], im[j])
			}
		}
	}
}

func (k Kernels) complexBlock(p unsafe.Pointer, imag int) (re, im block) {
	if !k.BF16 {
		return *(*block)(p), *(*block)(unsafe.Add(p, imag))
	}
	for j := range re {
		re[j], im[j] = k.loadComplex(p, imag, j)
	}
	return re, im
}
