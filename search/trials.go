package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const faultsNote = "faults"

// A trial is an architecture and how far it has come.
type trial struct {
	study.Trial // the fields from ID to Round, and the outcomes of Runs
	genes       genome
	from        string  // the job whose weights its next one starts from, if any
	rate        float64 // replaces the recipe's, if not 0
	dropped     bool
}

func (t *trial) last() study.Outcome {
	o, _ := t.Last()
	return o
}

func (t *trial) failed() bool { return t.last().State.Failure() }

func (t *trial) nextJob() string { return fmt.Sprintf("%d-%d", t.ID, len(t.Runs)) }

func (t *trial) advance(o study.Outcome) {
	t.from = t.nextJob()
	t.Runs = append(t.Runs, study.Run{Outcome: &o})
}

func (s *search) newTrial(role study.Role, g genome, width float64, round int) *trial {
	t := &trial{genes: g, Trial: study.Trial{ID: len(s.trials) + 1, Role: role, Genome: g.String(), Width: width, Round: round}}
	t.Params, t.MACs = s.design.Space.cost(g, width)
	s.trials = append(s.trials, t)
	return t
}

// enter records new trials, or checks that they are the ones that an earlier start recorded.
func (s *search) enter(trials []*trial) error {
	var records []study.Trial
	for _, t := range trials {
		if t.ID > len(s.past.Trials) {
			records = append(records, t.Trial)
		} else if was := s.past.Trial(t.ID); was.Genome != t.Genome || was.Params != t.Params || was.Role != t.Role {
			return fmt.Errorf("trial %d in %s is not the one that this version of nasgpu would draw; resume with the version that started the study", was.ID, s.Dir)
		}
	}
	return s.w.AddTrials(records...)
}

// rank returns trials best first.
func (s *search) rank(trials []*trial) []*trial {
	return slices.SortedFunc(slices.Values(trials), func(a, b *trial) int { return study.Compare(s.Method, a.Trial, b.Trial) })
}

// A stage is a stretch of the search with its own measure of progress. One batch of jobs takes it from one share to another.
type stage struct {
	name     string
	from, to float64
}

// train gives each trial its next outcome: the stored one, or else that of a job like the template.
func (s *search) train(ctx context.Context, st stage, trials []*trial, template pool.Job) error {
	var jobs []pool.Job
	owners := map[string]*trial{}
	// The costliest start first, so that the cheap ones fill the gaps at the end.
	for _, t := range slices.SortedStableFunc(slices.Values(trials), func(a, b *trial) int { return cmp.Compare(b.MACs, a.MACs) }) {
		if o := s.stored(t); o != nil {
			t.advance(*o)
			continue
		}
		job := template
		job.Name, job.From, job.Faults = t.nextJob(), t.from, s.faults[t.nextJob()]
		job.Recipe.Rate = cmp.Or(t.rate, job.Recipe.Rate)
		job.Network = t.genes.Network(s.design.Space.Input, s.design.Space.Classes, t.Width)
		jobs, owners[job.Name] = append(jobs, job), t
	}
	if len(jobs) == 0 {
		return nil
	}
	s.advanced = true
	shares, done := map[string]float64{}, float64(len(trials)-len(jobs))
	return s.pool.Run(ctx, jobs, s.w, func(e pool.Event) error {
		if e.Outcome != nil {
			e.Progress = 1
		}
		if e.Progress > 0 {
			done, shares[e.Job] = done+e.Progress-shares[e.Job], e.Progress
			s.Progress(st.name, st.from+(st.to-st.from)*done/float64(len(trials)))
		}
		return s.record(owners[e.Job], e)
	})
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
		s.logOutcome(t, e.Device)
		return s.w.Delete(pool.CheckpointFile(e.Job))
	case e.Point != nil:
		p := *e.Point
		p.Epoch += before
		return s.w.AddPoint(id, p)
	case e.Lost != "":
		s.Log(fmt.Sprintf("trial %d lost %s (%s) and will run again", id, e.Device, e.Lost), "trial", id, "device", e.Device)
		s.faults[e.Job]++
		return s.w.SetNote(faultsNote, s.faults)
	case e.Progress == 0:
		return s.w.StartRun(id, rung, e.Device)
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
	return s.w.Tick()
}

func (s *search) logOutcome(t *trial, device string) {
	o := t.last()
	text := fmt.Sprintf("%s after %.3g epochs", o.State, o.Epochs)
	fields := []any{"trial", t.ID, "role", t.Role, "state", o.State, "device", device, "epochs", o.Epochs, "seconds", o.Seconds}
	if o.State.Failure() {
		text = fmt.Sprintf("%s: %s", o.State, o.Error)
	} else if o.Val != nil {
		text = fmt.Sprintf("%.2f%%, loss %.3f after %.4g epochs", 100*o.Val.Accuracy, o.Val.Loss, float64(int(100*o.Epochs))/100)
		fields = append(fields, "val_accuracy", o.Val.Accuracy, "val_loss", o.Val.Loss)
	}
	s.Log(fmt.Sprintf("%s %d: %s, %v: %.100s", t.Role, t.ID, text, duration(o.Seconds), t.genes.Key(t.Width)), fields...)
}

// thin drops all but the best n of some trials, and returns those.
func (s *search) thin(trials []*trial, n int) ([]*trial, error) {
	var kept []*trial
	var dropped []int
	for _, t := range s.rank(trials) {
		if t.failed() || t.dropped {
			continue
		}
		if t.dropped = len(kept) == n; t.dropped {
			dropped = append(dropped, t.ID)
		} else {
			kept = append(kept, t)
		}
	}
	if err := s.w.Stop(dropped...); err != nil {
		return nil, err
	}
	return kept, s.prune(kept)
}

// prune deletes all files but the weights of some trials. While the search retraces its
// steps, the files are those of a later stage, and stay.
func (s *search) prune(kept []*trial) error {
	if !s.advanced {
		return nil
	}
	needed := map[string]bool{}
	for _, t := range kept {
		needed[pool.ModelFile(t.from)] = true
	}
	return s.w.Prune(func(name string) bool { return needed[name] })
}

// aside runs jobs that are not trials, and returns their outcomes in order.
func (s *search) aside(ctx context.Context, stage string, jobs []pool.Job) ([]study.Outcome, error) {
	found := map[string]study.Outcome{}
	s.Progress(stage, 0)
	err := s.pool.Run(ctx, jobs, s.w, func(e pool.Event) error {
		if e.Outcome != nil {
			found[e.Job] = *e.Outcome
			s.Progress(stage, float64(len(found))/float64(len(jobs)))
		}
		return s.tick()
	})
	var outcomes []study.Outcome
	for _, job := range jobs {
		outcomes = append(outcomes, found[job.Name])
	}
	return outcomes, err
}

// allFailed explains why none of some trials has a result.
func allFailed(what string, trials []*trial) error {
	causes := map[study.State]*trial{}
	for _, t := range slices.Backward(trials) {
		causes[t.last().State] = t
	}
	text := what
	for _, state := range slices.Sorted(maps.Keys(causes)) {
		text += fmt.Sprintf("; trial %d: %s", causes[state].ID, causes[state].last().Error)
	}
	return errors.New(text)
}
