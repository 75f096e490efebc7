package model

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Merge returns one model that averages the logits of several. They must take the same input
// and give the same classes, and each must end in a dense layer. All else is the first's.
func Merge(members ...*Model) (*Model, error) {
	merged := *members[0]
	if len(members) == 1 {
		return &merged, nil
	}
	first := merged.Network
	merged.Network = arch.New(fmt.Sprintf("%d x %s", len(members), first.Genome), first.Input, first.Classes)
	merged.Weights = arch.Values{}
	var logits []string
	for i, m := range members {
		nodes, err := m.check()
		if err != nil {
			return nil, err
		}
		alike := m.Network.Input == first.Input && slices.Equal(m.Labels, merged.Labels) &&
			slices.Equal(m.Mean, merged.Mean) && slices.Equal(m.Std, merged.Std)
		if !alike || nodes[len(nodes)-1].Op != arch.Dense {
			return nil, fmt.Errorf("model %d takes other input than the first, or does not end in a dense layer", i+1)
		}
		logits = append(logits, merged.adopt(fmt.Sprintf("m%d_", i+1), nodes, m.Weights, 1/float32(len(members))))
	}
	merged.Network.Append(arch.Layer{Name: "logits", Op: arch.Add}, logits...)
	_, err := merged.check()
	return &merged, err
}

// adopt appends a network's layers under a prefix, with its logits scaled by a share, and returns the name of those.
func (m *Model) adopt(prefix string, nodes arch.Nodes, weights arch.Values, share float32) (last string) {
	for _, n := range nodes[1:] {
		var from []string
		for _, in := range n.In {
			name := in.Name
			if in != nodes[0] { // The members share the input.
				name = prefix + name
			}
			from = append(from, name)
		}
		layer := n.Layer
		layer.Name = prefix + n.Name
		last = m.Network.Append(layer, from...)
		for _, t := range n.Tensors() {
			values := slices.Clone(weights[t.Name])
			for i := 0; n == nodes[len(nodes)-1] && i < len(values); i++ {
				values[i] *= share
			}
			m.Weights[prefix+t.Name] = values
		}
	}
	return last
}
