package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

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
		for _, example := range score {
			labels = append(labels, e.data.Images.Labels[example])
		}
	}
	if err := assess(&e.outcome, logits, labels); err != nil {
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
		e.deadline = e.started.Add(time.Duration(e.Limit * float64(k+1) / float64(e.Folds) * float64(time.Second)))
	}
	e.done = float64(k) / float64(e.Folds)
	if err := e.train(ctx); err != nil {
		return nil, err
	}
	if k == 0 && e.Keep {
		if err := e.keep(); err != nil {
			return nil, err
		}
	}
	return e.run.Logits(ctx, score)
}

// assess gives an outcome its scores.
func assess(o *study.Outcome, logits []float32, labels []int32) error {
	if len(labels) == 0 {
		return errors.New("no images are left to score")
	}
	classes, right := len(logits)/len(labels), 0
	for i, label := range labels {
		if row := logits[i*classes:][:classes]; slices.Index(row, slices.Max(row)) == int(label) {
			right++
		}
	}
	o.Val = &study.Score{
		Accuracy: float64(right) / float64(len(labels)),
		Loss:     stat.Mean(train.Losses(logits, labels, 1), nil),
	}
	if finite := o.Val.Loss < 1e30; !finite {
		return fmt.Errorf("%w: the network's output is not finite", train.ErrDiverged)
	}
	losses := train.Losses(logits, labels, train.Calibrate(logits, labels))
	blocks := min(study.Blocks, len(losses))
	o.Scored, o.Blocks = len(labels), nil
	for b := range blocks {
		o.Blocks = append(o.Blocks, float32(stat.Mean(losses[b*len(losses)/blocks:(b+1)*len(losses)/blocks], nil)))
	}
	return nil
}
