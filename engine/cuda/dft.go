//go:build gpu

package cuda

import (
	"math"

	"github.com/nasgpu/nasgpu/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// A dft is a convolution computed as one complex matrix product per frequency.
//
// A period of side + kernel/2 is enough, because what wraps around lands in padding. Along the
// width the frequencies are odd multiples of half the fundamental: a real row of 2V cells then
// has exactly V complex coefficients, with no special case at either end.
// A spectrum is stored as (V, U, real or imaginary, image or filter, channel).
type dft struct {
	*plan.Conv
	U, V int // frequencies along the height and the width
}

// maxTerms is the most columns that a matrix of the transform kernel may have.
const maxTerms = 80

// Sizes of the spectra of the input, the weights and the output.
func (f dft) xBytes() int { return 4 * f.U * f.V * f.X.N * f.X.C }
func (f dft) wBytes() int { return 4 * f.U * f.V * f.Y.C * f.X.C }
func (f dft) yBytes() int { return 4 * f.U * f.V * f.Y.N * f.Y.C }

func transformShared(lines, outLines int) int { return lines * (128*outLines + 32) }

// chooseDFT reports whether c should go by DFT. It asks a model and not a clock, so that a seed gives one result.
func (d *Device) chooseDFT(c *plan.Conv) (dft, bool) {
	f := dft{c, c.X.H + c.Top, ceilDiv(c.X.W+c.Left, 2)}
	lines := max(c.X.H, c.KH)
	if !d.bf16() || d.SimplePlans || d.NoDFT || c.Stride > 1 || 2*max(f.U, f.V) > maxTerms ||
		max(transformShared(lines, f.V), transformShared(f.V, lines)) > d.card.SharedMemory ||
		max(f.xBytes(), f.wBytes(), f.yBytes()) > math.MaxInt32 {
		return f, false
	}
	return f, d.ForceDFT || f.cheaper()
}

// cheaper compares the two routes in bytes of memory traffic, which is what limits the DFT.
// The constants are fitted to BenchmarkConvolution on an H100.
func (f dft) cheaper() bool {
	productsPerByte := float64(tune("RATIO", 100)) // of cuDNN, on channels that fill its tiles
	const launch = 6e6                             // what each further launch costs
	maps, passes := float64(2*(values(f.X)+values(f.Y))), 1.0
	viaDFT := maps + float64(2*f.xBytes()+2*f.yBytes()+f.wBytes()) + 2*launch
	if f.Training {
		passes, viaDFT = 3, 2*maps+5*float64(f.xBytes()+f.yBytes()+f.wBytes())+6*launch
	}
	products := float64(f.X.Rows()*f.KH*f.KW) * float64(f.X.C) * float64(64*ceilDiv(f.Y.C, 64))
	return viaDFT < passes*max(maps, products/productsPerByte)
}

// needs keeps both spectra for the backward pass, or the weights' for all of a prediction's batches.
func (f dft) needs() plan.Needs {
	if f.Training {
		return plan.Needs{Keep: sizeOf(f.wBytes(), f.xBytes()), Scratch: f.yBytes(), Replaces: true}
	}
	return plan.Needs{Fixed: f.wBytes(), Scratch: sizeOf(f.yBytes(), f.xBytes())}
}

// gradientScratch lists the sizes of the spectra of dy, dw and dx.
func (f dft) gradientScratch(g *plan.ConvGrad) []int {
	if g.DX.Present() {
		return []int{f.yBytes(), f.wBytes(), f.xBytes()}
	}
	return []int{f.yBytes(), f.wBytes()}
}

// spectra returns where the spectra of the weights and the input are.
func (s *session) spectra(f dft) (w, x span) {
	if f.Training {
		kept := s.buffer(f.Keep).carve(f.wBytes(), f.xBytes())
		return kept[0], kept[1]
	}
	return s.buffer(f.Fixed), s.buffer(f.Scratch).carve(f.yBytes(), f.xBytes())[1]
}

// A signal is a batch of maps, or of filters, whose origin is at (top, left).
type signal struct {
	span
	n, c int
	extent
}

type extent struct{ h, w, top, left int }

func (s *session) mapSignal(v plan.View) signal {
	return signal{s.view(v), v.N, v.C, extent{h: v.H, w: v.W}}
}

func (f dft) filterSignal(at span) signal {
	return signal{at, f.Y.C, f.X.C, extent{f.KH, f.KW, f.Top, f.Left}}
}

func (s *session) dftConv(f dft) []task {
	w, x := s.spectra(f)
	y := s.buffer(f.Scratch).slice(0, f.yBytes())
	return []task{
		s.toSpectrum(f, f.filterSignal(s.matrix(f.W)), w),
		s.toSpectrum(f, s.mapSignal(f.X), x),
		s.perFrequency(f, "spectrum_forward", x, w, y, f.X.N, f.Y.C, f.X.C),
		s.fromSpectrum(f, y, s.mapSignal(f.Y), s.view(f.Add)),
	}
}

func (s *session) dftConvGrad(f dft, g *plan.ConvGrad) []task {
	w, x := s.spectra(f)
	scratch := s.buffer(g.Scratch).carve(f.gradientScratch(g)...)
	dy, dw := scratch[0], scratch[1]
	tasks := []task{s.toSpectrum(f, s.mapSignal(g.DY), dy)}
	if g.DX.Present() {
		tasks = append(tasks,
			s.perFrequency(f, "spectrum_data", dy, w, scratch[2], f.X.N, f.X.C, f.Y.C),
			s.fromSpectrum(f, scratch[2], s.mapSignal(g.DX), s.view(g.Add)))
	}
	return append(tasks,
		s.perFrequency(f, "spectrum_weights", dy, x, dw, f.Y.C, f.X.C, f.X.N),
		s.fromSpectrum(f, dw, f.filterSignal(s.gradient(f.W)), span{}))
}

func (s *session) perFrequency(f dft, kernel string, a, b, c span, m, n, k int) task {
	return s.launch(kernel, productShape(m, n, f.U*f.V, 2), in(a), in(b), out(c), m, n, k)
}

func (s *session) toSpectrum(f dft, x signal, spectrum span) task {
	m, columns := s.matrices(dftKey{f.U, f.V, x.extent, false}), x.n*x.c
	size := shape{driver.Dim{X: ceilDiv(columns, 32)}, tune("THREADS", 256), transformShared(x.h, f.V)}
	return s.launch("transform", size, in(x.span), in{}, out(spectrum), m[0], m[1], columns, x.h, x.w, x.c, f.V, 2*f.U, columns)
}

func (s *session) fromSpectrum(f dft, spectrum span, x signal, add span) task {
	m, columns := s.matrices(dftKey{f.U, f.V, x.extent, true}), x.n*x.c
	size := shape{driver.Dim{X: ceilDiv(columns, 32)}, tune("THREADS", 256), transformShared(f.V, x.h)}
	return s.launch("transform", size, in(spectrum), in(add), out(x.span), m[0], m[1], columns, f.V, 2*f.U, columns, x.h, x.w, x.c)
}
