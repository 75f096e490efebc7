package metrics

import (
	"fmt"
	"math"
)

// A Metric is the score that training and ranking aim for. The zero Metric is accuracy.
type Metric string

// The metrics.
const (
	Accuracy         Metric = ""
	BalancedAccuracy Metric = "balanced-accuracy"
	MacroF1          Metric = "macro-f1"
)

// Check returns an error for an unknown metric.
func (m Metric) Check() error {
	if m != Accuracy && m != BalancedAccuracy && m != MacroF1 {
		return fmt.Errorf("unknown metric %q; use %s or %s, or none for accuracy", m, BalancedAccuracy, MacroF1)
	}
	return nil
}

// ClassWeights returns how much an example of each class counts towards the metric, or nil if all count alike.
// Their mean over the labels is 1.
//
// Balanced accuracy is best served by dividing each probability by its class's prior.
// Macro-F1 also counts false alarms, so it goes half as far.
func (m Metric) ClassWeights(labels []int32, classes int) []float32 {
	power := map[Metric]float64{BalancedAccuracy: 1, MacroF1: 0.5}[m]
	if power == 0 {
		return nil
	}
	counts, total := make([]float64, classes), 0.0
	for _, label := range labels {
		counts[label]++
	}
	for _, n := range counts {
		if n > 0 {
			total += math.Pow(n, 1-power)
		}
	}
	weights := make([]float32, classes)
	for class, n := range counts {
		weights[class] = 1 // for a class without examples
		if n > 0 {
			weights[class] = float32(math.Pow(n, -power) * float64(len(labels)) / total)
		}
	}
	return weights
}
