package pool

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/study"
)

// A Head says what becomes of the pretrained network's head in the weights that a job starts from.
type Head string

// The choices.
const (
	KeepHead Head = ""
	SoftHead Head = "soft" // as pretrained.Head.Softened
	NewHead  Head = "new"  // for a job that is scored on images which that head was fitted to
)

// startingPoint returns the weights of the job's From.
func (e *execution) startingPoint() (*train.StartingPoint, error) {
	m, err := Model(e.store, e.From)
	if err != nil {
		return nil, callerError{err}
	}
	weight, bias := pretrained.HeadLayer+"."+string(arch.Weight), pretrained.HeadLayer+"."+string(arch.Bias)
	switch e.Head {
	case KeepHead:
	case SoftHead:
		soft := (&pretrained.Head{Weight: m.Weights[weight], Bias: m.Weights[bias]}).Softened()
		m.Weights[weight], m.Weights[bias] = soft.Weight, soft.Bias
	case NewHead:
		delete(m.Weights, weight)
		delete(m.Weights, bias)
	}
	return &train.StartingPoint{Weights: m.Weights, Mean: m.Mean, Std: m.Std}, nil
}

// probeExamples returns the examples that a probe is fitted to, and the fold in which each is held out.
// Those that are held out are the ones that a training with the job's Folds is scored on, in the same order.
func (e *execution) probeExamples() (examples []int32, folds []int) {
	for k := range min(e.Folds, FoldShare) {
		_, score := e.fold(k)
		examples = append(examples, score...)
		folds = append(folds, slices.Repeat([]int{k}, len(score))...)
	}
	others := e.data.TrainVal()[len(examples):]
	if e.Folds == 1 {
		others, _ = e.fold(0)
	}
	return append(examples, others...), append(folds, slices.Repeat([]int{pretrained.NoFold}, len(others))...)
}

// probe fits a linear head to a backbone's frozen features, and keeps the whole as a model.
func (e *execution) probe(ctx context.Context) error {
	content, err := e.store.Get(ModelFile(e.From))
	if err != nil {
		return callerError{fmt.Errorf("the pretrained weights %s are needed: %w", ModelFile(e.From), err)}
	}
	backbone, err := pretrained.Decode(content)
	if err != nil {
		return err
	}
	examples, folds := e.probeExamples()
	key := fmt.Sprint(backbone.Provenance.SHA256, e.Network.Input, e.Folds, e.Train, e.Val)
	features, err := train.Remember(e.data, key, func() (*pretrained.Features, error) {
		return backbone.Features(ctx, e.device, e.data, e.Network.Input, len(backbone.Stages), examples)
	})
	if err != nil {
		return err
	}
	probe, err := pretrained.FitProbe(ctx, features, *e.Probe, folds,
		e.Recipe.ClassWeights(features.Labels, features.Classes))
	if err != nil {
		return err
	}
	var logits []float32
	for _, p := range slices.Concat(probe.Probabilities...) {
		logits = append(logits, float32(math.Log(float64(p)+1e-20)))
	}
	if err := e.scoreLogits(logits, features.Labels[:len(logits)/features.Classes], 1); err != nil {
		return err
	}
	if e.job.From, err = backbone.Start(e.Network.Input.C, probe.Head); err != nil {
		return err
	}
	if err := e.putModel(e.job.From.Weights); err != nil {
		return err
	}
	e.outcome.Epochs = 1
	e.last = study.Point{Epoch: 1, Train: *e.outcome.Val, Val: e.outcome.Val}
	return e.report(Event{Point: &e.last})
}
