package graph_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// everyLayer has each op, strides, fan-out, a repeated operand and an add of adds.
const everyLayer = `{"version": 2, "input": "5x4x2", "classes": 3, "layers": [
	{"op": "conv", "kernel": 2, "padding": 1, "channels": 2, "frozen": true}, {"op": "batchnorm", "frozen": true},
	{"name": "a", "op": "conv", "kernel": 3, "channels": 3},
	{"op": "batchnorm"}, {"name": "b", "op": "relu"},
	{"name": "c", "op": "avgpool", "kernel": 2},
	{"name": "d", "op": "add", "from": ["a", "c", "c"]},
	{"name": "e", "op": "add", "from": ["d", "b"]},
	{"name": "f", "op": "conv", "kernel": 5, "stride": 2, "channels": 1},
	{"op": "batchnorm"}, {"name": "g", "op": "dropout", "rate": 0.3},
	{"name": "h", "op": "maxpool", "kernel": 3, "stride": 2, "from": ["d"]},
	{"name": "i", "op": "concat", "from": ["g", "h", "f"]},
	{"op": "depthwise", "kernel": 3}, {"op": "conv", "kernel": 1, "channels": 10, "groups": 5}, {"op": "relu6"},
	{"name": "j", "op": "dense", "channels": 5},
	{"name": "k", "op": "globalpool", "from": ["i"]},
	{"name": "l", "op": "globalmax", "from": ["i"]},
	{"op": "add", "from": ["j", "k", "l"]}, {"op": "silu"}, {"op": "dense"}]}`

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	net, err := arch.Parse([]byte(everyLayer))
	if err != nil {
		t.Fatal(err)
	}
	layers, err := net.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = rng.NormFloat64() / 2
		}
		return values
	}
	tensors := map[string][]float64{}
	for _, tensor := range layers.Tensors() {
		tensors[tensor.Name] = draw(tensor.Len())
	}
	tensors["batchnorm1.variance"] = []float64{0.5, 2}
	for _, op := range arch.Ops() {
		if !slices.ContainsFunc(net.Layers, func(l arch.Layer) bool { return l.Op == op }) {
			t.Errorf("the network lacks a %s", op)
		}
	}
	for _, targets := range [][]float64{{0, 0, 1, 0.7, 0.2, 0.1, 0.5, 2, 0}, {0, 1, 0}} {
		batch := len(targets) / net.Classes
		images := draw(batch * net.Input.Size())
		run := func() *graph.Result {
			r, err := graph.Reference(layers, graph.Options{Batch: batch, Training: true, Seed: 7}, tensors, images, targets)
			if err != nil {
				t.Fatal(err)
			}
			return r
		}
		gradients := run().Gradients
		for _, tensor := range layers.Tensors() {
			values := tensors[tensor.Name]
			for trial := 0; trial < 6 && tensor.Trained; trial++ {
				const h = 1e-6
				i := rng.IntN(len(values))
				values[i] += h
				above := run().Loss
				values[i] -= 2 * h
				want := (above - run().Loss) / (2 * h)
				values[i] += h
				if got := gradients[tensor.Name][i]; !(math.Abs(got-want) <= 1e-7+1e-5*math.Abs(want)) {
					t.Errorf("batch %d, %s[%d]: gradient %g, finite difference %g", batch, tensor.Name, i, got, want)
				}
			}
		}
	}
}

func TestAnUnknownOpIsAnError(t *testing.T) {
	net := arch.New("", arch.Shape{H: 1, W: 1, C: 1}, 2)
	net.Append(arch.Layer{Op: arch.ReLU})
	net.Append(arch.Layer{Op: arch.Dense})
	layers, err := net.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	layers[1].Op = "half-added"
	tensors := map[string][]float64{"dense1.weight": {1, 2}, "dense1.bias": {0, 0}}
	_, err = graph.Reference(layers, graph.Options{Batch: 1}, tensors, []float64{1}, nil)
	if err == nil || !strings.Contains(err.Error(), `cannot compute "half-added"`) {
		t.Errorf("got %v", err)
	}
}
