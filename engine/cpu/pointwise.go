package cpu

import (
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/random"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// taskValues is the size of a task that only streams through a map.
const taskValues = 1 << 14

func (c *compiler) pointwise(s *plan.Pointwise) {
	all := simd.Pointwise{X: c.pixels(s.X), Y: c.pixels(s.Y), Gate: c.pixels(s.Gate),
		Add: c.pixels(s.Add), Channels: s.Y.C}
	all.Smooth = s.Gating == plan.Sigmoid || s.Gating == plan.SiLUSlope
	all.Capped = s.Gating == plan.Capped || s.Gating == plan.CappedSlope
	all.Slope = s.Gating == plan.SiLUSlope || s.Gating == plan.CappedSlope
	if d := s.Drop; d != nil {
		all.Index, all.Span = d.Channels.Index, uint32(d.Channels.Real)
		all.Threshold, all.Scale = random.Threshold(d.Rate), float32(1/(1-d.Rate))
	}
	c.elementwise("pointwise", s.Y, func(at patch) {
		p, k := all, c.kernels
		p.X, p.Y, p.Gate, p.Add = at.of(p.X, k), at.of(p.Y, k), at.of(p.Gate, k), at.of(p.Add, k)
		p.Rows, p.Channels = at.pixels, at.channels
		if s.Drop != nil {
			p.Key, p.First, p.Index = random.Key(c.step.Seed, s.Drop.Layer), uint32(at.pixel)*p.Span, p.Index[at.channel:]
		}
		c.kernels.Pointwise(&p)
	})
}

// fill sets n rows of y to those of add, or to zero if there is no add.
func fill(k simd.Kernels, y, add simd.Rows, n, channels int) {
	switch bytes := channels * k.ElementBytes(); {
	case y.At == add.At:
	case y.Stride != bytes:
		k.WindowSum(&simd.Window{Y: y, Add: add, Lines: 1, Pixels: n, Channels: channels})
	case add.At == nil:
		zero(y.At, n*bytes)
	default:
		copy(slice[byte](y.At, n*bytes), slice[byte](add.At, n*bytes))
	}
}

// sumParts adds up n rows of float32 from each of several parts, into those of the first.
func sumParts(k simd.Kernels, first simd.Rows, n, columns, parts, partBytes int) {
	if parts > 1 {
		k.Float().WindowSum(&simd.Window{X: first, Y: first, Lines: 1, Pixels: n, Channels: columns,
			Height: 1, Width: parts, Right: partBytes, Scale: 1})
	}
}
