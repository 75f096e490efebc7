package bench

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
)

// batches is how many batches of images a steady measurement goes round.
const batches = 8

// Training is what TimeTraining found.
type Training struct {
	Rate                              // images a second
	SetUp, Fill, WarmUp time.Duration // planning and allocating; drawing the weights; the first step
	Memory              int64         // bytes of weights, optimiser state and arena
	StepBytes           int64         // that one step must read and write, if each operand moves once
	// Profile is the time that one step spends on each kind of operator.
	// It is nil unless asked for and offered by the device.
	Profile map[string]time.Duration
}

// A rig is an open session with its images.
type rig struct {
	engine.Session
	plan        *plan.Plan
	data        engine.Data
	images      int
	setUp, fill time.Duration
}

func openRig(ctx context.Context, dev engine.Device, c Case, o plan.Options) (*rig, error) {
	if _, err := c.Network.Resolve(); err != nil {
		return nil, err
	}
	o.Mean, o.Std = make([]float32, c.Network.Input.C), make([]float32, c.Network.Input.C)
	for i := range o.Mean {
		o.Mean[i], o.Std[i] = 121, 52 // near those of the synthetic images
	}
	r := &rig{images: batches * max(o.Batch, o.PredictBatch)}
	var err error
	if r.setUp, err = timed(func() (err error) {
		if r.plan, err = plan.New(c.Network, dev, o); err == nil {
			r.Session, err = dev.Open(ctx, r.plan)
		}
		return err
	}); err != nil {
		return nil, err
	}
	if r.fill, err = timed(func() error { return r.Init(1) }); err == nil {
		e := synthetic(rand.New(rand.NewPCG(1, 2)), c.Network, r.images)
		r.data, err = dev.Load(engine.Images{Shape: c.Network.Input, Pixels: e.Pixels, Labels: e.Labels})
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *rig) close() error { return errors.Join(r.Close(), r.data.Close()) }

// TimeTraining times whole steps: drawing and augmenting a batch, both passes, and the optimiser.
// With profile it then takes further steps to see where the time goes.
func TimeTraining(ctx context.Context, dev engine.Device, c Case, clock Clock, profile bool) (t Training, err error) {
	if err := c.Recipe.Check(); err != nil {
		return t, err
	}
	r, err := openRig(ctx, dev, c,
		plan.Options{Batch: c.Recipe.Batch, Optimizer: c.Recipe.Optimizer, Smoothing: float32(c.Recipe.Smoothing)})
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	t = Training{SetUp: r.setUp, Fill: r.fill, Memory: r.plan.Bytes(), StepBytes: stepBytes(r.plan, dev.Layout())}
	steps := r.trainer(ctx, c.Recipe)
	if t.WarmUp, err = timed(func() error { return steps(1) }); err != nil {
		return t, err
	}
	if t.Rate, err = clock.Measure(c.Recipe.Batch, steps); err == nil && profile {
		n := t.Median * clock.Time.Seconds() / 4 / float64(c.Recipe.Batch)
		t.Profile, err = profileSteps(r.Session, max(int(n), 1), steps)
	}
	return t, err
}

// trainer returns a function that takes the next n steps.
func (r *rig) trainer(ctx context.Context, recipe train.Recipe) func(n int) error {
	rng, done := rand.New(rand.NewPCG(3, 4)), 0
	return func(n int) error {
		picks, steps := make([]engine.Pick, n*recipe.Batch), make([]engine.Step, n)
		for i := range picks {
			picks[i].Index = rng.Int32N(int32(r.images))
		}
		recipe.Augment(picks, r.plan.Network.Input, rng, 0, done)
		for i := range steps {
			done++
			steps[i] = engine.Step{Rate: float32(recipe.Rate), Seed: rng.Uint32()}
			steps[i].Unbias1, steps[i].Unbias2 = recipe.Optimizer.Unbias(done)
		}
		score, err := r.Train(ctx, r.data, picks, steps)
		if err == nil && (math.IsNaN(score.Loss) || math.IsInf(score.Loss, 0)) {
			return train.ErrDiverged
		}
		return err
	}
}

// profileSteps returns the mean time of each kind of operator over n steps. A session's Profile is a running total.
func profileSteps(s engine.Session, n int, steps func(n int) error) (map[string]time.Duration, error) {
	profiler, ok := s.(interface {
		Profile() map[string]time.Duration
	})
	if !ok {
		return nil, nil
	}
	if switcher, ok := s.(interface{ SetProfiling(bool) }); ok {
		switcher.SetProfiling(true)
		defer switcher.SetProfiling(false)
	}
	before := maps.Clone(profiler.Profile())
	if err := steps(n); err != nil {
		return nil, err
	}
	mean := map[string]time.Duration{}
	for kind, total := range profiler.Profile() {
		if total > before[kind] {
			mean[kind] = (total - before[kind]) / time.Duration(n)
		}
	}
	return mean, nil
}

// stepBytes counts each step's maps once, and each weight's passage through both passes and the optimiser.
func stepBytes(p *plan.Plan, layout plan.Layout) int64 {
	var elements int64
	for _, step := range p.Train {
		reads, writes := step.Operands()
		for _, v := range append(reads, writes...) {
			elements += int64(v.Rows()) * int64(v.C)
		}
	}
	passages := int64(6) // the gradient, the weight and one moment are each written and read
	if p.Optimizer.Moments() == 2 {
		passages += 2
	}
	weights := int64(p.Params.Trained)
	return (elements+2*weights)*int64(layout.ElementBytes) + 4*passages*weights
}

// TimePrediction returns images a second at a batch size. At batch 1 each answer
// is read before the next image starts, so the rate is the inverse of the latency.
func TimePrediction(ctx context.Context, dev engine.Device, c Case, clock Clock, batch int) (rate Rate, err error) {
	r, err := openRig(ctx, dev, c, plan.Options{PredictBatch: batch})
	if err != nil {
		return rate, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	picks, logits := make([]engine.Pick, r.images), make([]float32, r.images*c.Network.Classes)
	for i := range picks {
		picks[i].Index = int32(i)
	}
	perCall := r.images
	if batch == 1 {
		perCall = 1
	}
	predict := func(n int) error {
		for left := n * batch; left > 0; left -= perCall {
			some := min(left, perCall)
			if err := r.Predict(ctx, r.data, picks[:some], logits[:some*c.Network.Classes]); err != nil {
				return err
			}
		}
		return nil
	}
	if err := predict(1); err != nil {
		return rate, err
	}
	return clock.Measure(batch, predict)
}
