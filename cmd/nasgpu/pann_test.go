package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/nasgpu/nasgpu/data"
)

func TestPANNGoesOnWithOtherImages(t *testing.T) {
	t.Chdir(t.TempDir())
	for folder, n := range map[string]int{"many": 100, "few": 10} {
		for i := range n {
			var file bytes.Buffer
			path := fmt.Sprintf("%s/%d/%d-%d.png", folder, i%2, n, i)
			_ = png.Encode(&file, data.ToImage([]byte{byte(255 * (i % 2)), byte(i), byte(n), 0}, data.Shape{H: 2, W: 2, C: 1}))
			_ = os.MkdirAll(filepath.Dir(path), 0o777)
			if err := os.WriteFile(path, file.Bytes(), 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
	nasgpu := func(args ...string) (result struct{ Examples int }) {
		t.Helper()
		var out bytes.Buffer
		ui := &console{out: &out, err: new(bytes.Buffer)}
		if err := execute(t.Context(), ui, commands(ui), append(args, "--json", "--device", "cpu")); err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		if err := json.Unmarshal(out.Bytes(), &result); err != nil {
			t.Fatal(err)
		}
		return result
	}
	nasgpu("pann", "train", "--data", "many", "--test", "30", "--out", "first")
	nasgpu("pann", "train", "--data", "few", "--from", "first", "--out", "second")
	if err := errors.Join(os.CopyFS("both", os.DirFS("few")), os.CopyFS("both", os.DirFS("many"))); err != nil {
		t.Fatal(err)
	}
	nasgpu("pann", "train", "--data", "both", "--from", "first", "--split-seed", "7", "--out", "third")
	for _, model := range []string{"second", "third"} {
		if got := nasgpu("eval", "--data", "many", model).Examples; got != 30 {
			t.Errorf("%s is scored on %d of the first images, want the 30 that were held out", model, got)
		}
	}
	if got := nasgpu("eval", "--data", "few", "second").Examples; got != 2 {
		t.Errorf("%d of the later images are scored, want the 2 that were held out", got)
	}
	if got := nasgpu("eval", "--data", "both", "first").Examples; got != 40 {
		t.Errorf("%d images of the grown folder are scored, want the 40 that were not learnt", got)
	}
}
