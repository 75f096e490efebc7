package pann

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/nasgpu/nasgpu/data"
)

// mnist returns the images in the folder that NASGPU_TEST_MNIST names, or else random ones of the same size.
func mnist(b *testing.B) (train, test *Examples) {
	both := must(loadMNIST())(b)
	return both[0], both[1]
}

var loadMNIST = sync.OnceValues(func() ([2]*Examples, error) {
	path := os.Getenv("NASGPU_TEST_MNIST")
	if path == "" {
		return [2]*Examples{sample{60_000, 784, 10, true, false}.make(1), sample{10_000, 784, 10, true, false}.make(2)}, nil
	}
	set, err := data.Open(context.Background(), path, data.Options{})
	if err != nil {
		return [2]*Examples{}, err
	}
	images := func(e data.Examples) *Examples {
		return &Examples{Inputs: set.Shape.Size(), Bytes: e.Pixels, Outputs: len(set.Classes), Labels: e.Labels}
	}
	return [2]*Examples{images(data.Join(set.Train, set.Val)), images(set.Test)}, nil
})

func everyDevice(b *testing.B) []Device { return append(cards(b), CPU()) }

// benchmarkEpoch times s.Epochs epochs, one by default, with their shuffling,
// on examples whose intervals are looked up.
func benchmarkEpoch(b *testing.B, d Device, x *Examples, s Settings) {
	s.Epochs = max(s.Epochs, 1)
	n, rows := must(newNetwork(x, ranges(x), s))(b), [][]int32{rowRange(x.Len())}
	err := n.withTrainer(d, x, n.truth(x), func(t trainer) error {
		train := func() { must(n.runEpochs(b.Context(), t, rows, func() (bool, error) { return false, nil }))(b) }
		for train(); b.Loop(); { // the first call grows the memory pools
			train()
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.N*s.Epochs*x.Len())/b.Elapsed().Seconds(), "examples/s")
}

// benchmarkSweep times a whole call with 64 settings: ranges, copying, look-up, training and scoring.
func benchmarkSweep(b *testing.B, d Device, x *Examples, epochs int) {
	var candidates []Settings
	for _, intervals := range []int{2, 3, 4, 6, 8, 10, 12, 16} {
		for _, rate := range []float64{1, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.01} {
			candidates = append(candidates, Settings{Intervals: intervals, Rate: rate, Epochs: epochs})
		}
	}
	trials := must(crossValidate(b.Context(), d, x, candidates))(b) // the first call grows the memory pools
	for b.Loop() {
		trials = must(crossValidate(b.Context(), d, x, candidates))(b)
	}
	best := 0.0
	for _, t := range trials {
		best = max(best, t.Accuracy)
	}
	b.ReportMetric(100*best, "%best")
}

func BenchmarkMNISTEpoch(b *testing.B) {
	train, _ := mnist(b)
	for _, d := range everyDevice(b) {
		b.Run(d.Name()+"/sequential", func(b *testing.B) { benchmarkEpoch(b, d, train, Settings{Rate: 0.1}) })
		b.Run(d.Name()+"/variant2", func(b *testing.B) {
			benchmarkEpoch(b, d, train, Settings{Rate: 0.1, Variant: Multiplicative})
		})
		b.Run(d.Name()+"/batch", func(b *testing.B) { benchmarkEpoch(b, d, train, Settings{Batch: true}) })
		b.Run(d.Name()+"/spread", func(b *testing.B) { benchmarkEpoch(b, d, train, Settings{Rate: 0.1, Spread: true}) })
	}
}

func BenchmarkMNISTSweep(b *testing.B) {
	train, _ := mnist(b)
	for _, d := range everyDevice(b) {
		for _, epochs := range []int{1, 4} { // 4 is the default for so many rows
			b.Run(fmt.Sprintf("%s/epochs=%d", d.Name(), epochs), func(b *testing.B) { benchmarkSweep(b, d, train, epochs) })
		}
	}
}

func BenchmarkMNISTFit(b *testing.B) {
	train, test := mnist(b)
	for _, d := range everyDevice(b) {
		b.Run(d.Name(), func(b *testing.B) {
			var n *Network
			for b.Loop() {
				n = must(Fit(b.Context(), d, train, Settings{Rate: 0.1, Epochs: 1}))(b)
			}
			b.ReportMetric(100*must(n.Evaluate(d, test))(b).Accuracy, "%test")
		})
	}
}

func BenchmarkIris(b *testing.B) {
	x := iris(b)
	b.Run("ten-epochs", func(b *testing.B) { benchmarkEpoch(b, CPU(), x, Settings{Epochs: 10}) })
	b.Run("fit", func(b *testing.B) {
		for b.Loop() {
			must(Fit(b.Context(), CPU(), x, Settings{}))(b)
		}
	})
	b.Run("tune", func(b *testing.B) {
		for b.Loop() {
			must(Tune(b.Context(), CPU(), x, Tuning{}))(b)
		}
	})
}
