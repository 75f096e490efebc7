package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/internal/engine/latency"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/stages"
	"github.com/nasgpu/nasgpu/search/study"
)

// This file delivers several models, from small to large.

// frontCandidates returns the winner at its final width, and ever smaller networks like it.
// Each has a quarter of the last one's cost, or more where the smallest would be under a 64th of the first.
func (s *search) frontCandidates(best *trial, work float64) []Candidate {
	const ratio, span = 4, 64
	largest := best.candidate
	largest.Parent, largest.Change = best.ID, ""
	if s.timing.Compact {
		largest, _ = s.fillLimits(largest, s.costLimits(), work)
	} else {
		largest, _ = s.narrowToFit(s.widenForWork(largest, work), s.costLimits())
	}
	all := []Candidate{largest}
	step := min(ratio, math.Pow(span, 1/float64(s.Front-1)))
	for len(all) < s.Front {
		last := all[len(all)-1]
		cost := s.costOf(last)
		for _, limit := range []*int64{&cost.MaxParams, &cost.MaxMACs} {
			*limit = max(int64(float64(*limit)/step), 1)
		}
		like, _ := last.Genome.(stages.Genome)
		next, fits := s.compact(last, like, costLimits{Limits: cost}, work)
		if !fits {
			break
		}
		all = append(all, next)
	}
	return all
}

// finishFront trains a front in the time that is left, each model on as many images, and delivers it.
// Each later extension of the budget adds a leg, in which new trials go on from their weights.
func (s *search) finishFront(ctx context.Context, best *trial, findings []string) error {
	const topShare = 0.5 // of the time, about
	work, err := decideOnce(s, "work for the front", func() (float64, error) {
		return topShare * max(s.budget()-s.clock(), 0) * s.timing.Alone, nil
	})
	if err != nil {
		return err
	}
	candidates := s.frontCandidates(best, work)
	if len(candidates) < s.Front {
		s.warn("The front has %d models, as no network is small enough for another.", len(candidates))
	}
	// A short trial of each gives its true speed.
	var front []*trial
	for _, c := range candidates {
		front = append(front, s.newTrial(study.Candidate, c, 0))
	}
	if err := s.recordTrials(front); err != nil {
		return err
	}
	const benchmarkShare = 0.005 // of the budget, for each
	err = s.train(ctx, stage{"timing the front", 0, 1}, front, func(t *trial) pool.Job {
		images := min(benchmarkShare*s.budget()*s.timing.Speed/s.work(t.candidate), s.timing.Images)
		job := s.frontJob(t.candidate, work/s.work(candidates[0])) // with about the final batch
		const minSteps = 8
		job.Recipe = withImages(job.Recipe, job.Train, max(images, float64(minSteps*job.Recipe.Batch)))
		job.Keep = false
		return job
	})
	for leg := 0; err == nil; leg++ {
		var budget float64
		front, budget, err = s.trainFront(ctx, slices.DeleteFunc(front, (*trial).failed), leg)
		if budget >= s.budget() {
			break
		}
	}
	ranked := s.rank(front)
	if err != nil || len(ranked) == 0 {
		return cmp.Or(err, s.allFailed("the final training failed", study.Final))
	}
	front = slices.DeleteFunc(front, (*trial).failed)
	slices.Reverse(front)
	d := delivery{best: best, members: ranked[:1], views: max(s.Views, 1), findings: findings, front: front}
	return s.deliver(ctx, d)
}

// frontJob returns a full training that keeps enough images back to compare on.
func (s *search) frontJob(c Candidate, images float64) pool.Job {
	wanted := min(max(s.set.Val.Len()/2, enoughHeldOut/2), 2*enoughHeldOut)
	job := s.fullJob(c, images, min(wanted, s.set.Val.Len()))
	job.Recipe, job.Seed = withImages(job.Recipe, job.Train, images), s.Seed
	return job
}

// trainFront runs one leg, after the trials of the last, and returns its trials and the budget that it has used up.
func (s *search) trainFront(ctx context.Context, before []*trial, leg int) (front []*trial, budget float64, err error) {
	if len(before) == 0 {
		return nil, s.budget(), nil
	}
	type allowance struct{ Seconds, Images, Budget float64 }
	a, err := decideOnce(s, fmt.Sprint("leg of the front ", leg), func() (allowance, error) {
		const margin = 0.93      // so that none is cut short
		var sum, slowest float64 // seconds for an image
		for _, t := range before {
			each := s.work(t.candidate) / s.timing.Alone
			if s.Budget > 0 && t.last().Speed > 0 {
				each = 1 / t.last().Speed
			}
			sum, slowest = sum+each, max(slowest, each)
		}
		reserve := s.planSingle(before[0].candidate, 1/slowest).Reserve
		reserve += float64(len(before)) * (s.timing.Setup + timingSeconds)
		seconds := max(s.budget()-s.clock()-reserve, minShare*s.budget())
		perImage := max(sum/float64(s.timing.Slots), slowest)
		return allowance{Seconds: seconds, Images: margin * seconds / perImage, Budget: s.budget()}, nil
	})
	if err != nil {
		return nil, 0, err
	}
	for _, t := range before {
		next := s.newTrial(study.Final, t.candidate, leg)
		front = append(front, next)
		if leg > 0 {
			next.from = t.from
		}
	}
	if err := s.recordTrials(front); err != nil {
		return nil, 0, err
	}
	plan := fmt.Sprintf("%d models each train on %.0f images, in %v", len(front), a.Images, duration(a.Seconds))
	if err := s.announce(plan); err != nil {
		return nil, 0, err
	}
	err = s.train(ctx, stage{"final training", 0, 1}, front, func(t *trial) pool.Job {
		job := s.frontJob(t.candidate, a.Images)
		job.From = t.from
		if leg > 0 {
			job.Recipe.Rate *= warmRestartFactor(a.Images, float64(before[0].last().Images))
		}
		if s.Budget > 0 {
			job.Limit = a.Seconds
		}
		return job
	})
	return front, a.Budget, err
}

// timingSeconds is about how long the timing of one delivered model takes.
const timingSeconds = 0.15

// describeFront gives a result the costs of a delivery's models. It saves those of a front, and times each.
func (s *search) describeFront(ctx context.Context, result *study.Result, d delivery, delivered *model.Model) error {
	if len(d.front) == 0 {
		return s.addToFront(result, d.members[0], delivered, study.ModelFile)
	}
	for i, t := range d.front {
		m := delivered
		if t != d.members[0] {
			var err error
			if m, err = s.assemble(ctx, delivery{members: []*trial{t}, views: d.views}); err != nil {
				return err
			}
			m.Seen = delivered.Seen
		}
		if err := s.save(study.FrontFile(i+1), m); err != nil {
			return err
		}
		if err := s.addToFront(result, t, m, study.FrontFile(i+1)); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) addToFront(result *study.Result, t *trial, m *model.Model, file string) error {
	// A busy moment only ever adds time, so a timing over the limit is repeated.
	const attempts = 4
	took := time.Duration(math.MaxInt64)
	for range attempts {
		timing, on, err := timeModel(m, latency.Effort{Runs: 5, MostRuns: 1000, Time: 100 * time.Millisecond})
		if err != nil {
			return fmt.Errorf("timing the model: %w", err)
		}
		took, result.LatencyOn = min(took, timing.Median), on
		if s.MaxLatency == 0 || took <= s.MaxLatency {
			break
		}
	}
	if s.MaxLatency > 0 && took > s.MaxLatency {
		s.warn("%s now takes %v, though it kept to %v when it was chosen. "+
			"Is the processor busy? nasgpu bench times it again.", file, took, s.MaxLatency)
	}
	nodes, _ := m.Network.Resolve() // It has been trained.
	entry := study.FrontModel{ID: t.ID, Model: file, Latency: latency.Milliseconds(took)}
	entry.Params, entry.MACs = m.Cost()
	entry.PeakBytes = 4 * nodes.PeakValues()
	if m.Training.ValExamples > 0 {
		entry.ValAccuracy, entry.ValExamples = &m.Training.ValAccuracy, m.Training.ValExamples
	}
	result.Front = append(result.Front, entry)
	return nil
}
