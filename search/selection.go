package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	firstShare  = 0.55 // of the comparison goes to first trials, and the rest to the play-off
	keptLeaders = 4    // that are kept besides the baseline
	// A candidate's trial sees more images than the baseline's by its advantage in speed to this power. At 1 they
	// would take equal time, which favours small networks far more than a final training does;
	// at 0, cost would not count.
	costPower = 0.35
	// A trial is planned to take at most so many times the baseline's,
	maxTrialRatio = 2.5
	// and is cut short at so many times its plan.
	overrunFactor = 2.5
)

// A selection is the comparison of candidates within a time.
type selection struct {
	*search
	baseline   *trial // nil if it has failed or is past the cost limits
	pretrained *trial // the best probe of a backbone, if one suits the data
	canTune    bool   // there is time to fine-tune that
	ablationLog
}

// runTimed compares candidates for a share of the time, and gives the rest to the winner.
func (s *search) runTimed(ctx context.Context) (err error) {
	if s.timing, err = decideOnce(s, "timing", func() (timing, error) { return s.chooseTiming(ctx) }); err != nil {
		return err
	}
	warmStart, err := s.inheritedWinner()
	if err != nil {
		return err
	}
	if warmStart != nil {
		return s.finishInherited(ctx, warmStart)
	}
	s.info.RankBy = study.ByCalibratedLoss
	if err := s.startMethod(s.problem.Invariance); err != nil {
		return err
	}
	c := &selection{search: s}
	if s.Base != nil {
		return c.update(ctx)
	}
	if err := s.announce(s.describeTiming()...); err != nil {
		return err
	}
	if err := c.explore(ctx); err != nil {
		return err
	}
	if c.pretrainedWins() {
		best, err := c.tuneTransfer(ctx)
		if err != nil {
			return err
		}
		return s.finish(ctx, slices.Concat([]*trial{best}, c.leaders), c.sentences())
	}
	ranked, verdict, err := c.playOff(ctx)
	if err != nil {
		return err
	}
	if len(ranked) == 0 {
		return s.allFailed("no candidate could be trained", study.Candidate)
	}
	findings := c.sentences()
	if verdict != "" {
		findings = slices.Insert(findings, 0, verdict)
	}
	return s.finish(ctx, ranked, findings)
}

func (s *search) describeTiming() []string {
	t, scored := s.timing, fmt.Sprintf("on %d validation images", s.valExamples())
	if t.Folds > 1 {
		scored = fmt.Sprintf("by %d folds of the training and validation images", t.Folds)
	}
	share := fmt.Sprintf("%.0f%% of the time goes to comparing", 100*t.Share)
	lines := []string{
		fmt.Sprintf("in training, images are %v", s.problem.Invariance),
		strings.TrimSpace(
			fmt.Sprintf("%s the baseline at %dx%d with candidates %s", share, t.Input.H, t.Input.W, s.plan.Space),
		),
		fmt.Sprintf("each trains on about %.0f images, %d at a time, and is scored %s", t.Images, t.Slots, scored),
	}
	if t.Compact {
		lines = append(lines, fmt.Sprintf("to have %v, the baseline is a compact network: %s", s.costLimits(), t.Genome))
	}
	return lines
}

// valExamples returns how many validation images a trial without folds is scored on.
// They cost a third of a training image each.
func (s *search) valExamples() int {
	affordable := int(min(max(s.timing.Images/12, 2*enoughHeldOut), maxHeldOut))
	return min(s.set.Val.Len(), affordable, train.HeldLogits(len(s.set.Classes)))
}

// complete fills in a candidate's size and width, and reports whether it keeps to the cost limits.
func (s *search) complete(c Candidate) (Candidate, bool) {
	c.Input = cmp.Or(c.Input, s.problem.Input)
	if s.timing.Compact && c.Width == 0 && s.Width == 0 {
		return s.fillLimits(c, s.costLimits(), s.timing.FinalWork)
	}
	c.Width = cmp.Or(s.Width, c.Width, s.trialWidth())
	return s.narrowToFit(c, s.costLimits())
}

// completeAll drops the candidates that no width brings within the cost limits.
func (s *search) completeAll(candidates []Candidate) (kept []Candidate) {
	for _, c := range candidates {
		if c, fits := s.complete(c); fits {
			kept = append(kept, c)
		}
	}
	return kept
}

// baselineCandidate returns the first candidate, which any other must beat.
func (s *search) baselineCandidate() Candidate {
	return Candidate{Genome: s.startGenome(), Input: s.timing.Input, Width: s.timing.Width, Recipe: s.timing.Recipe}
}

func (s *search) startGenome() method.Genome {
	genome, _ := catalog.Parse(cmp.Or(s.timing.Genome, arch.BaselineName)) // It is the text of one.
	return genome
}

// trialJob returns the job of a trial that is so many times as long as a first one, and its planned seconds.
func (s *search) trialJob(c Candidate, times float64) (pool.Job, float64) {
	speedUp := s.work(s.baselineCandidate()) / s.work(c)
	factor := min(math.Pow(speedUp, costPower), maxTrialRatio*speedUp)
	return s.jobWithImages(c, times*s.timing.Images*factor)
}

// jobWithImages returns the job of a trial that sees so many images in each fold, and its planned seconds.
func (s *search) jobWithImages(c Candidate, images float64) (pool.Job, float64) {
	t := s.timing
	job := pool.Job{
		Train: min(cmp.Or(s.Images, math.MaxInt), s.set.Train.Len()),
		Val:   s.valExamples(),
		Folds: t.Folds,
		Seed:  s.Seed,
		Keep:  true,
	}
	examples := s.examplesOf(job)
	job.Recipe = withImages(s.recipe(c, examples, images), examples, images)
	scoring := float64(min(job.Val, examples)) / 3 // in training images
	foldSeconds := t.Setup + (images+scoring)*s.work(c)/t.Speed
	return job, float64(t.Folds) * foldSeconds
}

// examplesOf returns how many images a job learns from, in each fold.
func (s *search) examplesOf(job pool.Job) int {
	if job.Folds < 2 {
		return job.Train
	}
	return max(s.trainValLen()*(pool.FoldShare-1)/pool.FoldShare, 1)
}

// limitedJobs returns what gives each of some trials its job. Under a budget, none may run far past
// its plan, and together they may not run past half way from the comparison's end to the budget's.
func (s *search) limitedJobs(trials int, times float64) func(*trial) pool.Job {
	return func(t *trial) pool.Job {
		job, seconds := s.trialJob(t.candidate, times)
		if times > 1 {
			job.Seed++
		}
		if isTransfer(t.candidate) { // Its probe's weights stay the ones to go on from.
			job.From, job.Head, job.Keep = t.from, pool.NewHead, false
		}
		if s.Budget > 0 {
			left := (s.comparisonEnd()+s.budget())/2 - s.clock()
			turns := float64(ints.CeilDiv(trials, s.timing.Slots))
			job.Limit = min(overrunFactor*seconds, max(left, minShare*s.budget())/turns)
		}
		return job
	}
}

// advanceNominalClock moves the clock of a search without a budget on by some trials.
func (s *search) advanceNominalClock(trials []*trial, times float64) {
	for _, t := range trials {
		_, seconds := s.trialJob(t.candidate, times)
		s.timing.spent += seconds
	}
}

// explore gives the baseline, the user's networks and round after round of the method's candidates a first trial.
func (c *selection) explore(ctx context.Context) error {
	networks, err := decideOnce(c.search, "entrants", c.readUserNetworks)
	if err != nil {
		return err
	}
	seeded := []Candidate{c.baselineCandidate()}
	for _, e := range networks {
		candidate := c.userCandidate(e)
		candidate.Parent = c.trials + 1 // the baseline
		seeded = append(seeded, candidate)
	}
	seeded = c.completeAll(seeded)
	if len(c.sources()) > 0 { // Backbones may leave no reason to ask the method.
		first := round{seeded: seeded, stage: c.stageOf(0), jobOf: c.limitedJobs(len(seeded), 1)}
		if err := c.runAndRank(ctx, first); err != nil {
			return err
		}
		if err := c.tryBackbones(ctx); err != nil || c.pretrainedWins() {
			return err
		}
		seeded = nil
	}
	for number, asked := 0, 0; ; number++ {
		n, err := decideOnce(c.search, fmt.Sprint("size of round ", number),
			func() (int, error) { return c.roundSize(asked), nil })
		if err != nil {
			return err
		}
		r := round{number: number, seeded: seeded, jobOf: c.limitedJobs(len(seeded)+n, 1)}
		var proposed []Candidate
		if n > 0 {
			proposed = c.Own.Ask(n)
		}
		asked += len(proposed)
		r.asked = c.completeAll(proposed)
		if len(r.asked)+len(seeded) == 0 {
			return nil
		}
		for i := range r.asked {
			if r.asked[i].Parent == 0 && r.asked[i].Change != "" && len(seeded) > 0 {
				r.asked[i].Parent = c.trials + 1 // A first change is to the baseline.
			}
		}
		r.stage = c.stageOf(n)
		if err := c.runAndRank(ctx, r); err != nil {
			return err
		}
		seeded = nil
	}
}

// runAndRank runs a round, and keeps what the selection needs of it.
func (c *selection) runAndRank(ctx context.Context, r round) error {
	fresh, err := c.runRound(ctx, r)
	if err != nil {
		return err
	}
	if len(r.seeded) > 0 && fresh[0].Genome == c.timing.Genome && !fresh[0].failed() {
		c.baseline = fresh[0]
	}
	c.advanceNominalClock(fresh, 1)
	c.addAblations(fresh, slices.Concat(c.leaders, fresh))
	return c.keepBest(fresh, keptLeaders, c.baseline, c.pretrained)
}

// stageOf returns the stretch of the comparison that a round of n is expected to take.
func (c *selection) stageOf(n int) stage {
	_, each := c.trialJob(c.baselineCandidate(), 1)
	whole := max(firstShare*(c.comparisonEnd()-c.timing.Start), each)
	from := min((c.clock()-c.timing.Start)/whole, 1)
	seconds := each * float64(ints.CeilDiv(n, c.timing.Slots))
	return stage{"candidates", from, min(from+seconds/whole, 1)}
}

// roundSize returns how many more candidates to ask for, given what those so far have really cost.
func (c *selection) roundSize(asked int) int {
	const usual = 3
	slots := c.timing.Slots
	n := min(cmp.Or(c.plan.Round, slots*ints.CeilDiv(usual, slots)), maxRoundSize)
	if c.plan.Candidates > 0 {
		overdue := c.Budget > 0 && c.clock() > (c.comparisonEnd()+c.budget())/2
		if asked > 0 && overdue {
			return 0
		}
		return min(n, c.plan.Candidates-asked)
	}
	if asked == 0 {
		return n
	}
	each := (c.clock() - c.timing.Start) / float64(asked+1)
	left := c.timing.Start + firstShare*(c.comparisonEnd()-c.timing.Start) - c.clock()
	fit := math.Round(left / max(each, 1e-9))
	switch {
	case asked >= MaxCandidates || fit < float64(cmp.Or(c.plan.Round, slots))/2 || c.saturated():
		return 0
	case c.plan.Round > 0:
		return n
	default:
		return int(min(fit, float64(n)))
	}
}

// saturated reports whether the validation images have nothing left to tell candidates apart by.
func (c *selection) saturated() bool {
	const negligible = 0.005
	return len(c.leaders) > 0 && c.leaders[0].last().CalibratedLoss() < negligible
}
