//go:build gpu

package cuda

import (
	"math"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// The cost model counts bytes of memory traffic, which is what limits most of the DFT's kernels.
// Its constants are fitted to BenchmarkConvolution on an H100. It asks no clock, so a seed gives one result.
const (
	cudnnProductsPerByte    = 130 // on channels that fill its tiles
	spectrumProductsPerByte = 56
	launchBytes             = 1e6
)

const (
	maxTerms = 80 // the most columns that a matrix of the transform kernel may have
	minTile  = 7
)

// chooseDFT returns the cheapest tiling of c, and whether that beats cuDNN.
func (d *Device) chooseDFT(c *plan.Conv) (best dft, ok bool) {
	if !d.bf16() || d.SimplePlans || d.NoDFT || c.Stride > 1 || !c.Centred() {
		return best, false
	}
	side := max(c.X.H, c.X.W)
	for limit := min(side, maxTerms); limit >= min(side, minTile); limit-- {
		if f := newDFT(c, limit); d.fits(f) && (!ok || f.cost() < best.cost()) {
			best, ok = f, true
		}
	}
	return best, ok && (d.ForceDFT || best.cost() < cudnnCost(c))
}

// fits reports whether the kernels can compute f.
func (d *Device) fits(f dft) bool {
	lines := max(f.down.size+2*f.down.halo, f.KH)
	shared := max(transformShared(lines, f.V), transformShared(f.V, lines))
	largestSpectrum := max(f.xBytes(), f.wBytes(), f.yBytes())
	return 2*max(f.U, f.V) <= maxTerms && shared <= d.card.SharedMemory && largestSpectrum <= math.MaxInt32
}

func padTo(n, multiple int) float64 { return float64(ints.RoundUp(n, multiple)) }

func (f dft) cost() float64 {
	x, w, y := float64(f.xBytes()), float64(f.wBytes()), float64(f.yBytes())
	maps := float64(2*values(f.X)+2*values(f.Y)) + x + y // of transforming both once
	multiplyAdds := float64(4*f.U*f.V) * padTo(f.tiles(), 32) * padTo(f.X.C, 32) * padTo(f.Y.C, 32)
	product := max(x+w+y, multiplyAdds/spectrumProductsPerByte)
	switch {
	case !f.Training:
		return maps + product + 2*launchBytes
	case f.tiled():
		return 2*maps + 2*w + 3*product + float64(2*values(f.Y)) + y + 10*launchBytes
	default:
		return 2*maps + 2*w + 3*product + 6*launchBytes
	}
}

func cudnnCost(c *plan.Conv) float64 {
	pass := float64(c.X.Rows()*c.KH*c.KW) * padTo(c.X.C, 64) * padTo(c.Y.C, 64) / cudnnProductsPerByte
	if c.X.C <= 16 {
		pass /= 2.5 // it has kernels for thin inputs
	} else if c.X.C%32+c.Y.C%32 > 0 {
		pass *= 1.5
	}
	if c.KH*c.KW > 9 {
		pass *= 1.3
	}
	pass = max(pass, float64(2*values(c.X)+2*values(c.Y)))
	if c.Training {
		return 3 * pass
	}
	return pass
}
