package main

import (
	"bytes"
	"encoding/json"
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
			path := fmt.Sprintf("%s/%d/%d.png", folder, i%2, i)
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
	for folder, heldOut := range map[string]int{"many": 30, "few": 2} {
		if got := nasgpu("eval", "--data", folder, "second").Examples; got != heldOut {
			t.Errorf("%s is scored on %d images, want the %d that were held out", folder, got, heldOut)
		}
	}
}
