package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine"
)

// An Answer is what a network said of one example.
type Answer struct {
	Example     int32   `json:"example"` // its index in the images
	Label       int32   `json:"label"`
	Predicted   int32   `json:"predicted"`
	Probability float32 `json:"probability"` // given to Predicted
}

// An Evaluation scores a network on examples, each counted once.
type Evaluation struct {
	Loss     float64 // mean cross-entropy, without smoothing
	Accuracy float64
	Classes  int
	Answers  []Answer // in the order of the examples
}

// Confusion counts the answers by true class (row) and predicted class (column).
func (e Evaluation) Confusion() [][]int {
	counts := make([][]int, e.Classes)
	for i := range counts {
		counts[i] = make([]int, e.Classes)
	}
	for _, a := range e.Answers {
		counts[a.Label][a.Predicted]++
	}
	return counts
}

// Evaluate scores the network as it stands on examples of the run's data, averaging over any views.
func (r *Run) Evaluate(ctx context.Context, examples []int32, views ...View) (Evaluation, error) {
	if r.torn {
		return Evaluation{}, ErrTorn
	}
	return Evaluate(ctx, r.session, r.images, r.data.Images.Labels, r.job.Network.Classes, examples, views...)
}

// Logits returns the logits (example, class) of the network as it stands, averaged over any views.
func (r *Run) Logits(ctx context.Context, examples []int32, views ...View) ([]float32, error) {
	if r.torn {
		return nil, ErrTorn
	}
	return Logits(ctx, r.session, r.images, r.job.Network.Classes, examples, views)
}

// Evaluate scores a session's network on some of the images that labels describes.
func Evaluate(ctx context.Context, s engine.Session, images engine.Data, labels []int32, classes int, examples []int32, views ...View) (Evaluation, error) {
	if len(examples) == 0 {
		return Evaluation{}, errors.New("there are no images to score")
	}
	e := Evaluation{Classes: classes, Answers: make([]Answer, 0, len(examples))}
	part := min(len(examples), max(1<<22/classes/max(len(views), 1), 512)/512*512) // bounds the logits in memory
	for some := range slices.Chunk(examples, part) {
		logits, err := Logits(ctx, s, images, classes, some, views)
		if err != nil {
			return Evaluation{}, err
		}
		for i, example := range some {
			row, label := logits[i*classes:][:classes], labels[example]
			logit := row[label]
			best, logSum := Softmax(row)
			e.Loss += logSum - float64(logit)
			if int32(best) == label {
				e.Accuracy++
			}
			e.Answers = append(e.Answers, Answer{example, label, int32(best), row[best]})
		}
	}
	if !finite(e.Loss) {
		return Evaluation{}, fmt.Errorf("%w: the network's output is not finite", ErrDiverged)
	}
	e.Loss, e.Accuracy = e.Loss/float64(len(examples)), e.Accuracy/float64(len(examples))
	return e, nil
}

// Logits returns the logits (example, class) of some images, averaged over views. No views means the images themselves.
func Logits(ctx context.Context, s engine.Session, images engine.Data, classes int, examples []int32, views []View) ([]float32, error) {
	if len(views) == 0 {
		views = []View{{}}
	}
	picks := make([]engine.Pick, 0, len(examples)*len(views))
	for _, example := range examples {
		for _, v := range views {
			picks = append(picks, engine.Pick{Index: example, Warp: v.Warp(), Reflect: true})
		}
	}
	each, mean := make([]float32, len(picks)*classes), make([]float32, len(examples)*classes)
	if err := s.Predict(ctx, images, picks, each); err != nil {
		return nil, err
	}
	for i := range picks {
		sum := mean[i/len(views)*classes:]
		for k, logit := range each[i*classes:][:classes] {
			sum[k] += logit / float32(len(views))
		}
	}
	return mean, nil
}

// Softmax turns logits into probabilities in place. It returns the place of the first largest,
// and the logarithm of the sum of their exponentials, which is NaN if any logit is.
func Softmax(row []float32) (best int, logSum float64) {
	for i, x := range row {
		if x > row[best] {
			best = i
		}
	}
	top, sum := float64(row[best]), 0.0
	for i, x := range row {
		e := math.Exp(float64(x) - top)
		row[i], sum = float32(e), sum+e
	}
	for i := range row {
		row[i] = float32(float64(row[i]) / sum)
	}
	return best, top + math.Log(sum)
}
