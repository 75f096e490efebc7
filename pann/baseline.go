package pann

import "math"

// A Baseline is the score of giving every row the same answer: the commonest class in training, or the mean.
type Baseline struct {
	Class    int     // for classes
	Accuracy float64 // for classes
	RMSE     float64 // for real values

	distinct int // test rows, counting equal ones once
}

// NewBaseline takes its answer from train and scores it on test. Both must have the same kind of answers.
func NewBaseline(train, test *Examples) Baseline {
	b := Baseline{distinct: findDuplicates(test).groups}
	if means := scales(train); means != nil {
		for i, want := range test.Targets {
			b.RMSE = math.Hypot(b.RMSE, means[i%test.Outputs].Mean-want)
		}
		b.RMSE /= math.Sqrt(float64(len(test.Targets)))
		return b
	}
	counts := make([]float64, train.Outputs)
	for _, label := range train.Labels {
		counts[label]++
	}
	b.Class = argmax(counts)
	for _, label := range test.Labels {
		if int(label) == b.Class {
			b.Accuracy++
		}
	}
	b.Accuracy /= float64(test.Len())
	return b
}

// A Verdict compares a score with the baseline's.
type Verdict int

// The verdicts.
const (
	NoBetter     Verdict = iota
	WithinChance         // more accurate by less than two standard errors, or an RMSE less than 1% lower
	Better
)

// Judge compares s, a network's score on the same test rows, with the baseline.
func (b Baseline) Judge(s Score) Verdict {
	gain := s.Accuracy - b.Accuracy
	margin := 2 * math.Sqrt(b.Accuracy*(1-b.Accuracy)/float64(b.distinct))
	if s.Confusion.Classes == 0 {
		gain, margin = b.RMSE-s.RMSE, b.RMSE/100
	}
	switch {
	case gain <= 0:
		return NoBetter
	case gain < margin:
		return WithinChance
	}
	return Better
}
