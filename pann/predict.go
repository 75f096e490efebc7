package pann

import (
	"math"

	"github.com/nasgpu/nasgpu/engine/metrics"
)

// Predictions are a network's answers.
type Predictions struct {
	Outputs int
	Values  []float64 // (row, output): each class's probability, or the real values
}

// Row returns the values of one row.
func (p Predictions) Row(row int) []float64 { return p.Values[row*p.Outputs:][:p.Outputs] }

// Class returns the most probable class of a row.
func (p Predictions) Class(row int) int { return argmax(p.Row(row)) }

// Predict answers every row of x.
func (n *Network) Predict(d Device, x *Examples) (Predictions, error) {
	if err := n.accepts(x, false); err != nil {
		return Predictions{}, err
	}
	var sums []float32
	err := n.withTrainer(d, transformed(x, n.Transforms), nil, func(t trainer) (err error) {
		sums, err = t.sums(rowRange(x.Len()))
		return err
	})
	if err != nil {
		return Predictions{}, err
	}
	p := Predictions{n.Outputs, make([]float64, len(sums))}
	parallelChunks(x.Len(), n.Outputs, func(from, to int) {
		for row := from; row < to; row++ {
			got := sums[row*n.Outputs:][:n.Outputs]
			if n.Scales == nil {
				softmax(p.Row(row), got, n.Sharpness)
			}
			for o, s := range n.Scales {
				p.Row(row)[o] = s.Mean + s.Span*float64(got[o]-n.base())
			}
		}
	})
	return p, nil
}

// A Score says how well a network answers a set of examples.
type Score struct {
	Examples  int
	Accuracy  float64           // for classes, 0 to 1
	Loss      float64           // for classes: the mean cross-entropy
	Confusion metrics.Confusion // for classes
	Answers   []metrics.Answer  // for classes
	RMSE      float64           // for real values: the root of the mean squared error, in their own units
}

// Evaluate compares the network's answers with those of x.
func (n *Network) Evaluate(d Device, x *Examples) (Score, error) {
	if err := n.accepts(x, true); err != nil {
		return Score{}, err
	}
	p, err := n.Predict(d, x)
	if err != nil {
		return Score{}, err
	}
	s := Score{Examples: x.Len()}
	if n.Scales != nil {
		for i, want := range x.Targets {
			s.RMSE = math.Hypot(s.RMSE, p.Values[i]-want)
		}
		s.RMSE /= math.Sqrt(float64(len(x.Targets)))
		return s, nil
	}
	answers := make([]metrics.Answer, len(x.Labels))
	for row, label := range x.Labels {
		class := p.Class(row)
		answers[row] = metrics.Answer{
			Example: int32(row), Label: label, Predicted: int32(class), Probability: float32(p.Row(row)[class]),
		}
		s.Loss -= math.Log(max(p.Row(row)[label], math.SmallestNonzeroFloat64))
	}
	s.Answers, s.Confusion = answers, metrics.Count(answers, n.Outputs)
	s.Accuracy = s.Confusion.Accuracy().Value
	s.Loss /= float64(s.Examples)
	return s, nil
}

func softmax(p []float64, sums []float32, sharpness float64) {
	top, total := sums[argmax(sums)], 0.0
	for o, sum := range sums {
		p[o] = 1
		if sum != top {
			p[o] = math.Exp(sharpness * float64(sum-top))
		}
		total += p[o]
	}
	for o := range p {
		p[o] /= total
	}
}

// calibrate returns the sharpness that gives the labels the least cross-entropy, by Newton's method on its logarithm.
// As in Platt scaling, a label is given the doubt that the number of rows leaves,
// so that a perfect fit does not claim certainty.
func calibrate(sums []float32, labels []int32, outputs int) float64 {
	const least, most = 1e-3, 1e4
	smoothing := 1 / float64(len(labels)+2)
	var wanted float64 // the sums' total under the labels, which the probabilities must match
	for row, label := range labels {
		got := sums[row*outputs:][:outputs]
		wanted += (1 - smoothing) * float64(got[label])
		for _, sum := range got {
			wanted += smoothing / float64(outputs) * float64(sum)
		}
	}
	p := make([]float64, outputs)
	sharpness, low, high := 7.0, least, most
	for range 50 {
		slope, curvature := -wanted, 0.0
		for row := range labels {
			got := sums[row*outputs:][:outputs]
			softmax(p, got, sharpness)
			var mean, square float64
			for o, sum := range got {
				mean += p[o] * float64(sum)
				square += p[o] * float64(sum) * float64(sum)
			}
			slope += mean
			curvature += square - mean*mean
		}
		if slope > 0 {
			high = sharpness
		} else {
			low = sharpness
		}
		next := sharpness * math.Exp(-slope/(curvature*sharpness))
		if !(next >= low && next <= high) {
			next = math.Sqrt(low * high)
		}
		if math.Abs(next-sharpness) < 0.1*sharpness {
			return next
		}
		sharpness = next
	}
	return sharpness
}
