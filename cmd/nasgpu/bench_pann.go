package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/internal/engine/bench"
	"github.com/nasgpu/nasgpu/pann"
)

const pannCase = "pann"

// timePANN times whole fits, interval look-up included, on the built-in digits repeated to MNIST's size.
func (b benchRun) timePANN(ctx context.Context, r *benchResult) (err error) {
	const images, epochs = 60_000, 4
	set, err := data.Open(ctx, data.BuiltIn+data.Sample, data.Options{})
	if err != nil {
		return err
	}
	rows := make([]int32, images)
	for i := range rows {
		rows[i] = int32(i % set.Train.Len())
	}
	x := new(pann.Model).FromImages(set.Train, set.Shape, set.Classes).Subset(rows)

	start, dev := time.Now(), pann.CPU()
	cards, _, err := devices.Cards(r.Device)
	if err == nil && len(cards) > 0 {
		dev, err = pann.OpenCUDA(cards[0])
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	r.SetUp, r.Precision, r.Input, r.Batch = time.Since(start).Seconds(), engine.FP32, set.Shape, 1

	var n *pann.Network
	fit := func() (err error) {
		n, err = pann.Fit(ctx, dev, x, pann.Settings{Rate: 0.1, Epochs: epochs})
		return err
	}
	repeated := func(units int, work func() error) (bench.Rate, error) {
		return b.clock.Measure(units, func(times int) (err error) {
			for i := 0; i < times && err == nil; i++ {
				err = work()
			}
			return err
		})
	}
	if err := fit(); err != nil {
		return err
	}
	r.Params = int64(x.Inputs * n.Settings.Intervals * x.Outputs)
	if slices.Contains(b.tasks, "train") {
		rate, err := repeated(images*epochs, fit)
		if err != nil {
			return err
		}
		r.Train, r.TrainSpread = rate.Median, rate.Spread
	}
	return b.timePredictions(r, func(batch int) (bench.Rate, error) {
		some := x.Subset(rows[:batch])
		return repeated(batch, func() error {
			_, err := n.Predict(dev, some)
			return err
		})
	})
}
