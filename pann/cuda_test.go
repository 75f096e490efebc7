//go:build gpu

package pann

import (
	"context"
	"errors"
	"math"
	"slices"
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

// Rows that share most of their slots are where taking them in batches could lose precision.
func TestCUDABatchesOfLikeRows(t *testing.T) {
	x := sample{rows: 161, inputs: 300, outputs: 2, bytes: true}.make(1)
	for i := range x.Bytes {
		if i%7 != 0 {
			x.Bytes[i] = 0
		}
	}
	matchesReference(t, cards(t)[0], x, Settings{Rate: 1.5})
}

// This one is short enough to run every kernel under compute-sanitizer.
func TestCUDAEveryKernel(t *testing.T) {
	x := sample{rows: 50, inputs: 131, outputs: 2}.make(1)
	candidates := []Settings{{Epochs: 1}, {Epochs: 1, Spread: true}, {Epochs: 1, Batch: true}}
	want := must(crossValidate(t.Context(), CPU(), x, candidates))(t)
	for i, got := range must(crossValidate(t.Context(), cards(t)[0], x, candidates))(t) {
		if !within(got.Error, want[i].Error, 1e-5) {
			t.Errorf("got %+v, want %+v", got, want[i])
		}
	}
}

func TestCUDALargeCopy(t *testing.T) {
	values := rowRange(3<<20 + 1)
	q := &queue{device: cards(t)[0].(*cudaDevice)}
	var back []int32
	err := q.do(false, func() { back = download[int32](q, upload(q, values), len(values)) })
	if err = errors.Join(err, q.close()); err != nil || !slices.Equal(back, values) {
		t.Errorf("the values did not come back (%v)", err)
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
	_, err := Tune(ctx, cards(t)[0], sample{rows: 20, inputs: 3, outputs: 2}.make(1), Tuning{})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkStages times what a fit or sweep does besides its epochs.
func BenchmarkStages(b *testing.B) {
	d := cards(b)[0]
	x, _ := mnist(b)
	n, rows := must(newNetwork(x, ranges(x), Settings{}))(b), [][]int32{rowRange(12_000)}
	data := must(d.load(x, n.truth(x)))(b)
	t := must(data.open(n, make([]run, 64)))(b)
	for name, stage := range map[string]func() error{
		"ranges":  func() error { ranges(x); return nil },
		"copy":    func() error { return must(d.load(x, nil))(b).close() },
		"look-up": func() error { return must(data.open(n, make([]run, 8)))(b).close() },
		"score":   func() error { _, err := t.score(rows); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(0, stage())(b)
			}
		})
	}
	must(0, errors.Join(t.close(), data.close()))(b)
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
			residual := float64(w - want.weights[i])
			misses, size = misses+residual*residual, size+float64(w)*float64(w)
		}
	}
	difference := math.Sqrt(misses / size)
	if b.ReportMetric(1e6*difference, "ppm"); !within(difference, 0, 1e-4) {
		b.Errorf("the weights differ by %.2g of their size", difference)
	}
}
