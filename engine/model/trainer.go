package model

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/internal/filelock"
)

// ErrSaved is wrapped by the error of a training that was stopped with its checkpoint saved.
var ErrSaved = errors.New("training was stopped and saved")

// A Trainer trains one network into a model file. Until that is written it keeps a checkpoint
// beside it, from which the same job goes on after a signal or a crash.
type Trainer struct {
	Path string // of the model
	// Force replaces a file at Path, and a checkpoint that comes from another job. Each is otherwise an error.
	Force bool
	// Deadline, if not zero, is when the model should be saved. The time
	// that the job had been trained for before a checkpoint brings it forward.
	Deadline time.Time
	// Views is how many views the model's predictions average, as in Model.SetViews.
	// If it is 0, the job's validation images choose up to MostViews.
	Views, MostViews int
	// All trains the model a little further on every image, once it has been scored.
	All        bool
	Pretrained *pretrained.Provenance // for the model to record

	// Each hook may be nil.
	Resumed   func(trained time.Duration)
	Restarted func() // because the checkpoint is damaged
	Progress  func(train.Progress)
	Epoch     func(train.Epoch)
	Tested    func(train.Evaluation) // on the test split
}

// Checkpoint returns the path of the checkpoint.
func (t Trainer) Checkpoint() string { return t.Path + ".checkpoint" }

// Train trains the job, scores the model on d's test split and on the validation images
// that it has not learnt from, and saves it.
func (t Trainer) Train(ctx context.Context, dev engine.Device, d *train.Data, job train.Job) (*Model, error) {
	lock := filelock.New(t.Path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	} else if !locked {
		return nil, fmt.Errorf("another process is training %s", t.Path)
	}
	defer lock.Close()
	defer os.Remove(lock.Path())
	if _, err := os.Stat(t.Path); err == nil && !t.Force {
		return nil, &fs.PathError{Op: "train", Path: t.Path, Err: fs.ErrExist}
	}

	if job.Network.Input != d.Images.Shape { // A model fits files straight to its input.
		return nil, fmt.Errorf("the network takes %v images, but the data has %v", job.Network.Input, d.Images.Shape)
	}

	if job.Examples == nil {
		job.Examples = d.Train
	}
	deadline := t.Deadline
	if t.All && !deadline.IsZero() {
		t.Deadline = deadline.Add(-time.Until(deadline) / allPart)
	}
	t.removePartialCheckpoints()
	m, err := t.fit(ctx, dev, d, job)
	if err != nil {
		return nil, err
	}
	splits := []data.Examples{d.Set.Test}
	if val := d.HeldOut(job); val.Len() > 0 {
		splits = append(splits, val)
	}
	scores, err := m.Score(ctx, dev, splits...)
	if err != nil {
		return nil, t.stopped(ctx, err)
	}
	m.Training.TestAccuracy = scores[0].Accuracy
	if t.Tested != nil {
		t.Tested(scores[0])
	}
	if len(scores) > 1 {
		m.Training.ValAccuracy, m.Training.ValExamples = scores[1].Accuracy, len(scores[1].Answers)
	}
	if t.All {
		if err := trainOnAll(ctx, dev, d, m, deadline); err != nil {
			return nil, t.stopped(ctx, err)
		}
	}
	if err := m.Save(t.Path); err != nil {
		return nil, err
	}
	return m, os.Remove(t.Checkpoint())
}

// allPart is into how many parts the time is divided, of which learning from every image gets one.
const allPart = 6

// trainOnAll goes on from a model's weights with every image. It keeps no checkpoint.
func trainOnAll(ctx context.Context, dev engine.Device, d *train.Data, m *Model, deadline time.Time) (err error) {
	job := train.Job{
		Network: m.Network, Recipe: UpdateRecipe(m.Training.Recipe), Seed: m.Training.Seed + 1,
		Examples: d.Everything(), From: m.StartingPoint(),
	}
	run, err := train.Start(ctx, dev, d, job, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if err := run.Train(ctx, train.Control{Deadline: deadline}); err != nil {
		return err
	}
	m.Seen = d.Set.Record(job.Examples)
	m.Weights, err = run.Weights()
	return err
}

// removePartialCheckpoints removes those that a process leaves if it is killed while saving one.
func (t Trainer) removePartialCheckpoints() {
	dir, name := filepath.Split(t.Checkpoint())
	entries, _ := os.ReadDir(filepath.Clean(dir))
	for _, e := range entries {
		random, ok := strings.CutPrefix(e.Name(), "."+name)
		if ok && random != "" && strings.Trim(random, "0123456789") == "" {
			_ = os.Remove(filepath.Join(dir, e.Name())) // It only wastes room.
		}
	}
}

// stopped says so if err comes from the end of ctx.
func (t Trainer) stopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w in %s: %w", ErrSaved, t.Checkpoint(), context.Cause(ctx))
	}
	return err
}

// fit trains to the end of the schedule, and leaves a checkpoint of that.
func (t Trainer) fit(ctx context.Context, dev engine.Device, d *train.Data, job train.Job) (m *Model, err error) {
	run, err := t.start(ctx, dev, d, job)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()

	switch err := run.Train(ctx, t.control(run, d, job)); {
	case errors.Is(err, train.ErrDiverged): // Going on from before it would only diverge again.
		_ = os.Remove(t.Checkpoint())
		return nil, err
	case err != nil && ctx.Err() == nil:
		return nil, err
	}
	if err := run.SaveCheckpoint(t.Checkpoint()); errors.Is(err, train.ErrTorn) {
		return nil, fmt.Errorf("%w, so the last checkpoint stands: %w", err, context.Cause(ctx))
	} else if err != nil {
		return nil, err
	}
	if !run.Done() {
		return nil, t.stopped(ctx, ctx.Err())
	}
	job.Recipe.Epochs = len(run.Curve()) // fewer, after a deadline
	weights, err := run.Weights()
	if err != nil {
		return nil, err
	}
	m = New(job.Network, weights, d, Training{Recipe: job.Recipe, Seed: job.Seed, Device: dev.Info().Name})
	m.Mean, m.Std = job.Normalisation(d)
	m.Seen, m.Training.Pretrained = d.Set.Record(job.Examples), t.Pretrained
	views := t.Views
	if views == 0 {
		if views, err = run.ChooseViews(ctx, t.MostViews); err != nil {
			return nil, t.stopped(ctx, err)
		}
	}
	m.SetViews(views)
	if m.Calibration, err = run.Calibrate(ctx, job.Val, m.Views...); err != nil {
		return nil, t.stopped(ctx, err)
	}
	return m, nil
}

func (t Trainer) start(ctx context.Context, dev engine.Device, d *train.Data, job train.Job) (*train.Run, error) {
	checkpoint, err := os.ReadFile(t.Checkpoint())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	run, err := train.Start(ctx, dev, d, job, checkpoint)
	damaged := errors.Is(err, container.ErrDamaged)
	if damaged && t.Restarted != nil {
		t.Restarted()
	}
	if damaged || errors.Is(err, train.ErrCheckpoint) && t.Force {
		return train.Start(ctx, dev, d, job, nil)
	} else if errors.Is(err, train.ErrCheckpoint) {
		return nil, fmt.Errorf("%s: %w", t.Checkpoint(), err)
	}
	if err == nil && len(checkpoint) > 0 && t.Resumed != nil {
		t.Resumed(run.Elapsed())
	}
	return run, err
}

// reserve returns what choosing views, calibrating and scoring will cost, in images at the precision of training.
func (t Trainer) reserve(d *train.Data, job train.Job) (images int) {
	views := len(job.Recipe.Views(job.Network.Input, t.Views))
	if views == 0 {
		for _, views = range job.Recipe.ViewCounts(job.Network.Input, t.MostViews) {
			images += views * len(job.Val)
		}
	}
	images += views * len(job.Val) // to calibrate
	return images + train.Float32Cost*views*(d.HeldOut(job).Len()+len(d.Test))
}

func (t Trainer) control(run *train.Run, d *train.Data, job train.Job) train.Control {
	c := train.Control{Reserve: t.reserve(d, job)}
	if !t.Deadline.IsZero() {
		c.Deadline = t.Deadline.Add(-run.Elapsed())
	}
	c.Epoch = func(e train.Epoch) error {
		if t.Epoch != nil {
			t.Epoch(e)
		}
		return nil
	}
	cadence := run.Cadence()
	c.Progress = func(p train.Progress) error {
		if t.Progress != nil {
			t.Progress(p)
		}
		return cadence.SaveIfDue(p, func() error { return run.SaveCheckpoint(t.Checkpoint()) })
	}
	return c
}
