package search

import (
	"cmp"
	"math"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
)

const (
	maxMembers = 8
	// A network has learnt what it can from small data after so many epochs, or images if that is more.
	// Further time goes into more networks, whose mean is better than a longer or wider one.
	ampleEpochs, ampleImages = 60, 40_000
	ampleTuningEpochs        = 25 // likewise, for a pretrained one
)

// A finalPlan is how the final model is trained. It learns from the training and validation images.
type finalPlan struct {
	Width   float64
	Turns   int // how many networks a device trains, one after another
	AtOnce  int // devices
	Members int // how many of those networks the model averages; if not all, the best on held-out images
	Views   int
	Speed   float64 // images a second
	Reserve float64 // seconds for all that follows training
	// Polish says that time is too short to start afresh, so the winner goes on from its weights.
	Polish bool
}

// imagesPerSecond estimates a candidate's speed with a device to itself, from a trial of it at another width.
func (s *search) imagesPerSecond(c Candidate, tried *trial) float64 {
	work := s.work(c)
	if s.Budget == 0 || tried.last().Speed <= 0 || s.timing.Slots > 1 {
		return s.timing.Alone / work
	}
	// Wider networks come nearer to the speed that was measured with the baseline.
	own := tried.last().Speed * s.work(tried.candidate)
	if c.Width > tried.candidate.Width {
		own = math.Sqrt(own * s.timing.Alone)
	}
	return own / work
}

// planSingle returns the plan for one network.
func (s *search) planSingle(c Candidate, speed float64) finalPlan {
	l := finalPlan{Width: c.Width, Turns: 1, AtOnce: 1, Members: 1, Speed: speed}
	s.chooseViews(&l, c)
	return l
}

func (s *search) planFinal(best *trial) finalPlan {
	seconds, c := max(s.budget()-s.clock(), 0), best.candidate
	examples := float64(s.trainValLen())
	l := s.planSingle(c, s.imagesPerSecond(c, best))
	shorterThanTrial := (seconds-l.Reserve)*l.Speed < float64(best.last().Images)
	if s.Base != nil || !isTransfer(c) && shorterThanTrial {
		l.Polish = true
		return l
	}
	devices, ample := 1, max(ampleEpochs*examples, ampleImages)
	if isTransfer(c) {
		ample = ampleTuningEpochs * examples
	}
	if s.Budget > 0 {
		devices = max(len(s.pool.Devices()), 1)
	}
	most := s.maxMembers(c)
	affordable := int(seconds * s.imagesPerSecond(c, best) / ample)
	turns := max(min(affordable, most/devices), 1)
	switch work := seconds * s.timing.Alone / float64(turns); {
	case s.Width > 0 || isTransfer(c):
	case s.timing.Compact:
		if fillLimits, fits := s.fillLimits(c, s.costLimits(), work); fits && fillLimits.Width > c.Width {
			c = fillLimits
		}
	case turns == 1:
		c = s.widenForWork(c, work)
	case turns*devices >= most: // Only then is there time to spare, and each must still get its epochs.
		c = s.widenForWork(c, work/2)
	}
	if c.Width > best.candidate.Width {
		c, _ = s.narrowToFit(c, s.costLimits()) // It fits at the width of its trial.
	}
	l = finalPlan{Width: c.Width, Turns: turns, AtOnce: devices, Speed: s.imagesPerSecond(c, best)}
	l.Members = min(turns*devices, s.maxMembers(c))
	s.chooseViews(&l, c)
	return l
}

// maxMembers returns how many networks the model may average.
// Under a cost limit, one wide one is the better use of it.
func (s *search) maxMembers(c Candidate) int {
	net := s.network(c)
	if s.limited() || net.Layers[len(net.Layers)-1].Op != arch.Dense {
		return 1
	}
	nodes, _ := net.Resolve() // It has been trained.
	params, _ := nodes.Cost()
	byLayers := (arch.MaxLayers - 1) / len(net.Layers)
	byParams := int(maxAutoParams / max(params, 1))
	return max(min(maxMembers, byLayers, byParams), 1)
}

// chooseViews gives a plan as many views as can be scored in a small share of the time, and reserves that time.
func (s *search) chooseViews(l *finalPlan, c Candidate) {
	const (
		share          = 0.07    // of the budget
		shareForSecond = 0.15    // likewise, if it buys the first step from one view
		usual          = 8       // views
		forward        = 1.0 / 3 // of the time of a training step
	)
	viewSeconds := train.Float32Cost * forward * float64(l.Members*s.set.Test.Len()) / l.Speed
	if isTransfer(c) { // Its frozen layers make training cheap, but not scoring.
		viewSeconds *= pretrained.ForwardWork(s.network(c)) / s.work(c) / forward
	}
	passes := usual // of one network over one image, in a prediction
	if isTransfer(c) {
		passes /= 2
	}
	most := int(min(share*s.budget()/viewSeconds, float64(max(passes/l.Members, 2))))
	views := 1
	for i, n := range s.recipe(c, s.set.Train.Len(), math.MaxInt32).ViewCounts(c.Input, usual) {
		// The first step from one view gains the most: to a mirror image, or to a pair of shifts.
		firstStepFits := i == 1 && n*l.Members <= 2*passes && float64(n)*viewSeconds < shareForSecond*s.budget()
		if n <= most || firstStepFits {
			views = n
		}
	}
	l.Views = cmp.Or(s.Views, views)
	if s.boundsViews() && s.Views == 0 {
		l.Views = 1
	}
	const secondsPerWeight = 1e-7      // to save, merge and load it
	nodes, _ := s.network(c).Resolve() // It has been trained.
	params, _ := nodes.Cost()
	scoring := float64(l.Views)*viewSeconds + s.timing.Setup
	saving := secondsPerWeight * float64(params) * float64(l.Members)
	l.Reserve = scoring + saving + min(reportSeconds, reportShare*s.budget())
	if s.All {
		l.Reserve += allShare * s.budget()
	}
}
