package cpu

import (
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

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
		scores[n] = c.crossEntropy(x.From(n), dx.From(n), slice[float64](odds.Row(worker), s.Classes), int(c.picks[n].Index))
	})
	c.add("loss", exactly(1), func(_, _ int) {
		for _, one := range scores {
			c.score.Loss += one.Loss
			c.score.Correct += one.Correct
		}
	})
}

// crossEntropy scores one image, and writes its share of the gradient. odds is scratch, a value per class.
func (s *session) crossEntropy(x, dx simd.Rows, odds []float64, image int) (score engine.Score) {
	k, label, answer, weight := s.kernels, int(s.images.Labels[image]), 0, 1.0
	if s.plan.ClassWeights != nil {
		weight = float64(s.plan.ClassWeights[label])
	}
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
	score.Loss = weight * math.Log(total)
	for i := range odds {
		target := smoothing / float64(len(odds))
		if s.images.Targets != nil {
			target += (1 - smoothing) * float64(s.images.Targets[image*len(odds)+i])
		} else if i == label {
			target += 1 - smoothing
		}
		score.Loss += weight * target * (top - float64(k.Load(x.At, i)))
		k.Store(dx.At, i, float32(weight*(odds[i]/total-target)/float64(s.batch())))
	}
	if answer == label {
		score.Correct = 1
	}
	return score
}
