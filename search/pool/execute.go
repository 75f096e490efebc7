package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	maxSaveTime = 5 * time.Second // that a signal may wait for
	curvePoints = 200             // about the most that a job with a Limit reports
)

// A callerError comes from the store or the caller, and so is not the job's fault.
type callerError struct{ error }

func asCallerError(err error) error {
	if err == nil {
		return nil
	}
	return callerError{err}
}

// An execution is one attempt at a job.
type execution struct {
	Job
	device  engine.Device
	data    *train.Data
	store   Store
	report  func(Event) error
	job     train.Job
	run     *train.Run
	outcome study.Outcome
	last    study.Point // of the curve

	cadence              *train.Cadence
	started, lastPointAt time.Time // when the attempt started, and when it last reported a point
	deadline             time.Time // zero for none
	firstStep            int       // reached at the end of set-up
	setupSeconds         float64   // seconds from the start until then
	earlierFolds         float64   // the share of the job before this fold
}

// Execute runs a job on a device, from its checkpoint if the store has one, and reports its start, progress
// and points. Divergence, lack of memory and any other failure of the job itself are outcomes. The error is ctx's,
// the store's or report's, or wraps engine.ErrDeviceLost; the job can then be run again.
func Execute(
	ctx context.Context,
	device engine.Device,
	data *train.Data,
	job Job,
	store Store,
	report func(Event) error,
) (study.Outcome, error) {
	e := &execution{
		Job:     job,
		device:  device,
		data:    data,
		store:   store,
		started: time.Now(),
		outcome: study.Outcome{State: study.Done},
	}
	e.report = func(event Event) error {
		event.Job, event.Device = job.Name, device.Info().Name
		return asCallerError(report(event))
	}
	err := e.execute(ctx)
	e.outcome.Seconds = time.Since(e.started).Seconds()
	if err == nil {
		return e.outcome, nil
	}
	if cause, ok := errors.AsType[callerError](err); ok {
		return study.Outcome{}, cause.error
	}
	switch {
	case errors.Is(err, engine.ErrDeviceLost):
		return study.Outcome{}, err
	case ctx.Err() != nil:
		return study.Outcome{}, ctx.Err()
	case errors.Is(err, train.ErrDiverged):
		e.outcome.State = study.Diverged
	case errors.Is(err, engine.ErrNoMemory):
		e.outcome.State = study.TooLarge
	default:
		e.outcome.State = study.Failed
	}
	e.outcome.Error, e.outcome.Val = err.Error(), nil
	return e.outcome, nil
}

func (e *execution) execute(ctx context.Context) (err error) {
	if err := e.report(Event{}); err != nil {
		return err
	}
	switch {
	case e.Test:
		return e.test(ctx)
	case e.Look:
		return e.findInvariance(ctx)
	case e.Gauge:
		e.outcome.Speed, err = train.MeasureSpeed(ctx, e.device)
		return err
	}
	e.data = e.data.At(e.Network.Input)
	examples := e.data.Everything()
	if e.Train < 1 || e.Train > len(examples) || e.Val < 0 || e.Val > len(e.data.Val) {
		return fmt.Errorf("the data lacks %d images to train on and %d to validate on", e.Train, e.Val)
	}
	if e.Probe != nil {
		return e.probe(ctx)
	} else if e.Folds > 0 {
		return e.crossValidate(ctx)
	}
	if err := e.start(ctx, examples[:e.Train], e.data.Val[len(e.data.Val)-e.Val:]); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.run.Close()) }()
	if e.Limit > 0 {
		e.deadline = e.started.Add(time.Duration(e.Limit * float64(time.Second)))
	}
	if err := e.train(ctx); err != nil {
		return err
	}
	if err := e.calibrate(ctx); err != nil {
		return err
	}
	e.outcome.Val = e.last.Val
	if err := e.report(Event{Point: &e.last}); err != nil || !e.Keep {
		return err
	}
	return e.saveModel()
}

func (e *execution) start(ctx context.Context, examples, val []int32) (err error) {
	e.job = train.Job{
		Network:  e.Network,
		Recipe:   e.Recipe,
		Seed:     e.Seed,
		Examples: examples,
		Val:      val,
		From:     e.job.From,
	}
	if e.From != "" && e.job.From == nil {
		if e.job.From, err = e.startingPoint(); err != nil {
			return err
		}
	}
	if checkpoint, err := e.store.Get(CheckpointFile(e.Name)); err == nil {
		// A checkpoint only saves time, so one that cannot be used is passed over.
		e.run, err = train.Start(ctx, e.device, e.data, e.job, checkpoint)
		if err == nil || errors.Is(err, engine.ErrDeviceLost) {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return callerError{err}
	}
	e.run, err = train.Start(ctx, e.device, e.data, e.job, nil)
	return err
}

// Model returns the model that a job kept.
func Model(store Store, job string) (*model.Model, error) {
	content, err := store.Get(ModelFile(job))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var m *model.Model
	if err == nil {
		m, err = model.Decode(content)
	}
	if err != nil {
		return nil, fmt.Errorf("the checkpoint %s is needed: %w; restore it, or start a new study", ModelFile(job), err)
	}
	return m, nil
}

func (e *execution) train(ctx context.Context) error {
	e.cadence, e.firstStep = e.run.Cadence(), 0
	err := e.run.Train(ctx, train.Control{Progress: e.progress, Epoch: e.epoch, Deadline: e.deadline})
	interrupted := ctx.Err() != nil && errors.Is(err, ctx.Err())
	if interrupted && e.Folds < 2 && e.cadence.Worthwhile(maxSaveTime) {
		return errors.Join(err, e.saveCheckpoint())
	}
	if curve := e.run.Curve(); len(curve) > 0 {
		e.last = *e.point(curve[len(curve)-1])
		e.outcome.Epochs, e.outcome.Images = e.last.Epoch, curve[len(curve)-1].Images
	}
	return err
}

func (e *execution) progress(p train.Progress) error {
	now, o := time.Since(e.started).Seconds(), &e.outcome
	if e.firstStep == 0 {
		o.Setup, o.Speed = cmp.Or(o.Setup, now), p.ImagesPerSecond
		e.firstStep, e.setupSeconds = p.Step, now
	} else if now > e.setupSeconds {
		images := (p.Step - e.firstStep) * min(e.Recipe.Batch, len(e.job.Examples))
		o.Speed = float64(images) / (now - e.setupSeconds)
	}
	if e.Folds < 2 {
		if err := e.cadence.SaveIfDue(p, e.saveCheckpoint); err != nil {
			return err
		}
	}
	ofFold := float64(p.Step) / float64(p.Steps)
	return e.report(Event{Progress: e.earlierFolds + ofFold/float64(max(e.Folds, 1))})
}

func (e *execution) epoch(epoch train.Epoch) error {
	if e.run.Done() || e.Folds > 1 {
		return nil
	}
	fails := func(g method.Gate) bool { return g.Epoch == epoch.Epoch && epoch.ValAccuracy < g.Accuracy }
	if slices.ContainsFunc(e.Gates, fails) {
		e.outcome.State = study.Stopped
		return train.Stop
	}
	if time.Since(e.lastPointAt).Seconds() < e.Limit/curvePoints {
		return nil
	}
	e.lastPointAt = time.Now()
	return e.report(Event{Point: e.point(epoch)})
}

func (e *execution) point(epoch train.Epoch) *study.Point {
	p := &study.Point{
		Epoch: min(float64(epoch.Epoch), float64(epoch.Epoch-1)+e.epochFraction(epoch)),
		Train: study.Score{Accuracy: epoch.Accuracy, Loss: epoch.Loss},
	}
	if len(e.job.Val) > 0 {
		p.Val = &study.Score{Accuracy: epoch.ValAccuracy, Loss: epoch.ValLoss}
	}
	return p
}

// epochFraction returns how much of the training images an epoch covered: under 1 if the schedule ended inside it.
func (e *execution) epochFraction(epoch train.Epoch) float64 {
	images := epoch.Images
	if epoch.Epoch > 1 {
		images -= e.run.Curve()[epoch.Epoch-2].Images
	}
	return float64(images) / float64(len(e.job.Examples))
}

func (e *execution) saveCheckpoint() error {
	checkpoint, err := e.run.Checkpoint()
	if err != nil {
		return err
	}
	return asCallerError(e.store.Put(CheckpointFile(e.Name), checkpoint))
}

func (e *execution) saveModel() error {
	weights, err := e.run.Weights()
	if err != nil {
		return err
	}
	return e.putModel(weights)
}

// putModel stores the job's model.
func (e *execution) putModel(weights arch.Values) error {
	training := model.Training{Recipe: e.Recipe, Seed: e.Seed, Device: e.device.Info().Name}
	if e.run != nil {
		training.Recipe.Epochs = len(e.run.Curve())
	}
	m := model.New(e.Network, weights, e.data, training)
	m.Mean, m.Std = e.job.Normalisation(e.data)
	content, err := m.Encode()
	if err != nil {
		return err
	}
	return asCallerError(e.store.Put(ModelFile(e.Name), content))
}

func (e *execution) findInvariance(ctx context.Context) error {
	invariance, err := train.Look(ctx, e.device, e.data, e.Seed, time.Duration(e.Limit*float64(time.Second)))
	if err == nil {
		e.outcome.Invariance = &invariance
	}
	return err
}

func (e *execution) test(ctx context.Context) error {
	m, err := Model(e.store, e.From)
	if err != nil {
		return callerError{err}
	}
	scores, err := m.Score(ctx, e.device, e.data.At(m.Network.Input).Set.Test)
	if err != nil {
		return err
	}
	content, err := json.Marshal(scores[0])
	if err != nil {
		return err
	}
	return asCallerError(e.store.Put(TestFile(e.Name), content))
}
