package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A pooling relates each cell of a result to a rectangle of its source.
type pooling struct {
	source, result, add grid
	bands               [][]run // the runs down each band of rows that fits the cache
	bandRows            int
	across              []run
}

// newPooling keeps cells apart that meet other taps, if those matter.
func newPooling(source, result, add grid, down, across []reach, period int, taps bool) pooling {
	p := pooling{source: source, result: result, add: add, across: runsOf(across, period, taps)}
	rows := period * ints.CeilDiv(2*taskValues, period*max(source.w, result.w)*result.c)
	p.bandRows = rows
	for first := 0; first < len(down); first += rows {
		runs := runsOf(down[first:min(first+rows, len(down))], period, taps)
		for i := range runs {
			runs[i].first += first
		}
		p.bands = append(p.bands, runs)
	}
	return p
}

// patch returns the part of the result that a band of image n covers.
func (p *pooling) patch(n, band int) patch {
	top, rows := piece(p.result.h, p.bandRows, band)
	return patch{(n*p.result.h + top) * p.result.w, rows * p.result.w, 0, p.result.c}
}

// window sets the kernels' argument for the cells of image n where two runs cross.
func (p *pooling) window(w *simd.Window, n int, y, x *run) {
	w.X = simd.Rows{At: p.source.cell(n, y.from, x.from), Stride: x.fromShift * p.source.pixel}
	w.Y = simd.Rows{At: p.result.cell(n, y.first, x.first), Stride: x.period * p.result.pixel}
	w.Add = simd.Rows{At: p.add.cell(n, y.first, x.first), Stride: w.Y.Stride}
	w.Lines, w.XLine, w.YLine = y.cells, y.fromShift*p.source.row, y.period*p.result.row
	w.Pixels, w.Channels, w.Down, w.Right = x.cells, p.result.c, p.source.row, p.source.pixel
	w.Height, w.Width, w.Scale = y.count, x.count, 1
	if x.count == 0 {
		w.Height = 0
	}
}

// crossings visits each pair of a run down a band and a run across it.
func (p *pooling) crossings(band int, visit func(y, x *run)) {
	for i := range p.bands[band] {
		for j := range p.across {
			visit(&p.bands[band][i], &p.across[j])
		}
	}
}

// winners returns where a maximum that is being trained keeps the origins of its results.
// A cell's name is its index in its image.
func (c *compiler) winners(s *plan.Pool, kept *space) grid {
	g := grid{pixel: 4 * s.Y.C, row: 4 * s.Y.C * s.Y.W, image: 4 * s.Y.C * s.Y.W * s.Y.H}
	if s.Max && s.Training {
		g.at, c.replaces = kept.take(s.Y.N*g.image), true
	}
	return g
}

func (c *compiler) pool(s *plan.Pool) {
	down, across := slides(s.Window, s.X, s.Y)
	p := newPooling(c.grid(s.X), c.grid(s.Y), c.grid(s.Add), down.forward(), across.forward(), 1, false)
	winners, width, after := c.winners(s, &c.keep), s.X.W, c.offer(s.Y)
	c.addPerImage("pool", len(p.bands), func(_, i int) {
		n, w := i/len(p.bands), simd.Window{NameDown: uint32(width)}
		p.crossings(i%len(p.bands), func(y, x *run) {
			if p.window(&w, n, y, x); !s.Max {
				w.Scale = 1 / float32(y.count*x.count)
				c.kernels.WindowSum(&w)
				return
			}
			w.Winners = winners.cell(n, y.first, x.first)
			w.Name, w.NameLine, w.NameStep = uint32(y.from*width+x.from), uint32(y.fromShift*width), uint32(x.fromShift)
			c.kernels.WindowMax(&w)
		})
		after.apply(p.patch(n, i%len(p.bands)))
	})
}

// poolGrad gathers into each input the gradients of the windows that see it.
func (c *compiler) poolGrad(g *plan.PoolGrad) {
	const kind = "pool gradient"
	s, kept, dy := g.Of, c.space(g.Of.Keep), c.grid(g.DY)
	down, across := slides(s.Window, s.X, s.Y)
	all := newPooling(dy, c.grid(g.DX), c.grid(g.Add), down.backward(), across.backward(), s.Stride, false)
	if s.KH*s.KW == 1 {
		c.add(kind, c.batch, func(_, n int) { c.spread(&all, n, s.Stride) })
		return
	}
	winners, shares, width := c.winners(s, &kept), c.private(dy.image), s.X.W
	windows := newPooling(dy, dy, grid{}, down.forward(), across.forward(), 1, false)
	c.addPerImage(kind, 1, func(worker, n int) {
		p, w := all, simd.Window{}
		if !s.Max {
			p.source = c.divide(shares.Row(worker), n, &windows)
		}
		for band := range p.bands {
			p.crossings(band, func(y, x *run) {
				if p.window(&w, n, y, x); !s.Max {
					c.kernels.WindowSum(&w)
					return
				}
				w.Winners = winners.cell(n, y.from, x.from)
				w.Name, w.NameLine, w.NameStep = uint32(y.first*width+x.first), uint32(y.period*width), uint32(x.period)
				c.kernels.WindowMaxGradient(&w)
			})
		}
	})
}

// divide copies image n of a pooling's result, with each cell divided by the size of its window.
func (s *session) divide(to unsafe.Pointer, n int, p *pooling) grid {
	dy, shares := p.result, p.result
	shares.at, shares.image = to, 0
	for band := range p.bands {
		p.crossings(band, func(y, x *run) {
			s.kernels.WindowSum(&simd.Window{
				X: dy.from(n, y.first, x.first), Y: shares.from(0, y.first, x.first), XLine: dy.row, YLine: dy.row,
				Lines: y.cells, Pixels: x.cells, Channels: dy.c, Height: 1, Width: 1, Scale: 1 / float32(y.count*x.count),
			})
		})
	}
	return shares
}

// spread is the gradient of picking cells a stride apart. In place it touches only those.
func (s *session) spread(p *pooling, n, stride int) {
	dy, dx := p.source, p.result
	fill(s.kernels, dx.from(n, 0, 0), p.add.from(n, 0, 0), dx.h*dx.w, dx.c)
	picked := simd.Rows{At: dx.cell(n, 0, 0), Stride: stride * dx.pixel}
	s.kernels.WindowSum(&simd.Window{
		X: dy.from(n, 0, 0), Y: picked, Add: picked, XLine: dy.row, YLine: stride * dx.row,
		Lines: dy.h, Pixels: dy.w, Channels: dy.c, Height: 1, Width: 1, Scale: 1,
	})
}
