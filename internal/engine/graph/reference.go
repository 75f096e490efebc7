package graph

import (
	"errors"
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// A Result is what the tape machine computed for one batch.
type Result struct {
	Logits []float64 // (image, class)
	// The rest is set for training only. The maps are keyed by arch.Tensor.Name.
	Loss       float64
	Gradients  map[string][]float64
	Statistics map[string][]float64 // batch norm's running mean and variance after this batch
}

// Reference runs a network on Gorgonia's tape machine, given its tensors by name and
// normalised images (image, row, column, channel). Only training reads the targets (image, class).
func Reference(layers arch.Nodes, o Options, tensors map[string][]float64, images, targets []float64) (*Result, error) {
	g, err := Build(layers, o)
	if err != nil {
		return nil, err
	}
	err = let(g.Images, images)
	for name, node := range g.Tensors {
		err = errors.Join(err, let(node, tensors[name]))
	}
	if o.Training {
		err = errors.Join(err, let(g.Targets, targets))
	}
	if err != nil {
		return nil, err
	}
	machine := G.NewTapeMachine(g.Expr)
	if err := errors.Join(machine.RunAll(), machine.Close()); err != nil {
		return nil, err
	}
	r := &Result{Logits: floats(g.Logits.Value())}
	if !o.Training {
		return r, nil
	}
	r.Loss, r.Gradients, r.Statistics = floats(g.Loss.Value())[0], map[string][]float64{}, map[string][]float64{}
	for name, node := range g.Gradients {
		r.Gradients[name] = floats(node.Value())
	}
	for _, layer := range layers {
		if layer.Op == arch.BatchNorm && !layer.Frozen {
			r.track(layer, floats(g.Outputs[layer.In[0]].Value()), tensors)
		}
	}
	return r, nil
}

// Widen returns values in the reference's precision.
func Widen[T byte | float32](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

// WidenAll is Widen for each tensor.
func WidenAll(values arch.Values) map[string][]float64 {
	wide := map[string][]float64{}
	for name, tensor := range values {
		wide[name] = Widen(tensor)
	}
	return wide
}

// track moves a batch norm's running statistics towards those of its input x.
func (r *Result) track(layer *arch.Node, x []float64, tensors map[string][]float64) {
	meanName, varianceName := layer.Tensors()[2].Name, layer.Tensors()[3].Name
	means, variances := slices.Clone(tensors[meanName]), slices.Clone(tensors[varianceName])
	rows := float64(len(x) / len(means))
	for c := range means {
		mean, variance := moments(x, c, len(means))
		means[c] += arch.NormMomentum * (mean - means[c])
		variances[c] += arch.NormMomentum * (variance*rows/max(1, rows-1) - variances[c])
	}
	r.Statistics[meanName], r.Statistics[varianceName] = means, variances
}

func let(node *G.Node, values []float64) error {
	if want := node.Shape().TotalSize(); len(values) != want {
		return fmt.Errorf("%s has %d values, not %d", node.Name(), len(values), want)
	}
	return G.Let(node, dense(node.Shape(), values))
}
