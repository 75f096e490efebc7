package pann

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A Trial is the cross-validated result of one set of settings.
type Trial struct {
	Settings Settings
	Accuracy float64 // on the rows held out; 0 for real values
	Error    float64 // as [Network.Error], on the rows held out; infinite if training diverged
}

const (
	// folds is the number of parts that cross-validation cuts the rows into.
	folds = 5
	// With more rows than oneFoldRows, a single fold tells settings apart well enough.
	oneFoldRows = 5000
	// together is how many networks a sweep holds at once, each with all its rates and folds.
	together = 8
)

// Sweep cross-validates each of the candidates on x and returns their trials in the same order.
// It holds out each fifth of the rows in turn, or only one fifth if there are more than 5,000.
// The first candidate's seed draws the folds. Error targets are ignored.
// Candidates that differ only in rate share their interval look-up and, on a card, their launches.
func Sweep(ctx context.Context, d Device, x *Examples, candidates []Settings) (trials []Trial, err error) {
	if err := x.check(); err != nil {
		return nil, err
	}
	if x.Len() < 2 || len(candidates) == 0 {
		return nil, errors.New("cross-validation needs at least two rows and one candidate")
	}
	groups, err := groupByRate(x, candidates)
	if err != nil {
		return nil, err
	}
	data, err := d.load(x, groups[0].net.truth(x))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, data.close()) }()

	train, test := cutFolds(x, candidates[0].Seed)
	trials = make([]Trial, len(candidates))
	for i, s := range candidates {
		trials[i].Settings = s.complete(x.Len())
	}
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(together)
	for _, g := range groups {
		work.Go(func() error { return g.validate(ctx, data, train, test, trials) })
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}
	return trials, nil
}

// A group is the candidates that share a network.
type group struct {
	net     *Network
	members []int
}

func groupByRate(x *Examples, candidates []Settings) ([]group, error) {
	var groups []group
	inputs := ranges(x)
	for i, s := range candidates {
		if err := s.Check(); err != nil {
			return nil, fmt.Errorf("candidate %d: %w", i, err)
		}
		s.Rate = 1
		s = s.complete(x.Len())
		at := slices.IndexFunc(groups, func(g group) bool { return reflect.DeepEqual(g.net.Settings, s) })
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
	if _, err := g.net.runEpochs(ctx, t, orders, 0); err != nil {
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
		trial.Accuracy /= tested
		if trial.Error /= tested * float64(g.net.Outputs); !finite(trial.Error) {
			trial.Accuracy, trial.Error = 0, math.Inf(1)
		}
	}
	return nil
}

// Tune chooses intervals, rate and spread by cross-validation on x, and returns its trials, the best first.
// It keeps the rest of fixed, including any of those three that fixed sets; noSpread rules spread out.
func Tune(ctx context.Context, d Device, x *Examples, fixed Settings, noSpread bool) ([]Trial, error) {
	if err := x.check(); err != nil {
		return nil, err
	}
	if x.Len() > tuneRows {
		rows := firstRows(x.Len())
		shuffle(stream(fixed.Seed, forSample, 0), rows)
		x = x.Subset(rows[:tuneRows])
	}
	intervals, rates := []int{2, 3, 5, 8, 12, 20, 32}, []float64{1, 0.3, 0.1, 0.03, 0.01}
	if fixed.Intervals != 0 {
		intervals = []int{fixed.Intervals}
	}
	if fixed.Rate != 0 {
		rates = []float64{fixed.Rate}
	}
	// Spread takes some ten times as long, so on much data it is only tried near the best plain settings.
	spreadLater := !fixed.Spread && !noSpread && x.Len()*x.Inputs > spreadValues
	var candidates []Settings
	for _, s := range intervals {
		for _, rate := range rates {
			c := fixed
			c.Intervals, c.Rate = s, rate
			candidates = append(candidates, c)
			if !fixed.Spread && !noSpread && !spreadLater {
				c.Spread = true
				candidates = append(candidates, c)
			}
		}
	}
	trials, err := Sweep(ctx, d, x, candidates)
	if err != nil {
		return nil, err
	}
	rank(trials)
	if spreadLater {
		best := trials[0].Settings
		best.Spread = true
		finer := best
		finer.Intervals = intervals[min(slices.Index(intervals, best.Intervals)+2, len(intervals)-1)]
		candidates = slices.CompactFunc([]Settings{best, finer}, func(a, b Settings) bool { return a.Intervals == b.Intervals })
		more, err := Sweep(ctx, d, x, candidates)
		if err != nil {
			return nil, err
		}
		trials = append(trials, more...)
		rank(trials)
	}
	return trials, nil
}

const (
	tuneRows     = 100_000 // the most rows that Tune looks at
	spreadValues = 500_000 // the most values on which Tune tries spread with every setting
)

func rank(trials []Trial) {
	slices.SortStableFunc(trials, func(a, b Trial) int {
		return cmp.Or(cmp.Compare(b.Accuracy, a.Accuracy), cmp.Compare(a.Error, b.Error))
	})
}
