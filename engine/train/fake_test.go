package train_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
)

// A recorder is a device, and its one session, that computes nothing and notes what it is asked.
type recorder struct {
	stepTime time.Duration
	loss     float64

	plan                *plan.Plan
	picks               []engine.Pick
	steps               []engine.Step
	loads, reads, calls int
}

func (*recorder) Layout() plan.Layout {
	return plan.Layout{ElementBytes: 4, Channels: 1, ImageChannels: 1}
}
func (*recorder) Needs(plan.Step) (plan.Needs, error)  { return plan.Needs{}, nil }
func (*recorder) Info() engine.Info                    { return engine.Info{Name: "cpu"} }
func (*recorder) Init(uint32) error                    { return nil }
func (*recorder) Write(engine.Region, []float32) error { return nil }
func (*recorder) Close() error                         { return nil }

func (r *recorder) Load(engine.Images) (engine.Data, error) {
	r.loads++
	return r, nil
}

func (r *recorder) Open(_ context.Context, p *plan.Plan) (engine.Session, error) {
	r.plan = p
	return r, nil
}

func (r *recorder) Read(engine.Region, []float32) error {
	r.reads++
	return nil
}

func (r *recorder) Train(ctx context.Context, _ engine.Data, picks []engine.Pick,
	steps []engine.Step) (engine.Score, error) {
	r.picks, r.steps, r.calls = append(r.picks, picks...), append(r.steps, steps...), r.calls+1
	select {
	case <-ctx.Done():
		return engine.Score{}, ctx.Err()
	case <-time.After(time.Duration(len(steps)) * r.stepTime):
		return engine.Score{Loss: r.loss * float64(len(picks))}, nil
	}
}

// Predict favours class 1 for odd examples and class 0 for even ones, by a logit of 1.
func (*recorder) Predict(_ context.Context, _ engine.Data, picks []engine.Pick, logits []float32) error {
	for i, p := range picks {
		logits[2*i], logits[2*i+1] = float32(1-p.Index%2), float32(p.Index%2)
	}
	return nil
}

// halves returns noisy 6x5x3 images that are brighter at the top in class 0 and at the
// bottom in class 1: n to train on, 20 to validate and 20 to test. Labels alternate.
func halves(t *testing.T, n int) *train.Data {
	rng, shape := rand.New(rand.NewPCG(1, 2)), data.Shape{H: 6, W: 5, C: 3}
	draw := func(n int) (e data.Examples) {
		for i := range n {
			e.Labels = append(e.Labels, int32(i%2))
			for p := range shape.Size() {
				e.Pixels = append(e.Pixels, byte(rng.IntN(150)+100*((i+1+2*p/shape.Size())%2)))
			}
		}
		return e
	}
	d := train.NewData(&data.Set{Classes: []string{"top", "bottom"}, Shape: shape,
		Train: draw(n), Val: draw(20), Test: draw(20)})
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func job(d *train.Data, r train.Recipe) train.Job {
	net := arch.New("", d.Images.Shape, 2)
	for _, l := range []arch.Layer{
		{Op: arch.Conv, Kernel: 3, Channels: 5}, {Op: arch.BatchNorm}, {Op: arch.ReLU},
		{Op: arch.Dropout, Rate: 0.2}, {Op: arch.Dense},
	} {
		net.Append(l)
	}
	return train.Job{Network: net, Recipe: r, Seed: 7, Val: d.Val}
}

func recipe(epochs, batch int) train.Recipe {
	return train.Recipe{Optimizer: plan.Optimizer{Momentum: 0.9}, Rate: 0.02,
		Schedule: train.OneCycle, Epochs: epochs, Batch: batch}
}

func start(t *testing.T, dev engine.Device, d *train.Data, j train.Job, checkpoint []byte) *train.Run {
	t.Helper()
	run, err := train.Start(t.Context(), dev, d, j, checkpoint)
	must(t, err)
	t.Cleanup(func() { must(t, run.Close()) })
	return run
}

// record trains a job to its end on a recorder.
func record(t *testing.T, d *train.Data, j train.Job) *recorder {
	t.Helper()
	dev := &recorder{}
	must(t, start(t, dev, d, j, nil).Train(t.Context(), train.Control{}))
	return dev
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
