package cpu

import (
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/kernels/simd"
)

// optimizer returns the phase that ends a training step.
func (s *session) optimizer() phase {
	type span struct {
		first, end int
		rate       float32
	}
	var spans []span
	for _, p := range s.plan.Params.List {
		for first, end := p.Offset, p.Offset+roundUp(p.Len(), plan.ParamAlignment); first < end && first < s.plan.Params.Trained; first += taskValues {
			spans = append(spans, span{first, min(first+taskValues, end), p.Rate})
		}
	}
	o := s.plan.Optimizer
	return phase{kind: "optimiser", count: exactly(len(spans)), task: func(_, i int) {
		part := func(r engine.Region) []float32 { return s.regions[r][spans[i].first:spans[i].end] }
		u := simd.Update{
			W: part(engine.Weights), G: part(engine.Gradients), M: part(engine.Moment1),
			Rate: s.step.Rate * spans[i].rate, Momentum: o.Momentum, Decay: o.Decay,
		}
		if !o.Adam {
			s.kernels.SGD(&u)
			return
		}
		u.V, u.Rate, u.Unbias2 = part(engine.Moment2), u.Rate*s.step.Unbias1, s.step.Unbias2
		u.Fresh1, u.Beta2, u.Fresh2, u.Epsilon = 1-o.Momentum, plan.AdamBeta2, 1-plan.AdamBeta2, plan.AdamEpsilon
		s.kernels.Adam(&u)
	}}
}
