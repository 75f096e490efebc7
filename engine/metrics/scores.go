package metrics

import (
	"fmt"
	"math"
)

// An Estimate is a score from 0 to 1, with its 95% interval.
type Estimate struct{ Value, Low, High float64 }

// Interval writes the interval, as 95.7-97.9%.
func (e Estimate) Interval() string { return fmt.Sprintf("%.1f-%.1f%%", 100*e.Low, 100*e.High) }

// Proportion returns Wilson's interval for a share of so many examples.
func Proportion(share, examples float64) Estimate {
	if examples == 0 {
		return Estimate{share, 0, 1}
	}
	const z = 1.959963984540054
	k := z * z / examples
	centre, half := (share+k/2)/(1+k), math.Sqrt(k*share*(1-share)+k*k/4)/(1+k)
	return Estimate{share, max(centre-half, 0), min(centre+half, 1)}
}

// Totals returns how many examples there are, and how many of them are labelled rightly.
func (c Confusion) Totals() (examples, right int) {
	for _, cell := range c.Cells {
		examples += cell.Count
		if cell.Label == cell.Predicted {
			right += cell.Count
		}
	}
	return examples, right
}

// Accuracy returns the share of right answers.
func (c Confusion) Accuracy() Estimate {
	examples, right := c.Totals()
	return Proportion(ratio(right, examples), float64(examples))
}

// BalancedAccuracy returns the mean recall of the classes that have examples.
// Its interval is Wilson's at Kish's effective sample size, in which a rare class's examples weigh more.
func (c Confusion) BalancedAccuracy() Estimate {
	var recalls, squaredWeights, classes float64
	for _, class := range c.present() {
		recalls += class.Recall()
		squaredWeights += 1 / float64(class.Examples)
		classes++
	}
	if classes == 0 {
		return Proportion(0, 0)
	}
	return Proportion(recalls/classes, classes*classes/squaredWeights)
}

// MacroF1 returns the mean F1 of the classes that have examples or predictions.
func (c Confusion) MacroF1() float64 {
	var sum, classes float64
	for _, class := range c.PerClass() {
		if class.Examples+class.Predicted > 0 {
			sum += class.F1()
			classes++
		}
	}
	return sum / max(classes, 1)
}

// Imbalanced reports whether the classes' sizes differ so much that accuracy alone could mislead.
func (c Confusion) Imbalanced() bool {
	const tolerated = 1.5
	least, most := math.MaxInt, 0
	for _, class := range c.present() {
		least, most = min(least, class.Examples), max(most, class.Examples)
	}
	return float64(most) > tolerated*float64(least)
}
