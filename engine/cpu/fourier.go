package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/kernels/simd"
)

// An axis is how one side of a map is cut into tiles and transformed.
type axis struct {
	tiles, tile int // tile is the outputs in each
	halo        int // further inputs that a tile needs on each side
	period      int // of the transform; even
}

// newAxis cuts a side into at most the given number of tiles. A single tile needs no halo,
// and only half a kernel of zeros, which serve both of its ends.
func newAxis(side, kernel, tiles int) axis {
	tile := ceilDiv(side, tiles)
	if tile == side {
		return axis{1, side, 0, roundUp(side+kernel/2, 2)}
	}
	return axis{ceilDiv(side, tile), tile, kernel / 2, roundUp(tile+kernel-1, 2)}
}

// window returns the length of a tile of the input, or of the output.
func (a axis) window(input bool) int {
	if input {
		return a.tile + 2*a.halo
	}
	return a.tile
}

// cachedBytes is the largest spectrum that is written through the cache. Threads write a spectrum by images and
// read it by frequencies, and writing a line that another core holds can be ten times slower than writing to memory.
const cachedBytes = 256 << 10

// A spectrum holds a complex matrix for each frequency, with a row for each tile or kernel. Distances are in bytes.
type spectrum struct {
	at                   unsafe.Pointer
	frequency, row, imag int
	stream               bool // its stores bypass the cache
}

func (s spectrum) of(frequency int) unsafe.Pointer { return unsafe.Add(s.at, frequency*s.frequency) }

func (s spectrum) soon(frequency int) simd.Region {
	return simd.Rows{At: s.at, Stride: s.frequency}.Soon(frequency, 1, s.frequency)
}

// A fourier is a convolution computed as one complex matrix product per frequency.
type fourier struct {
	*compiler
	of                 *plan.Conv
	y, x               axis
	tiles, frequencies int // tiles of one image
}

func (c *compiler) fourier(s *plan.Conv, t tiling) fourier {
	y, x := newAxis(s.X.H, s.KH, t.down), newAxis(s.X.W, s.KW, t.across)
	return fourier{c, s, y, x, y.tiles * x.tiles, y.period * x.period / 2}
}

// spectrum takes memory for some matrices. They lie an odd number of cache lines apart, and so in different sets.
func (f fourier) spectrum(from *space, matrices, rows, channels int) spectrum {
	s := spectrum{row: 2 * channels * f.kernels.ElementBytes(), imag: 4 * channels}
	s.frequency = (ceilDiv(rows*s.row, cacheLine) | 1) * cacheLine
	s.at, s.stream = from.take(matrices*s.frequency), matrices*s.frequency > cachedBytes
	return s
}

func (f fourier) mapSpectrum(from *space, v plan.View) spectrum {
	return f.spectrum(from, f.frequencies, v.N*f.tiles, v.C)
}

// maps returns the transform between a view and a spectrum. An input's tiles have halos.
func (f fourier) maps(v, add plan.View, s spectrum, input bool) *transform {
	y, x := f.y, f.x
	if !input {
		y.halo, x.halo = 0, 0
	}
	return &transform{compiler: f.compiler, format: f.kernels, count: f.batch, maps: f.grid(v), addend: f.grid(add), spectrum: s, y: y, x: x}
}

// weights returns the transform between count kernels and a spectrum.
func (f fourier) weights(kernels grid, count int, s spectrum) *transform {
	kernels.h, kernels.w, kernels.row = f.of.KH, f.of.KW, f.of.KW*kernels.pixel
	return &transform{
		compiler: f.compiler, format: f.kernels.Float(), count: exactly(count), maps: kernels, spectrum: s,
		y: axis{1, kernels.h, 0, f.y.period}, x: axis{1, kernels.w, 0, f.x.period},
	}
}

const (
	mapsKind     = "Fourier transform of maps"
	weightsKind  = "Fourier transform of weights"
	productsKind = "Fourier products"
)

// forward is Y = X times the conjugate of W. It keeps X's spectrum for the backward pass.
func (f fourier) forward() {
	s, k, kept := f.of, f.kernels, &f.scratch
	if s.Training {
		kept, f.replaces = &f.keep, true
	}
	in, out, lanes := s.X.C, s.Y.C, k.ISA.Lanes()
	x, y := f.mapSpectrum(kept, s.X), f.mapSpectrum(&f.scratch, s.Y)
	w := f.spectrum(f.derived(s.Training), f.frequencies, in, out)
	weights, transposed := f.matrix(engine.Weights, s.W), f.scratch.rows(s.KH*s.KW*in, 4*out)
	f.prepare(weightsKind, exactly(s.KH*s.KW*in/lanes), func(_, i int) {
		k.Transpose(&simd.Pack{From: shifted(weights, 4*i*lanes), To: transposed.From(i * lanes), Rows: out, Columns: lanes})
	})
	f.prepare(f.weights(grid{at: transposed.At, c: out, image: transposed.Stride, pixel: in * transposed.Stride}, in, w).analysis(weightsKind))
	f.add(f.maps(s.X, plan.View{}, x, true).analysis(mapsKind))
	f.add(productsKind, exactly(f.frequencies), func(_, i int) {
		f.multiply(y.of(i), y, x, w, i, f.batch()*f.tiles, out, in, false, simd.Next{x.soon(i + 1), w.soon(i + 1)})
	})
	f.add(f.maps(s.Y, s.Add, y, false).synthesis(mapsKind))
}

// backward is DX = DY times W, and DW = X times the conjugate of DY. Turning the kernels half round
// conjugates their spectra, which gives both the form of the forward product. Each overwrites
// the spectrum that it is the gradient of, while that is still in the cache.
func (f fourier) backward(g *plan.ConvGrad) {
	s, kept := f.of, f.space(f.of.Keep)
	in, out, rows := s.X.C, s.Y.C, s.X.N*f.tiles
	x, dy := f.mapSpectrum(&kept, s.X), f.mapSpectrum(&f.scratch, g.DY)
	w := f.spectrum(&f.scratch, f.frequencies, out, in)
	spare, dw := f.private(w.frequency), w
	dw.stream = false
	turned := func(r engine.Region) *transform {
		m := f.matrix(r, s.W)
		return f.weights(grid{at: simd.Offset(m.At, m.Stride-4*in), c: in, image: m.Stride, pixel: -4 * in}, out, w)
	}
	if g.DX.Present() {
		f.add(turned(engine.Weights).analysis(weightsKind))
	}
	f.add(f.maps(g.DY, plan.View{}, dy, false).analysis(mapsKind))
	f.add(productsKind, exactly(f.frequencies), func(worker, i int) {
		f.multiply(spare.Row(worker), dw, dy, x, i, out, in, rows, true, simd.Next{w.soon(i), x.soon(i + 1)})
		if g.DX.Present() {
			f.multiply(x.of(i), x, dy, w, i, rows, in, out, false, simd.Next{dy.soon(i + 1)})
		}
		copy(slice[byte](w.of(i), w.frequency), slice[byte](spare.Row(worker), w.frequency))
	})
	f.add(turned(engine.Gradients).synthesis(weightsKind))
	if g.DX.Present() {
		f.add(f.maps(g.DX, g.Add, x, true).synthesis(mapsKind))
	}
}

// multiply writes one frequency's product of a (m, depth) or its transpose and b (depth, n), laid out like c.
func (f fourier) multiply(to unsafe.Pointer, c, a, b spectrum, frequency, m, n, depth int, transpose bool, next simd.Next) {
	p := simd.Complex{
		A: a.of(frequency), B: b.of(frequency), C: to, M: m, N: n, K: depth, Next: next, Stream: c.stream,
		ARow: a.row, AStep: 4, BStep: b.row, CRow: c.row, AImag: a.imag, BImag: b.imag, CImag: c.imag,
	}
	if transpose {
		p.ARow, p.AStep = p.AStep, p.ARow
	}
	f.kernels.MultiplyComplex(&p)
}
