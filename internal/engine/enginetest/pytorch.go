package enginetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// A replay is the job of scripts/peer/replay.py, and replayed is its answer.
type replay struct {
	Architecture *arch.Network  `json:"architecture"`
	Optimizer    plan.Optimizer `json:"optimizer"`
	Smoothing    float32        `json:"smoothing"`
	ClassWeights []float32      `json:"class_weights"`
	Mean         []float32      `json:"mean"`
	Std          []float32      `json:"std"`
	Images       engine.Images  `json:"images"`
	Tensors      arch.Values    `json:"tensors"`
	Steps        []replayStep   `json:"steps"`
}

type replayStep struct {
	Rate  float32       `json:"rate"`
	Picks []engine.Pick `json:"picks"`
}

type replayed struct {
	Logits []float64 // of the first batch, before training
	Steps  []struct {
		Loss               float64
		Gradients, Tensors tensors
	}
}

// Peer checks a float32 device against PyTorch, which shares no code with the tape machine: logits,
// then the gradients and weights of three optimiser steps, on a network for each optimiser.
// PyTorch samples the picks itself, from images of another size.
// It is skipped unless NASGPU_TEST_PYTHON names an interpreter that has PyTorch.
func Peer(t *testing.T, dev engine.Device) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	for i, d := range []design{dnaLike(), inception(), baselineLike()} {
		net := d.network()
		for j, l := range net.Layers {
			if l.Op == arch.Dropout { // PyTorch draws its own masks
				net.Layers[j] = identity(l)
			}
		}
		t.Run(d.name, func(t *testing.T) {
			judge(t, engine.FP32, true, func(seed uint64) *report {
				tr := begin(t, dev, net, options(net, d.batch, uint64(i)), seed)
				defer tr.close()
				tr.restock(shape(d.input.H+3*i, d.input.W+5*i, d.input.C))
				return tr.comparePeer(python)
			})
		})
	}
}

func (tr *trial) comparePeer(python string) *report {
	o := tr.plan.Options
	job := replay{Architecture: tr.plan.Network, Optimizer: o.Optimizer, Smoothing: o.Smoothing,
		Tensors: tr.values(engine.Weights)}
	job.ClassWeights, job.Mean, job.Std, job.Images = o.ClassWeights, o.Mean, o.Std, tr.images
	for _, rate := range []float32{0.02, 0.03, 0.01} {
		job.Steps = append(job.Steps, replayStep{rate, tr.pick(o.Batch)})
	}
	want, r := tr.replay(python, job), &report{}
	r.add("logits", forward, tr.predict(job.Steps[0].Picks), want.Logits, 0)
	decay1, decay2 := 1.0, 1.0
	for i, given := range job.Steps {
		decay1, decay2 = decay1*float64(o.Optimizer.Momentum), decay2*plan.AdamBeta2
		score := tr.train(given.Picks,
			engine.Step{Rate: given.Rate, Unbias1: float32(1 / (1 - decay1)), Unbias2: float32(1 / (1 - decay2))})
		step := fmt.Sprint("step ", i+1)
		r.add(step+" loss", forward, []float64{score.Loss / float64(o.Batch)}, []float64{want.Steps[i].Loss}, 0)
		r.addTensors(step+" gradient", backward, graph.WidenAll(tr.values(engine.Gradients)), want.Steps[i].Gradients)
		r.addTensors(step+" new", backward, graph.WidenAll(tr.values(engine.Weights)), want.Steps[i].Tensors)
	}
	return r
}

func (tr *trial) replay(python string, job replay) (answer replayed) {
	input, err := json.Marshal(job)
	tr.must(err)
	_, source, _, _ := runtime.Caller(0)
	cmd := exec.CommandContext(tr.t.Context(), python,
		filepath.Join(filepath.Dir(source), "../../../scripts/peer/replay.py"))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), tr.t.Output()
	output, err := cmd.Output()
	tr.must(err)
	tr.must(json.Unmarshal(output, &answer))
	return answer
}
