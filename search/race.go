package search

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	reportSeconds = 0.5  // for saving the model and writing the report
	reportShare   = 0.03 // of the budget, at most
	leastShare    = 0.01 // of the budget, that a final training gets even if the budget is spent
)

// A lineup is the widths at which the winner and the baseline are trained.
type lineup struct {
	Widths []float64 // without the baseline's if it is past the cost limits
	Recipe train.Recipe
	// Polish says that time is too short to train the winner afresh, so it goes on from its weights.
	Polish  bool
	Reserve float64 // seconds for all that follows training
}

// race gives the winner and the baseline equal parts of the rest of the budget, each at the width that
// suits that time. Neither learns from the validation images. Each later extension of the budget adds
// a leg, in which new trials go on from the best weights so far. It returns the trials of all legs.
func (s *search) race(ctx context.Context, best *trial) ([]*trial, error) {
	genomes, roles := []genome{best.genes, s.design.baseline()}, []study.Role{study.Final, study.Baseline}
	l, err := decide(s, fmt.Sprint("lineup for trial ", best.ID), func() (lineup, error) { return s.lineUp(ctx, best, genomes) })
	if err != nil {
		return nil, err
	}
	var all, runners []*trial
	for i, width := range l.Widths {
		runners = append(runners, s.newTrial(roles[i], genomes[i], width, 0))
	}
	if l.Polish {
		runners[0].from, runners[0].rate = best.from, l.Recipe.Rate/10
	}
	for len(runners) > 0 {
		spent, err := s.runLeg(ctx, runners, l)
		if all = append(all, runners...); err != nil || spent >= s.Budget.Seconds() {
			return all, err
		}
		round := runners[0].Round + 1
		runners = nil
		for _, t := range leaders(s.rank(all)) {
			next := s.newTrial(t.Role, t.genes, t.Width, round)
			next.from, runners = t.from, append(runners, next)
		}
	}
	return all, nil
}

func (s *search) lineUp(ctx context.Context, best *trial, genomes []genome) (lineup, error) {
	var fittings []*fitting
	for i, g := range genomes {
		f := &fitting{space: s.design.Space, genomes: []genome{g}, width: best.Width, least: min(best.Width, quickWidth), fixed: i == 0 && s.Width > 0}
		f.pace = pace{speed: best.last().Speed, macs: float64(best.MACs)}
		if _, allowed := s.meanCost(f, s.widest(f, 0)); allowed || i == 0 {
			fittings = append(fittings, f)
		}
	}
	turns := float64(ceil(len(fittings), s.slots()))
	seconds := (s.Budget.Seconds() - s.w.Clock()) / turns
	err := s.fitWidths(ctx, s.design.Final, seconds, fittings...)
	l, images := lineup{Reserve: min(reportSeconds, reportShare*s.Budget.Seconds())}, math.Inf(1)
	for _, f := range fittings {
		images = min(images, seconds*f.speed)
		if l.Widths = append(l.Widths, f.width); f.speed > 0 {
			l.Reserve += (f.setup + float64(s.set.Test.Len())/(1.5*f.speed)) * turns / float64(len(fittings))
		}
	}
	var seen int64
	for _, r := range best.Runs {
		seen += r.Outcome.Images
	}
	if l.Polish = !best.dropped && (s.Budget.Seconds()-s.w.Clock()-l.Reserve)/turns*best.last().Speed < float64(seen); l.Polish {
		l.Widths[0] = best.Width
	}
	l.Recipe = s.refit(s.design, s.design.Final, images).Recipe
	return l, err
}

// runLeg trains the runners side by side or, on a single slot, in turn. It returns the budget that it has used up.
func (s *search) runLeg(ctx context.Context, runners []*trial, lineup lineup) (float64, error) {
	name := fmt.Sprint("leg of trial ", runners[0].ID)
	type leg struct {
		Start  float64
		AtOnce int
	}
	l, err := decide(s, name, func() (leg, error) { return leg{s.w.Clock(), min(s.slots(), len(runners))}, nil })
	if err != nil {
		return 0, err
	}
	if err := s.enter(runners); err != nil {
		return 0, err
	}
	budget := s.Budget.Seconds()
	if _, err := s.w.Note("budget of "+name, &budget); err != nil {
		return 0, err
	}
	budget = min(budget, s.Budget.Seconds())
	turns := slices.Collect(slices.Chunk(runners, l.AtOnce))
	each := max((budget-lineup.Reserve-l.Start)/float64(len(turns)), leastShare*budget)
	for _, t := range runners {
		line := fmt.Sprintf("trial %d trains the %s at width %g for %v", t.ID, subject(t), t.Width, duration(each))
		if t.from != "" {
			line += ", going on from its weights"
		}
		if err := s.announce(line); err != nil {
			return 0, err
		}
	}
	for i, turn := range turns {
		job := s.design.Final
		job.Recipe, job.Seed = lineup.Recipe, job.Seed+uint64(turn[0].Round)
		// A resume can find more runners than slots, and then each has a part of the turn.
		left := (l.Start + float64(i+1)*each - s.w.Clock()) / float64(ceil(len(turn), s.slots()))
		job.Limit = max(min(left, each), leastShare*budget)
		n := float64(len(turns))
		if err := s.train(ctx, stage{"final training", float64(i) / n, float64(i+1) / n}, turn, job); err != nil {
			return 0, err
		}
		// From here on a larger budget would favour the later runner, so it must wait for the next leg.
		if _, err := decide(s, "budget of "+name, func() (float64, error) { return budget, nil }); err != nil {
			return 0, err
		}
	}
	return budget, nil
}

func subject(t *trial) string {
	if t.Role == study.Baseline {
		return "baseline"
	}
	return "winner"
}
