//go:build gpu

package cuda

import (
	"slices"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// A dft is a convolution computed as one complex matrix product per frequency, over tiles of its maps.
//
// Along the width the frequencies are odd multiples of half the fundamental: a real row of
// 2V cells then has exactly V complex coefficients, with no special case at either end.
// A spectrum is stored as (V, U, real or imaginary, tile or filter, channel).
type dft struct {
	*plan.Conv
	down, across axis
	U, V         int // frequencies along the height and the width
}

// An axis is cut into tiles, each of which reads a halo of its neighbours' cells.
type axis struct{ tiles, size, halo int }

// cut splits a side into tiles of at most limit cells, and returns the shortest period that serves them.
// A single tile needs no halo, and only half the room for one, because what wraps around lands in padding.
func cut(side, pad, limit int) (a axis, period int) {
	if side <= limit {
		return axis{1, side, 0}, side + pad
	}
	size := ints.CeilDiv(side, ints.CeilDiv(side, limit))
	return axis{ints.CeilDiv(side, size), size, pad}, size + 2*pad
}

func newDFT(c *plan.Conv, limit int) dft {
	down, height := cut(c.X.H, c.Top, limit)
	across, width := cut(c.X.W, c.Left, limit)
	return dft{c, down, across, height, ints.CeilDiv(width, 2)}
}

func (f dft) tiled() bool { return f.down.halo+f.across.halo > 0 }

// tiles returns how many the batch has.
func (f dft) tiles() int { return f.X.N * f.down.tiles * f.across.tiles }

// Sizes of the spectra of the input, the weights and the output.
func (f dft) xBytes() int { return 4 * f.U * f.V * f.tiles() * f.X.C }
func (f dft) wBytes() int { return 4 * f.U * f.V * f.Y.C * f.X.C }
func (f dft) yBytes() int { return 4 * f.U * f.V * f.tiles() * f.Y.C }

// needs keeps both spectra for the backward pass, or the weights' for all of a prediction's batches.
func (f dft) needs() plan.Needs {
	if f.Training {
		return plan.Needs{Keep: sizeOf(f.wBytes(), f.xBytes()), Scratch: f.yBytes(), Replaces: true}
	}
	return plan.Needs{Fixed: f.wBytes(), Scratch: sizeOf(f.yBytes(), f.xBytes())}
}

// gradientScratch lists the sizes of the spectra of dy, dw, dx, and dy with halos.
func (f dft) gradientScratch(g *plan.ConvGrad) []int {
	sizes := []int{f.yBytes(), f.wBytes(), 0, 0}
	if g.DX.Present() {
		sizes[2] = f.xBytes()
	}
	if g.DX.Present() && f.tiled() {
		sizes[3] = f.yBytes()
	}
	return sizes
}

// spectra returns where the spectra of the weights and the input are.
func (s *session) spectra(f dft) (w, x span) {
	if f.Training {
		kept := s.buffer(f.Keep).carve(f.wBytes(), f.xBytes())
		return kept[0], kept[1]
	}
	return s.buffer(f.Fixed), s.buffer(f.Scratch).carve(f.yBytes(), f.xBytes())[1]
}

// A signal is a batch of maps or of filters, as tiles.
type signal struct {
	span
	n, h, w, c   int
	down, across axis
	extent
}

// An extent is the cells of a tile, whose origin is at (top, left).
type extent struct{ lines, rows, top, left int }

// side returns the arguments that describe x to the transform kernel.
func (x signal) side() []any {
	return []any{x.h, x.w, x.c, x.lines, x.rows, x.down.tiles * x.across.tiles, x.across.tiles}
}

func (x signal) columns() int { return x.n * x.down.tiles * x.across.tiles * x.c }

func whole(at span, n, c int, e extent) signal {
	return signal{at, n, e.lines, e.rows, c, axis{tiles: 1}, axis{tiles: 1}, e}
}

func (f dft) filters(at span) signal {
	return whole(at, f.Y.C, f.X.C, extent{f.KH, f.KW, f.Top, f.Left})
}

func (s *session) maps(f dft, v plan.View, halos bool) signal {
	down, across := f.down, f.across
	if !halos {
		down.halo, across.halo = 0, 0
	}
	withHalo := extent{down.size + 2*down.halo, across.size + 2*across.halo, down.halo, across.halo}
	return signal{s.view(v), v.N, v.H, v.W, v.C, down, across, withHalo}
}

func (s *session) dftConv(f dft) []task {
	w, x := s.spectra(f)
	y := s.buffer(f.Scratch).slice(0, f.yBytes())
	return []task{
		s.toSpectrum(f, f.filters(s.matrix(f.W)), w),
		s.toSpectrum(f, s.maps(f, f.X, true), x),
		s.perFrequency(f, "spectrum_forward", x, w, y, f.tiles(), f.Y.C, f.X.C),
		s.fromSpectrum(f, y, s.maps(f, f.Y, false), s.view(f.Add)),
	}
}

func (s *session) dftConvGrad(f dft, g *plan.ConvGrad) []task {
	w, x := s.spectra(f)
	scratch := s.buffer(g.Scratch).carve(f.gradientScratch(g)...)
	dy, dw, dx, dyWithHalos := scratch[0], scratch[1], scratch[2], scratch[0]
	tasks := []task{s.toSpectrum(f, s.maps(f, g.DY, false), dy)}
	if g.DX.Present() {
		if f.tiled() {
			dyWithHalos = scratch[3]
			tasks = append(tasks, s.toSpectrum(f, s.maps(f, g.DY, true), dyWithHalos))
		}
		tasks = append(tasks,
			s.perFrequency(f, "spectrum_data", dyWithHalos, w, dx, f.tiles(), f.X.C, f.Y.C),
			s.fromSpectrum(f, dx, s.maps(f, g.DX, false), s.view(g.Add)))
	}
	return append(tasks,
		s.perFrequency(f, "spectrum_weights", dy, x, dw, f.Y.C, f.X.C, f.tiles()),
		s.fromSpectrum(f, dw, f.filters(s.gradient(f.W)), span{}))
}

func (s *session) perFrequency(f dft, kernel string, a, b, c span, m, n, k int) task {
	return s.launch(kernel, productShape(m, n, f.U*f.V, 2), in(a), in(b), out(c), m, n, k)
}

func (f dft) spectrumOf(x signal, at span) signal {
	return whole(at, 1, x.columns(), extent{lines: f.V, rows: 2 * f.U})
}

func (s *session) toSpectrum(f dft, x signal, spectrum span) task {
	return s.transform(dftKey{f.U, f.V, x.extent, false}, x, f.spectrumOf(x, spectrum), span{})
}

func (s *session) fromSpectrum(f dft, spectrum span, x signal, add span) task {
	return s.transform(dftKey{f.U, f.V, x.extent, true}, f.spectrumOf(x, spectrum), x, add)
}

func transformShared(lines, outLines int) int { return lines * (128*outLines + 32) }

func (s *session) transform(key dftKey, from, to signal, add span) task {
	m := s.matrices(key)
	size := launchConfig{driver.Dim{X: ints.CeilDiv(from.columns(), 32)}, 256, transformShared(from.lines, to.lines)}
	if from.lines*to.lines <= 200 && size.grid.X > 3*s.device.card.SMs {
		size.threads = 128 // small tiles cannot keep eight warps busy, and more blocks are waiting
	}
	return s.launch("transform", size, slices.Concat(
		[]any{in(from.span), in(add), out(to.span), m[0], m[1], from.columns()},
		from.side(), []any{from.down.halo, from.across.halo}, to.side())...)
}
