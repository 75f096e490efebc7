package cpu

import (
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A tiling says into how many tiles a Fourier convolution cuts each side of a map.
// The zero tiling means a direct convolution.
type tiling struct{ down, across int }

// unfolding stands for a convolution that is unfolded in the forward pass, and direct in the backward pass.
var unfolding = tiling{-1, -1}

func (c *compiler) conv(s *plan.Conv) {
	if s.Depthwise {
		c.depthwise(s)
		return
	}
	switch t := c.choose(c.kernels, s); {
	case t == unfolding:
		c.unfolded(s)
	case t.down > 0:
		c.fourier(s, t).forward()
	case readsColour(s):
		c.colour(s).forward()
	default:
		c.direct(s).forward()
	}
}

func (c *compiler) convGrad(g *plan.ConvGrad) {
	if g.Of.Depthwise {
		c.depthwiseGrad(g)
		return
	}
	switch t := c.choose(c.kernels, g.Of); {
	case t.down > 0:
		c.fourier(g.Of, t).backward(g)
	case readsColour(g.Of):
		c.colour(g.Of).backward(g)
	default:
		c.direct(g.Of).backward(g)
	}
}

// transformable reports whether a convolution can go through the Fourier transform.
func transformable(k simd.Kernels, s *plan.Conv) bool {
	return s.Stride == 1 && s.Centred() && s.KH*s.KW > 1 && s.X.C%k.ISA.Lanes() == 0
}

// cheapest picks the algorithm by estimating cycles, not by timing, so that a seed always gives the same result.
func cheapest(k simd.Kernels, s *plan.Conv) (best tiling) {
	if unfolds(s) {
		best = unfolding
	}
	if !transformable(k, s) {
		return best
	}
	const longestTile = 64
	least := directCycles(k, s)
	for tile := longestTile; tile >= 2; tile-- {
		t := tiling{ints.CeilDiv(s.X.H, tile), ints.CeilDiv(s.X.W, tile)}
		if cycles := fourierCycles(k, s, t); cycles < least {
			best, least = t, cycles
		}
	}
	return best
}

// The estimates are in cycles of a core that starts two vector multiplications in each.
const (
	moveCycles  = 8      // to move a vector to or from memory
	callCycles  = 200    // to call a kernel
	copyCycles  = 4      // to copy a vector of a tile
	phaseCycles = 20_000 // to start a Fourier pass's extra phases
)

func directCycles(k simd.Kernels, s *plan.Conv) float64 {
	taps := func(axis slide) (n float64) {
		for _, r := range axis.forward() {
			n += float64(r.count)
		}
		return n
	}
	down, across := slides(s.Window, s.X, s.Y)
	vectors := float64(s.X.C/perWord(k)) * float64(s.Y.C/k.ISA.Lanes()) // of weights, per tap
	// Products at the edges have a row per image, and may be too short.
	images := float64(s.X.N) + 4*float64(s.KW)/float64(max(s.KW, s.X.W))
	product, weights := images*taps(down)*taps(across)*vectors/2, float64(s.KH*s.KW)*vectors*moveCycles
	if unfolds(s) {
		product = float64(s.Y.Rows()*s.KH*s.KW) * vectors / 2
	}
	if s.Training {
		return 3.7*product + 8*weights
	}
	return 1.1*product + weights/2
}

func fourierCycles(k simd.Kernels, s *plan.Conv, t tiling) float64 {
	y, x, lanes := newAxis(s.X.H, s.KH, t.down), newAxis(s.X.W, s.KW, t.across), float64(k.ISA.Lanes())
	tiles, frequencies := float64(s.X.N*y.tiles*x.tiles), float64(2*y.frequencies()*x.frequencies())
	in, out := float64(s.X.C), float64(s.Y.C)
	traffic := frequencies * moveCycles * 2 / float64(perWord(k)) * lanes / 16 // of one vector's spectrum
	transform := func(h, w, copies int) float64 {
		terms := passLength(k, w, x.period, w) + passLength(k, h, y.period, 2*y.frequencies()) + 8
		return max(float64(x.frequencies()*h)*terms/2, traffic) + float64(h*w*copies*copyCycles) + callCycles
	}
	multiplications, weightTransforms, copies := 4.0, 3.0, min(1, y.tiles*x.tiles-1)
	if threeProductsPay(k, int(tiles), s.Y.C, s.X.C) {
		multiplications, weightTransforms = 1.6, 2
	} else if k.BF16 {
		multiplications = 2
	} else if k.ISA == simd.AVX512 {
		multiplications = 3
	}
	arithmetic := 1.15 * float64((y.period*x.period+1)/2) * in * out / lanes * multiplications / 2
	product := max(arithmetic, (in+out)/lanes*traffic)*tiles + frequencies*callCycles + phaseCycles
	analysis, synthesis := transform(y.window(true), x.window(true), 2*copies), transform(y.tile, x.tile, copies)
	maps := tiles / lanes * (in*analysis + out*synthesis)
	if s.Training {
		return 3*product + 2*maps + weightTransforms*in*out/lanes*transform(s.KH, s.KW, 0)
	}
	return product + maps + in*out/lanes*traffic/2 // The weights' spectrum is only read.
}

// passLength returns the multiplications that each of a pass's terms costs, given what it costs by the whole table.
func passLength(k simd.Kernels, samples, period, whole int) float64 {
	if radix2(k, samples, period) {
		return 0.6 * float64(whole)
	}
	return float64(whole)
}
