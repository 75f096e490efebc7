package cpu

import (
	"slices"
	"unsafe"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A patch is some channels of a run of a map's pixels, which count through the whole batch.
type patch struct{ pixel, pixels, channel, channels int }

// of returns the patch's part of a map's pixels.
func (p patch) of(pixels simd.Rows, k simd.Kernels) simd.Rows {
	return shifted(pixels.From(p.pixel), p.channel*k.ElementBytes())
}

// An epilogue is the steps that a phase's tasks apply to each patch of a map as soon as they have written it.
// That fuses batch norm, skip adds and activations into the step before them: the patch is still in the cache.
type epilogue struct {
	output unsafe.Pointer
	steps  []func(patch)
}

func (e *epilogue) apply(p patch) {
	for _, step := range e.steps {
		step(p)
	}
}

// offer returns the epilogue that the step's last phase, which writes y, must apply.
func (c *compiler) offer(y plan.View) *epilogue {
	c.offered = &epilogue{}
	if y.Stride == y.C {
		c.offered.output = c.grid(y).at
	}
	return c.offered
}

// elementwise appends work that writes each value of y from the same place in other maps.
// If that updates the previous step's output in place, it joins that step's epilogue.
func (c *compiler) elementwise(kind string, y plan.View, do func(patch)) {
	inPlace := c.previous != nil && y.Stride == y.C && c.previous.output == c.grid(y).at
	waits := slices.ContainsFunc(c.phases, func(p phase) bool { return !p.prepares })
	if inPlace && !waits {
		c.previous.steps = append(c.previous.steps, do)
		c.offered = c.previous
		return
	}
	after, size, area := c.offer(y), ints.CeilDiv(taskValues, y.C), y.H*y.W
	c.add(kind, func() int { return ints.CeilDiv(c.batch()*area, size) }, func(_, i int) {
		p := patch{channels: y.C}
		p.pixel, p.pixels = piece(c.batch()*area, size, i)
		do(p)
		after.apply(p)
	})
}
