package cpu

import (
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/kernels/simd"
)

// A tiling says into how many tiles a Fourier convolution cuts each side of a map. The zero tiling means a direct convolution.
type tiling struct{ down, across int }

func (c *compiler) conv(s *plan.Conv) {
	if t := c.choose(c.kernels, s); t != (tiling{}) {
		c.fourier(s, t).forward()
	} else {
		c.direct(s).forward()
	}
}

func (c *compiler) convGrad(g *plan.ConvGrad) {
	if t := c.choose(c.kernels, g.Of); t != (tiling{}) {
		c.fourier(g.Of, t).backward(g)
	} else {
		c.direct(g.Of).backward(g)
	}
}

// transformable reports whether a convolution can go through the Fourier transform.
func transformable(k simd.Kernels, s *plan.Conv) bool {
	return s.Stride == 1 && s.KH*s.KW > 1 && s.X.C%k.ISA.Lanes() == 0
}

// cheapest picks the algorithm by estimating cycles, not by timing, so that a seed always gives the same result.
func cheapest(k simd.Kernels, s *plan.Conv) (best tiling) {
	if !transformable(k, s) {
		return best
	}
	const longestTile = 64
	least := directCycles(k, s)
	for tile := longestTile; tile >= 2; tile-- {
		t := tiling{ceilDiv(s.X.H, tile), ceilDiv(s.X.W, tile)}
		if cycles := fourierCycles(k, s, t); cycles < least {
			best, least = t, cycles
		}
	}
	return best
}

// The estimates count a core that starts two vector multiplications a cycle.
const (
	lineCycles = 6 // to move a vector to or from memory
)

func directCycles(k simd.Kernels, s *plan.Conv) float64 {
	taps := func(axis slide) (n float64) {
		for _, r := range axis.forward() {
			n += float64(r.count)
		}
		return n
	}
	down, across := slides(s.Window, s.X, s.Y)
	vectors := float64(s.X.C / perWord(k) * s.Y.C / k.ISA.Lanes()) // of weights, per tap
	product, weights := float64(s.X.N)*taps(down)*taps(across)*vectors/2, float64(s.KH*s.KW)*vectors*lineCycles
	if s.Training {
		return 3.5*product + 8*weights
	}
	return 1.1*product + weights
}

func fourierCycles(k simd.Kernels, s *plan.Conv, t tiling) float64 {
	y, x, lanes := newAxis(s.X.H, s.KH, t.down), newAxis(s.X.W, s.KW, t.across), float64(k.ISA.Lanes())
	tiles, frequencies := float64(s.X.N*y.tiles*x.tiles), float64(y.period*x.period/2)
	in, out := float64(s.X.C), float64(s.Y.C)
	traffic := frequencies * lineCycles / float64(perWord(k)) * 2 // of one vector's spectrum
	transform := func(h, w int) float64 {
		const setUp = 150
		return float64(x.period/2*(h+1)*(w+y.period+8))/2 + traffic + setUp
	}
	multiplications := 4.0
	if k.BF16 {
		multiplications = 2
	} else if k.ISA == simd.AVX512 {
		multiplications = 3
	}
	product := frequencies * in * out / lanes * tiles * multiplications / 2 * 1.1
	maps := tiles / lanes * (in*transform(y.window(true), x.window(true)) + out*transform(y.tile, x.tile))
	weights := in * out / lanes * transform(s.KH, s.KW)
	if s.Training {
		return 3*product + 2*maps + 3*weights
	}
	return product + maps + in*out/lanes*traffic
}
