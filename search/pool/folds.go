package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/study"
)

// FoldShare is into how many parts the images are divided for cross-validation.
const FoldShare = 3

// fold returns the examples that one fold learns from and those that it is scored on. No group is parted.
func (e *execution) fold(k int) (learn, score []int32) {
	all := e.data.TrainVal()
	if e.Folds == 1 {
		return all[:e.Train], e.data.Val[len(e.data.Val)-e.Val:]
	}
	from, to := e.data.WholeGroups(k*len(all)/FoldShare), e.data.WholeGroups((k+1)*len(all)/FoldShare)
	return slices.Concat(all[:from], all[to:]), all[from:to]
}

// crossValidate trains once for each fold, and scores all their held-out images together.
func (e *execution) crossValidate(ctx context.Context) error {
	var logits []float32
	var labels []int32
	for k := range min(e.Folds, FoldShare) {
		learn, score := e.fold(k)
		if len(learn) == 0 || len(score) == 0 { // One group spans it.
			continue
		}
		own, err := e.trainFold(ctx, k, learn, score)
		if err != nil {
			return err
		}
		logits = append(logits, own...)
		labels = append(labels, e.data.Labels(score)...)
	}
	if err := e.scoreLogits(logits, labels, train.UsualScale(e.Recipe.Smoothing)); err != nil {
		return err
	}
	e.last.Val = e.outcome.Val
	return e.report(Event{Point: &e.last})
}

func (e *execution) trainFold(ctx context.Context, k int, learn, score []int32) (logits []float32, err error) {
	if err := e.start(ctx, learn, nil); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.run.Close()) }()
	if e.Limit > 0 {
		seconds := e.Limit * float64(k+1) / float64(e.Folds)
		e.deadline = e.started.Add(time.Duration(seconds * float64(time.Second)))
	}
	e.earlierFolds = float64(k) / float64(e.Folds)
	if err := e.train(ctx); err != nil {
		return nil, err
	}
	if k == 0 && e.Keep {
		if err := e.saveModel(); err != nil {
			return nil, err
		}
	}
	return e.run.Logits(ctx, score)
}

// scoreLogits gives the outcome its scores, from the logits of held-out images. Their scale is expected to be near one.
func (e *execution) scoreLogits(logits []float32, labels []int32, usualScale float64) error {
	if len(labels) == 0 {
		return errors.New("no images are left to score")
	}
	o, classes := &e.outcome, e.Network.Classes
	correct := 0
	for i, label := range labels {
		if row := logits[i*classes:][:classes]; slices.Index(row, slices.Max(row)) == int(label) {
			correct++
		}
	}
	o.Val = &study.Score{
		Accuracy: float64(correct) / float64(len(labels)),
		Loss:     stat.Mean(train.Calibration{}.Losses(logits, labels), nil),
	}
	if finite := o.Val.Loss < 1e30; !finite {
		return fmt.Errorf("%w: the network's output is not finite", train.ErrDiverged)
	}
	o.Scale = train.FitScale(logits, labels, usualScale)
	losses := e.Recipe.Calibration(o.Scale, labels, classes).Losses(logits, labels)
	if weights := e.Recipe.Metric.ClassWeights(labels, classes); weights != nil {
		for i, label := range labels {
			losses[i] *= float64(weights[label])
		}
	}
	blocks := min(study.Blocks, len(losses))
	o.Scored, o.Blocks = len(labels), nil
	for b := range blocks {
		block := losses[b*len(losses)/blocks : (b+1)*len(losses)/blocks]
		o.Blocks = append(o.Blocks, float32(stat.Mean(block, nil)))
	}
	return nil
}

// calibrate gives the outcome of a job that is scored after each epoch its Scale.
// One that aims for another metric than accuracy also gets its Blocks, by which it is then ranked.
func (e *execution) calibrate(ctx context.Context) error {
	if len(e.job.Val) == 0 {
		return nil
	}
	if e.Recipe.Metric == metrics.Accuracy {
		c, err := e.run.Calibrate(ctx, e.job.Val)
		e.outcome.Scale, e.outcome.Scored = float64(c.Scale), len(e.job.Val)
		return err
	}
	val := e.job.Val[:min(len(e.job.Val), train.HeldLogits(e.Network.Classes))]
	logits, err := e.run.Logits(ctx, val)
	if err != nil {
		return err
	}
	return e.scoreLogits(logits, e.data.Labels(val), train.UsualScale(e.Recipe.Smoothing))
}
