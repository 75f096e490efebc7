// Package latency times the prediction of one image, as a deployed model makes it:
// at batch 1, with all its views, from pixels that are already at its size.
package latency

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
)

// A Timing is the distribution of some runs.
type Timing struct {
	Median, P99 time.Duration
	Runs        int
}

// An Effort says for how long to time: for at least Runs, and then until Time or MostRuns is reached.
type Effort struct {
	Runs, MostRuns int
	Time           time.Duration
}

// OneCore opens the device that latency limits refer to: one thread of this processor, in float32.
func OneCore() (engine.Device, error) {
	return cpu.Open(cpu.Options{Precision: engine.FP32, Threads: 1})
}

// Measure times a model on a device. Nothing else should be running there.
func Measure(ctx context.Context, dev engine.Device, m *model.Model, e Effort) (_ Timing, err error) {
	p := m.On(dev)
	defer func() { err = errors.Join(err, p.Close()) }()
	pixels := make([]byte, m.Network.Input.Size())
	for i := range pixels {
		pixels[i] = byte(i * 37)
	}
	const warmUp = 2 // The first run plans the network, and the second fills the caches.
	var times []time.Duration
	var total time.Duration
	for run := 0; len(times) < e.Runs || total < e.Time && len(times) < e.MostRuns; run++ {
		start := time.Now()
		if _, err := p.Pixels(ctx, pixels); err != nil {
			return Timing{}, err
		}
		took := time.Since(start)
		if run >= warmUp {
			times, total = append(times, took), total+took
		}
	}
	slices.Sort(times)
	return Timing{Median: times[len(times)/2], P99: times[len(times)*99/100], Runs: len(times)}, nil
}

// Untrained returns a model that takes as long as the network will, with so many views, once it is trained.
func Untrained(net *arch.Network, views int) *model.Model {
	m := &model.Model{
		Network: net, Labels: make([]string, net.Classes), Weights: arch.Values{}, Views: make([]train.View, views),
		Mean: make([]float32, net.Input.C), Std: slices.Repeat([]float32{1}, net.Input.C),
	}
	for i := 1; i < views; i++ {
		m.Views[i].Flip = true
	}
	nodes, _ := net.Resolve() // Measure will say what is wrong with it.
	for _, t := range nodes.Tensors() {
		m.Weights[t.Name] = make([]float32, t.Len())
	}
	return m
}

// Milliseconds converts a duration.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
