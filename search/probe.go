package search

import (
	"context"
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
)

const (
	probeShare   = 1.0 / 400 // of the budget, for one measurement
	probingShare = 0.03      // of the budget, after which no width is tried again
	probeRounds  = 3
	// Time per image grows as multiply-adds to this power: wider layers use a device better.
	costExponent = 0.7
	// A network is as wide as still lets it train on this many images per root of its
	// multiply-adds (half a million at 100 million), or for enoughEpochs.
	imagesPerRoot = 50
	enoughEpochs  = 200
	largestParams = 30_000_000
)

// A pace is what a measurement found, with the devices as full as they will be.
type pace struct {
	speed float64 // images per second of one job; 0 if none could run
	setup float64 // seconds
	macs  float64 // of the networks measured
}

// A fitting is some genomes whose common width is being chosen.
type fitting struct {
	space   space
	genomes []genome
	width   float64
	least   float64 // narrower networks are hardly faster, so only the cost limits go below this
	fixed   bool
	pace
	measured bool // the pace is of these genomes at this width
}

// probe trains all genomes at once for a moment.
func (s *search) probe(ctx context.Context, like pool.Job, fittings ...*fitting) error {
	var jobs []pool.Job
	for _, f := range fittings {
		for _, g := range f.genomes {
			job := pool.Job{
				Name:    fmt.Sprintf("%s-%d", s.asideName("probe"), len(jobs)),
				Network: g.Network(f.space.Input, f.space.Classes, f.width), Recipe: like.Recipe, Train: like.Train,
				// Jobs that share a device start at different moments, and need longer to overlap.
				Probe: min(probeShare*s.Budget.Seconds(), 2) * float64(min(s.slots(), 2)),
			}
			job.Recipe.Steps, job.Recipe.Epochs = 0, train.MaxEpochs
			jobs = append(jobs, job)
		}
	}
	outcomes, err := s.aside(ctx, "measuring", jobs)
	for _, f := range fittings {
		var n, perImage, setup float64
		for _, o := range outcomes[:len(f.genomes)] {
			if !o.State.Failure() && o.Speed > 0 {
				n, perImage, setup = n+1, perImage+1/o.Speed, setup+o.Setup
			}
		}
		if f.pace, outcomes = (pace{}), outcomes[len(f.genomes):]; n > 0 {
			f.speed, f.setup = n/perImage, setup/n
		}
		f.macs, _ = s.meanCost(f, f.width)
		f.measured = true
	}
	return err
}

// meanCost returns the mean multiply-adds of a fitting's genomes at a width, and whether all are within bounds.
func (s *search) meanCost(f *fitting, width float64) (mean float64, allowed bool) {
	allowed = true
	for _, g := range f.genomes {
		params, macs := f.space.cost(g, width)
		mean += float64(macs) / float64(len(f.genomes))
		allowed = allowed && params > 0 && params <= largestParams && s.limits().allow(params, macs)
	}
	return mean, allowed
}

// widest returns the width that makes the most of so many seconds, judging by the last measurement.
func (s *search) widest(f *fitting, seconds float64) float64 {
	if f.fixed {
		return f.width
	}
	best := 1.0 / 16
	for _, width := range []float64{0.125, 0.25, 0.375, 0.5, 0.75, 1, 1.5, 2, 3, 4} {
		macs, allowed := s.meanCost(f, width)
		images := seconds * f.speed * math.Pow(f.macs/macs, costExponent)
		enough := images >= min(imagesPerRoot*math.Sqrt(macs), enoughEpochs*float64(s.set.Train.Len()))
		if f.speed == 0 { // It may have been too large.
			enough = width <= f.width/2
		}
		if allowed && (enough || width <= f.least) {
			best = width
		}
	}
	return best
}

// fitWidths chooses and measures widths in turn, until they settle. Each fitting ends at a width that was measured.
func (s *search) fitWidths(ctx context.Context, like pool.Job, seconds float64, fittings ...*fitting) error {
	start := s.w.Clock()
	for round := 0; round == 0 || round < probeRounds && s.w.Clock()-start < probingShare*s.Budget.Seconds(); round++ {
		settled := true
		for _, f := range fittings {
			width := s.widest(f, seconds)
			settled, f.width = settled && f.measured && width == f.width, width
		}
		if settled {
			break
		}
		if err := s.probe(ctx, like, fittings...); err != nil {
			return err
		}
	}
	return nil
}
