package search

import (
	"context"
	"errors"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/engine/random"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// A fake is a device that only pretends to train, taking time on the clock of package synctest.
// A network's accuracy follows from its genome and the steps it has taken, which stand in for its weights.
type fake struct {
	name     string
	slots    int
	setup    time.Duration
	step     time.Duration // the least that one takes
	macs     float64       // forward multiply-adds trained per second, shared among the open sessions
	fault    func(p *plan.Plan) error
	accuracy func(genome string, steps float64) float64 // if not nil, in place of talent
	open     atomic.Int64
	most     atomic.Int64 // open at once
	lost     atomic.Bool
	images   atomic.Int64 // trained on
	oldest   atomic.Int64 // the most steps that any weights have seen
}

func laptop() *fake {
	return &fake{name: "cpu", slots: 1, setup: 10 * time.Millisecond, step: 3 * time.Millisecond, macs: 4e10}
}

func card(name string) *fake {
	return &fake{name: name, slots: 6, setup: 300 * time.Millisecond, step: 2 * time.Millisecond, macs: 2e13}
}

func (*fake) Layout() plan.Layout {
	return plan.Layout{ElementBytes: 4, Channels: 1, ImageChannels: 1}
}
func (*fake) Needs(plan.Step) (plan.Needs, error) { return plan.Needs{}, nil }
func (*fake) Close() error                        { return nil }
func (f *fake) Info() engine.Info {
	return engine.Info{Name: f.name, Precision: engine.FP32, Memory: 1 << 40, Slots: f.slots}
}

type fakeData struct{ engine.Images }

func (fakeData) Close() error                                { return nil }
func (*fake) Load(images engine.Images) (engine.Data, error) { return fakeData{images}, nil }

func (f *fake) Open(_ context.Context, p *plan.Plan) (engine.Session, error) {
	time.Sleep(f.setup)
	nodes, err := p.Network.Resolve()
	_, macs := nodes.Cost()
	if n := f.open.Add(1); n > f.most.Load() {
		f.most.Store(n)
	}
	return &fakeSession{fake: f, plan: p, cost: float64(macs)}, err
}

type fakeSession struct {
	*fake
	plan  *plan.Plan
	cost  float64
	steps float32
}

func (*fakeSession) Init(uint32) error { return nil }
func (s *fakeSession) Close() error    { s.open.Add(-1); return nil }

func (s *fakeSession) Read(_ engine.Region, dst []float32) error {
	dst[0] = s.steps
	return nil
}

func (s *fakeSession) Write(_ engine.Region, src []float32) error {
	s.steps = src[0]
	return nil
}

func (s *fakeSession) work(images float64, steps int) {
	seconds := images * s.cost * float64(s.open.Load()) / s.macs
	time.Sleep(time.Duration(steps)*s.step + time.Duration(seconds*float64(time.Second)))
}

func (s *fakeSession) Train(
	_ context.Context, _ engine.Data, picks []engine.Pick, steps []engine.Step,
) (engine.Score, error) {
	s.work(float64(len(picks)), len(steps))
	var err error
	if s.fault != nil {
		err = s.fault(s.plan)
	}
	if errors.Is(err, engine.ErrDeviceLost) || s.lost.Load() {
		s.lost.Store(true)
		return engine.Score{}, engine.ErrDeviceLost
	}
	if errors.Is(err, train.ErrDiverged) {
		return engine.Score{Loss: math.NaN()}, nil
	}
	s.steps += float32(len(steps))
	s.oldest.Store(max(s.oldest.Load(), int64(s.steps)))
	s.images.Add(int64(len(picks)))
	return engine.Score{Loss: float64(len(picks))}, err
}

// talent is a number from 0 to 1 that says how good a genome is.
func talent(genome string) float64 {
	h := fnv.New32a()
	h.Write([]byte(genome))
	return float64(random.Mix(h.Sum32())) / (1 << 32)
}

func (s *fakeSession) Predict(_ context.Context, d engine.Data, picks []engine.Pick, logits []float32) error {
	s.work(float64(len(picks))/3, 1)
	images, classes := d.(fakeData), s.plan.Network.Classes
	accuracy := (0.6 + 0.39*talent(s.plan.Network.Genome)) * float64(s.steps/(s.steps+1))
	if s.accuracy != nil {
		_, genome, merged := strings.Cut(s.plan.Network.Genome, " x ")
		if !merged {
			genome = s.plan.Network.Genome
		}
		accuracy = s.accuracy(genome, float64(s.steps))
	}
	clear(logits)
	for i, p := range picks {
		image := images.Pixels[int(p.Index)*images.Shape.Size():]
		label := int(image[0])
		if (float64(image[1])+float64(image[2])/256)/256 >= accuracy {
			label = (label + 1) % classes
		}
		logits[i*classes+label] = float32(3 + accuracy)
	}
	return nil
}

// noise returns random images whose first byte is their label.
func noise(t testing.TB, n int, shape data.Shape, classes ...string) *data.Set {
	t.Helper()
	e := data.Examples{Pixels: make([]byte, n*shape.Size())}
	_, _ = rand.NewChaCha8([32]byte{}).Read(e.Pixels)
	for i := range n {
		e.Labels = append(e.Labels, int32(i%len(classes)))
		e.Pixels[i*shape.Size()] = byte(i % len(classes))
	}
	set, err := data.New(context.Background(), "noise", shape, classes, e, data.Options{})
	must(t, err)
	return set
}

func small(t testing.TB) *data.Set {
	return noise(t, 500, data.Shape{H: 12, W: 12, C: 1}, "a", "b", "c")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// try runs a search on fakes, and checks that it leaves no session open.
func try(ctx context.Context, t *testing.T, set *data.Set, o Options, fakes ...*fake) (*study.Study, error) {
	t.Helper()
	var devices []engine.Device
	for _, f := range fakes {
		devices = append(devices, f)
	}
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	s, err := Run(ctx, set, pool.NewLocal(devices, train.NewData(set)), o)
	for _, f := range fakes {
		if n := f.open.Load(); n != 0 {
			t.Errorf("%d sessions are left open on %s", n, f.name)
		}
	}
	return s, err
}

func finish(t *testing.T, set *data.Set, o Options, fakes ...*fake) *study.Study {
	t.Helper()
	s, err := try(t.Context(), t, set, o, fakes...)
	must(t, err)
	return s
}
