package train

import (
	"math"
	"slices"
)

// Losses returns each example's cross-entropy, given logits (example, class) that are first multiplied by a factor.
func Losses(logits []float32, labels []int32, factor float64) []float64 {
	losses, row := make([]float64, len(labels)), make([]float32, len(logits)/len(labels))
	for i, label := range labels {
		for k := range row {
			row[k] = float32(factor) * logits[i*len(row)+k]
		}
		logit := float64(row[label])
		_, logSum := Softmax(row)
		losses[i] = logSum - logit
	}
	return losses
}

// Calibrate returns the factor on logits that gives the least cross-entropy: the inverse of a temperature.
// Label smoothing makes a network look less sure than it is, and overfitting more.
func Calibrate(logits []float32, labels []int32) float64 {
	const least, most, halvings = 0.125, 8.0, 10
	low, high, row := least, most, make([]float32, len(logits)/len(labels))
	for range halvings { // The loss is convex in the factor, so its slope says on which side the least lies.
		middle, slope := math.Sqrt(low*high), 0.0
		for i, own := range slices.Collect(slices.Chunk(logits, len(row))) {
			for k, logit := range own {
				row[k] = float32(middle) * logit
			}
			Softmax(row)
			for k, p := range row {
				slope += float64(p * (own[k] - own[labels[i]]))
			}
		}
		if slope > 0 {
			high = middle
		} else {
			low = middle
		}
	}
	return math.Sqrt(low * high)
}
