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
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	firstShare = 0.55 // of the comparison goes to first trials, and the rest to the play-off
	leaders    = 4    // that are kept besides the baseline
	// A candidate's trial sees more images than the baseline's by its advantage in speed to this power. At 1 they
	// would take equal time, which favours small networks far more than a final training does;
	// at 0, cost would not count.
	costPower = 0.35
	// A trial is planned to take at most longest times the baseline's, and is cut short at overrun times its plan.
	longest, overrun = 2.5, 2.5
)

// A contest is the comparison of candidates within a time.
type contest struct {
	*search
	baseline   *trial // nil if it has failed or is past the cost limits
	pretrained *trial // the best probe of a backbone, if one suits the data
	canTune    bool   // there is time to fine-tune that
	notebook
}

// fitToTime compares candidates for a share of the time, and gives the rest to the winner.
func (s *search) fitToTime(ctx context.Context) (err error) {
	if s.timing, err = decide(s, "timing", func() (timing, error) { return s.chooseTiming(ctx) }); err != nil {
		return err
	}
	if heir, err := s.inheritedWinner(); heir != nil || err != nil {
		if err != nil {
			return err
		}
		return s.finishHeir(ctx, heir)
	}
	s.info.RankBy = study.ByCalibratedLoss
	if err := s.startMethod(s.problem.Invariance); err != nil {
		return err
	}
	c := &contest{search: s}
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
	ranked, verdict, err := c.judge(ctx)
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
	t, scored := s.timing, fmt.Sprintf("on %d validation images", s.scored())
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
		lines = append(lines, fmt.Sprintf("to have %v, the baseline is a compact network: %s", s.ceiling(), t.Genome))
	}
	return lines
}

// scored returns how many validation images a trial without folds is scored on.
// They cost a third of a training image each.
func (s *search) scored() int {
	affordable := int(min(max(s.timing.Images/12, 2*enoughScored), mostScored))
	return min(s.set.Val.Len(), affordable, train.HeldLogits(len(s.set.Classes)))
}

// complete fills in a candidate's size and width, and reports whether it keeps to the cost limits.
func (s *search) complete(c Candidate) (Candidate, bool) {
	c.Input = cmp.Or(c.Input, s.problem.Input)
	if s.timing.Compact && c.Width == 0 && s.Width == 0 {
		return s.filled(c, s.ceiling(), s.timing.FinalWork)
	}
	c.Width = cmp.Or(s.Width, c.Width, s.trialWidth())
	return s.narrowed(c, s.ceiling())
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
	return s.jobSeeing(c, times*s.timing.Images*min(math.Pow(speedUp, costPower), longest*speedUp))
}

// jobSeeing returns the job of a trial that sees so many images in each fold, and its planned seconds.
func (s *search) jobSeeing(c Candidate, images float64) (pool.Job, float64) {
	t := s.timing
	job := pool.Job{
		Train: min(cmp.Or(s.Images, math.MaxInt), s.set.Train.Len()),
		Val:   s.scored(),
		Folds: t.Folds,
		Seed:  s.Seed,
		Keep:  true,
	}
	examples := s.examplesOf(job)
	job.Recipe = seeing(s.recipe(c, examples, images), examples, images)
	return job, float64(t.Folds) * (t.Setup + (images+float64(min(job.Val, examples))/3)*s.work(c)/t.Speed)
}

// examplesOf returns how many images a job learns from, in each fold.
func (s *search) examplesOf(job pool.Job) int {
	if job.Folds < 2 {
		return job.Train
	}
	return max((s.set.Train.Len()+s.set.Val.Len())*(pool.FoldShare-1)/pool.FoldShare, 1)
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
		if left := (s.comparisonEnd()+s.budget())/2 - s.clock(); s.Budget > 0 {
			turns := float64(divideUp(trials, s.timing.Slots))
			job.Limit = min(overrun*seconds, max(left, leastShare*s.budget())/turns)
		}
		return job
	}
}

// charge moves the clock of a search without a budget on by some trials.
func (s *search) charge(trials []*trial, times float64) {
	for _, t := range trials {
		_, seconds := s.trialJob(t.candidate, times)
		s.timing.spent += seconds
	}
}

// explore gives the baseline, the user's networks and round after round of the method's candidates a first trial.
func (c *contest) explore(ctx context.Context) error {
	entrants, err := decide(c.search, "entrants", c.readEntrants)
	if err != nil {
		return err
	}
	entered := []Candidate{c.baselineCandidate()}
	for _, e := range entrants {
		entered = append(entered, c.entered(e))
		entered[len(entered)-1].Parent = c.trials + 1
	}
	entered = c.completeAll(entered)
	if len(c.sources()) > 0 { // Backbones may leave no reason to ask the method.
		if err := c.playRound(ctx,
			round{entered: entered, stage: c.stageOf(0), jobOf: c.limitedJobs(len(entered), 1)}); err != nil {
			return err
		}
		if err := c.tryBackbones(ctx); err != nil || c.pretrainedWins() {
			return err
		}
		entered = nil
	}
	for number, asked := 0, 0; ; number++ {
		n, err := decide(c.search, fmt.Sprint("size of round ", number),
			func() (int, error) { return c.roundSize(asked), nil })
		if err != nil {
			return err
		}
		r := round{number: number, entered: entered, jobOf: c.limitedJobs(len(entered)+n, 1)}
		var proposed []Candidate
		if n > 0 {
			proposed = c.Own.Ask(n)
		}
		if r.asked, asked = c.completeAll(proposed), asked+len(proposed); len(r.asked)+len(entered) == 0 {
			return nil
		}
		for i := range r.asked {
			if r.asked[i].Parent == 0 && r.asked[i].Change != "" && len(entered) > 0 {
				r.asked[i].Parent = c.trials + 1 // A first change is to the baseline.
			}
		}
		r.stage = c.stageOf(n)
		if err := c.playRound(ctx, r); err != nil {
			return err
		}
		entered = nil
	}
}

// playRound plays a round, and keeps what the contest needs of it.
func (c *contest) playRound(ctx context.Context, r round) error {
	fresh, err := c.play(ctx, r)
	if err != nil {
		return err
	}
	if len(r.entered) > 0 && fresh[0].Genome == c.timing.Genome && !fresh[0].failed() {
		c.baseline = fresh[0]
	}
	c.charge(fresh, 1)
	c.note(fresh, slices.Concat(c.leaders, fresh))
	return c.thin(fresh, leaders, c.baseline, c.pretrained)
}

// stageOf returns the stretch of the comparison that a round of n is expected to take.
func (c *contest) stageOf(n int) stage {
	_, each := c.trialJob(c.baselineCandidate(), 1)
	whole := max(firstShare*(c.comparisonEnd()-c.timing.Start), each)
	from := min((c.clock()-c.timing.Start)/whole, 1)
	return stage{"candidates", from, min(from+each*float64(divideUp(n, c.timing.Slots))/whole, 1)}
}

// roundSize returns how many more candidates to ask for, given what those so far have really cost.
func (c *contest) roundSize(asked int) int {
	const usual = 3
	slots := c.timing.Slots
	n := min(cmp.Or(c.plan.Round, slots*divideUp(usual, slots)), largestRound)
	if c.plan.Candidates > 0 {
		if asked > 0 && c.Budget > 0 && c.clock() > (c.comparisonEnd()+c.budget())/2 { // They are taking far too long.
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
	case asked >= MaxCandidates || fit < float64(cmp.Or(c.plan.Round, slots))/2 || c.perfect():
		return 0
	case c.plan.Round > 0:
		return n
	default:
		return int(min(fit, float64(n)))
	}
}

// perfect reports whether the validation images have nothing left to tell candidates apart by.
func (c *contest) perfect() bool {
	const negligible = 0.005
	return len(c.leaders) > 0 && c.leaders[0].last().CalibratedLoss() < negligible
}
