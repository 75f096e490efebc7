package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// unfolds reports whether a convolution has so few outputs, as at batch 1, that reading its weights sets its pace.
func unfolds(s *plan.Conv) bool {
	const fewPixels, manyFilters, manyWeights = 448, 64, 1 << 14
	heavy := s.Y.C >= manyFilters && s.KH*s.KW*s.X.C*s.Y.C >= manyWeights
	return heavy && s.Y.Rows() <= fewPixels && (s.Y.N < tileRows/2 || is1x1(s))
}

// is1x1 reports whether a convolution is one matrix product over the pixels of its input.
func is1x1(s *plan.Conv) bool { return s.KH*s.KW*s.Stride == 1 }

// unfolded computes a convolution as one product over copies of its windows (im2col).
// A task takes a panel of output channels, whose weights lie together, so each weight comes from memory once.
func (c *compiler) unfolded(s *plan.Conv) {
	const kind = "unfolded convolution"
	k, lanes, depth := c.kernels, c.kernels.ISA.Lanes(), s.KH*s.KW*s.X.C
	windows := c.pixels(s.X)
	if !is1x1(s) {
		windows = c.unfold(kind, s)
	}
	words, vectors := depth/perWord(k), s.Y.C/lanes
	panels := min(ints.RoundUp(ints.CeilDiv(s.Y.C, k.PanelColumns()), 2), vectors)
	packed := c.derived(s.Training).rows(vectors, 4*lanes*words)
	weights, strip := c.matrix(engine.Weights, s.W), c.private(stripBytes)
	panel := func(i int) (channel, channels int, b simd.Rows) {
		first, end := share(vectors, panels, i)
		return first * lanes, (end - first) * lanes, simd.Rows{At: packed.Row(first), Stride: 4 * (end - first) * lanes}
	}
	c.prepare(kind, exactly(panels), func(worker, i int) {
		channel, channels, b := panel(i)
		transposeWeights(k, b, weights.From(channel), channels, depth, strip.Row(worker))
	})
	y, add, after := c.pixels(s.Y), c.pixels(s.Add), c.offer(s.Y)
	c.add(kind, exactly(panels), func(_, i int) {
		channel, channels, b := panel(i)
		out := patch{0, c.batch() * s.Y.H * s.Y.W, channel, channels}
		k.Multiply(&simd.Product{
			A: windows.At, B: b.At, C: out.of(y, k).At, Add: out.of(add, k).At,
			M: out.pixels, N: channels, K: words, Segments: 1,
			ARow: windows.Stride, AStep: 4, BStep: b.Stride, CRow: y.Stride,
			Next: simd.Next{b.Prefetch(words, min(words, aheadBytes/b.Stride), b.Stride)},
		})
		after.apply(out)
	})
}

// aheadBytes is how much of the next panel fits the second-level cache beside the present one.
const aheadBytes = 256 << 10

// unfold appends a phase that copies each output pixel's window to a row, with zeros for the padding.
func (c *compiler) unfold(kind string, s *plan.Conv) simd.Rows {
	x := c.grid(s.X)
	tapRow := s.KW * x.pixel
	windows := c.scratch.rows(s.Y.Rows(), s.KH*tapRow+cacheLine) // The gap keeps rows in different sets of the cache.
	down, across := slides(s.Window, s.X, s.Y)
	rows, columns := down.forward(), across.forward()
	c.add(kind, func() int { return c.batch() * s.Y.H }, func(_, i int) {
		row := rows[i%s.Y.H]
		for j, column := range columns {
			window, bytes := windows.Row(i*s.Y.W+j), column.count*x.pixel
			if row.count < s.KH || column.count < s.KW {
				zero(window, s.KH*tapRow)
			}
			for y := range row.count {
				to := unsafe.Add(window, (row.tap+y)*tapRow+column.tap*x.pixel)
				copy(slice[byte](to, bytes), slice[byte](x.cell(i/s.Y.H, row.from+y, column.from), bytes))
			}
		}
	})
	return windows
}
