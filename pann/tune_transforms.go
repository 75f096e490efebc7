package pann

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// transformsHelp tries a few settings on x and on its copy with the transforms, and reports whether to tune on
// the copy. Quantiles must be clearly better, as they harm an answer that grows in proportion to a long-tailed
// input. Where there are sentinels, the copy need only not be clearly worse.
func transformsHelp(
	ctx context.Context, d Device, x, transformed *Examples, f folds, base Settings, transforms []Transform,
) (bool, error) {
	intervals, rates := []int{8, 32}, []float64{0.3, 0.03}
	if base.Spread { // which smooths coarse intervals, and takes shorter steps
		intervals, rates = []int{2, 12}, []float64{1, 0.1}
	}
	var probes []Settings
	for _, count := range intervals {
		for _, rate := range rates {
			probe := base
			probe.Intervals, probe.Rate = cmp.Or(base.Intervals, count), cmp.Or(base.Rate, rate)
			probes = append(probes, probe)
		}
	}
	var best [2]Trial
	for i, examples := range []*Examples{x, transformed} {
		trials, err := sweep(ctx, d, examples, f, probes, nil)
		if err != nil {
			return false, err
		}
		best[i] = slices.MaxFunc(trials, func(a, b Trial) int {
			return cmp.Or(cmp.Compare(a.Accuracy, b.Accuracy), cmp.Compare(b.Error, a.Error))
		})
	}
	without, with := best[0], best[1]
	// The margin is a standard error of the accuracy or, for real values, 2% of the squared error.
	gain := with.Accuracy - without.Accuracy
	margin := math.Sqrt(without.Accuracy * (1 - without.Accuracy) / float64(without.Tested))
	if x.Labels == nil {
		gain, margin = without.Error-with.Error, 0.02*with.Error
	}
	if slices.ContainsFunc(transforms, func(t Transform) bool { return t.Sentinels != nil }) {
		return gain >= -margin, nil
	}
	return gain > margin, nil
}
