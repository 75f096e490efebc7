package train

import (
	"context"
	"errors"
	"slices"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

// Outputs runs a network on examples of d without training it, and returns its last layer's values
// (example, output), averaged over any views. The starting point must give every tensor.
func (s *StartingPoint) Outputs(
	ctx context.Context, dev engine.Device, d *Data, net *arch.Network, examples []int32, views ...View,
) (outputs []float32, err error) {
	if err := s.check(net); err != nil {
		return nil, err
	}
	const picksPerCall = 2048 // bounds the memory for the outputs of single views
	o := plan.Options{PredictBatch: predictBatch(dev, net.Input)}
	o.Mean, o.Std = Job{From: s}.Normalisation(d)
	p, err := plan.New(net, dev, o)
	if err != nil {
		return nil, err
	}
	stored := make([]float32, p.Params.Len)
	if err := p.Params.Pack(stored, s.Weights); err != nil {
		return nil, err
	}
	images, err := d.on(dev)
	if err != nil {
		return nil, err
	}
	session, err := dev.Open(ctx, p)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	if err := session.Write(engine.Weights, stored); err != nil {
		return nil, err
	}
	outputs = make([]float32, 0, len(examples)*net.Classes)
	for some := range slices.Chunk(examples, max(picksPerCall/max(len(views), 1), 1)) {
		values, err := Logits(ctx, session, images, net.Classes, some, views)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, values...)
	}
	return outputs, nil
}

// predictBatch returns a power of two that gives a batch enough pixels to keep the device busy.
func predictBatch(dev engine.Device, input arch.Shape) int {
	batch, pixels := 8, 1<<19
	if dev.Info().Wide {
		pixels = 1 << 22
	}
	for batch < 256 && 2*batch*input.H*input.W <= pixels {
		batch *= 2
	}
	return batch
}
