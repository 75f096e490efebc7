package pann

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
)

const (
	tuneRows     = 100_000 // the most rows that Tune looks at
	spreadValues = 500_000 // the most values, counted once for each fold, on which it tries spread with every setting
)

var (
	tunedIntervals = []int{2, 3, 5, 8, 12, 20, 32}
	tunedRates     = []float64{1, 0.3, 0.1, 0.03, 0.01}
)

// Tuning limits what Tune may choose. The zero value leaves it free.
type Tuning struct {
	Fixed       Settings // kept in every candidate, as are its Intervals, Rate, Spread and Quantiles if set
	NoSpread    bool
	NoQuantiles bool
	// Progress, if set, is told what share of the work is done. Calls do not overlap.
	Progress func(share float64)
}

// Tune chooses intervals, rate, spread and quantiles by cross-validation on x.
// It holds out each fifth of the rows in turn, or only one fifth if there are more than 5,000.
// Equal rows stay together, as in [Split].
// It returns its trials, the best first. Among those whose accuracy is within two standard errors
// of the highest, it prefers spread, and then the least error.
func Tune(ctx context.Context, d Device, x *Examples, o Tuning) ([]Trial, error) {
	if err := x.check(); err != nil {
		return nil, err
	}
	if x.Len() < 2 {
		return nil, errors.New("cross-validation needs at least two rows")
	}
	sampled := x.Len() > tuneRows
	if sampled {
		rows := rowRange(x.Len())
		shuffle(stream(o.Fixed.Seed, forSample, 0), rows)
		x = x.Subset(rows[:tuneRows])
	}
	base := o.Fixed
	if base.ErrorTarget > 0 { // its epochs are only a limit
		base.Epochs, base.ErrorTarget = 0, 0
	}
	intervals, rates := tunedIntervals, tunedRates
	if base.Intervals != 0 {
		intervals = []int{base.Intervals}
	}
	if base.Rate != 0 {
		rates = []float64{base.Rate}
	}
	f := makeFolds(x, base.Seed)
	// Spread takes some ten times as long, so on much data it is only tried near the best settings without it.
	trySpread := !base.Spread && !o.NoSpread
	spreadLater := trySpread && len(f.test)*x.Len()*x.Inputs > spreadValues
	var transforms []Transform
	if base.Quantiles || !o.NoQuantiles {
		transforms = fitTransforms(x)
		base.Quantiles = len(transforms) > 0 || sampled // the rows left out may have an extreme value
	}
	seen := transformed(x, transforms)
	if len(transforms) > 0 && !o.Fixed.Quantiles {
		probe := base
		probe.Spread = base.Spread || trySpread && !spreadLater
		better, err := transformsHelp(ctx, d, x, seen, f, probe, transforms)
		if err != nil {
			return nil, err
		}
		if !better {
			base.Quantiles, seen = false, x
		}
	}
	var candidates []Settings
	for _, count := range intervals {
		for _, rate := range rates {
			c := base
			c.Intervals, c.Rate = count, rate
			candidates = append(candidates, c)
			if trySpread && !spreadLater {
				c.Spread = true
				candidates = append(candidates, c)
			}
		}
	}
	first := 1.0 // the share of the work in the first sweep
	if spreadLater {
		first = 0.6
	}
	trials, err := sweep(ctx, d, seen, f, candidates, o.progress(0, first))
	if err != nil {
		return nil, err
	}
	rank(trials)
	if spreadLater {
		best := trials[0].Settings
		best.Spread = true
		finer := best
		twoStepsUp := slices.Index(intervals, best.Intervals) + 2
		finer.Intervals = intervals[min(twoStepsUp, len(intervals)-1)]
		candidates = []Settings{best}
		if finer.Intervals != best.Intervals {
			candidates = append(candidates, finer)
		}
		more, err := sweep(ctx, d, seen, f, candidates, o.progress(first, 1))
		if err != nil {
			return nil, err
		}
		trials = append(trials, more...)
		rank(trials)
	}
	for i := range trials {
		trials[i].Settings.Epochs, trials[i].Settings.ErrorTarget = o.Fixed.Epochs, o.Fixed.ErrorTarget
	}
	return trials, nil
}

// progress reports a stage's share as that between from and to.
func (o Tuning) progress(from, to float64) func(float64) {
	if o.Progress == nil {
		return nil
	}
	return func(share float64) { o.Progress(from + share*(to-from)) }
}

// rank puts the best trial first. The highest of many noisy accuracies is partly luck,
// so within two standard errors of it the smoother model wins.
func rank(trials []Trial) {
	top := slices.MaxFunc(trials, func(a, b Trial) int { return cmp.Compare(a.Accuracy, b.Accuracy) })
	tied := top.Accuracy - 2*math.Sqrt(top.Accuracy*(1-top.Accuracy)/float64(top.Tested))
	smoothness := func(t Trial) int {
		if t.Settings.Spread && t.Accuracy > 0 && t.Accuracy >= tied { // real values go by their error alone
			return 1
		}
		return 0
	}
	slices.SortStableFunc(trials, func(a, b Trial) int {
		return cmp.Or(
			cmp.Compare(min(b.Accuracy, tied), min(a.Accuracy, tied)),
			smoothness(b)-smoothness(a),
			cmp.Compare(a.Error, b.Error),
		)
	})
}
