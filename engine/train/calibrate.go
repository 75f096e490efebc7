package train

import (
	"errors"
	"math"
	"slices"
)

// A Calibration turns a network's logits into those that its probabilities are taken from.
// The zero Calibration leaves them as they are.
type Calibration struct {
	Scale   float32   `json:"scale,omitempty"`   // multiplies them: the inverse of a temperature
	Offsets []float32 `json:"offsets,omitempty"` // are then added, by class, to aim for a metric
}

// Check returns an error unless c suits so many classes.
func (c Calibration) Check(classes int) error {
	if c.Scale < 0 || c.Offsets != nil && len(c.Offsets) != classes {
		return errors.New("the calibration needs a positive scale, and an offset for each class if it has any")
	}
	return nil
}

// Apply calibrates one example's logits in place.
func (c Calibration) Apply(logits []float32) {
	for class := range logits {
		if c.Scale != 0 {
			logits[class] *= c.Scale
		}
		if c.Offsets != nil {
			logits[class] += c.Offsets[class]
		}
	}
}

// ClassWeights returns what multiplies the loss of each class in a training on some labels, or nil for ones.
//
// They are the roots of the metric's weights, and the calibration's offsets supply the other half. Whole
// weights make the gradient noisy, and offsets alone cannot help a class that the network has not learnt.
func (r Recipe) ClassWeights(labels []int32, classes int) []float32 {
	weights := r.Metric.ClassWeights(labels, classes)
	for class, weight := range weights {
		weights[class] = float32(math.Sqrt(float64(weight)))
	}
	return weights
}

// Calibration returns the calibration with a scale, for a network that has learnt from some labels by the recipe.
func (r Recipe) Calibration(scale float64, labels []int32, classes int) Calibration {
	c := Calibration{Scale: float32(scale)}
	for _, weight := range r.ClassWeights(labels, classes) {
		c.Offsets = append(c.Offsets, float32(math.Log(float64(weight))))
	}
	return c
}

// Losses returns each example's cross-entropy after calibration, given logits (example, class).
func (c Calibration) Losses(logits []float32, labels []int32) []float64 {
	losses, row := make([]float64, len(labels)), make([]float32, len(logits)/len(labels))
	for i, label := range labels {
		copy(row, logits[i*len(row):])
		c.Apply(row)
		logit := float64(row[label])
		_, logSum := Softmax(row)
		losses[i] = logSum - logit
	}
	return losses
}

// UsualScale is about the scale that calibrates a network which was trained with some label smoothing.
func UsualScale(smoothing float64) float64 { return 1 + 3*smoothing }

// FitScale returns the scale on held-out logits (example, class) that gives the least cross-entropy.
// Label smoothing makes a network look less sure than it is, and overfitting more.
//
// A few images, perhaps all labelled rightly, would give a wild scale. So it has a log-normal prior around a usual one.
func FitScale(logits []float32, labels []int32, usual float64) float64 {
	const (
		least, most, halvings = 0.125, 8.0, 9
		deviation             = 0.2          // of the prior
		mostLogits, leastRows = 1 << 20, 200 // More add only time.
	)
	if len(labels) == 0 {
		return usual
	}
	row := make([]float32, len(logits)/len(labels))
	labels = labels[:min(len(labels), max(mostLogits/len(row), leastRows))]
	low, high := least, most
	for range halvings { // The slope of the loss says on which side the least lies.
		middle := math.Sqrt(low * high)
		slope := math.Log(middle/usual) / (deviation * deviation * middle)
		for i, label := range labels {
			own := logits[i*len(row):][:len(row)]
			copy(row, own)
			Calibration{Scale: float32(middle)}.Apply(row)
			Softmax(row)
			for class, p := range row {
				slope += float64(p * (own[class] - own[label]))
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

// Labels returns the labels of some examples.
func (d *Data) Labels(examples []int32) []int32 {
	labels := slices.Clone(examples)
	for i, example := range examples {
		labels[i] = d.Images.Labels[example]
	}
	return labels
}
