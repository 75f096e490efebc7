package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/bench"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/pann"
)

const (
	pannCase   = "pann"
	pannRows   = 60_000 // as many as MNIST has
	pannEpochs = 10
)

// timePANN times the paper's sequential rule on r.Device. It takes real digits,
// because which weights are in cache depends on the pixels.
func (b benchRun) timePANN(ctx context.Context, r *benchResult) (err error) {
	set, err := data.Open(ctx, data.Sample, data.Options{})
	if err != nil {
		return err
	}
	r.Precision, r.Input, r.Batch = engine.FP32, arch.Shape(set.Shape), 1
	size, copies := r.Input.Size(), pannRows/set.Train.Len()+1
	pixels, labels := slices.Repeat(set.Train.Pixels, copies), slices.Repeat(set.Train.Labels, copies)
	first := func(rows int) *pann.Examples {
		return &pann.Examples{Inputs: size, Bytes: pixels[:rows*size], Outputs: len(set.Classes), Labels: labels[:rows]}
	}
	dev := pann.CPU()
	if cards, _, err := devices.Cards(r.Device); err != nil {
		return err
	} else if len(cards) > 0 {
		if dev, err = pann.OpenCUDA(cards[0]); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, dev.Close()) }()

	var net *pann.Network
	fit := func(epochs int) (seconds float64, err error) {
		start := time.Now()
		net, err = pann.Fit(ctx, dev, first(pannRows), pann.Settings{Rate: 0.1, Epochs: epochs})
		return time.Since(start).Seconds(), err
	}
	if r.WarmUp, err = fit(1); err != nil {
		return err
	}
	if slices.Contains(b.tasks, "train") {
		if err := b.timeEpochs(r, fit); err != nil {
			return err
		}
	}
	return b.timePredictions(r, func(batch int) (bench.Rate, error) {
		return b.clock.Measure(batch, func(n int) error {
			for range n {
				if _, err := net.Predict(dev, first(batch)); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	})
}

// timeEpochs tells a fit's epochs from its set-up (ranges, loading, calibration) by timing a short fit and a long one.
func (b benchRun) timeEpochs(r *benchResult, fit func(epochs int) (seconds float64, err error)) error {
	var rates, setUps []float64
	for start := time.Now(); len(rates) < b.clock.Samples || time.Since(start) < b.clock.Time; {
		short, err := fit(1)
		if err != nil {
			return err
		}
		long, err := fit(1 + pannEpochs)
		if err != nil {
			return err
		}
		if epoch := (long - short) / pannEpochs; epoch > 0 {
			rates, setUps = append(rates, pannRows/epoch), append(setUps, max(short-epoch, 0))
		}
	}
	rate := bench.Summarise(rates)
	r.Train, r.TrainSpread, r.SetUp = rate.Median, rate.Spread, bench.Summarise(setUps).Median
	return nil
}
