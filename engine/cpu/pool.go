package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/kernels/simd"
)

// A pooling relates each cell of a result to a rectangle of its source.
type pooling struct {
	source, result, add grid
	rows                []reach
	runs                []run
}

// window sets the kernels' argument for a run in row y of image n.
func (p *pooling) window(w *simd.Window, n, y int, r *run) {
	down := p.rows[y]
	w.X = simd.Rows{At: p.source.cell(n, down.from, r.from), Stride: r.fromShift * p.source.pixel}
	w.Y = simd.Rows{At: p.result.cell(n, y, r.first), Stride: r.period * p.result.pixel}
	w.Add = simd.Rows{At: p.add.cell(n, y, r.first), Stride: r.period * p.add.pixel}
	w.Pixels, w.Channels, w.Down, w.Right = r.cells, p.result.c, p.source.row, p.source.pixel
	if w.Height, w.Width, w.Scale = down.count, r.count, 1; r.count == 0 {
		w.Height = 0
	}
}

// soon returns rows of g that a later row of the result needs.
func soon(g grid, n, y, rows int) simd.Region {
	return simd.Rows{At: g.cell(n, 0, 0), Stride: g.row}.Soon(y, rows, g.row)
}

// winners returns where a maximum that is being trained keeps the origins of its results. A cell's name is its index in its image.
func (c *compiler) winners(s *plan.Pool, kept *space) grid {
	g := grid{pixel: 4 * s.Y.C, row: 4 * s.Y.C * s.Y.W, image: 4 * s.Y.C * s.Y.W * s.Y.H}
	if s.Max && s.Training {
		g.at, c.replaces = kept.take(s.Y.N*g.image), true
	}
	return g
}

func (c *compiler) pool(s *plan.Pool) {
	down, across := slides(s.Window, s.X, s.Y)
	p := pooling{c.grid(s.X), c.grid(s.Y), c.grid(s.Add), down.forward(), runsOf(across.forward(), 1, false)}
	winners, width := c.winners(s, &c.keep), s.X.W
	c.add("pool", func() int { return c.batch() * len(p.rows) }, func(_, i int) {
		n, y := i/len(p.rows), i%len(p.rows)
		var w simd.Window
		if next := p.rows[y].from + max(p.rows[y].count, s.Stride); s.KW > 1 {
			w.Next[0] = soon(p.source, n, next, min(s.KH, s.Stride))
		} else {
			w.Next[0] = simd.Rows{At: p.source.cell(n, next, 0), Stride: s.Stride * p.source.pixel}.Soon(0, s.Y.W, p.source.pixel)
		}
		w.Next[1], w.Next[2] = soon(p.result, n, y+1, 1), soon(winners, n, y+1, 1)
		for j := range p.runs {
			r := &p.runs[j]
			if p.window(&w, n, y, r); !s.Max {
				w.Scale = 1 / float32(w.Height*w.Width)
				c.kernels.WindowSum(&w)
				continue
			}
			w.Winners = winners.cell(n, y, r.first)
			w.Name, w.NameStep, w.NameDown = uint32(p.rows[y].from*width+r.from), uint32(r.fromShift), uint32(width)
			c.kernels.WindowMax(&w)
		}
	})
}

// poolGrad gathers into each input the gradients of the windows that see it.
func (c *compiler) poolGrad(g *plan.PoolGrad) {
	const kind = "pool gradient"
	s, kept := g.Of, c.space(g.Of.Keep)
	down, across := slides(s.Window, s.X, s.Y)
	all := pooling{c.grid(g.DY), c.grid(g.DX), c.grid(g.Add), down.backward(), runsOf(across.backward(), s.Stride, false)}
	if s.KH*s.KW == 1 {
		c.add(kind, c.batch, func(_, n int) { c.spread(&all, n, s.Stride) })
		return
	}
	winners, shares := c.winners(s, &kept), c.private(all.source.image)
	windows := pooling{rows: down.forward(), runs: runsOf(across.forward(), 1, false)}
	c.add(kind, c.batch, func(worker, n int) {
		p := all
		if !s.Max {
			p.source = c.divide(shares.Row(worker), all.source, n, &windows)
		}
		var w simd.Window
		for y, down := range p.rows {
			w.Next = simd.Next{soon(all.source, n, down.from+2, 1), soon(p.result, n, y+1, 1), soon(winners, n, down.from+2, 1)}
			for j := range p.runs {
				r := &p.runs[j]
				if p.window(&w, n, y, r); !s.Max {
					c.kernels.WindowSum(&w)
					continue
				}
				w.Winners, w.Name, w.NameStep = winners.cell(n, down.from, r.from), uint32(y*p.result.w+r.first), uint32(r.period)
				c.kernels.WindowMaxGradient(&w)
			}
		}
	})
}

// divide copies image n's gradients, each divided by the size of its window.
func (s *session) divide(to unsafe.Pointer, dy grid, n int, windows *pooling) grid {
	shares := dy
	shares.at, shares.image = to, 0
	for y, down := range windows.rows {
		for _, r := range windows.runs {
			s.kernels.WindowSum(&simd.Window{
				X: dy.from(n, y, r.first), Y: shares.from(0, y, r.first), Pixels: r.cells, Channels: dy.c,
				Height: 1, Width: 1, Scale: 1 / float32(down.count*r.count),
			})
		}
	}
	return shares
}

// spread is the gradient of picking cells a stride apart. In place it touches only those.
func (s *session) spread(p *pooling, n, stride int) {
	dy, dx := p.source, p.result
	fill(s.kernels, dx.from(n, 0, 0), p.add.from(n, 0, 0), dx.h*dx.w, dx.c)
	for y := range dy.h {
		picked := simd.Rows{At: dx.cell(n, y*stride, 0), Stride: stride * dx.pixel}
		s.kernels.WindowSum(&simd.Window{
			X: dy.from(n, y, 0), Y: picked, Add: picked, Pixels: dy.w, Channels: dy.c, Height: 1, Width: 1, Scale: 1,
			Next: simd.Next{shifted(picked, stride*dx.row).Soon(0, dy.w, dx.pixel)},
		})
	}
}
