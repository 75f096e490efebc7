package pann

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
)

// ErrDiverged means that training made weights that are not finite.
var ErrDiverged = errors.New("training diverged")

// sampleRows is how many training rows calibrate the probabilities.
const sampleRows = 10_000

// The uses of a seed, each with its own stream.
const (
	forOrder = iota
	forFolds
	forSample
	forQuantiles
)

func stream(seed uint64, use, n int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(n)<<8|uint64(use)))
}

func shuffle(r *rand.Rand, rows []int32) {
	for i := len(rows) - 1; i > 0; i-- {
		j := r.IntN(i + 1)
		rows[i], rows[j] = rows[j], rows[i]
	}
}

// Fit trains a new network on x. The ranges of its inputs are those of x.
func Fit(ctx context.Context, d Device, x *Examples, s Settings) (*Network, error) {
	if err := x.check(); err != nil {
		return nil, err
	}
	var transforms []Transform
	if s.Quantiles {
		transforms = fitTransforms(x)
	}
	x, s.Quantiles = transformed(x, transforms), len(transforms) > 0
	n, err := newNetwork(x, ranges(x), s)
	if err != nil {
		return nil, err
	}
	if s.Quantiles {
		n.Transforms = transforms
	}
	if err := n.train(ctx, d, x); err != nil {
		return nil, err
	}
	return n, nil
}

// Train goes on training with the rows of x, as n.Settings say. The ranges and intervals
// stay as they are, but x may add classes and text values. On an error n is unchanged.
func (n *Network) Train(ctx context.Context, d Device, x *Examples) error {
	if err := n.Settings.Check(); err != nil {
		return err
	}
	next, err := n.extendedFor(x)
	if err != nil {
		return err
	}
	next.Settings = n.Settings.withDefaults(x.Len())
	if err := next.train(ctx, d, transformed(x, n.Transforms)); err != nil {
		return err
	}
	*n = *next
	return nil
}

// train runs the epochs on x, which has been through n's transforms.
func (n *Network) train(ctx context.Context, d Device, x *Examples) error {
	truth := n.truth(x)
	return n.withTrainer(d, x, truth, func(t trainer) error {
		rows := rowRange(x.Len())
		epochs, err := n.runEpochs(ctx, t, [][]int32{rows}, func() (bool, error) {
			if n.Settings.ErrorTarget == 0 {
				return false, nil
			}
			tallies, err := t.score([][]int32{rows})
			return err == nil && tallies[0].squares <= n.Settings.ErrorTarget*float64(len(rows)*n.Outputs), err
		})
		if err != nil {
			return err
		}
		n.Epochs += epochs
		if n.weights, err = t.weights(); err != nil {
			return err
		}
		if len(rows) > sampleRows && n.Settings.ErrorTarget == 0 {
			shuffle(stream(n.Settings.Seed, forSample, 0), rows)
			rows = rows[:sampleRows]
		}
		sums, err := t.sums(rows)
		if err != nil {
			return err
		}
		n.Error = n.tally(sums, truth, rows).squares / float64(len(sums))
		if !finite(n.Error) || !n.finite() {
			return fmt.Errorf("%w with %v; try a lower rate", ErrDiverged, n.Settings)
		}
		if x.Labels != nil {
			// A few new rows are always fitted well, so they count for no more than their share.
			found := calibrate(sums, pick(x.Labels, 1, rows[:min(len(rows), sampleRows)]), n.Outputs)
			n.Sharpness += (found - n.Sharpness) * float64(x.Len()) / float64(n.Rows+x.Len())
		}
		n.Rows += x.Len()
		return nil
	})
}

// withTrainer calls do with a trainer that holds one run of n.
func (n *Network) withTrainer(d Device, x *Examples, truth []float32, do func(trainer) error) (err error) {
	data, err := d.load(x, truth)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, data.close()) }()
	t, err := data.open(n, []run{{rate: float32(n.Settings.Rate)}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	return do(t)
}

// runEpochs trains on each fold's rows, which it reorders, and returns the number of epochs.
// After each it asks whether that is enough.
func (n *Network) runEpochs(ctx context.Context, t trainer, folds [][]int32, enough func() (bool, error)) (int, error) {
	s := n.Settings
	order, pass := stream(s.Seed, forOrder, n.Epochs), t.epoch
	if cpu, ok := t.(*cpuTrainer); ok { // With many outputs its epochs are long, where a card's are not.
		pass = func(rows [][]int32) error { return cpu.epochUntil(ctx, rows) }
	}
	for epoch := 1; epoch <= s.Epochs; epoch++ {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		for _, rows := range folds {
			if !s.InOrder && !s.Batch {
				shuffle(order, rows)
			}
		}
		if err := pass(folds); err != nil {
			return 0, err
		}
		if stop, err := enough(); stop || err != nil {
			return epoch, err
		}
	}
	return s.Epochs, nil
}

// tally compares the sums of the given rows with their truth.
func (n *Network) tally(sums, truth []float32, rows []int32) (t tally) {
	base := n.base()
	for k, row := range rows {
		got := sums[k*n.Outputs:][:n.Outputs]
		for o, sum := range got {
			residual := float64(n.target(truth, int(row), o) + base - sum)
			t.squares += residual * residual
		}
		if n.Scales == nil && argmax(got) == int(truth[row]) {
			t.correct++
		}
	}
	return t
}

// target returns what an output should be for a row, before the base is added.
func (n *Network) target(truth []float32, row, output int) float32 {
	switch {
	case n.Scales != nil:
		return truth[row*n.Outputs+output]
	case int(truth[row]) == output:
		return 1
	}
	return 0
}

// argmax returns the lowest index of the greatest value.
func argmax[T float32 | float64](values []T) int {
	best := 0
	for i, v := range values {
		if v > values[best] {
			best = i
		}
	}
	return best
}
