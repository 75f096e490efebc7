package train

import (
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// normMemorySteps is how long batch norm takes to forget its initial statistics, to about a thousandth.
const normMemorySteps = 64

// debiasBatchNorm ends a very short run from fresh weights by taking out of batch norm's running
// statistics what is left of their initial values, which describe no image.
func (r *Run) debiasBatchNorm() error {
	if r.state.Inherited || r.state.Steps >= normMemorySteps {
		return nil
	}
	stored := r.buffer()
	if err := r.session.Read(engine.Weights, stored); err != nil {
		return err
	}
	left := float32(math.Pow(1-arch.NormMomentum, float64(r.state.Steps)))
	for _, p := range r.plan.Params.List {
		if p.Tensor.Role.Trained() || r.job.Network.Layers[p.Layer].Frozen || r.job.From.has(p.Tensor.Name) {
			continue
		}
		for i, v := range p.Of(stored) {
			v = (v - left*p.Base) / (1 - left)
			if p.Tensor.Role == arch.Variance {
				v = max(v, 0)
			}
			p.Of(stored)[i] = v
		}
	}
	return r.session.Write(engine.Weights, stored)
}
