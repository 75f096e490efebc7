package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A depthwise is one pass of a depthwise convolution: a pooling whose cells have weights.
type depthwise struct {
	pooling
	kernelWidth int
	tapStep     int // from one cell of the source to the next
}

// each calls a kernel for every part of one band of image n.
func (d *depthwise) each(n, band int, weights unsafe.Pointer, kernel func(simd.Depthwise)) {
	tap := 4 * d.result.c
	d.crossings(band, func(y, x *run) {
		var w simd.Window
		d.window(&w, n, y, x)
		kernel(simd.Depthwise{
			X: w.X, Y: w.Y, Add: w.Add, XLine: w.XLine, YLine: w.YLine, Down: w.Down, Right: w.Right,
			Lines: w.Lines, Pixels: w.Pixels, Channels: w.Channels, Height: w.Height, Width: w.Width,
			Weights:    unsafe.Add(weights, (y.tap*d.kernelWidth+x.tap)*tap),
			WeightDown: d.tapStep * d.kernelWidth * tap, WeightRight: d.tapStep * tap,
		})
	})
}

func (c *compiler) correlate(kind string, d *depthwise, w *plan.Param, result plan.View) {
	weights, after := address(c.values(engine.Weights, w)), c.offer(result)
	c.add(kind, func() int { return c.batch() * len(d.bands) }, func(_, i int) {
		n, band := i/len(d.bands), i%len(d.bands)
		d.each(n, band, weights, func(arg simd.Depthwise) { c.kernels.Correlate(&arg) })
		after.apply(d.patch(n, band))
	})
}

// forwardPass relates X to a map like Y.
func (c *compiler) forwardPass(s *plan.Conv, y, add plan.View) *depthwise {
	down, across := slides(s.Window, s.X, s.Y)
	window := newPooling(c.grid(s.X), c.grid(y), c.grid(add), down.forward(), across.forward(), 1, true)
	return &depthwise{window, s.KW, 1}
}

func (c *compiler) depthwise(s *plan.Conv) {
	c.correlate("depthwise convolution", c.forwardPass(s, s.Y, s.Add), s.W, s.Y)
}

// depthwiseGrad sums the weights' gradient over parts of the batch, and then adds those up.
func (c *compiler) depthwiseGrad(g *plan.ConvGrad) {
	const kind = "depthwise convolution gradient"
	s, forward := g.Of, c.forwardPass(g.Of, g.DY, plan.View{})
	parts := min(maxParts/4, s.X.N)
	sums := c.scratch.rows(parts, 4*s.W.Len())
	c.add(kind, exactly(parts), func(_, part int) {
		zero(sums.Row(part), sums.Stride)
		for n, end := share(s.X.N, parts, part); n < end; n++ {
			for band := range forward.bands {
				forward.each(n, band, sums.Row(part), func(arg simd.Depthwise) { c.kernels.CorrelateWeights(&arg) })
			}
		}
	})
	gradient := c.values(engine.Gradients, s.W)
	c.add(kind, exactly(1), func(_, _ int) {
		sumParts(c.kernels, sums, 1, len(gradient), parts, sums.Stride)
		copy(gradient, floats(sums.At, len(gradient)))
	})
	if g.DX.Present() {
		down, across := slides(s.Window, s.X, s.Y)
		p := newPooling(c.grid(g.DY), c.grid(g.DX), c.grid(g.Add), down.backward(), across.backward(), s.Stride, true)
		c.correlate(kind, &depthwise{p, s.KW, -s.Stride}, s.W, g.DX)
	}
}

func (c *compiler) mask(s *plan.Mask) {
	gradient, mask := c.values(engine.Gradients, s.W), s.W.Mask()
	c.add("optimiser", exactly(ints.CeilDiv(len(mask), taskValues)), func(_, i int) {
		first, n := piece(len(mask), taskValues, i)
		for j := first; j < first+n; j++ {
			gradient[j] *= mask[j]
		}
	})
}
