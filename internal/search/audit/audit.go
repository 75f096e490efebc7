// Package audit finds images whose labels look wrong.
//
// The images are divided into folds, and each fold is labelled by a network that has learnt only from the others.
// An image is suspect if that network prefers another class, and the more so the less it believes the given one.
package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// Folds is how many networks an audit trains.
const Folds = 3

// Options steer an audit.
type Options struct {
	Brief    train.Brief // for the training of one fold
	Seed     uint64
	Deadline time.Time          // zero for none
	Progress func(done float64) // may be nil
}

// A Suspect is an image whose label looks wrong.
type Suspect struct {
	Input      string  `json:"input"`
	Label      string  `json:"label"`
	Suggested  string  `json:"suggested"`
	Confidence float32 `json:"confidence"` // the probability of Suggested

	example int32
	margin  float32 // of Suggested's logit over Label's
}

// Run returns the suspects among the images of every split, the most suspicious first.
func Run(ctx context.Context, dev engine.Device, d *train.Data, o Options) ([]Suspect, error) {
	suspects, folds := []Suspect{}, stratifiedFolds(d)
	for k, held := range folds {
		others := slices.Concat(slices.Delete(slices.Clone(folds), k, k+1)...)
		if len(held) == 0 || len(others) == 0 {
			continue
		}
		found, err := auditFold(ctx, dev, d, others, held, o, k)
		if err != nil {
			return nil, err
		}
		suspects = append(suspects, found...)
	}
	slices.SortStableFunc(suspects, func(a, b Suspect) int { return cmp.Compare(b.margin, a.margin) })
	examples := make([]int32, len(suspects))
	for i, s := range suspects {
		examples[i] = s.example
	}
	for i, input := range d.Set.Inputs(examples) {
		suspects[i].Input = input
	}
	return suspects, nil
}

// stratifiedFolds deals each class out among the folds in turn.
// Images of one group stay together, lest a copy vouch for another.
func stratifiedFolds(d *train.Data) [][]int32 {
	folds, dealt := make([][]int32, Folds), make([]int, len(d.Set.Classes))
	groups, fold := d.Set.Groups, 0
	for i, label := range d.Images.Labels {
		if sameGroup := i > 0 && i < len(groups) && groups[i] == groups[i-1]; !sameGroup {
			fold = (dealt[label] + int(label)) % Folds
			dealt[label]++
		}
		folds[fold] = append(folds[fold], int32(i))
	}
	return folds
}

// maxEpochs ends a training before it has learnt the wrong labels by heart.
const maxEpochs = 30

func auditFold(
	ctx context.Context, dev engine.Device, d *train.Data, training, heldOut []int32, o Options, number int,
) (suspects []Suspect, err error) {
	classes := d.Set.Classes
	net := arch.Baseline(d.Images.Shape, len(classes), o.Brief.BaselineWidth(d.Set))
	course := train.UsualCourse(d.Set, o.Brief.Invariance)
	course.Examples, course.Wide = len(training), o.Brief.Wide
	control := train.Control{Reserve: len(heldOut)}
	if !o.Deadline.IsZero() {
		course.Epochs = min(o.Brief.Work/train.ImageWork(net)/float64(len(training))+1, maxEpochs)
		control.Deadline = time.Now().Add(time.Until(o.Deadline) / time.Duration(Folds-number))
	}
	if o.Progress != nil {
		control.Progress = func(p train.Progress) error {
			o.Progress((float64(number) + float64(p.Step)/float64(p.Steps)) / Folds)
			return nil
		}
	}
	job := train.Job{Network: net, Recipe: course.Recipe(), Seed: o.Seed + uint64(number), Examples: training}
	run, err := train.Start(ctx, dev, d, job, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if err := run.Train(ctx, control); err != nil {
		return nil, err
	}
	var calibration train.Calibration
	for batch := range slices.Chunk(heldOut, train.HeldLogits(len(classes))) {
		logits, err := run.Logits(ctx, batch)
		if err != nil {
			return nil, err
		}
		labels := d.Labels(batch)
		if calibration.Scale == 0 {
			calibration.Scale = float32(train.FitScale(logits, labels, train.UsualScale(job.Recipe.Smoothing)))
		}
		for i, label := range labels {
			row := logits[i*len(classes):][:len(classes)]
			calibration.Apply(row)
			if margin := slices.Max(row) - row[label]; margin > 0 {
				best, _ := train.Softmax(row)
				suspects = append(suspects, Suspect{
					Label: classes[label], Suggested: classes[best], Confidence: row[best],
					example: batch[i], margin: margin,
				})
			}
		}
	}
	return suspects, nil
}
