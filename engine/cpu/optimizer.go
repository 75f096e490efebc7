package cpu

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

func (c *compiler) update(s *plan.Update) {
	type span struct {
		first, end int
		rate       float32
	}
	var spans []span
	for _, p := range s.Params {
		end := p.Offset + ints.RoundUp(p.Len(), plan.ParamAlignment)
		for first := p.Offset; first < end; first += taskValues {
			spans = append(spans, span{first, min(first+taskValues, end), p.Rate})
		}
	}
	c.add("optimiser", exactly(len(spans)), func(_, i int) {
		part := func(r engine.Region) []float32 { return c.regions[r][spans[i].first:spans[i].end] }
		u := simd.Update{
			W: part(engine.Weights), G: part(engine.Gradients), M: part(engine.Moment1),
			Rate: c.step.Rate * spans[i].rate, Momentum: s.Momentum, Decay: s.Decay,
		}
		if s.Rule == plan.SGD {
			c.kernels.SGD(&u)
			return
		}
		u.V, u.Rate, u.Unbias2 = part(engine.Moment2), u.Rate*c.step.Unbias1, c.step.Unbias2
		u.Fresh1, u.Beta2, u.Fresh2, u.Epsilon = 1-s.Momentum, plan.AdamBeta2, 1-plan.AdamBeta2, plan.AdamEpsilon
		c.kernels.Adam(&u)
	})
}
