//go:build gpu

package pann

import (
	"context"
	"errors"
	"math"
	"testing"
)

// cards opens the first card, and checks afterwards that all its memory was given back.
func cards(t testing.TB) []Device {
	d := must(OpenCUDA(0))(t).(*cudaDevice)
	t.Cleanup(func() {
		err := d.card.Do(func() error {
			used, err := d.card.Used()
			if used != 0 {
				t.Errorf("%d bytes are still allocated on the card", used)
			}
			return err
		})
		if err = errors.Join(err, d.Close()); err != nil {
			t.Error(err)
		}
	})
	return []Device{d}
}

func TestCUDAEveryShape(t *testing.T) {
	d := cards(t)[0].(*cudaDevice)
	for _, shape := range d.shapes {
		d.shapes = []plainShape{shape}
		matchesReference(t, d, sample{rows: 13, inputs: shape.inputs() - 1, outputs: 2, bytes: true}.make(1), Settings{Intervals: 3})
	}
}

func TestCUDAWithoutSharedMemory(t *testing.T) {
	d := cards(t)[0].(*cudaDevice)
	d.shared = 0
	matchesReference(t, d, sample{rows: 20, inputs: 70, outputs: 2}.make(1), Settings{})
}

func TestCUDACancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Tune(ctx, cards(t)[0], sample{rows: 20, inputs: 3, outputs: 2}.make(1), Tuning{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkShapes times an epoch with each build of the plain kernel that can take MNIST.
func BenchmarkShapes(b *testing.B) {
	d := cards(b)[0].(*cudaDevice)
	train, _ := mnist(b)
	for _, shape := range d.shapes {
		if d.shapes = []plainShape{shape}; shape.inputs() >= train.Inputs {
			b.Run(shape.name(), func(b *testing.B) { benchmarkEpoch(b, d, train, Settings{Rate: 0.1}) })
			b.Run(shape.name()+"/sweep", func(b *testing.B) { benchmarkSweep(b, d, train, 1) })
		}
	}
}

// BenchmarkAgreement fails if a whole epoch of MNIST on the card strays from the processor's.
func BenchmarkAgreement(b *testing.B) {
	d := cards(b)[0]
	train, _ := mnist(b)
	s := Settings{Rate: 0.1, Epochs: 1}
	want := must(Fit(b.Context(), CPU(), train, s))(b)
	var misses, size float64
	for b.Loop() {
		for i, w := range must(Fit(b.Context(), d, train, s))(b).weights {
			miss := float64(w - want.weights[i])
			misses, size = misses+miss*miss, size+float64(w)*float64(w)
		}
	}
	difference := math.Sqrt(misses / size)
	if b.ReportMetric(1e6*difference, "ppm"); !within(difference, 0, 1e-4) {
		b.Errorf("the weights differ by %.2g of their size", difference)
	}
}
