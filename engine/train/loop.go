package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nasgpu/nasgpu/engine"
)

const (
	// chunkTime is how long one call to the device should last: long enough that the wait
	// between calls is lost in it, short enough for progress and signals.
	chunkTime = 250 * time.Millisecond
	// grace is how long a call may go on after its context has ended, so that the run can be saved.
	grace = 4 * time.Second
)

// Stop, returned by a hook, makes Train return nil early.
var Stop = errors.New("stop training") //nolint:staticcheck,revive,errname // not a failure, like fs.SkipDir

// Control steers one call of Train. Its zero value trains to the end.
// Hooks may call the run's Checkpoint, Evaluate and Weights; an error from one ends Train.
type Control struct {
	// Deadline, if not zero, shortens the run as far as is needed for the schedule to reach its end
	// by then, with time left to score Reserve more images. The result then depends on timing.
	Deadline time.Time
	Reserve  int
	Progress func(Progress) error // called several times a second, or after each step if steps are slower
	Epoch    func(Epoch) error
}

// Progress tells how far a run is.
type Progress struct {
	Epoch       int // under way, from 1
	Step, Steps int // taken, and expected in all
	Loss        float64
	// ImagesPerSecond is the recent speed of training.
	ImagesPerSecond float64
}

// throughput tracks how long steps and validation take.
type throughput struct {
	calls          int
	steps, seconds float64 // of recent calls, fading
	scoring        float64 // seconds for one image
}

func (p *throughput) add(steps int, took time.Duration) {
	p.calls++
	if p.calls == 2 { // The first call paid for warming up.
		p.steps, p.seconds = 0, 0
	}
	p.steps, p.seconds = 0.8*p.steps+float64(steps), 0.8*p.seconds+max(took.Seconds(), 1e-9)
}

// chunkSteps returns how many steps the next call should take.
func (p *throughput) chunkSteps() int {
	if p.calls < 2 {
		return 1
	}
	return max(1, int(min(chunkTime.Seconds()*p.steps/p.seconds, 16*p.steps)))
}

// stepsLeft returns how many steps the rest of the schedule gets.
func (r *Run) stepsLeft(c Control) int {
	perEpoch := r.job.stepsPerEpoch()
	left := cmp.Or(r.job.Recipe.Steps, r.job.Recipe.Epochs*perEpoch) - r.state.Steps
	if !c.Deadline.IsZero() && r.throughput.calls > 0 {
		seconds := time.Until(c.Deadline).Seconds()
		step := r.throughput.seconds / r.throughput.steps
		val := float64(len(r.job.Val))
		// A forward pass is about a third of a step.
		scoring := cmp.Or(r.throughput.scoring, step/3/float64(r.job.batch()))
		fit := (seconds - scoring*(val+float64(c.Reserve))) / (step + scoring*val/float64(perEpoch))
		if r.throughput.calls == 1 && seconds > step { // That one call also warmed up, so do not end on its word.
			fit = max(fit, 2)
		}
		left = int(min(float64(left), fit))
	}
	return max(left, 1)
}

// Train goes on until the schedule ends or a hook returns Stop. If ctx ends first, Train returns its
// error within seconds, and the run can still be saved or continued unless a single step outlasted that.
func (r *Run) Train(ctx context.Context, c Control) error {
	if r.torn {
		return ErrTorn
	}
	r.ticked = time.Now()
	defer r.tick()
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-patient.Done():
		case <-time.After(grace):
			cancel()
		}
	})()
	for !r.Done() {
		err := r.trainEpoch(ctx, patient, c)
		if err == nil {
			err = r.closeEpoch(ctx, c)
		}
		if errors.Is(err, Stop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// trainEpoch takes the remaining steps of the epoch under way. The device sees only patient.
func (r *Run) trainEpoch(ctx, patient context.Context, c Control) error {
	s, batch := &r.state, r.job.batch()
	picks := r.job.picks(len(s.Curve))
	for s.Seen < len(picks) && s.Position < 1 {
		if err := ctx.Err(); err != nil {
			return err
		}
		left := r.stepsLeft(c)
		n := min(r.throughput.chunkSteps(), left, (len(picks)-s.Seen)/batch)
		steps, position := r.job.steps(s.Steps, n, left, s.Position)
		start := time.Now()
		score, err := r.session.Train(patient, r.images, picks[s.Seen:][:n*batch], steps)
		if err != nil {
			r.torn = true
			if patient.Err() != nil {
				return ctx.Err()
			}
			return err
		}
		if err := r.record(score, n, position, time.Since(start)); err != nil {
			return err
		}
		if c.Progress != nil {
			err := c.Progress(Progress{
				Epoch: len(s.Curve) + 1, Step: s.Steps, Steps: s.Steps + left - n, Loss: s.Loss / float64(s.Seen),
				ImagesPerSecond: float64(batch) * r.throughput.steps / r.throughput.seconds,
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) record(score engine.Score, steps int, position float64, took time.Duration) error {
	s := &r.state
	if !finite(score.Loss) {
		return fmt.Errorf("%w in epoch %d: the loss is not finite", ErrDiverged, len(s.Curve)+1)
	}
	s.Steps, s.Seen, s.Position = s.Steps+steps, s.Seen+steps*r.job.batch(), position
	s.Loss, s.Correct = s.Loss+score.Loss, s.Correct+score.Correct
	r.tick()
	r.throughput.add(steps, took)
	if position == 1 {
		return r.debiasBatchNorm()
	}
	return nil
}

// closeEpoch validates the epoch whose steps are taken and adds it to the curve.
func (r *Run) closeEpoch(ctx context.Context, c Control) error {
	s := &r.state
	// The sum's last bits depend on how timing cut the epoch into calls; float32 drops them.
	loss := float32(s.Loss / float64(s.Seen))
	e := Epoch{Epoch: len(s.Curve) + 1, Loss: float64(loss), Accuracy: float64(s.Correct) / float64(s.Seen)}
	if len(r.job.Val) > 0 {
		start := time.Now()
		val, err := r.Evaluate(ctx, r.job.Val)
		if err != nil {
			return err
		}
		r.throughput.scoring = time.Since(start).Seconds() / float64(len(r.job.Val))
		e.ValLoss, e.ValAccuracy = val.Loss, val.Accuracy
	}
	r.tick()
	e.Images, e.Seconds = int64(s.Steps)*int64(r.job.batch()), s.Seconds
	s.Curve, s.Seen, s.Loss, s.Correct = append(s.Curve, e), 0, 0, 0
	if c.Epoch != nil {
		return c.Epoch(e)
	}
	return nil
}

// tick brings the run's clock up to date.
func (r *Run) tick() {
	now := time.Now()
	r.state.Seconds += now.Sub(r.ticked).Seconds()
	r.ticked = now
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
