package enginetest

import (
	"slices"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// An oracle returns what these weights must give for picks: in a training step, or in
// prediction if step is nil. In training it may leave out the logits.
type oracle func(tr *trial, weights arch.Values, picks []engine.Pick, step *engine.Step) *graph.Result

func tapeMachine(tr *trial, weights arch.Values, picks []engine.Pick, step *engine.Step) *graph.Result {
	layers, err := tr.plan.Network.Resolve()
	tr.must(err)
	o := graph.Options{Batch: len(picks)}
	if step != nil {
		o.Training, o.Seed = true, step.Seed
	}
	pixels, targets := tr.examples(picks)
	result, err := graph.Reference(layers, o, graph.WidenAll(weights), pixels, targets)
	tr.must(err)
	return result
}

func onDevice(dev engine.Device) oracle {
	return func(tr *trial, weights arch.Values, picks []engine.Pick, step *engine.Step) *graph.Result {
		twin := open(tr.t, dev, tr.plan.Network, tr.plan.Options, tr.seed)
		defer twin.close()
		twin.setWeights(weights)
		if step == nil {
			return &graph.Result{Logits: twin.predict(picks)}
		}
		result := &graph.Result{Loss: twin.train(picks, *step).Loss / float64(len(picks))}
		result.Gradients = graph.WidenAll(twin.values(engine.Gradients))
		result.Statistics = graph.WidenAll(twin.values(engine.Weights))
		for _, p := range tr.plan.Params.List {
			if p.Tensor.Role.Trained() || tr.plan.Network.Layers[p.Layer].Frozen {
				delete(result.Statistics, p.Tensor.Name)
			}
		}
		return result
	}
}

// compare checks a session's second step and second prediction, which would show
// anything that the first ones left behind, such as a stale copy of the weights.
func (tr *trial) compare(oracle oracle) *report {
	r, batch := &report{}, tr.plan.Batch
	rate := float32(0.03)
	if tr.plan.Optimizer.Rule == plan.Adam {
		rate = 0.005
	}
	steps := tr.steps(2, rate)
	tr.train(tr.pick(batch), steps[0])
	tr.predict(tr.pick(1))

	before, picks := tr.state(), tr.pick(batch)
	want := oracle(tr, tr.plan.Params.Unpack(before[engine.Weights]), picks, &steps[1])
	score := tr.train(picks, steps[1])
	after := tr.state()
	weights := tr.plan.Params.Unpack(after[engine.Weights])
	r.add("loss", forward, []float64{score.Loss / float64(batch)}, []float64{want.Loss}, 1)
	if want.Logits != nil {
		least, most := tr.correct(want.Logits, picks)
		r.add("correct", exact, []float64{float64(score.Correct)},
			[]float64{float64(min(max(score.Correct, least), most))}, 1)
	}
	r.addTensors("gradient", backward, graph.WidenAll(tr.plan.Params.Unpack(after[engine.Gradients])), want.Gradients)
	r.addTensors("running", forward, batchShare(graph.WidenAll(weights), tr.plan.Params.Unpack(before[engine.Weights])),
		batchShare(want.Statistics, tr.plan.Params.Unpack(before[engine.Weights])))
	tr.compareUpdate(r, before, after, steps[1])

	picks = tr.pick(tr.plan.PredictBatch + max(1, tr.plan.PredictBatch/2)) // ends with a partial batch
	r.add("logits", forward, tr.predict(picks), oracle(tr, weights, picks, nil).Logits, 0.3)
	r.add("weights after predicting", exact, graph.Widen(tr.read(engine.Weights)), graph.Widen(after[engine.Weights]), 0)
	return r
}

// batchShare recovers a batch's own statistics from the running ones, in which the past would dilute an error.
func batchShare(running tensors, before arch.Values) tensors {
	batch := tensors{}
	for name, values := range running {
		for i, v := range values {
			batch[name] = append(batch[name], (v-(1-arch.NormMomentum)*float64(before[name][i]))/arch.NormMomentum)
		}
	}
	return batch
}

// correct bounds the number of right answers, since rounding can change one that is nearly tied.
func (tr *trial) correct(logits []float64, picks []engine.Pick) (least, most int) {
	tie := 0.1 * max(rms(logits), 0.3)
	for i, row := range slices.Collect(slices.Chunk(logits, tr.plan.Network.Classes)) {
		label := int(tr.images.Labels[picks[i].Index])
		margin := row[label] - slices.Max(slices.Concat(row[:label], row[label+1:]))
		if margin > tie {
			least++
		}
		if margin > -tie {
			most++
		}
	}
	return least, most
}

var regionNames = [...]string{engine.Weights: "weights", engine.Gradients: "gradients",
	engine.Moment1: "moment1", engine.Moment2: "moment2"}

// state returns a training session's regions, by engine.Region.
func (tr *trial) state() [][]float32 {
	state := [][]float32{tr.read(engine.Weights), tr.read(engine.Gradients), tr.read(engine.Moment1)}
	if tr.plan.Optimizer.Moments() == 2 {
		state = append(state, tr.read(engine.Moment2))
	}
	return state
}
