package pann

import (
	"context"
	"slices"
)

// crossValidate returns the trials of any candidates, in their order, on the folds that Tune would draw.
func crossValidate(ctx context.Context, d Device, x *Examples, candidates []Settings) ([]Trial, error) {
	f, trials := makeFolds(x, candidates[0].Seed), make([]Trial, len(candidates))
	for _, quantiles := range []bool{false, true} {
		some := slices.DeleteFunc(slices.Clone(candidates), func(s Settings) bool { return s.Quantiles != quantiles })
		if len(some) == 0 {
			continue
		}
		seen := x
		if quantiles {
			seen = transformed(x, fitTransforms(x))
		}
		found, err := sweep(ctx, d, seen, f, some, nil)
		if err != nil {
			return nil, err
		}
		for i, s := range candidates {
			if s.Quantiles == quantiles {
				trials[i], found = found[0], found[1:]
			}
		}
	}
	return trials, nil
}
