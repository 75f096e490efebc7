// Package search finds a network for a data set, trains it and scores it.
//
// A strategy proposes candidates, a pool of devices trains each briefly, successive halving trains
// the best for longer, and the winner is trained again at full length and scored on the test split.
//
// A search is one program whose every step follows from its settings, the outcomes of its jobs and
// a few stored decisions. To resume is to run it again, taking from the study whatever is already there.
package search

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// Options say what to search for and where to keep the study.
type Options struct {
	Settings
	Dir string
	// Budget, if not 0, takes the place of a preset: the search is planned to end when so much
	// time has been spent on the study, that of earlier starts included.
	Budget time.Duration
	// Started is when this start began to count against the budget. The default is now.
	Started time.Time

	// Command and Source are stored in the study's Info.
	Command string
	Source  json.RawMessage

	// Log, if set, hears a sentence for each decision and result, with fields as alternating keys and values.
	Log func(text string, fields ...any)
	// Progress, if set, hears what share of the present stage is done. Calls do not overlap.
	Progress func(stage string, share float64)
}

type search struct {
	Options
	set    *data.Set
	pool   pool.Pool
	w      *study.Writer
	past   *study.Study // as it stood at this start
	info   study.Info
	design design
	plan   []string

	trials   []*trial
	saved    int            // evaluations that the cache made unnecessary
	faults   map[string]int // devices lost, by job
	advanced bool           // this start has gone beyond the past
	ticked   time.Time
}

var errFinished = errors.New("the study is finished")

// Run searches, or goes on with the study in o.Dir, and returns the finished study.
// The delivered model is its study.ModelFile. The pool must hold the same data set.
//
// If ctx ends, Run saves the trials under way and returns within seconds. It refuses, unchanged,
// a study of other settings or data, and one that another search is writing to.
func Run(ctx context.Context, set *data.Set, p pool.Pool, o Options) (*study.Study, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	s := &search{Options: o.withDefaults(), set: set, pool: p, past: &study.Study{}, faults: map[string]int{}}
	old, err := study.Read(o.Dir)
	if err == nil && s.Finished(old) { // needs no right to write
		if err := s.matches(old); err != nil {
			return nil, err
		}
		return old, nil
	} else if errors.Is(err, study.ErrNotFound) { // Settings that admit no network should not claim the folder.
		if _, err := s.preset(train.Invariance{}); err != nil {
			return nil, err
		}
	}
	if s.w, err = study.Open(o.Dir, s.Started, s.describe); err == nil {
		err = s.run(ctx)
		if closing := s.w.Close(); err == nil {
			err = closing
		}
	}
	if err != nil && !errors.Is(err, errFinished) {
		return nil, err
	}
	return study.Read(o.Dir)
}

// Finished reports whether a study leaves nothing to do within o's budget.
func (o Options) Finished(s *study.Study) bool {
	return s.Result != nil && o.Budget.Seconds() <= s.Budget
}

func (s *search) describe(old *study.Study) (study.Info, error) {
	settings, err := json.Marshal(identity{s.Settings, s.set.Origin})
	info := study.Info{
		Method: s.Method, Sampler: s.Sampler, Preset: s.Preset, Budget: s.Budget.Seconds(), Seed: s.Seed,
		Command: s.Command, Created: time.Now().UTC(), Settings: settings, Source: s.Source,
		Data: study.Data{
			Name: s.set.Name, Hash: s.set.Origin.Hash, Shape: arch.Shape(s.set.Shape), Classes: s.set.Classes,
			Train: s.set.Train.Len(), Val: s.set.Val.Len(), Test: s.set.Test.Len(),
		},
	}
	if s.info = info; err != nil || old == nil {
		return info, err
	}
	if err := s.matches(old); err != nil {
		return info, err
	}
	if s.Finished(old) {
		return info, errFinished
	}
	s.past, s.info.Created, s.info.Devices = old, old.Created, old.Devices
	s.Log(fmt.Sprintf("going on with the study in %s after %s", s.Dir, duration(old.Seconds)))
	return s.info, nil
}

// noteDevices adds the pool's present devices to those that the study has known.
func (s *search) noteDevices() error {
	for _, d := range s.pool.Devices() {
		s.info.Devices = append(slices.DeleteFunc(s.info.Devices, func(old study.Device) bool { return old.Name == d.Name }), d)
	}
	return s.w.SetInfo(s.info)
}

func (s *search) run(ctx context.Context) (err error) {
	if p, ok := s.pool.(pool.Gathering); ok {
		start := time.Now()
		err := p.Ready(ctx)
		if s.w.Discount(time.Since(start)); err != nil {
			return err
		}
	}
	if err := s.noteDevices(); err != nil {
		return err
	}
	if _, err := s.w.Note(faultsNote, &s.faults); err != nil {
		return err
	}
	s.design, err = decide(s, "design", func() (design, error) {
		invariance, err := s.look(ctx)
		if err == nil {
			s.design, err = s.preset(invariance)
		}
		if err == nil && s.Budget > 0 {
			return s.fitDesign(ctx, s.design)
		}
		return s.design, err
	})
	if err != nil {
		return err
	}
	if err := s.announce(s.design.describe(s.Options)...); err != nil {
		return err
	}
	for _, stage := range []func(context.Context) error{s.explore, s.halve, s.finish} {
		if err := stage(ctx); err != nil {
			return err
		}
		if err := s.noteDevices(); err != nil {
			return err
		}
	}
	return nil
}

// decide makes a choice once in a study's life. Whatever depends on timing or devices goes through it.
func decide[T any](s *search, name string, choose func() (T, error)) (T, error) {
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
	s.plan = append(s.plan, lines...)
	return s.w.SetPlan(s.plan)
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
