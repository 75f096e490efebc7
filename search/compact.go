package search

import (
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/stages"
)

// This file designs the network that a search starts from when the baseline is past its limits.

// compact returns the network that promises most within some limits, if some work is to train it.
// It keeps a candidate's recipe and a genome's stem and head, and takes images no larger than the candidate's.
func (s *search) compact(
	from Candidate, like stages.Genome, limits costLimits, work float64,
) (best Candidate, fits bool) {
	const slim, worthwhile = 0.25, 1.2 // Below that width, fewer pixels are worth so many times the width.
	for _, size := range slices.Backward(s.sizes()) {
		if size.Size() > from.Input.Size() {
			continue
		}
		c := Candidate{Input: size, Recipe: from.Recipe, Parent: from.Parent}
		c, ok := s.bestForm(c, like, limits, work)
		if fits && c.Width < worthwhile*best.Width { // It is parameters that bind, which fewer pixels do not save.
			break
		}
		best, fits = c, ok
		if fits && best.Width >= slim {
			break
		}
	}
	const underfitting = 4 // parameters for each example, under which holes and distortion only hurt
	usual := best.Recipe.Strength == method.Usual
	if fits && usual && s.costOf(best).MaxParams < underfitting*int64(s.set.Train.Len()) {
		best.Recipe.Strength = method.Gentle
	}
	return best, fits
}

// bestForm fills the limits with each compact form at the candidate's size, and returns the most promising.
func (s *search) bestForm(
	c Candidate, like stages.Genome, limits costLimits, work float64,
) (best Candidate, fits bool) {
	// Timing every form would take seconds, so the multiply-adds that one has in the time stand for all.
	counted := costLimits{Limits: limits.Limits}
	if limits.latency > 0 {
		c.Genome = stages.Smallest(like)
		timed, ok := s.fillLimits(c, limits, work)
		if !ok {
			return c, false
		}
		counted.MaxMACs = s.costOf(timed).MaxMACs
		best, fits = timed, true
	}
	least := math.Inf(1)
	var promising Candidate
	for _, form := range stages.CompactForms(like) {
		c.Genome = form
		if fillLimits, ok := s.fillLimits(c, counted, work); ok && s.expectedError(fillLimits, work) < least {
			promising, least = fillLimits, s.expectedError(fillLimits, work)
		}
	}
	if promising.Genome == nil {
		return best, fits
	}
	fillLimits, ok := s.fillLimits(promising, limits, work)
	if ok && (!fits || s.expectedError(fillLimits, work) < s.expectedError(best, work)) {
		return fillLimits, true
	}
	return best, fits
}

// expectedError ranks networks of one family by their costs, and by how long some work trains them.
// Its constants fit nine networks of 2 to 11 million multiply-adds, on validation images of CIFAR-10.
func (s *search) expectedError(c Candidate, work float64) float64 {
	const perParams, perMACs, earlyError, largeData = -0.1, -0.2, 2, 50_000
	cost := s.costOf(c)
	epochs := work / s.work(c) / min(float64(s.set.Train.Len()), largeData)
	converged := math.Pow(float64(cost.MaxParams), perParams) * math.Pow(float64(cost.MaxMACs), perMACs)
	return converged * (1 + earlyError/math.Sqrt(max(epochs, 1e-3)))
}

// costOf returns the limits that a candidate just keeps to.
func (s *search) costOf(c Candidate) (cost method.Limits) {
	nodes, _ := s.network(c).Resolve() // A network that does not resolve costs nothing.
	cost.MaxParams, cost.MaxMACs = nodes.Cost()
	return cost
}

// checkLimits refuses limits that no compact network keeps to, unless other networks are to be tried.
func (s *search) checkLimits() error {
	if !s.limited() || s.Method != "" || len(s.Arch) > 0 || s.Base != nil {
		return nil
	}
	least := Candidate{Genome: stages.Smallest(stages.Genome{}), Input: s.sizes()[0], Width: minWidth}
	if s.withinLimits(least, s.costLimits()) {
		return nil
	}
	cost, views := s.costOf(least), int64(max(s.Views, 1))
	text := fmt.Sprintf("%d parameters and %d multiply-adds", cost.MaxParams, views*cost.MaxMACs)
	if s.MaxLatency > 0 {
		text += fmt.Sprintf(", with a latency of %.2g ms", 1000*s.latencyOf(least).Seconds()/latencyMargin)
	}
	asked := costLimits{method.Limits{MaxParams: s.MaxParams, MaxMACs: s.MaxMACs}, s.MaxLatency}
	return fmt.Errorf("no network has %v; the least is %s", asked, text)
}

// narrowWork returns what a network's maps cost beyond train.ImageWork, if their channels do not fill whole vectors.
func narrowWork(c Candidate, nodes arch.Nodes) (work float64) {
	const perValue = 120
	if genome, ok := c.Genome.(stages.Genome); ok && genome.Fit {
		for _, n := range nodes {
			work += perValue * float64(n.Out.Size())
		}
	}
	return work
}
