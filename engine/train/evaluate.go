package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/metrics"
)

// An Answer is what a network said of one example.
type Answer = metrics.Answer

// An Evaluation scores a network on examples, each counted once.
type Evaluation struct {
	Loss     float64 // mean cross-entropy, without smoothing
	Accuracy float64
	Classes  int
	Answers  []Answer // in the order of the examples
}

// Confusion counts the answers by true and predicted class.
func (e Evaluation) Confusion() metrics.Confusion { return metrics.Count(e.Answers, e.Classes) }

// Evaluate scores the network as it stands on examples of the run's data, averaging over any views.
func (r *Run) Evaluate(ctx context.Context, examples []int32, views ...View) (Evaluation, error) {
	if r.torn {
		return Evaluation{}, ErrTorn
	}
	scorer := Scorer{Session: r.session, Images: r.images, Classes: r.job.Network.Classes, Views: views}
	return scorer.Evaluate(ctx, examples, r.data.Images.Labels)
}

// Logits returns the logits (example, class) of the network as it stands, averaged over any views.
func (r *Run) Logits(ctx context.Context, examples []int32, views ...View) ([]float32, error) {
	if r.torn {
		return nil, ErrTorn
	}
	return Logits(ctx, r.session, r.images, r.job.Network.Classes, examples, views)
}

// Calibrate fits the network, as it stands and over some views, to held-out examples. There may be none.
func (r *Run) Calibrate(ctx context.Context, examples []int32, views ...View) (c Calibration, err error) {
	classes, recipe := r.job.Network.Classes, r.job.Recipe
	var logits []float32
	if examples = examples[:min(len(examples), mostCalibrating, HeldLogits(classes))]; len(examples) > 0 {
		if logits, err = r.Logits(ctx, examples, views...); err != nil {
			return c, err
		}
	}
	scale := FitScale(logits, r.data.Labels(examples), UsualScale(recipe.Smoothing))
	return recipe.Calibration(scale, r.data.Labels(r.job.Examples), classes), nil
}

// mostCalibrating is how many images fix a scale well enough.
const mostCalibrating = 2000

// HeldLogits returns how many images' logits may be in memory at once.
func HeldLogits(classes int) int { return max(1<<22/classes, 512) / 512 * 512 }

// A Scorer is a session's network, with the images that it is to answer for.
type Scorer struct {
	Session     engine.Session
	Images      engine.Data
	Classes     int
	Views       []View
	Calibration Calibration
}

// Evaluate scores some examples, given the labels of all the images.
func (s Scorer) Evaluate(ctx context.Context, examples, labels []int32) (Evaluation, error) {
	classes := s.Classes
	if len(examples) == 0 {
		return Evaluation{}, errors.New("there are no images to score")
	}
	e := Evaluation{Classes: classes, Answers: make([]Answer, 0, len(examples))}
	for some := range slices.Chunk(examples, HeldLogits(classes*max(len(s.Views), 1))) {
		logits, err := Logits(ctx, s.Session, s.Images, classes, some, s.Views)
		if err != nil {
			return Evaluation{}, err
		}
		for i, example := range some {
			row, label := logits[i*classes:][:classes], labels[example]
			s.Calibration.Apply(row)
			logit := row[label]
			best, logSum := Softmax(row)
			e.Loss += logSum - float64(logit)
			if int32(best) == label {
				e.Accuracy++
			}
			e.Answers = append(e.Answers,
				Answer{Example: example, Label: label, Predicted: int32(best), Probability: row[best]})
		}
	}
	if !finite(e.Loss) {
		return Evaluation{}, fmt.Errorf("%w: the network's output is not finite", ErrDiverged)
	}
	e.Loss, e.Accuracy = e.Loss/float64(len(examples)), e.Accuracy/float64(len(examples))
	return e, nil
}

// Logits returns the logits (example, class) of some images, averaged over views. No views means the images themselves.
func Logits(
	ctx context.Context, s engine.Session, images engine.Data, classes int, examples []int32, views []View,
) ([]float32, error) {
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
