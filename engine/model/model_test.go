package model_test

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *model.Predictor {
	t.Helper()
	p, err := model.Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func TestSaveAndLoad(t *testing.T) {
	m, dir := randomModel(t), t.TempDir()
	path := filepath.Join(dir, "model")
	must(t, m.Save(path))
	m.Weights["image.weight"] = nil
	if err := m.Save(path); err == nil {
		t.Error("a model without all its weights was saved")
	}
	loaded, err := model.Load(path)
	must(t, err)
	if files, _ := os.ReadDir(dir); !reflect.DeepEqual(loaded, randomModel(t)) || len(files) != 1 {
		t.Errorf("loaded %+v from among %v", loaded, files)
	}
}

// Never make testdata/digits.safetensors again: it stands for the files that users have.
func TestVersion1StillOpens(t *testing.T) {
	p := open(t, "testdata/digits.safetensors")
	set, err := data.OpenTest(t.Context(), data.Sample, p.Origin, p.Labels, data.Options{})
	must(t, err)
	e, err := p.Evaluate(t.Context(), set.Examples)
	must(t, err)
	if e.Accuracy != p.Training.TestAccuracy || e.Accuracy < 0.9 || len(e.Answers) != 1000 {
		t.Errorf("accuracy %g on %d images, but the file says %g", e.Accuracy, len(e.Answers), p.Training.TestAccuracy)
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	good, err := randomModel(t).Encode()
	must(t, err)
	good = bytes.Replace(good, []byte(`"crc32"`), []byte(`"other"`), 1) // or the checksum would refuse each edit
	edit := func(from, to string) []byte { return bytes.Replace(good, []byte(from), []byte(to), 1) }
	for _, c := range []struct {
		content []byte
		want    string
	}{
		{nil, "empty"},
		{good[:200], "truncated"},
		{good[:len(good)-1], "truncated"},
		{[]byte("\x89PNG\r\n\x1a\n and so on"), "not a nasgpu model"},
		{edit(`"format":"nasgpu"`, `"format":"others"`), "another program"},
		{edit(`"kind":"image"`, `"kind":"sound"`), `its kind is "sound"`},
		{edit(`"version":"4"`, `"version":"5"`), "upgrade nasgpu"},
		{edit(`\"version\":3`, `\"version\":4`), "upgrade nasgpu"},
		{edit(`\"classes\":3`, `\"classes\":4`), "3 labels for 4 classes"},
		{edit(`[50,`, `[-5,`), "positive deviation"},
		{edit(`\"kernel\":5`, `\"kernel\":3`), `"image.weight" has shape [6 5 5 3]`},
		{edit(`"g.weight"`, `"z.weight"`), `"g.weight" is missing`},
		{append(slices.Clone(good[:len(good)-2]), 0xc0, 0x7f), "not finite"},
	} {
		path := filepath.Join(t.TempDir(), "bad")
		must(t, os.WriteFile(path, c.content, 0o600))
		if _, err := model.Load(path); err == nil || !strings.Contains(err.Error(), c.want) ||
			!strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestNoDamagedHeaderPanics(t *testing.T) {
	good, err := randomModel(t).Encode()
	must(t, err)
	good = bytes.Replace(good, []byte(`"crc32"`), []byte(`"other"`), 1) // as in files without a checksum
	refused := 0
	for i := 0; i < bytes.Index(good, []byte("]}}")); i += 3 {
		bad := slices.Clone(good)
		bad[i] = "09-\"]}x"[i%7]
		if _, err := model.Decode(bad); err != nil {
			refused++
		}
	}
	if refused < 100 {
		t.Errorf("only %d damaged files were refused", refused)
	}
}

func TestDamagedWeightsGiveNoLabel(t *testing.T) {
	p := open(t, "testdata/digits.safetensors")
	for _, values := range p.Weights {
		values[0] = float32(math.NaN())
	}
	if got, err := p.Image(t.Context(), image.NewGray(image.Rect(0, 0, 9, 9))); err == nil {
		t.Errorf("got %+v", got)
	}
}

func TestFilesGoOnPastBadOnes(t *testing.T) {
	p, dir := open(t, "testdata/digits.safetensors"), t.TempDir()
	set, err := data.Open(t.Context(), data.Sample, data.Options{})
	must(t, err)
	for i, name := range []string{"a.png", "c.PNG", ".hidden.png"} {
		var file bytes.Buffer
		must(t, png.Encode(&file, data.ToImage(set.Test.Image(i), set.Shape)))
		must(t, os.WriteFile(filepath.Join(dir, name), file.Bytes(), 0o600))
	}
	must(t, os.WriteFile(filepath.Join(dir, "b.png"), []byte("text"), 0o600))
	want, err := p.Pixels(t.Context(), set.Test.Slice(0, 2).Pixels)
	must(t, err)

	const repeats = 400 // more than one group of files
	paths := append([]string{filepath.Join(dir, "a.png"), filepath.Join(dir, "missing")},
		slices.Repeat([]string{dir}, repeats)...)
	var got []string
	for prediction, err := range p.Files(t.Context(), paths...) {
		if bad, ok := errors.AsType[*model.FileError](err); ok {
			got = append(got, "bad "+filepath.Base(bad.Path))
			continue
		}
		must(t, err)
		got = append(got, filepath.Base(prediction.Input)+" "+prediction.Label)
	}
	folder := []string{"a.png " + want[0].Label, "bad b.png", "c.PNG " + want[1].Label}
	if !slices.Equal(got, append([]string{folder[0], "bad missing"}, slices.Repeat(folder, repeats)...)) {
		t.Errorf("got %d answers, starting %q", len(got), got[:5])
	}
}
