package pretrained

import (
	"context"
	"errors"
	"fmt"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// Features are the averages of a backbone's maps, for some examples.
type Features struct {
	Stages  []StageFeatures // from the first
	Labels  []int32         // one for each example
	Classes int
}

// StageFeatures are the features that one stage gives.
type StageFeatures struct {
	Width  int       // values for each example
	Values []float32 // (example, feature)
}

// Features runs examples of d through the backbone up to a cut, once for each view, at an input size.
// The result serves probes at that cut and at every earlier one.
//
// Features are averaged over the views. A head then gives the average of the views' logits, as a model does.
func (b *Backbone) Features(
	ctx context.Context, dev engine.Device, d *train.Data,
	input arch.Shape, cut int, examples []int32, views ...train.View,
) (*Features, error) {
	everyStage := Transfer{Cut: cut, Skips: cut - 1}
	net, err := b.Trunk(input, 0, everyStage)
	if err != nil {
		return nil, err
	}
	if len(examples) == 0 {
		return nil, errors.New("there are no images to take features of")
	}
	b.appendPools(net, everyStage)
	start, err := b.Start(input.C, nil)
	if err != nil {
		return nil, err
	}
	const vector = 16 // channels, to which devices pad each part of a concatenation
	gaps := false
	for _, stage := range b.Stages[:cut] {
		net.Classes += stage.Channels // The features take the place of logits.
		gaps = gaps || stage.Channels%vector != 0
	}
	if gaps {
		appendIdentity(net, start.Weights)
	}
	outputs, err := start.Outputs(ctx, dev, d, net, examples, views...)
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", b.Name, err)
	}

	f, first := &Features{Classes: len(d.Set.Classes)}, 0
	for _, example := range examples {
		f.Labels = append(f.Labels, d.Images.Labels[example])
	}
	for _, stage := range b.Stages[:cut] {
		values := make([]float32, 0, len(examples)*stage.Channels)
		for i := range examples {
			values = append(values, outputs[i*net.Classes+first:][:stage.Channels]...)
		}
		f.Stages = append(f.Stages, StageFeatures{Width: stage.Channels, Values: values})
		first += stage.Channels
	}
	return f, nil
}

// appendIdentity ends a network with a dense layer that changes no value, but leaves no padding between them.
func appendIdentity(net *arch.Network, weights arch.Values) {
	n := net.Classes
	matrix := make([]float32, n*n)
	for i := range n {
		matrix[i*n+i] = 1
	}
	name := net.Append(arch.Layer{Name: "identity", Op: arch.Dense})
	weights[name+"."+string(arch.Weight)] = matrix
	weights[name+"."+string(arch.Bias)] = make([]float32, n)
}

// seenBy returns the features that the head of a transfer's network sees.
func (f *Features) seenBy(t Transfer) (*Features, error) {
	if t.Skips < 0 || t.Skips >= t.Cut || t.Cut > len(f.Stages) {
		return nil, fmt.Errorf("there are features of stages 1 to %d, not %d to %d",
			len(f.Stages), t.Cut-t.Skips, t.Cut)
	}
	return &Features{Stages: f.Stages[t.Cut-t.Skips-1 : t.Cut], Labels: f.Labels, Classes: f.Classes}, nil
}

// width returns the number of features of one example.
func (f *Features) width() (width int) {
	for _, stage := range f.Stages {
		width += stage.Width
	}
	return width
}
