package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// weightGradient sums over the batch in parts, each with its own transposed gradient, and then adds those up.
// The operands are copied into words a row at a time, which pairs neighbouring images and pads the input.
func (d direct) weightGradient(g *plan.ConvGrad) {
	const depth, partPixels, stripRows = 128, 512, 32
	s, k := d.of, d.kernels
	x, dy, images, rows := d.x, d.grid(g.DY), s.X.N*d.area, d.down.forward()
	words := min(ints.CeilDiv(depth, dy.w), ints.CeilDiv(images, perWord(k)))
	block, taps := words*perWord(k), d.across.size*x.c
	rowValues, padValues := x.row/k.ElementBytes(), d.across.pad*x.c
	units := ints.CeilDiv(images, block) * dy.h
	parts := min(maxParts/2, units, ints.CeilDiv(g.DY.Rows(), partPixels))
	splits := min(s.KH, ints.CeilDiv(maxParts/4, parts)) // of the kernel's rows
	sums := d.scratch.rows(parts, 4*s.KH*taps*dy.c)
	xRow, dyRow := 4*(rowValues+2*padValues)+cacheLine, 4*dy.w*dy.c+cacheLine
	xWords, dyWords := d.private(words*xRow), d.private(words*dyRow)
	d.add(d.kind, exactly(parts*splits), func(worker, i int) {
		sum := simd.Rows{At: sums.Row(i / splits), Stride: 4 * taps * dy.c}
		top, bottom := share(s.KH, splits, i%splits)
		zero(sum.Row(top), (bottom-top)*sum.Stride)
		a, b := simd.Rows{At: xWords.Row(worker), Stride: xRow}, simd.Rows{At: dyWords.Row(worker), Stride: dyRow}
		if padValues > 0 {
			zero(a.At, words*xRow)
		}
		for unit, end := share(units, parts, i/splits); unit < end; unit++ {
			first, n := piece(images, block, unit/dy.h)
			down := rows[unit%dy.h]
			k.Words(&simd.Pack{From: simd.Rows{At: dy.cell(first, unit%dy.h, 0), Stride: dy.image},
				To: b, Rows: n, Columns: dy.w * dy.c})
			p := simd.Product{
				A: a.At, B: b.At, M: taps, N: dy.c, ARow: 4, CRow: 4 * dy.c, Float: true,
				K: dy.w, AStep: perWord(k) * d.across.stride * x.pixel, BStep: 4 * dy.c,
				Segments: ints.CeilDiv(n, perWord(k)), ASegment: xRow, BSegment: dyRow,
			}
			if p.Segments > p.K { // The longer loop goes inside.
				p.K, p.Segments = p.Segments, p.K
				p.AStep, p.ASegment = p.ASegment, p.AStep
				p.BStep, p.BSegment = p.BSegment, p.BStep
			}
			if next := unit%dy.h + 1; next < dy.h {
				fresh := simd.Rows{At: x.cell(0, rows[next].from+max(0, rows[next].count-s.Stride), 0), Stride: x.image}
				dyRows := simd.Rows{At: dy.cell(0, next, 0), Stride: dy.image}
				p.Next = simd.Next{dyRows.Prefetch(first, n, dy.row), fresh.Prefetch(first, n, s.Stride*x.row)}
			}
			for tap := max(top, down.tap); tap < min(bottom, down.tap+down.count); tap++ {
				from := simd.Rows{At: x.cell(first, down.from+tap-down.tap, 0), Stride: x.image}
				k.Words(&simd.Pack{From: from, To: shifted(a, 4*padValues), Rows: n, Columns: rowValues})
				p.C, p.Add = sum.Row(tap), sum.Row(tap)
				k.Multiply(&p)
				p.Next = simd.Next{}
			}
		}
	})
	d.add(d.kind, exactly(ints.CeilDiv(s.KH*taps, stripRows)), func(_, i int) {
		first, n := piece(s.KH*taps, stripRows, i)
		strip := simd.Rows{At: unsafe.Add(sums.At, 4*first*dy.c), Stride: 4 * dy.c}
		sumParts(k, strip, n, dy.c, parts, sums.Stride)
		k.Transpose(&simd.Pack{From: strip, To: shifted(d.gradients, 4*first), Rows: n, Columns: dy.c})
	})
}

// weightGradient1x1 is weightGradient for a 1x1 convolution: the product of DY's transpose and X.
// A task takes a block of the result that fits the cache. The pixels are shared out only if the blocks are few.
func (d direct) weightGradient1x1(g *plan.ConvGrad) {
	const blockRows, blockColumns, chunkPixels, partPixels = 192, 256, 256, 1024
	k, pixels, in, out := d.kernels, g.DY.Rows(), d.of.X.C, g.DY.C
	x, dy, gradients := d.pixels(d.of.X), d.pixels(g.DY), d.gradients
	lanes := k.ISA.Lanes()
	down, across := ints.CeilDiv(out, blockRows), ints.CeilDiv(in, blockColumns)
	blocks := down * across
	parts := min(ints.CeilDiv(maxParts/4, blocks), ints.CeilDiv(pixels, partPixels))
	others := d.scratch.rows(parts-1, 4*out*in) // The first part sums into the gradient itself.
	words := chunkPixels / perWord(k)
	aRow, bRow := 4*min(out, blockRows)+cacheLine, 4*min(in, blockColumns)+cacheLine
	aWords, bWords := d.private(words*aRow), d.private(words*bRow)
	d.add(d.kind, exactly(parts*blocks), func(worker, i int) {
		top, bottom := share(out/lanes, down, i%blocks/across)
		left, right := share(in/lanes, across, i%across)
		filters := patch{channel: top * lanes, channels: (bottom - top) * lanes}
		inputs := patch{channel: left * lanes, channels: (right - left) * lanes}
		sum := gradients
		if part := i / blocks; part > 0 {
			sum.At = others.Row(part - 1)
		}
		a, b := simd.Rows{At: aWords.Row(worker), Stride: aRow}, simd.Rows{At: bWords.Row(worker), Stride: bRow}
		p := simd.Product{
			A: a.At, B: b.At, C: unsafe.Add(sum.Row(filters.channel), 4*inputs.channel), Float: true,
			M: filters.channels, N: inputs.channels, Segments: 1, ARow: 4, AStep: aRow, BStep: bRow, CRow: sum.Stride,
		}
		for first, end := share(pixels, parts, i/blocks); first < end; first += chunkPixels {
			n, dy, x := min(chunkPixels, end-first), filters.of(dy, k).From(first), inputs.of(x, k).From(first)
			k.Words(&simd.Pack{From: dy, To: a, Rows: n, Columns: p.M})
			k.Words(&simd.Pack{From: x, To: b, Rows: n, Columns: p.N})
			p.K = ints.CeilDiv(n, perWord(k))
			p.Next = simd.Next{dy.Prefetch(n, n, p.M*k.ElementBytes()), x.Prefetch(n, n, p.N*k.ElementBytes())}
			k.Multiply(&p)
			p.Add = p.C
		}
	})
	if parts == 1 {
		return
	}
	const stripRows = 8
	d.add(d.kind, exactly(ints.CeilDiv(out, stripRows)), func(_, i int) {
		first, n := piece(out, stripRows, i)
		total := gradients.From(first)
		k.Float().WindowSum(&simd.Window{
			X: simd.Rows{At: others.At, Stride: total.Stride}.From(first), Y: total, Add: total,
			Lines: 1, Pixels: n, Channels: in, Height: 1, Width: parts - 1, Right: others.Stride, Scale: 1,
		})
	})
}
