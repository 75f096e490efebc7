package compare

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nasgpu/nasgpu/search/stats"
)

// A Summary holds one entry's runs and the statistics of their accuracies.
type Summary struct {
	Arch   string  `json:"arch"`
	Label  string  `json:"label"` // a short form of Arch
	Params int64   `json:"params"`
	MACs   int64   `json:"macs"`
	Mean   float64 `json:"mean"`
	Std    float64 `json:"std"` // the sample standard deviation; 0 for one run
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	Runs   []Run   `json:"runs"`
}

// A Result is a finished comparison.
type Result struct {
	Examples      int          `json:"val_examples"`
	Architectures []Summary    `json:"architectures"`
	KruskalWallis stats.Test   `json:"kruskal_wallis"`
	Pairs         []stats.Pair `json:"wilcoxon"` // of runs with the same seed
	SeedsNeeded   int          `json:"seeds_needed"`
	Verdict       string       `json:"verdict"`
}

// judge fills in the statistics of runs that were each scored on so many examples.
func judge(summaries []Summary, examples int) *Result {
	// The tests get counts of right answers, whose equal differences tie; those of fractions may not.
	correct := make([][]float64, len(summaries))
	for i := range summaries {
		s, n := &summaries[i], float64(examples)
		for _, run := range s.Runs {
			correct[i] = append(correct[i], math.Round(run.Accuracy*n))
		}
		s.Mean = stat.Mean(correct[i], nil) / n
		s.Min, s.Max = floats.Min(correct[i])/n, floats.Max(correct[i])/n
		if len(s.Runs) > 1 {
			s.Std = stat.StdDev(correct[i], nil) / n
		}
	}
	r := &Result{
		Examples: examples, Architectures: summaries, SeedsNeeded: stats.Needed(len(summaries)),
		KruskalWallis: stats.KruskalWallis(correct...), Pairs: append([]stats.Pair{}, stats.Pairwise(correct...)...),
	}
	r.Verdict = r.verdict()
	return r
}

func (r *Result) verdict() string {
	seeds := len(r.Architectures[0].Runs)
	switch {
	case len(r.Architectures) == 1:
		return "There is only one architecture, so nothing is compared."
	case seeds < r.SeedsNeeded:
		return fmt.Sprintf("Too few seeds for any difference to be significant: %d architectures need at least %d, not %d.",
			len(r.Architectures), r.SeedsNeeded, seeds)
	case r.KruskalWallis.P >= stats.Level:
		return fmt.Sprintf("No difference is significant at the 5%% level over %d seeds.", seeds)
	}
	var wins []string
	for _, pair := range r.Pairs {
		if pair.Adjusted < stats.Level {
			better, worse := r.Architectures[pair.A].Label, r.Architectures[pair.B].Label
			if !pair.AHigher {
				better, worse = worse, better
			}
			wins = append(wins, better+" is better than "+worse)
		}
	}
	if len(wins) == 0 {
		return fmt.Sprintf("The architectures differ as a group, "+
			"but %d seeds show no significant difference between any two.", seeds)
	}
	if len(wins) < len(r.Pairs) {
		wins = append(wins, "no other pair differs significantly")
	}
	return "At the 5% level, " + strings.Join(wins, "; ") + "."
}
