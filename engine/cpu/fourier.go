package cpu

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// An axis is how one side of a map is cut into tiles and transformed.
type axis struct {
	tiles, tile int // tile is the outputs in each
	halo        int // further inputs that a tile needs on each side
	period      int // of the transform
}

// newAxis cuts a side into at most the given number of tiles. A single tile needs no halo,
// and only half a kernel of zeros, which serve both of its ends.
func newAxis(side, kernel, tiles int) axis {
	tile := ints.CeilDiv(side, tiles)
	if tile == side {
		return axis{1, side, 0, side + kernel/2}
	}
	return axis{ints.CeilDiv(side, tile), tile, kernel / 2, tile + kernel - 1}
}

// frequencies returns how many positive frequencies the axis has. With an odd period, the last is pi.
func (a axis) frequencies() int { return (a.period + 1) / 2 }

// window returns the length of a tile of the input, or of the output.
func (a axis) window(input bool) int {
	if input {
		return a.tile + 2*a.halo
	}
	return a.tile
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
	return fourier{c, s, y, x, y.tiles * x.tiles, 2 * y.frequencies() * x.frequencies()}
}

// spectrum takes memory for some matrices. They lie an odd number of cache lines apart, and so in different sets.
func (f fourier) spectrum(from *space, matrices, rows, channels int) spectrum {
	s := spectrum{row: 2 * channels * f.kernels.ElementBytes(), imag: 4 * channels}
	s.frequency = (ints.CeilDiv(rows*s.row, cacheLine) | 1) * cacheLine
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
	return &transform{compiler: f.compiler, format: f.kernels, maps: f.grid(v),
		addend: f.grid(add), spectrum: s, y: y, x: x}
}

// weights returns the transform between kernels and a spectrum.
func (f fourier) weights(kernels grid, s spectrum) *transform {
	kernels.h, kernels.w, kernels.row = f.of.KH, f.of.KW, f.of.KW*kernels.pixel
	return &transform{
		compiler: f.compiler, format: f.kernels.Float(), maps: kernels, spectrum: s,
		y: axis{1, kernels.h, 0, f.y.period}, x: axis{1, kernels.w, 0, f.x.period},
	}
}

const (
	mapsKind     = "Fourier transform of maps"
	weightsKind  = "Fourier transform of weights"
	productsKind = "Fourier products"
)

func (f fourier) eachImage(tasks int, do task) { f.addPerImage(mapsKind, tasks, do) }

func (f fourier) eachFilter(tasks int, do task) { f.add(weightsKind, exactly(f.of.Y.C*tasks), do) }

// forward is Y = X times the conjugate of W. It keeps X's spectrum for the backward pass.
func (f fourier) forward() {
	s, kept := f.of, &f.scratch
	if s.Training {
		kept, f.replaces = &f.keep, true
	}
	in, out := s.X.C, s.Y.C
	x, y := f.mapSpectrum(kept, s.X), f.mapSpectrum(&f.scratch, s.Y)
	var w spectrum
	if f.keepsWeights() {
		w = f.spectrum(kept, f.frequencies, out, in)
		f.eachFilter(f.turned(engine.Weights, w).analysis())
	} else {
		w = f.transposedWeights()
	}
	product := f.product(y, x, w, s.X.N*f.tiles, out, in)
	product.adjoint = f.keepsWeights()
	f.eachImage(f.maps(s.X, plan.View{}, x, true).analysis())
	f.add(productsKind, exactly(f.frequencies), func(worker, i int) {
		product.multiply(worker, i, y.of(i), f.batch()*f.tiles, simd.Next{x.prefetch(i + 1), w.prefetch(i + 1)})
	})
	f.eachImage(f.maps(s.Y, s.Add, y, false).synthesis(f.offer(s.Y)))
}

// keepsWeights reports whether both passes share one spectrum of the kernels, in the backward pass's form.
func (f fourier) keepsWeights() bool {
	s := f.of
	return s.Training && threeProductsPay(f.kernels, s.X.N*f.tiles, s.Y.C, s.X.C)
}

// turned returns the transform of a region's kernels, turned half round, as (output, input channel).
func (f fourier) turned(r engine.Region, w spectrum) *transform {
	m, in := f.matrix(r, f.of.W), f.of.X.C
	return f.weights(grid{at: simd.Offset(m.At, m.Stride-4*in), c: in, image: m.Stride, pixel: -4 * in}, w)
}

// transposedWeights appends the phases that make the kernels' spectrum as (input, output channel).
func (f fourier) transposedWeights() spectrum {
	s, k := f.of, f.kernels
	in, out, lanes := s.X.C, s.Y.C, k.ISA.Lanes()
	w := f.spectrum(f.derived(s.Training), f.frequencies, in, out)
	weights, transposed := f.matrix(engine.Weights, s.W), f.scratch.rows(s.KH*s.KW*in, 4*out)
	f.prepare(weightsKind, exactly(s.KH*s.KW*in/lanes), func(_, i int) {
		k.Transpose(&simd.Pack{From: shifted(weights, 4*i*lanes), To: transposed.From(i * lanes), Rows: out, Columns: lanes})
	})
	kernels := grid{at: transposed.At, c: out, image: transposed.Stride, pixel: in * transposed.Stride}
	tasks, analyse := f.weights(kernels, w).analysis()
	f.prepare(weightsKind, exactly(in*tasks), analyse)
	return w
}

// backward is DX = DY times W, and DW = X times the conjugate of DY. Turning the kernels half round
// conjugates their spectra, which gives both the form of the forward product. Each overwrites
// the spectrum that it is the gradient of, while that is still in the cache.
func (f fourier) backward(g *plan.ConvGrad) {
	s, kept := f.of, f.space(f.of.Keep)
	in, out, rows := s.X.C, s.Y.C, s.X.N*f.tiles
	x, dy := f.mapSpectrum(&kept, s.X), f.mapSpectrum(&f.scratch, g.DY)
	f.eachImage(f.maps(g.DY, plan.View{}, dy, false).analysis())
	var w spectrum
	if f.keepsWeights() {
		w = f.spectrum(&kept, f.frequencies, out, in)
	} else {
		w = f.spectrum(&f.scratch, f.frequencies, out, in)
		if g.DX.Present() {
			f.eachFilter(f.turned(engine.Weights, w).analysis())
		}
	}

	// Each product reads what the other overwrites, so the smaller result waits in private memory.
	first, second := f.product(x, dy, w, rows, in, out), f.product(w, dy, x, out, in, rows)
	second.transposed = true
	if g.DX.Present() && out < rows {
		first, second = second, first
	}
	first.c.stream = false
	waiting := f.private(first.c.frequency)
	f.add(productsKind, exactly(f.frequencies), func(worker, i int) {
		ahead := simd.Next{dy.prefetch(i + 1), first.b.prefetch(i + 1)}
		if !g.DX.Present() {
			second.multiply(worker, i, w.of(i), out, simd.Next{dy.prefetch(i + 1), x.prefetch(i + 1), w.prefetch(i + 1)})
			return
		}
		first.multiply(worker, i, waiting.Row(worker), first.m, simd.Next{second.b.prefetch(i)})
		second.multiply(worker, i, second.c.of(i), second.m, ahead)
		copy(slice[byte](first.c.of(i), first.c.frequency), slice[byte](waiting.Row(worker), first.c.frequency))
	})
	f.eachFilter(f.turned(engine.Gradients, w).synthesis(&epilogue{}))
	if g.DX.Present() {
		f.eachImage(f.maps(g.DX, g.Add, x, true).synthesis(f.offer(g.DX)))
	}
}
