package cpu

import (
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/kernels/simd"
)

// feed looks each byte up in a table of its channel's 256 normalised values.
func (c *compiler) feed(s *plan.Feed) {
	if c.plan == nil {
		return
	}
	k, out, channels := c.kernels, c.grid(s.Y), len(c.plan.Mean)
	words := make([]float32, 256*channels)
	for i := range words {
		k.Store(address(words), i, (float32(i%256)-c.plan.Mean[i/256])/c.plan.Std[i/256])
	}
	c.add("feed", c.batch, func(_, n int) {
		pick, size := c.picks[n], c.images.Shape.Size()
		image := c.images.Pixels[int(pick.Index)*size:][:size]
		zero(out.cell(n, 0, 0), out.image)
		if k.BF16 {
			place[uint16](out, n, image, pick, words)
		} else {
			place[uint32](out, n, image, pick, words)
		}
	})
}

// place writes the pixels of a pick that lie inside its image. E is an element's bits.
func place[E uint16 | uint32](out grid, n int, image []byte, pick engine.Pick, words []float32) {
	channels, dx, dy := len(words)/256, int(pick.DX), int(pick.DY)
	table, cells := slice[E](address(words), len(words)), slice[E](out.cell(n, 0, 0), out.h*out.w*out.c)
	left, right := max(0, -dx), min(out.w, out.w-dx)
	first, step := left*out.c, out.c
	if pick.Flip {
		first, step = (out.w-1-left)*out.c, -out.c
	}
	for y := max(0, -dy); y < min(out.h, out.h-dy) && left < right; y++ {
		from, to := image[((y+dy)*out.w+left+dx)*channels:][:(right-left)*channels], cells[y*out.w*out.c:]
		for c := range channels {
			values := (*[256]E)(table[256*c:])
			for i, j := c, first+c; i < len(from); i, j = i+channels, j+step {
				to[j] = values[from[i]]
			}
		}
	}
}

func (c *compiler) output(s *plan.Output) {
	k, x, dx := c.kernels, c.pixels(s.X), c.pixels(s.DX)
	if !s.DX.Present() {
		c.add("loss", exactly(1), func(_, _ int) {
			for n := range c.batch() {
				for i := range s.Classes {
					c.logits[n*s.Classes+i] = k.Load(x.Row(n), i)
				}
			}
		})
		return
	}
	scores, odds := make([]engine.Score, s.X.N), c.private(8*s.Classes)
	c.add("loss", c.batch, func(worker, n int) {
		zero(dx.Row(n), dx.Stride)
		scores[n] = c.crossEntropy(x.From(n), dx.From(n), slice[float64](odds.Row(worker), s.Classes), int(c.images.Labels[c.picks[n].Index]))
	})
	c.add("loss", exactly(1), func(_, _ int) {
		for _, one := range scores {
			c.score.Loss += one.Loss
			c.score.Correct += one.Correct
		}
	})
}

// crossEntropy scores one example, and writes its share of the gradient. odds is scratch, a value per class.
func (s *session) crossEntropy(x, dx simd.Rows, odds []float64, label int) (score engine.Score) {
	k, answer := s.kernels, 0
	for i := range odds {
		if k.Load(x.At, i) > k.Load(x.At, answer) {
			answer = i
		}
	}
	top, total, smoothing := float64(k.Load(x.At, answer)), 0.0, float64(s.plan.Smoothing)
	for i := range odds {
		odds[i] = math.Exp(float64(k.Load(x.At, i)) - top)
		total += odds[i]
	}
	score.Loss = math.Log(total)
	for i := range odds {
		target := smoothing / float64(len(odds))
		if i == label {
			target += 1 - smoothing
		}
		score.Loss += target * (top - float64(k.Load(x.At, i)))
		k.Store(dx.At, i, float32((odds[i]/total-target)/float64(s.batch())))
	}
	if answer == label {
		score.Correct = 1
	}
	return score
}
