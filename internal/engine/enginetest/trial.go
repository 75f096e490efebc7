package enginetest

import (
	"math/rand/v2"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// A trial is a session with random images and weights. Any error ends the test.
type trial struct {
	t       *testing.T
	device  engine.Device
	seed    uint64
	rng     *rand.Rand
	plan    *plan.Plan
	images  engine.Images
	data    engine.Data
	session engine.Session
}

// The seeds for which options chooses each optimiser, and how many there are.
const (
	withSGD = iota
	withAdam
	withMuon
	rules
)

// options plans both programs. The seed chooses SGD on plain labels, Adam on smoothed ones, or Muon on
// weighted classes.
func options(net *arch.Network, batch int, seed uint64) plan.Options {
	o := plan.Options{Batch: batch, PredictBatch: batch/2 + 1,
		Optimizer: plan.Optimizer{Rule: plan.SGD, Momentum: 0.8, Decay: 0.02}}
	switch seed % rules {
	case withAdam:
		o.Smoothing, o.Optimizer.Rule = 0.2, plan.Adam
	case withMuon:
		o.Smoothing, o.Optimizer.Rule = 0.1, plan.Muon
		for class := range net.Classes {
			o.ClassWeights = append(o.ClassWeights, 0.5+float32(class%3)/2)
		}
	}
	for c := range net.Input.C {
		o.Mean, o.Std = append(o.Mean, float32(110+c%4*12)), append(o.Std, float32(50+c%3*9))
	}
	return o
}

// open starts a trial whose regions are still zeros.
func open(t *testing.T, dev engine.Device, net *arch.Network, o plan.Options, seed uint64) *trial {
	t.Helper()
	tr := &trial{t: t, device: dev, seed: seed, rng: rand.New(rand.NewPCG(seed, 0))}
	var err error
	tr.plan, err = plan.New(net, dev, o)
	tr.must(err)
	tr.drawImages(2*max(o.Batch, o.PredictBatch)+3, net.Input)
	tr.data, err = dev.Load(tr.images)
	tr.must(err)
	t.Cleanup(tr.close)
	tr.session, err = dev.Open(t.Context(), tr.plan)
	tr.must(err)
	return tr
}

// begin starts a trial in which no tensor has its usual fresh value, which could hide a term.
func begin(t *testing.T, dev engine.Device, net *arch.Network, o plan.Options, seed uint64) *trial {
	t.Helper()
	tr := open(t, dev, net, o, seed)
	values := tr.plan.Params.Unpack(tr.fresh(uint32(seed)))
	rng := rand.New(rand.NewPCG(seed, 1))
	layers, err := net.Resolve()
	tr.must(err)
	for _, tensor := range layers.Tensors() {
		v := values[tensor.Name]
		for i := range v {
			if tensor.Role == arch.Weight {
				v[i] *= 0.7 // keeps the softmax from saturating
			} else {
				v[i] += 0.8 * (rng.Float32() - 0.5)
			}
			if tensor.Role == arch.Gain && i%5 == 3 {
				v[i] = -v[i]
			}
		}
	}
	tr.setWeights(values)
	return tr
}

func (tr *trial) must(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

func (tr *trial) close() {
	for _, c := range []interface{ Close() error }{tr.session, tr.data} {
		if c == nil {
			continue
		}
		if err := c.Close(); err != nil {
			tr.t.Error(err)
		}
	}
	tr.session, tr.data = nil, nil
}

// steps draws steps that differ in every field.
func (tr *trial) steps(n int, rate float32) []engine.Step {
	steps := make([]engine.Step, n)
	for i := range steps {
		steps[i] = engine.Step{Rate: rate * (0.5 + tr.rng.Float32()), Seed: tr.rng.Uint32()}
		if tr.plan.Optimizer.Rule != plan.SGD {
			steps[i].Unbias1, steps[i].Unbias2 = 2+tr.rng.Float32(), 900+100*tr.rng.Float32()
		}
	}
	return steps
}

// fresh returns the weights that Init must give.
func (tr *trial) fresh(seed uint32) []float32 {
	region := make([]float32, tr.plan.Params.Len)
	for _, p := range tr.plan.Params.List {
		p.Init(region, seed)
	}
	return region
}

func (tr *trial) read(r engine.Region) []float32 {
	tr.t.Helper()
	region := make([]float32, tr.plan.Params.Trained, tr.plan.Params.Len)
	if r == engine.Weights {
		region = region[:cap(region)]
	}
	tr.must(tr.session.Read(r, region))
	return region
}

func (tr *trial) values(r engine.Region) arch.Values {
	tr.t.Helper()
	return tr.plan.Params.Unpack(tr.read(r))
}

func (tr *trial) setWeights(values arch.Values) {
	tr.t.Helper()
	region := make([]float32, tr.plan.Params.Len)
	tr.must(tr.plan.Params.Pack(region, values))
	tr.must(tr.session.Write(engine.Weights, region))
}

func (tr *trial) train(picks []engine.Pick, steps ...engine.Step) engine.Score {
	tr.t.Helper()
	score, err := tr.session.Train(tr.t.Context(), tr.data, picks, steps)
	tr.must(err)
	return score
}

func (tr *trial) predict(picks []engine.Pick) []float64 {
	tr.t.Helper()
	n := len(picks) * tr.plan.Network.Classes
	const guard = -12345
	logits := append(make([]float32, n), guard)
	tr.must(tr.session.Predict(tr.t.Context(), tr.data, picks, logits[:n]))
	if logits[n] != guard {
		tr.t.Error("Predict wrote past the end of the logits")
	}
	return graph.Widen(logits[:n])
}
