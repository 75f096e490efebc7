package pretrained

import (
	"errors"
	"math"
	"slices"
)

// A space holds examples as the points that a discriminant is fitted to. They are the features, centred and
// divided by one deviation for each stage. If there are fewer examples than features, the points are coordinates
// in the subspace that the examples span. Those have the same inner products, and are far cheaper to fit.
type space struct {
	points          matrix    // (example, coordinate)
	mean, deviation []float32 // that normalise each feature
	// Of a subspace: the normalised features X, and U such that UᵀU = XXᵀ. The points are Uᵀ.
	features, factor matrix
}

// newSpace makes points of the examples, in the given order.
func newSpace(f *Features, order []int) (*space, error) {
	s := &space{points: newMatrix(len(order), f.width())}
	for _, stage := range f.Stages {
		if err := s.appendStage(stage, order); err != nil {
			return nil, err
		}
	}
	if len(order) < f.width() {
		s.reduce()
	}
	return s, nil
}

// appendStage fills the points' next coordinates.
func (s *space) appendStage(stage StageFeatures, order []int) error {
	points := s.points.view(0, len(order), len(s.mean), len(s.mean)+stage.Width)
	mean := make([]float32, stage.Width)
	for i, example := range order {
		copy(points.row(i), stage.Values[example*stage.Width:])
		addScaled(mean, 1/float32(len(order)), points.row(i))
	}
	var squares float64
	for i := range order {
		addScaled(points.row(i), -1, mean)
		for _, v := range points.row(i) {
			squares += float64(v * v)
		}
	}
	if math.IsNaN(squares) || math.IsInf(squares, 0) {
		return errors.New("the backbone's features are not finite")
	}
	const leastDeviation = 1e-3 // keeps rounding errors from being blown up where all images are alike
	deviation := float32(max(math.Sqrt(squares/float64(len(stage.Values))), leastDeviation))
	for i := range order {
		scale(points.row(i), 1/deviation)
	}
	s.mean = append(s.mean, mean...)
	s.deviation = append(s.deviation, slices.Repeat([]float32{deviation}, stage.Width)...)
	return nil
}

// reduce replaces the points by coordinates in the subspace that they span.
func (s *space) reduce() {
	const jitter = 1e-4 // of a point's squared length; it lets examples repeat
	n, width := s.points.rows, s.points.columns
	s.features = s.points
	s.factor = s.features.transposed().scaled(1).view(0, width, 0, padded(n)).gram().view(0, n, 0, padded(n))
	s.factor.cholesky(jitter * float32(width))
	s.points = newMatrix(n, n)
	for j := range n {
		for i := j; i < n; i++ {
			s.points.row(i)[j] = s.factor.row(j)[i]
		}
	}
}

// head returns the dense layer that gives, from an example's features, the logits of a discriminant of the points.
func (s *space) head(d discriminant, logitScale float32) *Head {
	weights, width := d.weights, len(s.mean)
	if s.factor.rows > 0 {
		mix := weights.clone()
		s.factor.solveUpper(mix)
		weights = newMatrix(width, mix.columns)
		weights.addProduct(s.features.transposed(), mix.view(0, s.factor.rows, 0, mix.columns))
	}
	h := &Head{Weight: make([]float32, len(d.offsets)*width), Bias: make([]float32, len(d.offsets))}
	for class, offset := range d.offsets {
		bias := float64(logitScale*offset + d.logPriors[class])
		for j, mean := range s.mean {
			w := logitScale * weights.row(j)[class] / s.deviation[j]
			h.Weight[class*width+j] = w
			bias -= float64(w * mean)
		}
		h.Bias[class] = float32(bias)
	}
	return h
}
