package model

import (
	"context"
	"errors"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
)

// Score evaluates the model on each of the splits in float32, reopening dev if it has another precision.
// These are the figures to report: evaluation and prediction on any device, and ONNX, reproduce them.
func (m *Model) Score(
	ctx context.Context, dev engine.Device, splits ...data.Examples,
) (scores []train.Evaluation, err error) {
	if dev.Info().Precision != engine.FP32 {
		if dev, err = devices.Reopen(dev, engine.FP32); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, dev.Close()) }()
	}
	p := m.On(dev)
	defer func() { err = errors.Join(err, p.Close()) }()
	for _, split := range splits {
		score, err := p.Evaluate(ctx, split)
		if err != nil {
			return nil, err
		}
		scores = append(scores, score)
	}
	return scores, nil
}
