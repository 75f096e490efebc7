package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/stages"
	"github.com/nasgpu/nasgpu/search/study"
)

// Without a budget, the search plans as if it had this time on a device of this speed, and its clock counts work.
// So it does the same on any machine, in about half a minute on two cores.
const (
	nominalSeconds = 22
	nominalSpeed   = 4e11
)

// A timing is what was measured and decided before the first trial. Work is in the units of train.ImageWork.
type timing struct {
	Start float64 // on the clock
	Slots int
	Wide  bool    // as engine.Info says of a device
	Alone float64 // work a second, of a job that has a device to itself
	Speed float64 // likewise, with every slot busy
	Setup float64 // seconds before a job's first step

	Share     float64 // of the time from Start that the comparison gets
	FinalWork float64 // that the rest buys
	Images    float64 // that the baseline's trial sees, in each fold
	Folds     int

	// Of the baseline. Compact says that the limits bind, so that it is a compact network and candidates fill them.
	Genome  string
	Width   float64
	Input   arch.Shape
	Recipe  method.Recipe
	Compact bool

	spent float64 // nominal seconds, without a budget
}

func (s *search) budget() float64 { return cmp.Or(s.Budget.Seconds(), nominalSeconds) }

func (s *search) clock() float64 {
	if s.Budget == 0 {
		return s.timing.spent
	}
	return s.w.Clock()
}

// comparisonEnd returns the clock at which the comparison should be over. It moves with the budget.
func (s *search) comparisonEnd() float64 {
	return s.timing.Start + s.timing.Share*max(s.budget()-s.timing.Start, 0)
}

// measureDevices returns a timing with the devices' speeds.
func (s *search) measureDevices(ctx context.Context) (timing, error) {
	t := timing{Slots: 1, Alone: nominalSpeed, Speed: nominalSpeed}
	if s.Budget == 0 {
		return t, nil
	}
	devices := s.pool.Devices()
	t.Slots = pool.Slots(devices)
	t.Wide = slices.ContainsFunc(devices, func(d study.Device) bool { return d.Wide })
	var err error
	t.Alone, t.Setup, err = s.benchmark(ctx, max(len(devices), 1))
	t.Speed = t.Alone
	if err == nil && t.Slots > len(devices) {
		t.Speed, t.Setup, err = s.benchmark(ctx, t.Slots)
		// Jobs so short may hardly overlap, and no slot can have more than its share of
		// a device that one job keeps half busy.
		t.Speed = min(t.Speed, 2*t.Alone*float64(max(len(devices), 1))/float64(t.Slots))
	}
	t.Start = s.w.Clock()
	return t, err
}

// benchmark returns the mean speed and set-up time of so many jobs at once.
func (s *search) benchmark(ctx context.Context, n int) (speed, setup float64, err error) {
	jobs := make([]pool.Job, n)
	for i := range jobs {
		jobs[i] = pool.Job{Name: fmt.Sprint(s.auxiliaryName("gauge"), "-", i), Gauge: true}
	}
	outcomes, err := s.runAuxiliary(ctx, "measuring", jobs)
	if err != nil {
		return 0, 0, err
	}
	measured := slices.DeleteFunc(slices.Clone(outcomes),
		func(o study.Outcome) bool { return o.State.Failure() || o.Speed <= 0 })
	if len(measured) == 0 {
		return 0, 0, fmt.Errorf("measuring the devices' speed: %s", outcomes[0].Error)
	}
	for _, o := range measured {
		speed += o.Speed / float64(len(measured))
		setup += max(o.Seconds-train.SpeedMoment.Seconds(), 0) / float64(len(measured))
	}
	return speed, setup, nil
}

const (
	trialWidth = 0.5 // on a wide device, twice that
	// Small data is scored by cross-validation, until this many images have been held out.
	enoughHeldOut = 500
	maxHeldOut    = 4000
	// A trial longer than this tells no more, so further time goes into more trials.
	maxTrialEpochs, maxTrialImages = 40, 500_000
)

// chooseTiming measures the devices, and decides how much of the time the comparison gets and how it is spent.
func (s *search) chooseTiming(ctx context.Context) (timing, error) {
	t, err := s.measureDevices(ctx)
	if err != nil {
		return t, err
	}
	seconds, examples := max(s.budget()-t.Start, 0), s.trainValLen()
	t.Share = max(comparisonShare(s.baselineEpochs(seconds*t.Alone)), s.plan.LeastShare)
	final := train.Brief{Work: (1 - t.Share) * seconds * t.Alone, Width: s.Width, Invariance: s.problem.Invariance}
	s.timing = t // which decides the batch
	start := Candidate{Genome: catalog.Baseline(), Input: s.nearestSize(final.Side(examples)), Width: s.trialWidth()}
	t.FinalWork = final.Work
	if s.limited() && s.Base == nil && !s.withinLimits(s.widenForWork(start, final.Work), s.costLimits()) {
		if compact, fits := s.compact(start, stages.Genome{}, s.costLimits(), final.Work); fits {
			start, t.Compact = compact, true
		}
	}
	t.Input, t.Genome, t.Width, t.Recipe = start.Input, start.Genome.String(), start.Width, start.Recipe

	t.Folds = 1
	if s.set.Val.Len() < enoughHeldOut*3/4 {
		foldSize := max(examples/pool.FoldShare, 1)
		t.Folds = min(max(ints.CeilDiv(enoughHeldOut, foldSize), 2), pool.FoldShare)
	}
	// A thousand times the time buys ten times the trials, and each is a hundred times as long.
	slotSeconds := firstShare * t.Share * seconds * float64(t.Slots)
	affordable := 2.7 * math.Cbrt(slotSeconds*t.Speed/nominalSpeed)
	trials := cmp.Or(float64(s.plan.Candidates), max(affordable, float64(s.plan.Round), float64(t.Slots)))
	foldSeconds := max(slotSeconds/trials/float64(t.Folds)-t.Setup, t.Setup)
	t.Images = min(foldSeconds*t.Speed/s.work(start), float64(maxTrialEpochs*examples), maxTrialImages)
	return t, nil
}

func (s *search) trialWidth() float64 {
	if s.timing.Wide {
		return cmp.Or(s.Width, 2*trialWidth)
	}
	return cmp.Or(s.Width, trialWidth)
}

// baselineEpochs returns how long some work would train a baseline that is large enough for most data.
func (s *search) baselineEpochs(work float64) float64 {
	const ample = 2 // width
	net := arch.Baseline(s.problem.Input, len(s.set.Classes), ample)
	return work / train.ImageWork(net) / float64(s.trainValLen())
}

// comparisonShare returns the part of the time that is better spent on comparing than on training one network.
// That is little while one network gains from every second, and grows as so many epochs saturate the data.
func comparisonShare(epochs float64) float64 {
	const least, most = 0.15, 0.4
	const fewEpochs, perDoubling = 16, 0.07
	share := least + perDoubling*math.Log2(epochs/fewEpochs)
	return min(max(share, least), most)
}
