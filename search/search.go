// Package search finds a network for a data set, trains it and scores it.
//
// A Method proposes candidates, and a pool of devices trains each briefly. Without a budget, the papers' methods
// follow a fixed protocol (protocol.go). Every other search fits its trials to the time (compare.go): the baseline is
// the first candidate, another replaces it only on evidence, and the winner gets all the time that is left (final.go).
//
// A search is one program whose every step follows from its settings, the outcomes of its jobs and
// a few stored decisions. To resume is to run it again, taking from the study whatever is already there.
package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// These are all that a method of one's own needs. Package method describes them.
type (
	Method    = method.Method
	Problem   = method.Problem
	Plan      = method.Plan
	Candidate = method.Candidate
	Result    = method.Result
)

type search struct {
	Options
	set       *data.Set
	pool      pool.Pool
	w         *study.Writer
	past      *study.Study // as it stood at this start
	inherited study.Inheritance
	info      study.Info
	problem   Problem
	plan      Plan
	lines     []string // of the plan that is announced

	timing timing // unless it follows a protocol
	leaderboard
	faults   map[string]int // devices lost, by job
	caughtUp bool           // this start has replayed all that the study held, and run a job
	ticked   time.Time
	stage    study.Stage
	warnings []string
	files    []string // that jobs to come will start from
	// rebuilders make a kept model again, by the name of its job.
	rebuilders map[string]func(context.Context) error
}

var errFinished = errors.New("the study is finished")

// Run searches, or goes on with the study in o.Dir, and returns the finished study. The delivered model
// is its study.ModelFile. The pool must hold the same data set; nil means this machine's best devices.
//
// If ctx ends, Run saves the trials under way and returns within seconds. It refuses, unchanged,
// a study of other settings or data, and one that another search is writing to.
// A finished study keeps its result until a larger budget has delivered another.
func Run(ctx context.Context, set *data.Set, p pool.Pool, o Options) (_ *study.Study, err error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	s := &search{Options: o.withDefaults(), set: set, pool: p, past: &study.Study{}, faults: map[string]int{}}
	s.rebuilders = map[string]func(context.Context) error{}
	old, err := study.Read(o.Dir)
	if err == nil && s.Finished(old) { // needs no right to write
		if err := s.matches(old); err != nil {
			return nil, err
		}
		return old, nil
	} else if errors.Is(err, study.ErrNotFound) { // Settings that admit no network should not claim the folder.
		if err := s.validate(ctx); err != nil {
			return nil, err
		}
	}
	if p == nil {
		devs, _, err := devices.Open("auto", devices.Options{})
		if err != nil {
			return nil, err
		}
		loaded := train.NewData(set)
		defer func() { _, _ = loaded.Close(), devices.Close(devs) }() // A lost device has already been reported.
		s.pool = pool.NewLocal(devs, loaded)
	}
	if s.w, err = study.Open(o.Dir, s.Started, s.describe); err == nil {
		err = s.runAndClose(ctx)
	}
	if err != nil && !errors.Is(err, errFinished) {
		return nil, err
	}
	return study.Read(o.Dir)
}

// Finished reports whether a study leaves nothing to do within o's budget.
func (o Options) Finished(s *study.Study) bool {
	return s.Result != nil && o.Budget.Seconds() <= s.Result.Budget
}

// ErrUnchanged is wrapped by the error of a search that failed to extend a finished study, and has left it as it was.
var ErrUnchanged = errors.New("the study is unchanged")

func (s *search) runAndClose(ctx context.Context) error {
	err := s.run(ctx)
	if err == nil || ctx.Err() != nil {
		return cmp.Or(s.w.Close(), err)
	}
	if s.w.Tentative() {
		err = fmt.Errorf("%w; %w", err, ErrUnchanged)
	}
	return cmp.Or(err, s.w.Abandon())
}

// flush stores every record, however long another program's transaction is in the way.
func (s *search) flush(ctx context.Context) error {
	err := s.w.Flush()
	if errors.Is(err, study.ErrReader) {
		s.Log(fmt.Sprintf("waiting to store the result: %v", study.ErrReader))
	}
	for errors.Is(err, study.ErrReader) && ctx.Err() == nil {
		err = s.w.Flush()
	}
	return err
}

// validate finds what is wrong with the settings before anything has been measured.
func (s *search) validate(ctx context.Context) error {
	if err := s.startMethod(train.Invariance{}); err != nil {
		return err
	}
	if sources := s.sources(); len(sources) > 0 && s.From != Auto {
		if _, err := s.openBackbone(ctx, sources[0]); err != nil {
			return err
		}
	}
	if s.Base != nil && !s.withinLimits(s.baseCandidate(), s.costLimits()) {
		return fmt.Errorf("the model to go on from does not have %v", s.costLimits())
	}
	if _, err := s.readUserNetworks(); err != nil {
		return err
	}
	return s.checkLimits()
}

// startMethod starts the method afresh.
func (s *search) startMethod(v train.Invariance) (err error) {
	start := s.baselineCandidate()
	start.Input = cmp.Or(start.Input, s.nearestSize(data.DefaultSide))
	s.problem = Problem{
		Input:      s.nearestSize(data.DefaultSide),
		Start:      start,
		Sizes:      s.sizes(),
		Classes:    s.set.Classes,
		Train:      s.set.Train.Len(),
		Val:        s.set.Val.Len(),
		Invariance: v,
		Seed:       s.Seed,
		Timed:      s.Budget > 0,
		Limits:     s.costLimits().Limits,
	}
	s.plan, err = s.Own.Start(s.problem)
	return err
}

func (s *search) describe(old *study.Study) (study.Info, error) {
	settings, err := json.Marshal(identity{s.Settings, s.set.Origin})
	info := study.Info{
		Method: s.Method, Sampler: s.Sampler, Preset: s.Preset, Budget: s.Budget.Seconds(), Seed: s.Seed,
		Command: s.Command, Created: time.Now().UTC(), Settings: settings, Source: s.Source,
		Data: study.Data{
			Name: s.set.Name, Hash: s.set.Origin.Hash, Shape: s.set.Shape, Classes: s.set.Classes,
			Train: s.set.Train.Len(), Val: s.set.Val.Len(), Test: s.set.Test.Len(),
		},
	}
	s.info = info
	if err != nil || old == nil {
		return info, err
	}
	if err := s.matches(old); err != nil {
		return info, err
	}
	if s.Finished(old) {
		return info, errFinished
	}
	s.past = old
	s.info.Created, s.info.Devices, s.info.RankBy = old.Created, old.Devices, old.RankBy
	s.Log(fmt.Sprintf("going on with the study in %s after %s", s.Dir, duration(old.Seconds)))
	return s.info, nil
}

// noteDevices adds the pool's present devices to those that the study has known.
func (s *search) noteDevices() error {
	for _, d := range s.pool.Devices() {
		others := slices.DeleteFunc(s.info.Devices, func(old study.Device) bool { return old.Name == d.Name })
		s.info.Devices = append(others, d)
	}
	return s.w.SetInfo(s.info)
}

func (s *search) run(ctx context.Context) (err error) {
	if p, ok := s.pool.(pool.Elastic); ok {
		start := time.Now()
		err := p.Ready(ctx)
		s.w.Discount(time.Since(start))
		if err != nil {
			return err
		}
	}
	if err := s.noteDevices(); err != nil {
		return err
	}
	if err := s.refundLostRuns(); err != nil {
		return err
	}
	if _, err := s.w.Note(faultsNote, &s.faults); err != nil {
		return err
	}
	if s.inherited, err = s.w.Inheritance(); err != nil {
		return err
	}
	s.leaderboard = newLeaderboard(s.inherited.Trials)
	invariance, err := decideOnce(s, study.InvarianceNote, func() (train.Invariance, error) {
		return s.findInvariance(ctx)
	})
	if err != nil {
		return err
	}
	if err := s.startMethod(invariance); err != nil {
		return err
	}
	if s.plan.Protocol != nil && s.Budget == 0 {
		return s.followProtocol(ctx)
	}
	return s.runTimed(ctx)
}

// decideOnce makes a choice once in a study's life. Whatever depends on timing or devices goes through it.
func decideOnce[T any](s *search, name string, choose func() (T, error)) (T, error) {
	var choice T
	found, err := s.w.Note(name, &choice)
	if found || err != nil {
		return choice, err
	}
	if choice, err = choose(); err != nil {
		return choice, err
	}
	return choice, s.w.SetNote(name, choice)
}

// announce adds sentences to the plan.
func (s *search) announce(lines ...string) error {
	for _, line := range lines {
		s.Log("plan: " + line)
	}
	s.lines = append(s.lines, lines...)
	return s.w.SetPlan(s.lines)
}

// warn adds a sentence to those that the result carries.
func (s *search) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func duration(seconds float64) time.Duration {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < 10*time.Second:
		return d.Round(10 * time.Millisecond)
	default:
		return d.Round(time.Second)
	}
}
