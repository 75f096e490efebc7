package train

import (
	"maps"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// smallShare is the size of arch.Small weights, beside He's.
const smallShare = 0.05

// steepGain is the factor for which x*sigmoid(factor*x) is nearest to GELU.
const steepGain = 1.702

// initialise gives the network its first weights. The device draws He's, and the host
// adjusts layers that name another Init, and puts in the tensors of the job's starting point.
func (r *Run) initialise() error {
	if err := r.session.Init(r.job.key(useWeights)); err != nil {
		return err
	}
	adjusted := slices.ContainsFunc(r.job.Network.Layers, func(l arch.Layer) bool { return l.Init != arch.He })
	if !adjusted && r.job.From == nil {
		return nil
	}
	nodes, err := r.job.Network.Resolve()
	if err != nil {
		return err
	}
	values, err := r.Weights()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Init != arch.He && r.job.From.has(n.Tensors()[0].Name) {
			continue
		}
		//exhaustive:enforce
		switch n.Init {
		case arch.He:
		case arch.Small:
			scale(values[n.Tensors()[0].Name], smallShare)
		case arch.Steep:
			scale(values[n.Tensors()[0].Name], steepGain)
		case arch.Identity:
			startAsIdentity(values[n.Tensors()[0].Name], n)
		case arch.Whiten:
			whiten(values[n.Tensors()[0].Name], r.data.patchMoments(r.job.Examples, n.Kernel))
		}
	}
	if r.job.From != nil {
		maps.Copy(values, r.job.From.Weights)
	}
	return r.write(engine.Weights, values, r.buffer())
}

func scale(values []float32, factor float32) {
	for i := range values {
		values[i] *= factor
	}
}

// startAsIdentity makes filter c pass channel c through, and leaves any further filters fainter than those.
func startAsIdentity(weights []float32, n *arch.Node) {
	scale(weights, float32(1/math.Sqrt(6)))
	channels, centre := n.In[0].Out.C, n.Kernel/2*(n.Kernel+1)
	size := n.Kernel * n.Kernel * channels
	for c := range min(channels, n.Out.C) {
		filter := weights[c*size:][:size]
		clear(filter)
		filter[centre*channels+c] = 1
	}
}
