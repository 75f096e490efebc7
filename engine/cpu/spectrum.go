package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// cachedBytes is the largest spectrum that is written through the cache. Threads write a spectrum by images and read it
// by frequencies, and writing a line that another core holds can be ten times slower than writing to memory.
const cachedBytes = 256 << 10

// A spectrum holds a complex matrix for each frequency, with a row for each tile or kernel. Distances are in bytes.
type spectrum struct {
	at                   unsafe.Pointer
	frequency, row, imag int
	stream               bool // its stores bypass the cache
}

func (s spectrum) of(frequency int) unsafe.Pointer { return unsafe.Add(s.at, frequency*s.frequency) }

func (s spectrum) prefetch(frequency int) simd.Region {
	return simd.Rows{At: s.at, Stride: s.frequency}.Prefetch(frequency, 1, s.frequency)
}

// A spectralProduct is, at each frequency, c (m, n) = a (m, depth) times the conjugate of b (depth, n).
type spectralProduct struct {
	kernels     simd.Kernels
	y, x        axis
	c, a, b     spectrum
	m, n, depth int
	transposed  bool      // a is stored as its transpose
	adjoint     bool      // b is stored as its conjugate transpose; only with three products
	three       bool      // Karatsuba's real products, in place of four
	work        simd.Rows // private memory for those
}

// threeProductsPay reports whether splitting a product's operands costs less than it saves.
func threeProductsPay(k simd.Kernels, m, n, depth int) bool {
	const deepest = 4096 // Beyond it, a panel of the second operand outgrows the cache.
	return k.BF16 && min(m, n, depth) >= 32 && depth%2 == 0 && depth <= deepest
}

func (f fourier) product(c, a, b spectrum, m, n, depth int) spectralProduct {
	p := spectralProduct{kernels: f.kernels, y: f.y, x: f.x, c: c, a: a, b: b, m: m, n: n, depth: depth}
	if p.three = threeProductsPay(f.kernels, m, n, depth); p.three {
		p.work = f.private(simd.KaratsubaBytes(m, n, depth))
	}
	return p
}

// multiply writes the first rows of one frequency's product, laid out like c.
func (p *spectralProduct) multiply(worker, frequency int, to unsafe.Pointer, rows int, next simd.Next) {
	weight := p.weight(frequency)
	if weight == 0 {
		zero(to, rows*p.c.row)
		return
	}
	args := simd.Complex{
		A: p.a.of(frequency), B: p.b.of(frequency), C: to, M: rows, N: p.n, K: p.depth, Next: next, Stream: p.c.stream,
		ARow: p.a.row, AStep: 4, BStep: p.b.row, CRow: p.c.row, AImag: p.a.imag, BImag: p.b.imag, CImag: p.c.imag,
	}
	if p.transposed {
		args.ARow, args.AStep = args.AStep, args.ARow
	}
	if p.three {
		p.kernels.MultiplyKaratsuba(&simd.Karatsuba{Complex: args, Adjoint: p.adjoint, Work: p.work.Row(worker)})
	} else {
		p.kernels.MultiplyComplex(&args)
	}
	if weight != 1 {
		p.kernels.Blend(&simd.Blend{A: to, B: to, Y: to, Count: 2 * rows * p.n, ScaleA: weight})
	}
}

// weight returns how much a frequency counts in the inverse transform. A spectrum holds each (u, v) and (u, -v) for
// positive u and v. An odd period has the frequency pi, which is also -pi: there, the second only repeats the first
// and needs no product. The frequency (pi, pi) is its own conjugate, and so counts half.
func (p *spectralProduct) weight(frequency int) float32 {
	u, v, mate := frequency/2/p.y.frequencies(), frequency/2%p.y.frequencies(), frequency%2 == 1
	uIsPi, vIsPi := 2*u+1 == p.x.period, 2*v+1 == p.y.period
	switch {
	case mate && (uIsPi || vIsPi):
		return 0
	case uIsPi && vIsPi:
		return 0.5
	default:
		return 1
	}
}
