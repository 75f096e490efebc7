package pretrained

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// A Head is the dense layer that turns pooled features into logits.
type Head struct {
	Weight []float32 `json:"weight"` // (class, feature)
	Bias   []float32 `json:"bias"`
}

// NoFold is the fold of an example that is always fitted to, and never held out.
const NoFold = -1

// MaxFolds is the most folds that FitProbe takes. Each needs a covariance matrix.
const MaxFolds = 20

// A Probe is a linear classifier on frozen features, with its cross-validation.
type Probe struct {
	Head *Head // fitted to all examples
	// FoldHeads[f] has not been fitted to fold f, so a fine-tuning that is scored on that fold can start from it.
	FoldHeads []*Head
	// Probabilities holds what its fold's head says of each example, or nil for an example in NoFold.
	Probabilities  [][]float32
	Loss, Accuracy float64 // of those probabilities, without class weights
	Shrinkage      float32 // added to each variance, in units of the features' mean variance
}

// FitProbe fits the head of a transfer's network by linear discriminant analysis with shrinkage, in closed form.
//
// folds gives each example's fold, from 0, or NoFold. The shrinkage and the logits' scale are those with the least
// cross-entropy on held-out folds. classWeights, if not nil, multiply the loss of each class's examples.
func FitProbe(ctx context.Context, f *Features, t Transfer, folds []int, classWeights []float32) (*Probe, error) {
	f, err := f.seenBy(t)
	if err != nil {
		return nil, err
	}
	if err := checkProbe(f, folds, classWeights); err != nil {
		return nil, err
	}
	v, err := newValidation(f, folds, classWeights)
	if err != nil {
		return nil, err
	}
	best, err := v.chooseShrinkage(ctx, f.width(), len(folds))
	if err != nil {
		return nil, err
	}
	p := &Probe{Shrinkage: best.shrinkage, Probabilities: make([][]float32, len(folds))}
	p.Head = v.head(v.whole.discriminant(best.shrinkage), best.logitScale)
	for _, d := range best.discriminants {
		p.FoldHeads = append(p.FoldHeads, v.head(d, best.logitScale))
	}
	for _, held := range best.predictions {
		row := make([]float32, f.Classes)
		held.logits(row, best.logitScale)
		logit := row[held.label]
		predicted, logSum := train.Softmax(row)
		p.Probabilities[held.example] = row
		p.Loss += logSum - float64(logit)
		if int32(predicted) == held.label {
			p.Accuracy++
		}
	}
	p.Loss, p.Accuracy = p.Loss/float64(len(best.predictions)), p.Accuracy/float64(len(best.predictions))
	return p, nil
}

func checkProbe(f *Features, folds []int, classWeights []float32) error {
	n := len(f.Labels)
	for _, stage := range f.Stages {
		if stage.Width < 1 || len(stage.Values) != n*stage.Width {
			return fmt.Errorf("%d values are not %d features of %d examples", len(stage.Values), stage.Width, n)
		}
	}
	switch {
	case n < 2 || len(folds) != n:
		return fmt.Errorf("a probe needs two or more examples with a fold each, not %d with %d", n, len(folds))
	case slices.Min(f.Labels) < 0 || int(slices.Max(f.Labels)) >= f.Classes:
		return fmt.Errorf("labels must be 0 to %d", f.Classes-1)
	case classWeights != nil && (len(classWeights) != f.Classes || !(slices.Min(classWeights) >= 0)):
		return fmt.Errorf("there must be a weight of 0 or more for each of %d classes", f.Classes)
	case slices.Min(folds) < NoFold || slices.Max(folds) >= MaxFolds:
		return fmt.Errorf("folds must be 0 to %d, or NoFold", MaxFolds-1)
	case slices.Min(folds) == slices.Max(folds):
		return errors.New("a probe needs some examples to hold out, and others to fit")
	}
	return nil
}

// A validation is a cross-validation, ready to be run with any shrinkage.
type validation struct {
	*space
	whole gaussians // of all examples
	folds []fold
}

type fold struct {
	rest    gaussians    // of the examples outside the fold
	points  matrix       // of those inside
	heldOut []prediction // likewise, without scores
}

func newValidation(f *Features, folds []int, classWeights []float32) (*validation, error) {
	order := make([]int, len(folds)) // by fold, so that each is one run of points
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(folds[a], folds[b]) })
	s, err := newSpace(f, order)
	if err != nil {
		return nil, err
	}
	v := &validation{space: s, folds: make([]fold, slices.Max(folds)+1)}
	labels := make([]int32, len(order))
	starts := make([]int, len(v.folds)+2) // of NoFold's run and each fold's, and the last one's end
	for i, example := range order {
		labels[i] = f.Labels[example]
		for later := folds[example] + 2; later < len(starts); later++ {
			starts[later]++
		}
	}
	run := func(i int) matrix { return s.points.view(starts[i], starts[i+1], 0, s.points.columns) }
	parts := make([]moments, len(v.folds)+1)
	parallel.For(len(parts), func(i int) { parts[i] = momentsOf(run(i), labels[starts[i]:starts[i+1]], f.Classes) })
	all := parts[0]
	for _, part := range parts[1:] {
		all.add(1, part)
	}
	parallel.For(len(v.folds), func(i int) {
		rest := all.clone()
		rest.add(-1, parts[i+1])
		held := fold{rest: rest.gaussians(classWeights), points: run(i + 1)}
		for _, example := range order[starts[i+1]:starts[i+2]] {
			p := prediction{example: example, label: f.Labels[example], weight: 1, logPriors: held.rest.logPriors}
			if classWeights != nil {
				p.weight = float64(classWeights[p.label])
			}
			held.heldOut = append(held.heldOut, p)
		}
		v.folds[i] = held
	})
	v.whole = all.gaussians(classWeights)
	return v, nil
}

// A validationResult is the result of a validation with one shrinkage.
type validationResult struct {
	shrinkage, logitScale float32
	loss                  float64
	discriminants         []discriminant // of each fold
	predictions           []prediction
}

func (v *validation) run(shrinkage float32) validationResult {
	o := validationResult{shrinkage: shrinkage, discriminants: make([]discriminant, len(v.folds))}
	predictions := make([][]prediction, len(v.folds))
	parallel.For(len(v.folds), func(i int) {
		o.discriminants[i] = v.folds[i].rest.discriminant(shrinkage)
		predictions[i] = slices.Clone(v.folds[i].heldOut)
		for j, scores := range o.discriminants[i].scores(v.folds[i].points) {
			predictions[i][j].scores = scores
		}
	})
	o.predictions = slices.Concat(predictions...)
	o.logitScale, o.loss = calibrate(o.predictions)
	return o
}

// chooseShrinkage walks from a first guess in whichever direction lowers the loss, for as long as that pays.
// The fewer examples there are for each feature, the less their covariance can be trusted.
func (v *validation) chooseShrinkage(ctx context.Context, features, examples int) (validationResult, error) {
	const (
		least, most = 1e-3, 100
		stride      = 4
	)
	guess := min(max(float32(features)/float32(examples), least), most)
	leastGain := 0.3 / math.Sqrt(float64(examples)) // as a share of the loss; less may well be noise
	best := v.run(guess)
	for _, factor := range []float32{1.0 / stride, stride} {
		for next := guess * factor; next >= least && next <= most; next *= factor {
			if err := ctx.Err(); err != nil {
				return validationResult{}, err
			}
			o := v.run(next)
			if better := o.loss < (1-leastGain)*best.loss; !better {
				break
			}
			best = o
		}
		if best.shrinkage != guess {
			break
		}
	}
	return best, nil
}
