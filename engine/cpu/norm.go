package cpu

import (
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// maxParts bounds the pieces into which a sum over the batch is cut, and so the threads that it can use.
const maxParts = 128

// A norm is what batch normalisation and its gradient share.
type norm struct {
	*compiler
	simd.Norm
	x       plan.View
	inverse []float32 // of the standard deviation
}

func (c *compiler) newNorm(s *plan.Norm, kept *space) *norm {
	n := &norm{compiler: c, x: s.X, inverse: kept.floats(s.X.C)}
	n.X, n.Channels, n.Floor = c.pixels(s.X), s.X.C, float32(math.Inf(-1))
	n.Mean, n.Scale, n.Shift = kept.floats(s.X.C), kept.floats(s.X.C), kept.floats(s.X.C)
	n.SiLU, n.Capped = s.Activation == arch.SiLU, s.Activation == arch.ReLU6
	if s.Activation == arch.ReLU || n.Capped {
		n.Floor = 0
	}
	return n
}

// A normPass is one of the kernels.
type normPass int

const (
	moments normPass = iota
	normalise
	gradientSums
	gradient
)

// sweep runs a pass over a patch, a block that fits the first-level cache at a time.
func (n *norm) sweep(pass normPass, args *simd.Norm, p patch) {
	const blockValues = 2048
	k, end := n.kernels, p.pixel+p.pixels
	args.Channels = p.channels
	for size := max(8, blockValues/p.channels); p.pixel < end; p.pixel += size {
		args.X, args.Y, args.DY, args.Add = p.of(n.X, k), p.of(n.Y, k), p.of(n.DY, k), p.of(n.Add, k)
		args.Rows = min(size, end-p.pixel)
		switch pass {
		case moments:
			n.kernels.Moments(args)
		case normalise:
			n.kernels.Normalise(args)
		case gradientSums:
			n.kernels.GradientSums(args)
		case gradient:
			n.kernels.Gradient(args)
		}
	}
}

// apply appends the pass that writes the map y.
// Only the forward pass can be part of an epilogue, and so see some channels.
func (n *norm) apply(kind string, pass normPass, y plan.View) {
	n.elementwise(kind, y, func(p patch) {
		args := n.Norm
		args.Scale, args.Shift = n.Scale[p.channel:], n.Shift[p.channel:]
		n.sweep(pass, &args, p)
	})
}

// reduce appends phases that take a pass's two sums over the batch, and hand each channel's to finish.
func (n *norm) reduce(kind string, pass normPass, finish func(channel int, sum, weighted float64)) {
	rows, channels, lanes := n.x.Rows(), n.Channels, n.kernels.ISA.Lanes()
	parts := min(maxParts, rows, ints.CeilDiv(rows*channels, 2*taskValues))
	sums := n.scratch.rows(parts, 2*4*channels)
	n.add(kind, exactly(parts), func(_, i int) {
		args, both := n.Norm, floats(sums.Row(i), 2*channels)
		clear(both)
		args.Sum, args.Weighted = both[:channels], both[channels:]
		first, end := share(rows, parts, i)
		n.sweep(pass, &args, patch{first, end - first, 0, channels})
	})
	n.add(kind, exactly(channels/lanes), func(_, i int) {
		for c := i * lanes; c < (i+1)*lanes; c++ {
			var sum, weighted float64
			for part := range parts {
				both := floats(sums.Row(part), 2*channels)
				sum, weighted = sum+float64(both[c]), weighted+float64(both[channels+c])
			}
			finish(c, sum, weighted)
		}
	})
}

func (c *compiler) norm(s *plan.Norm) {
	const kind = "batch norm"
	kept := &c.fixed
	if s.Training {
		kept = &c.keep
	}
	n := c.newNorm(s, kept)
	n.Y = c.pixels(s.Y)
	gain, shift := c.values(engine.Weights, s.Gain), c.values(engine.Weights, s.Shift)
	means, variances := c.values(engine.Weights, s.Mean), c.values(engine.Weights, s.Variance)
	set := func(i int, mean, variance float64) {
		inverse := 1 / math.Sqrt(variance+arch.NormEpsilon)
		n.Mean[i], n.inverse[i], n.Scale[i] = float32(mean), float32(inverse), float32(float64(gain[i])*inverse)
		n.Shift[i] = float32(float64(shift[i]) - mean*float64(n.Scale[i]))
	}
	if !s.Training {
		c.prepare(kind, exactly(1), func(_, _ int) {
			for i := range means {
				set(i, float64(means[i]), float64(variances[i]))
			}
		})
		n.apply(kind, normalise, s.Y)
		return
	}
	// Moments about a typical value do not cancel as moments about zero can.
	c.add(kind, exactly(1), func(_, _ int) {
		for i := range n.Mean {
			n.Mean[i] = c.kernels.Load(n.X.Row(s.X.H/2*s.X.W+s.X.W/2), i)
		}
	})
	rows := float64(s.X.Rows())
	n.reduce(kind, moments, func(i int, sum, squares float64) {
		mean, variance := float64(n.Mean[i])+sum/rows, max(0, squares-sum*sum/rows)/rows
		set(i, mean, variance)
		means[i] += arch.NormMomentum * (float32(mean) - means[i])
		variances[i] += arch.NormMomentum * (float32(variance*rows/max(1, rows-1)) - variances[i])
	})
	n.apply(kind, normalise, s.Y)
}

func (c *compiler) normGrad(s *plan.NormGrad) {
	const kind = "batch norm gradient"
	kept := c.space(s.Of.Keep)
	n, rows := c.newNorm(s.Of, &kept), float64(s.DY.Rows())
	n.DY, n.Y, n.Add = c.pixels(s.DY), c.pixels(s.DX), c.pixels(s.Add)
	n.Slope, n.Offset = c.scratch.floats(n.Channels), c.scratch.floats(n.Channels)
	gain, shift := c.values(engine.Gradients, s.Of.Gain), c.values(engine.Gradients, s.Of.Shift)
	n.reduce(kind, gradientSums, func(i int, sum, weighted float64) {
		inverse, scale := float64(n.inverse[i]), float64(n.Scale[i])
		gain[i], shift[i] = float32(weighted*inverse), float32(sum)
		n.Slope[i], n.Offset[i] = float32(-scale*weighted*inverse*inverse/rows), float32(-scale*sum/rows)
	})
	if s.DX.Present() {
		n.apply(kind, gradient, s.DX)
	}
}
