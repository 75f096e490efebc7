//go:build gpu

package cuda

import (
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// tapGrid is the grid of a depthwise convolution's weight gradient: a layer of column sums for every two taps.
func (d *Device) tapGrid(c *plan.Conv) driver.Dim {
	grid := d.columnGrid(c.Y)
	grid.Z = ints.CeilDiv(c.KH*c.KW, 2)
	return grid
}

func (s *session) depthwise(c *plan.Conv) task {
	return s.launch("depthwise", threadPerItem(values(c.Y)/8),
		geometry(c.X, c.Y, c.Window, in(s.view(c.X)), in(s.value(c.W)), in(s.view(c.Add)), out(s.view(c.Y)))...)
}

func (s *session) depthwiseGrad(g *plan.ConvGrad) (tasks []task) {
	c, dy := g.Of, in(s.view(g.DY))
	if g.DX.Present() {
		tasks = append(tasks, s.launch("depthwise_data", threadPerItem(values(g.DX)/8),
			geometry(c.X, c.Y, c.Window, dy, in(s.value(c.W)), in(s.view(g.Add)), out(s.view(g.DX)))...))
	}
	return append(tasks, s.phased("depthwise_weights", s.device.tapGrid(c), true,
		geometry(c.X, c.Y, c.Window, in(s.view(c.X)), dy, out(s.buffer(g.Scratch)), out(s.gradient(c.W)))...)...)
}

func (s *session) mask(t *plan.Mask) task {
	return s.launch("mask", threadPerItem(t.W.Len()/8), out(s.gradient(t.W)), constant(s, t.W.Mask()), t.W.Len())
}
