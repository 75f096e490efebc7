package pann

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A Trial is the cross-validated result of one set of settings.
type Trial struct {
	Settings Settings
	Tested   int     // rows held out, in all folds
	Accuracy float64 // on those rows; 0 for real values
	Error    float64 // as [Network.Error], on those rows; infinite if training diverged
}

const (
	// maxParallelNetworks is how many networks a sweep holds at once, each with all its rates and folds.
	maxParallelNetworks = 8
	// sweepWeights lowers that number, and the rates held with a network, where networks are large.
	sweepWeights = 64 << 20
)

// sweep takes x as it is, so the caller applies any transforms.
// It calls progress, if there is one, with the share of its work that is done.
func sweep(
	ctx context.Context, d Device, x *Examples, f folds, candidates []Settings, progress func(float64),
) (trials []Trial, err error) {
	train, test := f.train, f.test
	groups, err := groupByRate(x, candidates, len(train))
	if err != nil {
		return nil, err
	}
	data, err := d.load(x, groups[0].net.truth(x))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, data.close()) }()

	trials = make([]Trial, len(candidates))
	for i, s := range candidates {
		trials[i].Settings = s.withDefaults(x.Len())
	}
	work, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	var done, total float64
	largest := 0
	for _, g := range groups {
		total += g.cost() * float64(g.net.Settings.Epochs)
		largest = max(largest, g.weights(len(train)))
	}
	work.SetLimit(min(max(sweepWeights/largest, 1), maxParallelNetworks))
	for _, g := range groups {
		g.afterEpoch = func() {
			mu.Lock()
			defer mu.Unlock()
			done += g.cost()
			if progress != nil {
				progress(done / total)
			}
		}
		work.Go(func() error { return g.validate(ctx, data, train, test, trials) })
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}
	return trials, nil
}

// A group is the candidates that share a network.
type group struct {
	net        *Network
	members    []int
	afterEpoch func()
}

// weights counts those of all the group's runs, with the padding that the processor adds.
func (g group) weights(folds int) int {
	return len(g.members) * folds * g.net.slots() * len(g.net.Inputs) * max(g.net.Outputs, lanes)
}

// cost is roughly proportional to the time of an epoch.
func (g group) cost() float64 {
	if g.net.Settings.Spread {
		return 10 * float64(len(g.members))
	}
	return float64(len(g.members))
}

func groupByRate(x *Examples, candidates []Settings, folds int) ([]group, error) {
	var groups []group
	inputs := ranges(x)
	for i, s := range candidates {
		if err := s.Check(); err != nil {
			return nil, fmt.Errorf("candidate %v: %w", s, err)
		}
		s.Rate = 1
		s = s.withDefaults(x.Len())
		at := slices.IndexFunc(groups, func(g group) bool {
			return reflect.DeepEqual(g.net.Settings, s) && g.weights(folds) < sweepWeights/maxParallelNetworks
		})
		if at < 0 {
			n, err := newNetwork(x, inputs, s)
			if err != nil {
				return nil, err
			}
			at, groups = len(groups), append(groups, group{net: n})
		}
		groups[at].members = append(groups[at].members, i)
	}
	return groups, nil
}

// validate trains the group's members on every fold, and fills in their trials.
func (g group) validate(ctx context.Context, data loaded, train, test [][]int32, trials []Trial) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	var runs []run
	for _, member := range g.members {
		for fold := range train {
			runs = append(runs, run{float32(trials[member].Settings.Rate), fold})
		}
	}
	t, err := data.open(g.net, runs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	orders, tested := make([][]int32, len(train)), 0.0
	for fold := range train {
		orders[fold] = slices.Clone(train[fold])
		tested += float64(len(test[fold]))
	}
	neverEnough := func() (bool, error) {
		g.afterEpoch()
		return false, nil
	}
	if _, err := g.net.runEpochs(ctx, t, orders, neverEnough); err != nil {
		return err
	}
	tallies, err := t.score(test)
	if err != nil {
		return err
	}
	for k, member := range g.members {
		trial := &trials[member]
		for _, part := range tallies[k*len(train):][:len(train)] {
			trial.Accuracy += part.correct
			trial.Error += part.squares
		}
		trial.Tested, trial.Accuracy = int(tested), trial.Accuracy/tested
		trial.Error /= tested * float64(g.net.Outputs)
		if !finite(trial.Error) {
			trial.Accuracy, trial.Error = 0, math.Inf(1)
		}
	}
	return nil
}
