package search

import (
	"slices"

	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// This file makes use of the trials in a study from before format version 3, whose course cannot be retraced.

// inheritedID returns the inherited candidate that a protocol has drawn again, whose outcomes then stand, or 0.
func (s *search) inheritedID(t study.Trial) int {
	i := slices.IndexFunc(s.past.Trials[:s.inherited.Trials], func(old study.Trial) bool {
		return old.Role == study.Candidate && old.Genome == t.Genome && old.Width == t.Width
	})
	if s.Budget > 0 || t.Role != study.Candidate {
		return 0
	}
	return i + 1
}

// firstGeneration returns the number of this course's first generation. A protocol draws the inherited ones again.
func (s *search) firstGeneration() int {
	if s.Budget == 0 {
		return 0
	}
	return s.inherited.Generations
}

// weightsOf returns the job whose weights a trial can go on from, or "". An inherited trial may have lost its own.
func (s *search) weightsOf(t *trial) string {
	if t.ID <= s.inherited.Trials && s.checkKept(t.from) != nil {
		return ""
	}
	return t.from
}

// A warmStart is the inherited trial that a budget goes on from.
type warmStart struct {
	ID  int
	Job string // that kept its weights
	method.Layers
}

// inheritedWinner returns the best inherited trial with its weights, if the study had got past comparing candidates.
func (s *search) inheritedWinner() (*trial, error) {
	const comparisonShare = 1.0 / 3
	if s.inherited.Trials == 0 {
		return nil, nil
	}
	h, err := decideOnce(s, "heir", func() (warmStart, error) {
		old := slices.Clone(s.past.Trials[:s.inherited.Trials])
		slices.SortFunc(old, func(a, b study.Trial) int { return study.Compare(s.past.RankBy, a, b) })
		if id := s.inherited.Delivered; id > 0 {
			old = slices.Insert(old, 0, s.past.Trial(id))
		} else if s.inherited.Seconds < comparisonShare*s.Budget.Seconds() {
			return warmStart{}, nil
		}
		for _, t := range old {
			_, rungs := t.Last()
			job := jobName(t.ID, rungs-1)
			if delivered := s.deliveredModelOf(t.ID); delivered != nil && s.checkKept(job) != nil {
				if err := s.keep(job, delivered); err != nil {
					return warmStart{}, err
				}
			}
			if m, err := pool.Model(s.w, job); err == nil {
				return warmStart{t.ID, job, method.Layers{Name: t.Genome, Of: m.Network}}, nil
			}
		}
		return warmStart{}, nil
	})
	if err != nil || h.ID == 0 {
		return nil, err
	}
	candidate := Candidate{Genome: h.Layers, Width: 1, Input: h.Of.Input}
	return &trial{Trial: s.past.Trial(h.ID), candidate: candidate, from: h.Job}, nil
}
