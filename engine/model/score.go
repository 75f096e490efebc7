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
func (m *Model) Score(ctx context.Context, dev engine.Device, splits ...data.Examples) (scores []train.Evaluation, err error) {
	p := m.On(dev)
	if info := dev.Info(); info.Precision != engine.FP32 {
		if p, err = m.onFloat32(info.Name); err != nil {
			return nil, err
		}
	}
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

func (m *Model) onFloat32(device string) (*Predictor, error) {
	devs, _, err := devices.Open(device, devices.Options{Precision: engine.FP32})
	if err != nil {
		return nil, err
	}
	p := m.On(devs[0])
	p.ownsDev = true
	return p, nil
}
