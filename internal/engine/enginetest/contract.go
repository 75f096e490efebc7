package enginetest

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// Repeatable checks that the same seed gives the same bits, on a device that promises it.
func Repeatable(t *testing.T, dev engine.Device) {
	for seed, d := range []design{dnaLike(), inception(), baselineLike()} {
		run := func() []float64 {
			net := d.network()
			tr := begin(t, dev, net, options(net, d.batch, uint64(seed)), uint64(seed))
			defer tr.close()
			score := tr.train(tr.pick(3*d.batch), tr.steps(3, 0.01)...)
			return slices.Concat([]float64{score.Loss, float64(score.Correct)},
				graph.Widen(tr.read(engine.Weights)), tr.predict(tr.pick(5)))
		}
		same(t, d.name+": score, weights and logits of a second run", run(), run())
	}
}

func same(t *testing.T, name string, got, want []float64) {
	t.Helper()
	r := &report{}
	if r.add(name, exact, got, want, 0); !r.within(limits{}) {
		t.Error(r.table(limits{}))
	}
}

// tiny is smooth, so that two runs of it stay close even if a device sums in no fixed order.
func tiny() *arch.Network {
	return design{input: shape(4, 3, 2), classes: 3, build: func(b builder, x string) string {
		return b.dense(b.dropout(b.norm(b.conv(x, 3, 1, 5)), 0.2), 0)
	}}.network()
}

func testInit(t *testing.T, dev engine.Device) {
	for _, d := range []design{dnaLike(), inception()} {
		net := d.network()
		tr := open(t, dev, net, options(net, 2, 1), 1)
		for r, region := range tr.state() {
			same(t, "new "+regionNames[r], graph.Widen(region), make([]float64, len(region)))
		}
		for _, seed := range []uint32{7, 0xfedcba98} {
			tr.must(tr.session.Init(seed))
			same(t, "fresh weights", graph.Widen(tr.read(engine.Weights)), graph.Widen(tr.fresh(seed)))
		}
		picks := tr.pick(2)
		initialised := tr.predict(picks)
		tr.must(tr.session.Write(engine.Weights, tr.fresh(0xfedcba98)))
		judge(t, dev.Info().Precision, false, func(uint64) *report {
			r := &report{}
			r.add("logits after Init and after Write", forward, initialised, tr.predict(picks), 0)
			return r
		})
		tr.close()
	}
}

// A session that is given another's regions goes on as that one does.
func testRegions(t *testing.T, dev engine.Device) {
	judge(t, dev.Info().Precision, false, func(uint64) *report {
		o := options(tiny(), 4, 1)
		first, second := begin(t, dev, tiny(), o, 1), open(t, dev, tiny(), o, 1)
		first.train(first.pick(8), first.steps(2, 0.02)...)
		for _, r := range []engine.Region{engine.Weights, engine.Moment1, engine.Moment2} {
			first.must(second.session.Write(r, first.read(r)))
			same(t, regionNames[r]+" read back", graph.Widen(second.read(r)), graph.Widen(first.read(r)))
		}
		picks, steps := first.pick(4), first.steps(1, 0.02)
		first.train(picks, steps...)
		second.train(picks, steps...)
		r := &report{}
		r.addTensors("gradient", backward, graph.WidenAll(second.values(engine.Gradients)),
			graph.WidenAll(first.values(engine.Gradients)))
		r.addTensors("moment1", backward, graph.WidenAll(second.values(engine.Moment1)),
			graph.WidenAll(first.values(engine.Moment1)))
		return r
	})
}

// One call with many steps equals as many calls with one.
func testManySteps(t *testing.T, dev engine.Device) {
	const n, batch = 70, 3
	judge(t, dev.Info().Precision, false, func(uint64) *report {
		o := options(tiny(), batch, 0)
		whole, single := begin(t, dev, tiny(), o, 0), begin(t, dev, tiny(), o, 0)
		picks, steps := whole.pick(n*batch), whole.steps(n, 0.002)
		if none := whole.train(nil); none != (engine.Score{}) {
			t.Errorf("no steps score %+v", none)
		}
		got, want := whole.train(picks, steps...), engine.Score{}
		for i, step := range steps {
			score := single.train(picks[i*batch:][:batch], step)
			want.Loss, want.Correct = want.Loss+score.Loss, want.Correct+score.Correct
		}
		r := &report{}
		r.add("loss", forward, []float64{got.Loss}, []float64{want.Loss}, 0)
		r.add("correct", backward, []float64{float64(got.Correct)}, []float64{float64(want.Correct)}, 0)
		r.addTensors("weights", forward, graph.WidenAll(whole.values(engine.Weights)),
			graph.WidenAll(single.values(engine.Weights)))
		r.addTensors("moment1", backward, graph.WidenAll(whole.values(engine.Moment1)),
			graph.WidenAll(single.values(engine.Moment1)))
		r.add("logits of many batches", forward, whole.predict(picks),
			tapeMachine(whole, whole.values(engine.Weights), picks, nil).Logits, 0)
		return r
	})
}

// A plan may only train or only predict, and prediction needs no labels.
func testOneProgram(t *testing.T, dev engine.Device) {
	judge(t, dev.Info().Precision, false, func(seed uint64) *report {
		r, o := &report{}, options(tiny(), 4, seed)
		o.PredictBatch = 0
		tr := begin(t, dev, tiny(), o, seed)
		picks, steps := tr.pick(4), tr.steps(1, 0.01)
		want := tapeMachine(tr, tr.values(engine.Weights), picks, &steps[0])
		tr.train(picks, steps...)
		r.addTensors("gradient", backward, graph.WidenAll(tr.values(engine.Gradients)), want.Gradients)

		o.Batch, o.PredictBatch = 0, 7
		tr = begin(t, dev, tiny(), o, seed)
		unlabelled, err := dev.Load(engine.Images{Shape: tr.images.Shape, Pixels: tr.images.Pixels})
		tr.must(err)
		tr.must(tr.data.Close())
		tr.data = unlabelled
		tr.predict(nil)
		r.add("logits", forward, tr.predict(picks), tapeMachine(tr, tr.values(engine.Weights), picks, nil).Logits, 0)
		return r
	})
}

// A NaN in the first layer must reach the loss and the logits, and leave no trace in a later call.
func testNaN(t *testing.T, dev engine.Device) {
	net := design{input: shape(6, 6, 1), classes: 3, build: func(b builder, x string) string {
		x = b.maxPool(b.relu(b.conv(b.unit(x, 3, 4), 3, 1, 4)), 2, 2)
		return b.dense(b.global(x), 0)
	}}.network()
	tr := begin(t, dev, net, options(net, 4, 0), 0)
	good, bad := tr.values(engine.Weights), tr.values(engine.Weights)
	bad["conv0.weight"][4] = float32(math.NaN())
	tr.setWeights(bad)
	if logits := tr.predict(tr.pick(2)); !math.IsNaN(rms(logits)) {
		t.Errorf("a NaN weight gives the logits %v", logits)
	}
	if loss := tr.train(tr.pick(8), tr.steps(2, 0.01)...).Loss; !math.IsNaN(loss) && !math.IsInf(loss, 0) {
		t.Errorf("a NaN weight gives the loss %v", loss)
	}
	tr.setWeights(good)
	tr.must(tr.session.Write(engine.Moment1, make([]float32, tr.plan.Params.Trained)))
	if loss := tr.train(tr.pick(8), tr.steps(2, 0.01)...).Loss; math.IsNaN(loss) || math.IsInf(loss, 0) {
		t.Errorf("good weights after NaN ones give the loss %v", loss)
	}
}

func testCancel(t *testing.T, dev engine.Device) {
	const n, batch = 200_000, 2 // seconds of work on any device
	tr := begin(t, dev, tiny(), options(tiny(), batch, 0), 0)
	picks, steps := tr.pick(n*batch), tr.steps(n, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := tr.session.Train(ctx, tr.data, picks, steps); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Train past its deadline returned %v", err)
	}
	if err := tr.session.Predict(ctx, tr.data, picks, make([]float32, 3*len(picks))); !errors.Is(err,
		context.DeadlineExceeded) {
		t.Errorf("Predict past its deadline returned %v", err)
	}
	judge(t, dev.Info().Precision, false, func(uint64) *report { return tr.compare(tapeMachine) })
}
