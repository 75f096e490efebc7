package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const faultsNote = "faults"

// A stage is a stretch of the search with its own measure of progress.
// One batch of jobs takes it from one share to another.
type stage struct {
	name     string
	from, to float64
}

// train gives each trial its next outcome: the stored one, or else that of the job that it is given.
func (s *search) train(ctx context.Context, st stage, trials []*trial, jobOf func(*trial) pool.Job) error {
	var jobs []pool.Job
	owners := map[string]*trial{}
	// The costliest start first, so that the cheap ones fill the gaps at the end.
	costliestFirst := func(a, b *trial) int { return cmp.Compare(b.MACs, a.MACs) }
	for _, t := range slices.SortedStableFunc(slices.Values(trials), costliestFirst) {
		job := jobOf(t)
		job.Name, job.Network = t.nextJob(), s.network(t.candidate)
		if o := s.stored(t); o != nil {
			t.advance(*o)
			s.noteFailure(t)
			s.rememberJob(t, job)
			continue
		}
		if err := s.ensureKept(ctx, job.From); err != nil {
			return err
		}
		job.Faults = s.faults[job.Name]
		jobs = append(jobs, job)
		owners[job.Name] = t
	}
	if len(jobs) == 0 {
		return nil
	}
	s.caughtUp = true
	s.progress(st.name, st.from)
	shares, done := map[string]float64{}, float64(len(trials)-len(jobs))
	err := s.pool.Run(ctx, jobs, notingStore{s.w}, func(e pool.Event) error {
		if e.Outcome != nil {
			e.Progress = 1
		}
		if e.Progress > 0 {
			done += e.Progress - shares[e.Job]
			shares[e.Job] = e.Progress
			s.progress(st.name, st.from+(st.to-st.from)*done/float64(len(trials)))
		}
		return s.record(owners[e.Job], e)
	})
	if err == nil {
		for _, job := range jobs {
			s.rememberJob(owners[job.Name], job)
		}
	}
	return cmp.Or(err, s.noteDevices())
}

func (s *search) stored(t *trial) *study.Outcome {
	if t.ID <= len(s.past.Trials) {
		for _, r := range s.past.Trial(t.ID).Runs {
			if r.Rung == len(t.Runs) {
				return r.Outcome
			}
		}
	}
	return nil
}

func (s *search) record(t *trial, e pool.Event) error {
	id, rung, before := t.ID, len(t.Runs), t.last().Epochs
	switch {
	case e.Outcome != nil:
		o := *e.Outcome
		o.Epochs += before
		if err := s.w.EndRun(id, rung, e.Device, o); err != nil {
			return err
		}
		t.advance(o)
		s.noteFailure(t)
		s.logOutcome(t, e.Device)
		return s.w.Delete(pool.CheckpointFile(e.Job))
	case e.Point != nil:
		p := *e.Point
		p.Epoch += before
		return s.w.AddPoint(id, p)
	case e.Lost != "":
		text := fmt.Sprintf("trial %d lost %s (%s) and will run again", id, e.Device, e.Lost)
		s.Log(text, "trial", id, "device", e.Device)
		s.faults[e.Job]++
		return s.w.SetNote(faultsNote, s.faults)
	case e.Progress == 0:
		return errors.Join(s.w.StartRun(id, rung, e.Device), s.tick())
	default:
		return s.tick()
	}
}

// tick stores the clock each second, so that time counts against the budget even if the process is killed.
func (s *search) tick() error {
	if time.Since(s.ticked) < time.Second {
		return nil
	}
	s.ticked = time.Now()
	return errors.Join(s.w.Tick(), s.w.SetStage(s.stage))
}

// progress reports what share of a stage is done.
func (s *search) progress(name string, done float64) {
	if name != s.stage.Name {
		s.ticked = time.Time{}
	}
	s.stage = study.Stage{Name: name, Done: done}
	s.Progress(name, done)
}

func (s *search) logOutcome(t *trial, device string) {
	o := t.last()
	text := fmt.Sprintf("%s after %.3g epochs", o.State, o.Epochs)
	fields := []any{
		"trial", t.ID, "role", t.Role, "state", o.State, "device", device, "epochs", o.Epochs, "seconds", o.Seconds,
	}
	if o.State.Failure() {
		text = fmt.Sprintf("%s: %s", o.State, o.Error)
	} else if o.Val != nil {
		text = fmt.Sprintf("%.2f%%, loss %.3f after %.4g epochs",
			100*o.Val.Accuracy, o.CalibratedLoss(), float64(int(100*o.Epochs))/100)
		fields = append(fields, "val_accuracy", o.Val.Accuracy, "val_loss", o.Val.Loss)
	}
	text = fmt.Sprintf("%s %d: %s, %v: %.100s", t.Role, t.ID, text, duration(o.Seconds), catalog.Describe(t.Trial))
	s.Log(text, fields...)
}

// auxiliaryName names a job that is no trial. The clock makes the name new, also for a pool that remembers jobs.
func (s *search) auxiliaryName(kind string) string {
	return fmt.Sprintf("%s-%.0f", kind, 1e6*s.w.Clock())
}

// runAuxiliary runs jobs that are not trials, and returns their outcomes in order.
func (s *search) runAuxiliary(ctx context.Context, stage string, jobs []pool.Job) ([]study.Outcome, error) {
	found := map[string]study.Outcome{}
	s.progress(stage, 0)
	err := s.pool.Run(ctx, jobs, s.w, func(e pool.Event) error {
		if e.Outcome != nil {
			found[e.Job] = *e.Outcome
			s.progress(stage, float64(len(found))/float64(len(jobs)))
		}
		return s.tick()
	})
	var outcomes []study.Outcome
	for _, job := range jobs {
		outcomes = append(outcomes, found[job.Name])
	}
	return outcomes, err
}
