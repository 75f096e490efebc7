package metrics

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"
)

// CalibrationError returns the expected calibration error: the mean gap between confidence
// and accuracy, over 15 equally wide bins of confidence that are weighted by their answers.
func CalibrationError(answers []Answer) (mean float64) {
	const bins = 15
	var gaps [bins]float64
	for _, a := range answers {
		confidence := float64(a.Probability)
		bin := min(max(int(math.Ceil(confidence*bins))-1, 0), bins-1)
		gaps[bin] += confidence
		if a.Label == a.Predicted {
			gaps[bin]--
		}
	}
	for _, gap := range gaps {
		mean += math.Abs(gap) / float64(max(len(answers), 1))
	}
	return mean
}

// AUC returns the area under the ROC curve, for the answers of a classifier with two classes.
// It is not defined unless both have examples.
func AUC(answers []Answer) (area float64, defined bool) {
	scores, second := make([]float64, len(answers)), make([]bool, len(answers))
	for i, a := range answers {
		scores[i], second[i] = float64(a.Probability), a.Label == 1
		if a.Predicted == 0 {
			scores[i] = 1 - scores[i]
		}
	}
	if !slices.Contains(second, true) || !slices.Contains(second, false) {
		return 0, false
	}
	stat.SortWeightedLabeled(scores, second, nil)
	truePositives, falsePositives, _ := stat.ROC(nil, scores, second, nil)
	return integrate.Trapezoidal(falsePositives, truePositives), true
}

// A Coverage is what comes of answering only at some confidence or more.
type Coverage struct {
	MinConfidence float64 `json:"min_confidence"`
	Coverage      float64 `json:"coverage"` // the share of the examples that are answered
	Examples      int     `json:"examples"` // their number
	Accuracy      float64 `json:"accuracy"` // among them
}

// Coverages returns the trade between coverage and accuracy, at the usual thresholds that leave any answers.
func Coverages(answers []Answer) (all []Coverage) {
	for _, threshold := range []float64{0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99} {
		answered, right := 0, 0
		for _, a := range answers {
			if float64(a.Probability) < threshold {
				continue
			}
			answered++
			if a.Label == a.Predicted {
				right++
			}
		}
		if answered > 0 {
			all = append(all, Coverage{threshold, ratio(answered, len(answers)), answered, ratio(right, answered)})
		}
	}
	return all
}

// Top returns the places of the n largest probabilities, the largest first, and the earlier of two equal ones.
func Top(probabilities []float32, n int) []int {
	top := make([]int, 0, n+1)
	for class, p := range probabilities {
		place, _ := slices.BinarySearchFunc(top, p, func(other int, p float32) int {
			return cmp.Or(cmp.Compare(p, probabilities[other]), -1)
		})
		if place < n {
			top = slices.Insert(top, place, class)
			top = top[:min(len(top), n)]
		}
	}
	return top
}
