package cpu

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// tileRows is a multiple of the height of every tile of a product.
const tileRows = 24

// A direct is a convolution computed as products over its windows, less the taps that see padding.
// A 1x1 convolution of stride 1 takes each pixel for an image.
type direct struct {
	*compiler
	of                 *plan.Conv
	down, across       slide
	area               int // how many of its images make a real one
	kind               string
	x                  grid
	weights, gradients simd.Rows // a row of (tap, channel of x) for each filter
}

func (c *compiler) direct(s *plan.Conv) direct {
	d := direct{compiler: c, of: s, area: 1, kind: "direct convolution"}
	d.down, d.across = slides(s.Window, s.X, s.Y)
	if is1x1(s) {
		d.down = slide{in: 1, out: 1, size: 1, stride: 1}
		d.across, d.area, d.kind = d.down, s.X.H*s.X.W, "1x1 convolution"
	}
	d.x, d.weights, d.gradients = d.grid(s.X), c.matrix(engine.Weights, s.W), c.matrix(engine.Gradients, s.W)
	return d
}

func (d direct) grid(v plan.View) grid {
	if d.area > 1 {
		v.H, v.W = 1, 1
	}
	return d.session.grid(v)
}

func (d direct) forward() {
	s, k := d.of, d.kernels
	depth, lanes := s.KH*d.across.size*d.x.c, k.ISA.Lanes()
	packed, strip := d.derived(s.Training).rows(depth/perWord(k), 4*s.Y.C), d.private(stripBytes)
	d.prepare(d.kind, exactly(s.Y.C/lanes), func(worker, i int) {
		transposeWeights(k, shifted(packed, 4*i*lanes), d.weights.From(i*lanes), lanes, depth, strip.Row(worker))
	})
	d.sweep(d.kind, sweep{
		source: d.x, result: d.grid(s.Y), add: d.grid(s.Add), weights: packed,
		rows: d.down.forward(), runs: runsOf(d.across.forward(), 1, true), tapStep: 1, after: d.offer(s.Y),
	})
}

func (d direct) backward(g *plan.ConvGrad) {
	d.kind += " gradient"
	if is1x1(d.of) && d.of.X.C%d.kernels.ISA.Lanes() == 0 {
		d.weightGradient1x1(g)
	} else {
		d.weightGradient(g)
	}
	if !g.DX.Present() {
		return
	}
	s, k := d.of, d.kernels
	// Each row's taps are stored in the order in which successive outputs meet them.
	slots, next := make([]int, s.KW), 0
	for phase := range min(s.Stride, s.KW) {
		for tap := s.KW - 1 - phase; tap >= 0; tap -= s.Stride {
			slots[tap], next = next, next+1
		}
	}
	words := s.Y.C / perWord(k)
	packed := d.scratch.rows(s.KH*s.KW*words, 4*s.X.C)
	d.add(d.kind, exactly(s.KH*s.KW), func(_, tap int) {
		to := packed.From((tap - tap%s.KW + slots[tap%s.KW]) * words)
		k.Words(&simd.Pack{From: shifted(d.weights, 4*tap*s.X.C), To: to, Rows: s.Y.C, Columns: s.X.C, Float: true})
	})
	runs := runsOf(d.across.backward(), s.Stride, true)
	for i := range runs {
		runs[i].tap = slots[runs[i].tap]
	}
	d.sweep(d.kind, sweep{
		source: d.grid(g.DY), result: d.grid(g.DX), add: d.grid(g.Add), weights: packed,
		rows: d.down.backward(), runs: runs, tapStep: -s.Stride, after: d.offer(g.DX),
	})
}

// A sweep computes each cell of a result from a rectangle of its source.
type sweep struct {
	source, result, add grid
	weights             simd.Rows // (tap, word of the source's channels), each a row of the result's channels
	rows                []reach
	runs                []run
	tapStep             int // from one row of the source to the next
	after               *epilogue
}

// prefetch returns what a row of an image's result touches.
func (s *sweep) prefetch(n, y int) simd.Next {
	rows := func(g *grid, first, count int) simd.Region {
		return simd.Rows{At: g.cell(n, 0, 0), Stride: g.row}.Prefetch(first, count, g.row)
	}
	return simd.Next{rows(&s.source, s.rows[y].from, s.rows[y].count), rows(&s.add, y, 1), rows(&s.result, y, 1)}
}

// sweep's task is one row of a block of images.
// Each product runs along the row or across the images, whichever is longer.
func (d direct) sweep(kind string, s sweep) {
	words := s.source.c / perWord(d.kernels)
	block := tileRows * ints.CeilDiv(taskValues/tileRows, s.result.w*(s.source.c+s.result.c))
	tapRow := d.across.size * words
	d.add(kind, func() int { return ints.CeilDiv(d.batch()*d.area, block) * len(s.rows) }, func(_, i int) {
		first, images := piece(d.batch()*d.area, block, i/len(s.rows))
		y := i % len(s.rows)
		down := s.rows[y]
		p := simd.Product{
			N: s.result.c, Segments: down.count, AStep: 4, BStep: s.weights.Stride,
			ASegment: s.source.row, BSegment: s.tapStep * tapRow * s.weights.Stride,
		}
		multiply := func(n, x, from int) {
			p.A, p.C, p.Add = s.source.cell(n, down.from, from), s.result.cell(n, y, x), s.add.cell(n, y, x)
			d.kernels.Multiply(&p)
		}
		for _, r := range s.runs {
			p.B, p.K = s.weights.Row(down.tap*tapRow+r.tap*words), r.count*words
			if r.cells >= min(images, tileRows/2) {
				p.M, p.ARow, p.CRow = r.cells, r.fromShift*s.source.pixel, r.period*s.result.pixel
				for n := first; n < first+images; n++ {
					p.Next = s.prefetch(n+1, y)
					multiply(n, r.first, r.from)
				}
				p.Next = simd.Next{}
				continue
			}
			p.M, p.ARow, p.CRow = images, s.source.image, s.result.image
			if d.area > 1 {
				p.Next = simd.Next{s.source.prefetch(first+images, images), s.add.prefetch(first+images, images),
					s.result.prefetch(first+images, images)}
			}
			for x := range r.cells {
				multiply(first, r.first+x*r.period, r.from+x*r.fromShift)
			}
		}
		if len(s.rows) == 1 {
			s.after.apply(patch{first * s.result.w, images * s.result.w, 0, s.result.c})
			return
		}
		for n := first; n < first+images; n++ {
			s.after.apply(patch{(n*s.result.h + y) * s.result.w, s.result.w, 0, s.result.c})
		}
	})
}
