package model_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

// The very text in the docs must label files as predict does, for models of each kind of data.
func TestTheDocumentedPythonRecipe(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	docs, err := os.ReadFile("../../docs/models.md")
	must(t, err)
	recipe, dir := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(docs)[1], t.TempDir()
	if out, err := exec.Command(python, "testdata/deploy_files.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	ordinary := []string{"grey", "colour", "clear", "deep"}
	for _, c := range []struct {
		trained  string
		channels int
		given    []string
	}{
		{"grey", 1, ordinary}, {"colour", 3, ordinary}, {"clear", 4, ordinary},
		{"deep", 1, ordinary}, {"levels", 1, []string{"levels"}}, {"floats", 1, []string{"floats"}},
	} {
		set, err := data.Open(t.Context(), filepath.Join(dir, c.trained), data.Options{Shape: data.Shape{H: 36, W: 20}})
		must(t, err)
		if set.Shape.C != c.channels {
			t.Fatalf("%s has %d channels", c.trained, set.Shape.C)
		}
		net, err := arch.Parse(
			[]byte(`{"version": 2, "input": "` + set.Shape.String() + `", "classes": 3, "layers": [{"op": "dense"}]}`),
		)
		must(t, err)
		m, d := withRandomWeights(t, net), train.NewData(set)
		m.Origin, m.Mean, m.Std = set.Origin, d.Mean, d.Std
		content, err := m.ONNX()
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "model.onnx"), content, 0o600))
		must(t, m.Save(filepath.Join(dir, "model.safetensors")))

		var paths []string
		for _, kind := range c.given {
			found, _ := filepath.Glob(filepath.Join(dir, kind, "*", "*"))
			paths = append(paths, found...)
		}
		const driver = "\nimport sys; print(json.dumps([probabilities(path).tolist() for path in sys.argv[1:]]))"
		cmd := exec.Command(python, append([]string{"-c", string(recipe) + driver}, paths...)...)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		output, err := cmd.Output()
		must(t, err)
		var want [][]float64
		must(t, json.Unmarshal(regexp.MustCompile(`\[\[.*`).Find(output), &want))
		var first []float64
		for got, err := range open(t, filepath.Join(dir, "model.safetensors")).Files(t.Context(), paths...) {
			must(t, err)
			row := want[len(first)]
			first = append(first, row[0])
			for class, p := range row {
				if within := math.Abs(float64(got.Probabilities[class])-p) <= 0.006; !within {
					t.Fatalf("a model of %s gives %v for %s, but the recipe %v",
						c.trained, got.Probabilities, got.Input, row)
				}
			}
		}
		if slices.Max(first)-slices.Min(first) < 0.1 {
			t.Errorf("the outputs of %s vary too little to show a fault: %v", c.trained, first)
		}
	}
}

// The docs' second text must go on from the first to a model of integers that labels digits as well.
func TestTheDocumentedQuantisation(t *testing.T) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	docs, err := os.ReadFile("../../docs/models.md")
	must(t, err)
	texts, dir := regexp.MustCompile("(?s)```python\n(.*?)```").FindAllSubmatch(docs, -1), t.TempDir()
	content, err := open(t, "testdata/digits.safetensors").ONNX()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "model.onnx"), content, 0o600))
	digits, err := data.Open(t.Context(), data.Sample, data.Options{})
	must(t, err)
	must(t, os.Mkdir(filepath.Join(dir, "typical"), 0o700))
	for i := range 200 {
		var file bytes.Buffer
		must(t, png.Encode(&file, data.ToImage(digits.Test.Image(i), digits.Shape)))
		must(t, os.WriteFile(filepath.Join(dir, "typical", fmt.Sprint(i, ".png")), file.Bytes(), 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "a.jpg"), file.Bytes(), 0o600))
	}
	const check = `
import onnx
assert any(t.data_type == onnx.TensorProto.INT8 and len(t.dims) == 4 for t in onnx.load("int8.onnx").graph.initializer)
small = onnxruntime.InferenceSession("int8.onnx")
same = [small.run(None, prepare(p))[0].argmax() == probabilities(p).argmax() for p in Path("typical").iterdir()]
assert np.mean(same) >= 0.97, np.mean(same)
`
	cmd := exec.Command(python, "-c", string(texts[0][1])+string(texts[1][1])+check)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
