package cpu

import (
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/kernels/simd"
)

// A pooling relates each cell of a result to a rectangle of its source.
type pooling struct {
	source, result, add grid
	rows                []reach
	runs                []run
}

// window returns the kernels' argument for a run in row y of image n.
func (p *pooling) window(n, y int, r run) simd.Window {
	down := p.rows[y]
	w := simd.Window{
		X:      simd.Rows{At: p.source.cell(n, down.from, r.from), Stride: r.fromShift * p.source.pixel},
		Y:      simd.Rows{At: p.result.cell(n, y, r.first), Stride: r.period * p.result.pixel},
		Add:    simd.Rows{At: p.add.cell(n, y, r.first), Stride: r.period * p.add.pixel},
		Pixels: r.cells, Channels: p.result.c, Down: p.source.row, Right: p.source.pixel, Scale: 1,
	}
	if down.count > 0 && r.count > 0 {
		w.Height, w.Width = down.count, r.count
	}
	return w
}

func (c *compiler) pooling(s *plan.Pool, result, add plan.View) *pooling {
	down, across := slides(s.Window, s.X, s.Y)
	return &pooling{c.grid(s.X), c.grid(result), c.grid(add), down.forward(), runsOf(across.forward(), 1, false)}
}

func (c *compiler) pool(s *plan.Pool) {
	p := c.pooling(s, s.Y, s.Add)
	c.add("pool", func() int { return c.batch() * len(p.rows) }, func(_, i int) {
		for _, r := range p.runs {
			w := p.window(i/len(p.rows), i%len(p.rows), r)
			if s.Max {
				c.kernels.WindowMax(&w)
			} else {
				w.Scale = 1 / float32(w.Height*w.Width)
				c.kernels.WindowSum(&w)
			}
		}
	})
}

func (c *compiler) poolGrad(s *plan.PoolGrad) {
	p, dx, add := c.pooling(s.Of, s.DY, plan.View{}), c.grid(s.DX), c.grid(s.Add)
	if !s.Of.Max {
		c.averageGrad(s, p)
		return
	}
	c.add("pool gradient", c.batch, func(_, n int) {
		fill(c.kernels, dx.from(n, 0, 0), add.from(n, 0, 0), dx.h*dx.w, dx.c)
		for y, down := range p.rows {
			for _, r := range p.runs {
				w := p.window(n, y, r)
				w.DX = dx.cell(n, down.from, r.from)
				c.kernels.WindowMaxGradient(&w)
			}
		}
	})
}

// averageGrad divides each gradient by its window's size, and then sums the windows that see each input.
func (c *compiler) averageGrad(s *plan.PoolGrad, forward *pooling) {
	dy := forward.result
	shares := c.private(dy.image)
	down, across := slides(s.Of.Window, s.Of.X, s.Of.Y)
	backward := pooling{dy, c.grid(s.DX), c.grid(s.Add), down.backward(), runsOf(across.backward(), s.Of.Stride, false)}
	c.add("pool gradient", c.batch, func(worker, n int) {
		p := backward
		if s.Of.KH*s.Of.KW > 1 {
			p.source.at, p.source.image = shares.Row(worker), 0
			for y, down := range forward.rows {
				for _, r := range forward.runs {
					c.kernels.WindowSum(&simd.Window{
						X: dy.from(n, y, r.first), Y: p.source.from(0, y, r.first), Pixels: r.cells, Channels: dy.c,
						Height: 1, Width: 1, Scale: 1 / float32(down.count*r.count),
					})
				}
			}
		}
		for y := range p.rows {
			for _, r := range p.runs {
				if w := p.window(n, y, r); w.Height > 0 || w.Y.At != w.Add.At {
					c.kernels.WindowSum(&w)
				}
			}
		}
	})
}
