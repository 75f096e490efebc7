package pretrained_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/nlpodyssey/safetensors"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openCPU(t *testing.T) engine.Device {
	dev, err := cpu.Open(cpu.Options{Precision: engine.FP32})
	must(t, err)
	t.Cleanup(func() { must(t, dev.Close()) })
	return dev
}

// bands returns noisy images whose class is the third of them that is bright: n to train on and n to validate.
func bands(t *testing.T, shape data.Shape, n int) *train.Data {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func() (e data.Examples) {
		for i := range n {
			e.Labels = append(e.Labels, int32(i%3))
			for p := range shape.Size() {
				level := rng.IntN(120)
				if 3*p/shape.Size() == i%3 {
					level += 130
				}
				e.Pixels = append(e.Pixels, byte(level))
			}
		}
		return e
	}
	classes := []string{"top", "middle", "bottom"}
	d := train.NewData(&data.Set{Classes: classes, Shape: shape, Train: draw(), Val: draw()})
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// A stateDict holds tensors as PyTorch names and shapes them.
type stateDict map[string]safetensors.TensorView

// put adds a tensor of values that are uniform from low to high.
func (s stateDict) put(name string, low, high float64, shape ...uint64) {
	rng, size := rand.New(rand.NewPCG(uint64(len(s)), 1)), uint64(1)
	for _, n := range shape {
		size *= n
	}
	var raw []byte
	for range size {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(low+(high-low)*rng.Float64())))
	}
	s[name], _ = safetensors.NewTensorView(safetensors.F32, shape, raw)
}

// tinyResNet returns a ResNet of six layers: two stages, of 16 and 32 channels.
func tinyResNet() stateDict {
	s := stateDict{}
	convNorm := func(conv, norm string, out, in, kernel uint64) {
		spread := math.Sqrt(6 / float64(in*kernel*kernel))
		s.put(conv+".weight", -spread, spread, out, in, kernel, kernel)
		s.put(norm+".weight", 0.5, 1, out)
		s.put(norm+".bias", -0.1, 0.1, out)
		s.put(norm+".running_mean", -0.1, 0.1, out)
		s.put(norm+".running_var", 0.5, 1, out)
	}
	convNorm("conv1", "bn1", 16, 3, 7)
	for stage, channels := range []uint64{16, 32} {
		block := fmt.Sprintf("layer%d.0.", stage+1)
		convNorm(block+"conv1", block+"bn1", channels, 16, 3)
		convNorm(block+"conv2", block+"bn2", channels, channels, 3)
	}
	convNorm("layer2.0.downsample.0", "layer2.0.downsample.1", 32, 16, 1)
	return s
}

func (s stateDict) encode(t *testing.T) string {
	file, err := safetensors.Serialize(s, nil)
	must(t, err)
	return string(file)
}

// folder returns a new folder that holds the files.
func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, contents := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o666))
	}
	return dir
}

func tinyBackbone(t *testing.T) *pretrained.Backbone {
	b, err := pretrained.Load(folder(t, map[string]string{"model.safetensors": tinyResNet().encode(t)}))
	must(t, err)
	return b
}

// furthest returns the largest difference between two lists, which is NaN if either holds one.
func furthest(t *testing.T, got, want []float32) (difference float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i := range got {
		difference = max(difference, math.Abs(float64(got[i]-want[i])))
	}
	return difference
}

// inTurn deals n examples out to k folds.
func inTurn(n, k int) []int {
	folds := make([]int, n)
	for i := range folds {
		folds[i] = i % k
	}
	return folds
}
