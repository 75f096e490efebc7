package model_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
)

// everyLayer has each kind of layer, pools that pad unevenly or skip cells, a dense
// layer over a map, layers after a dense one, and names that ONNX's ends have too.
const everyLayer = `{"version": 3, "input": "13x10x3", "classes": 3, "layers": [
	{"op": "conv", "kernel": 5, "channels": 6, "name": "image"},
	{"op": "batchnorm"}, {"op": "relu", "name": "a"},
	{"op": "maxpool", "kernel": 3, "stride": 2, "name": "b"},
	{"op": "avgpool", "kernel": 2, "stride": 2, "name": "c", "from": ["a"]},
	{"op": "conv", "kernel": 1, "stride": 2, "channels": 6, "name": "d", "from": ["image"]},
	{"op": "add", "from": ["b", "c", "d"], "name": "e"},
	{"op": "depthwise", "kernel": 3}, {"op": "conv", "kernel": 3, "channels": 9, "groups": 3, "name": "l"},
	{"op": "add", "from": ["l", "l", "l", "l", "l", "l", "l", "l"]}, {"op": "relu6"},
	{"op": "avgpool", "kernel": 4, "name": "f"},
	{"op": "conv", "kernel": 11, "channels": 2, "name": "g"},
	{"op": "concat", "from": ["g", "e", "f"], "name": "h"},
	{"op": "maxpool", "kernel": 2, "stride": 3}, {"op": "dropout", "rate": 0.5},
	{"op": "dense", "channels": 17}, {"op": "batchnorm", "name": "i"},
	{"op": "globalpool", "from": ["h"], "name": "j"},
	{"op": "conv", "kernel": 4, "stride": 2, "padding": 1, "channels": 17, "from": ["a"]}, {"op": "silu"},
	{"op": "avgpool", "kernel": 3, "padding": 1}, {"op": "maxpool", "kernel": 2, "stride": 2, "padding": 0},
	{"op": "globalmax", "name": "k"},
	{"op": "add", "from": ["i", "j", "k"]},
	{"op": "dense", "name": "probabilities"}]}`

// randomModel returns everyLayer with weights that keep its probabilities away from 0 and 1.
func randomModel(t *testing.T) *model.Model {
	net, err := arch.Parse([]byte(everyLayer))
	must(t, err)
	return withRandomWeights(t, net)
}

func withRandomWeights(t *testing.T, net *arch.Network) *model.Model {
	nodes, err := net.Resolve()
	must(t, err)
	m := &model.Model{
		Network: net, Labels: []string{"10", "=5", `né, "0"`}, Weights: arch.Values{},
		Mean: []float32{100, 120, 140}, Std: []float32{50, 60, 70},
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, tensor := range nodes.Tensors() {
		for range tensor.Len() {
			v := 0.7 * rng.NormFloat64() / math.Sqrt(float64(tensor.Len()/tensor.Dims[0]))
			if tensor.Role == arch.Variance {
				v = 0.5 + rng.Float64()
			}
			m.Weights[tensor.Name] = append(m.Weights[tensor.Name], float32(v))
		}
	}
	return m
}

func TestONNXRuntimeAndSafetensorsAgree(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	m := randomModel(t)
	for _, op := range arch.Ops() {
		if !slices.ContainsFunc(m.Network.Layers, func(l arch.Layer) bool { return l.Op == op }) {
			t.Errorf("the network lacks a %s", op)
		}
	}
	t.Run("one view", func(t *testing.T) { compareWithONNX(t, python, m) })

	m = withRandomWeights(t, m.Network.Fit(arch.Shape{H: 12, W: 12, C: 3}, 3, 1))
	m.Training.Recipe = train.Recipe{Flip: true, Turns: 4, Crop: 8}
	if views := m.SetViews(19); views != 19 { // not whole sets of symmetries, whose mean would hide one taken for another
		t.Fatalf("%d views", views)
	}
	m.Calibration = train.Calibration{Scale: 1.7, Offsets: []float32{0.5, 0, -0.3}}
	t.Run("many views, calibrated", func(t *testing.T) { compareWithONNX(t, python, m) })
}

func compareWithONNX(t *testing.T, python string, m *model.Model) {
	stem := filepath.Join(t.TempDir(), "model")
	content, err := m.ONNX()
	must(t, err)
	must(t, os.WriteFile(stem+".onnx", content, 0o600))
	must(t, m.Save(stem+".safetensors"))

	const images = 270 // a full batch and a part
	rng, pixels, numbers := rand.New(rand.NewPCG(3, 4)), []byte{}, []int{}
	for range images * m.Network.Input.Size() {
		v := rng.IntN(256)
		pixels, numbers = append(pixels, byte(v)), append(numbers, v)
	}
	input, err := json.Marshal(numbers)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), python, "testdata/run_onnx.py", stem)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	must(t, err)
	var want struct {
		Probabilities [][]float64
		Labels        [][]string
		Weights       arch.Values
	}
	must(t, json.Unmarshal(output, &want))
	if !reflect.DeepEqual(want.Labels, [][]string{m.Labels, m.Labels}) || !reflect.DeepEqual(want.Weights, m.Weights) {
		t.Errorf("Python read the labels %q, or other weights", want.Labels)
	}

	got, err := open(t, stem+".safetensors").Pixels(t.Context(), pixels)
	must(t, err)
	var first []float64
	for i, row := range want.Probabilities {
		for class, p := range row {
			if within := math.Abs(float64(got[i].Probabilities[class])-p) <= 1e-5; !within {
				t.Fatalf("image %d: %v, but ONNX Runtime gives %v", i, got[i].Probabilities, row)
			}
		}
		first = append(first, row[0])
	}
	if len(first) != images || slices.Max(first)-slices.Min(first) < 0.005 {
		t.Errorf("the outputs vary too little to show a fault: %v", first)
	}
}
