package train

import (
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// settledSteps is how long batch norm takes to forget its initial statistics, to about a thousandth.
const settledSteps = 64

// settle ends a very short run from fresh weights by taking out of batch norm's running
// statistics what is left of their initial values, which describe no image.
func (r *Run) settle() error {
	if r.state.Inherited || r.state.Steps >= settledSteps {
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
			if v = (v - left*p.Base) / (1 - left); p.Tensor.Role == arch.Variance {
				v = max(v, 0)
			}
			p.Of(stored)[i] = v
		}
	}
	return r.session.Write(engine.Weights, stored)
}
