package graph_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/graph"
)

// everyLayer has each op, strides, fan-out, a repeated operand and an add of adds.
const everyLayer = `{"version": 1, "input": "5x4x2", "classes": 3, "layers": [
	{"name": "a", "op": "conv", "kernel": 3, "channels": 3},
	{"op": "batchnorm"}, {"name": "b", "op": "relu"},
	{"name": "c", "op": "avgpool", "kernel": 2},
	{"name": "d", "op": "add", "from": ["a", "c", "c"]},
	{"name": "e", "op": "add", "from": ["d", "b"]},
	{"name": "f", "op": "conv", "kernel": 5, "stride": 2, "channels": 1},
	{"op": "batchnorm"}, {"name": "g", "op": "dropout", "rate": 0.3},
	{"name": "h", "op": "maxpool", "kernel": 3, "stride": 2, "from": ["d"]},
	{"name": "i", "op": "concat", "from": ["g", "h", "f"]},
	{"name": "j", "op": "dense", "channels": 5},
	{"name": "k", "op": "globalpool", "from": ["i"]},
	{"op": "add", "from": ["j", "k"]}, {"op": "dense"}]}`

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
	for _, labels := range [][]int32{{2, 0, 1}, {1}} {
		images := draw(len(labels) * net.Input.Size())
		run := func() *graph.Result {
			r, err := graph.Reference(layers, graph.Options{Batch: len(labels), Training: true, Smoothing: 0.1, Seed: 7}, tensors, images, labels)
			if err != nil {
				t.Fatal(err)
			}
			return r
		}
		gradients := run().Gradients
		for _, tensor := range layers.Tensors() {
			values := tensors[tensor.Name]
			for trial := 0; trial < 6 && tensor.Role.Trained(); trial++ {
				const h = 1e-6
				i := rng.IntN(len(values))
				values[i] += h
				above := run().Loss
				values[i] -= 2 * h
				want := (above - run().Loss) / (2 * h)
				values[i] += h
				if got := gradients[tensor.Name][i]; !(math.Abs(got-want) <= 1e-7+1e-5*math.Abs(want)) {
					t.Errorf("batch %d, %s[%d]: gradient %g, finite difference %g", len(labels), tensor.Name, i, got, want)
				}
			}
		}
	}
}
