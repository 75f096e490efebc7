package search

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// This file replaces kept models that are damaged or missing, by running their jobs again.

// checkKept returns an error unless the model that a job kept is in the study, whole.
func (s *search) checkKept(job string) error { return s.checkFile(pool.ModelFile(job)) }

func (s *search) checkFile(name string) error {
	content, err := s.w.Get(name)
	if err != nil {
		return err
	}
	return container.Verify(content)
}

// describeDamage words an error of checkFile.
func describeDamage(name string, damage error) string {
	if os.IsNotExist(damage) {
		return fmt.Sprintf("the checkpoint %s is missing", name)
	}
	return fmt.Sprintf("the checkpoint %s is damaged", name)
}

// ensureKept rebuilds the model that a job kept, unless it is whole. The budget is not charged for
// that, so the rest of the search gets the time that it would have had.
func (s *search) ensureKept(ctx context.Context, job string) error {
	rebuild := s.rebuilders[job]
	if rebuild == nil { // If it is needed and lost, its reader says so.
		return nil
	}
	damage := s.checkKept(job)
	if damage == nil {
		return nil
	}
	s.Log(describeDamage(pool.ModelFile(job), damage) + ", and is being made again")
	return rebuild(ctx)
}

// keptModel returns the model that a job kept.
func (s *search) keptModel(ctx context.Context, job string) (*model.Model, error) {
	if err := s.ensureKept(ctx, job); err != nil {
		return nil, err
	}
	return pool.Model(s.w, job)
}

// rememberJob notes how to rebuild the model, if any, that a trial's latest job has kept.
func (s *search) rememberJob(t *trial, job pool.Job) {
	outcome := t.Runs[len(t.Runs)-1].Outcome
	if !job.Keep && job.Probe == nil || outcome.State.Failure() {
		return
	}
	if job.Limit > 0 { // Time may have ended it, so it is repeated for as many steps as it took.
		taken := withImages(job.Recipe, s.examplesOf(job), float64(outcome.Images)).Steps
		job.Recipe.Steps = min(taken, steps(job))
	}
	job.Limit, job.Faults = 0, 0
	s.rebuilders[job.Name] = func(ctx context.Context) error {
		if m := s.deliveredModelOf(t.ID); m != nil {
			return s.keep(job.Name, m)
		}
		again, err := s.rerun(ctx, job)
		if err == nil && t.Role == study.Final { // The model's file must give the scores of these weights.
			outcome.Val, outcome.Scale = again.Val, again.Scale
		}
		return err
	}
}

// forgetJobs drops what rememberJob noted of a trial that has been stopped.
func (s *search) forgetJobs(t *trial) {
	for rung := range t.Runs {
		delete(s.rebuilders, jobName(t.ID, rung))
	}
}

func (s *search) rerun(ctx context.Context, job pool.Job) (study.Outcome, error) {
	if err := s.ensureKept(ctx, job.From); err != nil {
		return study.Outcome{}, err
	}
	outcome, err := s.offTheClock(ctx, job)
	if err != nil {
		return study.Outcome{}, err
	}
	if outcome.State.Failure() {
		return study.Outcome{}, fmt.Errorf("making the checkpoint %s again: %s; restore it, or resume on another device",
			pool.ModelFile(job.Name), outcome.Error)
	}
	return outcome, s.w.Delete(pool.CheckpointFile(job.Name))
}

// offTheClock runs a job without storing the clock, so that not even a kill charges the budget for it.
func (s *search) offTheClock(ctx context.Context, job pool.Job) (outcome study.Outcome, err error) {
	began := time.Now()
	defer func() { s.w.Discount(time.Since(began)) }()
	err = s.pool.Run(ctx, []pool.Job{job}, s.w, func(e pool.Event) error {
		if e.Outcome != nil {
			outcome = *e.Outcome
		} else if e.Progress > 0 {
			s.Progress("rebuilding "+pool.ModelFile(job.Name), e.Progress)
		}
		return nil
	})
	return outcome, err
}

// deliveredModelOf returns the study's model if that is whole and holds just a trial's weights, and otherwise nil.
func (s *search) deliveredModelOf(id int) *model.Model {
	result := s.past.Result
	if result == nil || result.Delivered != id || result.Members > 1 || s.All {
		return nil
	}
	m, err := model.Load(filepath.Join(s.Dir, study.ModelFile))
	if err != nil || m.Origin.Hash != s.set.Origin.Hash || m.Training.TestAccuracy != result.Test.Accuracy {
		return nil // Another model has been put in its place.
	}
	return m
}

// keep stores a model as if a job of this name had kept it.
func (s *search) keep(job string, m interface{ Encode() ([]byte, error) }) error {
	content, err := m.Encode()
	if err != nil {
		return err
	}
	return s.w.Put(pool.ModelFile(job), content)
}
