package search

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
)

const (
	searchShare = 1.0 / 3 // of a budget goes to comparing candidates, the rest to the final trainings
	overrun     = 3       // a candidate's schedule is cut short at so many times its planned duration
	fewestSteps = 4
)

// firstShare returns the part of the comparison that the first rung gets.
func firstShare(method string) float64 {
	if method == PBIL {
		return 0.8
	}
	return 0.5
}

// end returns the clock at which a share of the comparison should be over. It moves with the budget.
func (d design) end(o Options, share float64) float64 {
	return d.Start + share*searchShare*max(o.Budget.Seconds()-d.Start, 0)
}

func (s *search) slots() int { return pool.Slots(s.pool.Devices()) }

// fitDesign measures the devices and scales the quick preset's design to the budget.
func (s *search) fitDesign(ctx context.Context, d design) (design, error) {
	d.Final.Train, d.Final.Val, d.Final.Recipe.Epochs = s.set.Train.Len(), s.set.Val.Len(), train.MaxEpochs
	slots := s.slots()
	sample := func() *fitting {
		return &fitting{space: d.Space, genomes: d.Space.sample(max(slots, 3)), width: d.Space.Width, least: d.Space.Width, fixed: s.Width > 0}
	}
	first := sample()
	if err := s.probe(ctx, d.First, first); err != nil {
		return d, err
	}
	d.Start = s.w.Clock()
	seconds := d.end(s.Options, 1) - d.Start
	capacity := seconds * float64(slots) * first.speed // in images, for the quick preset's networks
	s.deepen(&d, capacity)

	// The winner trains for about a sixth of the comparison.
	f := first
	if d.Space != first.space {
		f = sample()
		f.pace = first.pace
	}
	if err := s.fitWidths(ctx, d.First, seconds/6, f); err != nil {
		return d, err
	}
	if f.width != d.Space.Width {
		d.Space.Width = f.width
		s.narrow(&d)
	}
	d.Start = s.w.Clock()
	slotSeconds := (d.end(s.Options, firstShare(s.Method)) - d.Start) * float64(slots)
	s.populate(&d, capacity, slotSeconds/(4*f.setup), slots)
	s.layRungs(&d)
	each := slotSeconds / float64(max(d.Candidates, slots))
	d.First = s.lasting(d, d.First, (each-f.setup)*f.speed)
	d.First.Limit = overrun * (each + f.setup)
	d.Measured = fmt.Sprintf("the devices train %d at once, at %.0f images a second in all, after %v of set-up for each",
		slots, float64(slots)*f.speed, duration(f.setup))
	return d, nil
}

// deepen opens the space to larger networks where there is the capacity to train them, and the cost limits allow.
func (s *search) deepen(d *design, capacity float64) {
	larger, cheapest := d.Space, 0.4
	depth, side, widening := 12, quickSide, 1.0
	if capacity < 1e6 {
		return
	} else if capacity > 1e7 { // a GPU, on which narrow layers are no faster
		depth, side, widening, cheapest = 16, 2*quickSide, 2, 0.6
	}
	larger.Width, larger.limits = cmp.Or(s.Width, widening*larger.Width), s.limits()
	if s.Method == DNA {
		larger.Depth = cmp.Or(s.Depth, depth)
	} else {
		larger.Form.Stride = cmp.Or(s.Stride, s.strideFor(side))
	}
	if len(larger.sample(1)) > 0 {
		d.Space, d.Cheapest = larger, cheapest
		s.narrow(d)
	}
}

// populate chooses the number of candidates. More capacity goes mostly into longer
// trainings and wider networks; most is where set-up would take a quarter of the time.
func (s *search) populate(d *design, capacity, most float64, slots int) {
	n := 0.3 * math.Cbrt(capacity)
	if s.Method == DNA {
		d.Candidates = cmp.Or(s.Candidates, slots*ceil(int(max(min(n, most, MaxCandidates), 4)), slots))
		return
	}
	d.Population = cmp.Or(s.Population, slots*ceil(quickPopulation, slots))
	d.Candidates = d.Population * cmp.Or(s.Generations, int(max(min(2*n, most, MaxCandidates)/float64(d.Population), 2)))
}

// lasting returns a job that costs about as much as training on so many images, its validation included.
func (s *search) lasting(d design, j pool.Job, images float64) pool.Job {
	j.Val = min(s.set.Val.Len(), int(max(images/4, 500)))
	images -= float64(j.Val) / 3
	j = s.refit(d, j, images)
	j.Recipe.Steps = int(min(max(images/float64(batch(j)), fewestSteps), math.MaxInt32))
	return j
}

// affordable returns how many more candidates to ask for, given what those so far have really cost.
func (s *search) affordable(asked int) int {
	d, slots := s.design, s.slots()
	n := cmp.Or(d.Population, min(slots*ceil(ceil(d.Candidates, 2), slots), largestRound))
	if asked == 0 {
		return n
	}
	var seconds float64
	for _, t := range s.trials {
		seconds += t.last().Seconds
	}
	fit := (d.end(s.Options, firstShare(s.Method)) - s.w.Clock()) * float64(slots) * float64(len(s.trials)) / seconds
	switch {
	case asked >= min(10*d.Candidates, MaxCandidates) || fit < float64(cmp.Or(d.Population, slots))/2:
		return 0
	case d.Population > 0:
		return n
	default:
		return slots * int(math.Round(min(fit, float64(n))/float64(slots)))
	}
}

// fitRung gives a rung its part of the time that the comparison has left, at its trials' own speeds.
// The job has no steps if that is too little to learn anything new.
func (s *search) fitRung(rung, left int, alive []*trial, job pool.Job) (pool.Job, error) {
	job, err := decide(s, fmt.Sprint("rung ", rung), func() (pool.Job, error) {
		seconds := max(s.design.end(s.Options, 1)-s.w.Clock(), 0) / float64(left)
		var setup, perImage, slowest float64
		for _, t := range alive {
			o := t.last()
			setup, perImage, slowest = setup+o.Setup, perImage+1/max(o.Speed, 1), max(slowest, 1/max(o.Speed, 1))
		}
		images := min((seconds*float64(min(s.slots(), len(alive)))-setup)/perImage, seconds/slowest)
		job = s.lasting(s.design, job, images)
		if job.Recipe.Steps <= max(fewestSteps, steps(s.design.First)*batch(s.design.First)/batch(job)/4) {
			job.Recipe.Steps = 0
		}
		job.Limit = max(2*seconds/float64(ceil(len(alive), s.slots())), s.design.First.Limit)
		return job, nil
	})
	if err != nil || job.Recipe.Steps == 0 {
		return job, err
	}
	return job, s.announce(fmt.Sprintf("the best %d train for another %s", len(alive), length(job)))
}
