package pretrained_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/pretrained/hub"
	"github.com/nasgpu/nasgpu/engine/train"
)

// torchLogits runs testdata/reference.py on all of d's images.
func torchLogits(t *testing.T, d *train.Data, arguments ...string) (logits []float32) {
	python := os.Getenv("NASGPU_TEST_PYTHON")
	if python == "" {
		t.Skip("NASGPU_TEST_PYTHON is not set")
	}
	images, err := json.Marshal(d.Images)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), python, append([]string{"testdata/reference.py"}, arguments...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(images), t.Output()
	output, err := cmd.Output()
	must(t, err)
	must(t, json.Unmarshal(output, &logits))
	return logits
}

func checkLogits(t *testing.T, b *pretrained.Backbone, d *train.Data, want []float32) {
	net, err := b.Network(d.Images.Shape, len(b.Classifier.Bias), pretrained.Transfer{Cut: 4})
	must(t, err)
	start, err := b.Start(3, b.Classifier)
	must(t, err)
	got, err := start.Outputs(t.Context(), openCPU(t), d, net, d.TrainVal())
	must(t, err)
	difference := furthest(t, got, want)
	t.Logf("logits differ from PyTorch's by up to %.2g", difference)
	if !(difference <= 1e-4) {
		t.Fail()
	}
	if half := len(want) / 2; furthest(t, want[:half], want[half:]) < 0.01 {
		t.Error("the logits hardly depend on the image, so they prove little")
	}
}

func TestLogitsMatchPyTorch(t *testing.T) {
	d := bands(t, data.Shape{H: 75, W: 96, C: 3}, 3) // Its maps have odd and even sides.
	for _, c := range []struct{ library, name, dtype string }{
		{"torchvision", "resnet18", "float16"},
		{"torchvision", "resnet50", "float32"},
		{"timm", "resnet26d", "bfloat16"},
		{"timm", "mobilenetv2_050", "float32"},
	} {
		t.Run(c.library+" "+c.name, func(t *testing.T) {
			dir := t.TempDir()
			want := torchLogits(t, d, c.library, c.name, c.dtype, dir)
			b, err := pretrained.Load(dir)
			must(t, err)
			if b.Name != c.name {
				t.Errorf("it is called %s", b.Name)
			}
			checkLogits(t, b, d, want)
		})
	}
}

// checkFeatures compares the features of all stages, taken in one pass, with those of a pass for each.
func checkFeatures(t *testing.T, b *pretrained.Backbone, d *train.Data) {
	all, err := b.Features(t.Context(), openCPU(t), d, d.Images.Shape, len(b.Stages), d.TrainVal())
	must(t, err)
	start, err := b.Start(3, nil)
	must(t, err)
	for i, stage := range all.Stages {
		net, err := b.Trunk(d.Images.Shape, stage.Width, pretrained.Transfer{Cut: i + 1})
		must(t, err)
		net.Append(arch.Layer{Op: arch.GlobalPool})
		want, err := start.Outputs(t.Context(), openCPU(t), d, net, d.TrainVal())
		must(t, err)
		if difference := furthest(t, stage.Values, want); !(difference <= 1e-4) {
			t.Errorf("the features of stage %d differ by %g", i+1, difference)
		}
	}
}

// This test downloads the models that NASGPU_TEST_HUB lists, unless they are in the hub's cache.
func TestPublishedLogitsMatchPyTorch(t *testing.T) {
	names := strings.Fields(os.Getenv("NASGPU_TEST_HUB"))
	if len(names) == 0 {
		t.Skip("NASGPU_TEST_HUB is not set")
	}
	d, client := bands(t, data.Shape{H: 224, W: 224, C: 3}, 2), hub.FromEnvironment()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			b, err := pretrained.Open(t.Context(), client, name)
			must(t, err)
			weights, err := client.Fetch(t.Context(), name, "model.safetensors")
			must(t, err)
			architecture, _, _ := strings.Cut(path.Base(name), ".")
			checkLogits(t, b, d, torchLogits(t, d, "folder", architecture, "float32", filepath.Dir(weights.Path)))
			checkFeatures(t, b, d) // MobileNetV2's first stage, of 24 channels, leaves a vector half full.
		})
	}
}
