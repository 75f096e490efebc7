package cpu

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// In bfloat16, a colour image is stored with a fourth channel of zeros, so that each pixel is two words.
const colours, storedColours = 3, 4

// readsColour reports whether a convolution reads such an image, with a kernel wide enough to gain without the zeros.
func readsColour(s *plan.Conv) bool {
	return s.X.C == storedColours && s.W.In.Real == colours && s.KW > 3
}

// A colourConv is a direct convolution of a copy of the image that has three channels and padded rows.
// To the direct convolution, each row of a window is the channels of one pixel, and those pixels overlap.
type colourConv struct {
	direct
	storedWeights, storedGradients simd.Rows
}

// colour appends the phase that copies the image.
func (c *compiler) colour(s *plan.Conv) colourConv {
	const pixelBytes = 2 * colours
	d := c.direct(s)
	conv, image := colourConv{d, d.weights, d.gradients}, d.x
	row := pixelBytes * (image.w + 2*s.Left + 1) // The last window may take a value past its end, at weight 0.
	copied := c.scratch.rows(s.X.N*image.h, row)
	c.add(d.kind, c.batch, func(_, n int) {
		for y := range image.h {
			to := copied.Row(n*image.h + y)
			zero(to, copied.Stride)
			to = unsafe.Add(to, pixelBytes*s.Left)
			for x, pixel := range slice[[2 * storedColours]byte](image.cell(n, y, 0), image.w) {
				*(*[len(pixel)]byte)(unsafe.Add(to, pixelBytes*x)) = pixel
			}
		}
	})
	conv.across = slide{in: s.Y.W, out: s.Y.W, size: 1, stride: 1}
	conv.x = grid{
		at: copied.At, h: image.h, w: s.Y.W, c: ints.RoundUp(colours*s.KW, 2),
		image: image.h * copied.Stride, row: copied.Stride, pixel: pixelBytes * s.Stride,
	}
	return conv
}

// eachTap visits the three weights of each tap of a filter, as they are stored and as they are used here.
func (c colourConv) eachTap(stored, used simd.Rows, filter int, visit func(stored, used []float32)) {
	s := c.of
	from, to := floats(stored.Row(filter), s.KH*s.KW*storedColours), floats(used.Row(filter), s.KH*c.x.c)
	for tap := range s.KH * s.KW {
		visit(from[tap*storedColours:][:colours], to[tap/s.KW*c.x.c+tap%s.KW*colours:][:colours])
	}
}

func (c colourConv) forward() {
	c.weights = c.derived(c.of.Training).rows(c.of.Y.C, 4*c.of.KH*c.x.c)
	c.prepare(c.kind, exactly(c.of.Y.C), func(_, filter int) {
		zero(c.weights.Row(filter), c.weights.Stride)
		c.eachTap(c.storedWeights, c.weights, filter, func(stored, used []float32) { copy(used, stored) })
	})
	c.direct.forward()
}

func (c colourConv) backward(g *plan.ConvGrad) {
	c.gradients = c.scratch.rows(c.of.Y.C, 4*c.of.KH*c.x.c)
	c.direct.backward(g)
	c.add(c.kind+" gradient", exactly(c.of.Y.C), func(_, filter int) {
		zero(c.storedGradients.Row(filter), c.storedGradients.Stride)
		c.eachTap(c.storedGradients, c.gradients, filter, func(stored, used []float32) { copy(stored, used) })
	})
}
