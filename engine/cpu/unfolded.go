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

// An unfolded is a convolution computed as one product over copies of its windows (im2col).
// The weights are packed in panels of output channels, each of which lies together.
type unfolded struct {
	*compiler
	of            *plan.Conv
	x             grid
	down, across  []reach
	y, addend     simd.Rows
	packed        simd.Rows // a row for each vector of output channels
	words, panels int       // words is the product's depth
	after         *epilogue
}

const unfoldedKind = "unfolded convolution"

func (c *compiler) unfolded(s *plan.Conv) {
	k, lanes, depth := c.kernels, c.kernels.ISA.Lanes(), s.KH*s.KW*s.X.C
	down, across := slides(s.Window, s.X, s.Y)
	u := &unfolded{
		compiler: c, of: s, x: c.grid(s.X), down: down.forward(), across: across.forward(),
		y: c.pixels(s.Y), addend: c.pixels(s.Add), words: depth / perWord(k), after: c.offer(s.Y),
		panels: min(ints.RoundUp(ints.CeilDiv(s.Y.C, k.PanelColumns()), 2), s.Y.C/lanes),
	}
	u.packed = c.derived(s.Training).rows(s.Y.C/lanes, 4*lanes*u.words)
	weights, strip := c.matrix(engine.Weights, s.W), c.private(stripBytes)
	c.prepare(unfoldedKind, exactly(u.panels), func(worker, i int) {
		out, b := u.panel(i)
		transposeWeights(k, b, weights.From(out.channel), out.channels, depth, strip.Row(worker))
	})
	if 4*u.words*s.Y.C <= cachedWeightBytes && s.Y.Rows() >= 2*tileRows {
		u.byPixels()
	} else {
		u.byPanels()
	}
}

// cachedWeightBytes is how many bytes of weights fit the second-level cache beside a product's other operands.
const cachedWeightBytes = 256 << 10

// byPixels gives each task some pixels and all the weights, so that threads exchange little of their maps.
func (u *unfolded) byPixels() {
	private := u.private(2 * tileRows * u.windowBytes())
	tasks := func() int { return max(1, u.pixelsInHand()/tileRows) }
	u.add(unfoldedKind, tasks, func(worker, i int) {
		first, end := share(u.pixelsInHand(), tasks(), i)
		windows := u.x.from(0, 0, 0).From(first)
		if !is1x1(u.of) {
			windows = simd.Rows{At: private.Row(worker), Stride: u.windowBytes()}
			u.unfold(windows, first, end)
		}
		for panel := range u.panels {
			u.multiply(windows, first, end, panel)
		}
		u.after.apply(patch{first, end - first, 0, u.of.Y.C})
	})
}

// byPanels gives each task a panel and all the pixels, so that each weight comes from memory once.
func (u *unfolded) byPanels() {
	windows, width := u.x.from(0, 0, 0), u.of.Y.W
	if !is1x1(u.of) {
		windows = u.scratch.rows(u.of.Y.Rows(), u.windowBytes())
		u.addPerImage(unfoldedKind, u.of.Y.H, func(_, row int) {
			u.unfold(windows.From(row*width), row*width, (row+1)*width)
		})
	}
	u.add(unfoldedKind, exactly(u.panels), func(_, panel int) {
		u.after.apply(u.multiply(windows, 0, u.pixelsInHand(), panel))
	})
}

func (u *unfolded) pixelsInHand() int { return u.batch() * u.of.Y.H * u.of.Y.W }

// windowBytes includes a gap, which keeps windows in different sets of the cache.
func (u *unfolded) windowBytes() int { return ints.RoundUp(4*u.words, cacheLine) + cacheLine }

// panel returns the output channels of a panel, and its weights.
func (u *unfolded) panel(i int) (patch, simd.Rows) {
	lanes := u.kernels.ISA.Lanes()
	first, end := share(u.of.Y.C/lanes, u.panels, i)
	out := patch{channel: first * lanes, channels: (end - first) * lanes}
	return out, simd.Rows{At: u.packed.Row(first), Stride: 4 * out.channels}
}

// multiply computes a panel's outputs for a range of pixels, and returns their patch.
func (u *unfolded) multiply(windows simd.Rows, first, end, panel int) patch {
	out, b := u.panel(panel)
	out.pixel, out.pixels = first, end-first
	u.kernels.Multiply(&simd.Product{
		A: windows.At, B: b.At, C: out.of(u.y, u.kernels).At, Add: out.of(u.addend, u.kernels).At,
		M: out.pixels, N: out.channels, K: u.words, Segments: 1,
		ARow: windows.Stride, AStep: 4, BStep: b.Stride, CRow: u.y.Stride,
		Next: simd.Next{b.Prefetch(u.words, min(u.words, cachedWeightBytes/b.Stride), b.Stride)}, // the next panel
	})
	return out
}

// unfold copies the window of each output pixel in a range to a row, with zeros for the padding.
func (u *unfolded) unfold(windows simd.Rows, first, end int) {
	s, x := u.of, &u.x
	tapRow := s.KW * x.pixel
	for i := first; i < end; i++ {
		image, row, column := i/(s.Y.H*s.Y.W), u.down[i/s.Y.W%s.Y.H], u.across[i%s.Y.W]
		window, bytes := windows.Row(i-first), column.count*x.pixel
		if row.count < s.KH || column.count < s.KW {
			zero(window, s.KH*tapRow)
		}
		for y := range row.count {
			to := unsafe.Add(window, (row.tap+y)*tapRow+column.tap*x.pixel)
			copy(slice[byte](to, bytes), slice[byte](x.cell(image, row.from+y, column.from), bytes))
		}
	}
}
