package train_test

import (
	"math"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

func freshWeights(t *testing.T, d *train.Data, layers ...arch.Layer) arch.Values {
	net := arch.New("", d.Images.Shape, 2)
	net.Layers = append(layers, arch.Layer{Op: arch.Dense})
	weights, err := start(t, openCPU(t), d, train.Job{Network: net, Recipe: recipe(1, 2)}, nil).Weights()
	must(t, err)
	return weights
}

func TestWhiteningGivesUncorrelatedPairsOfOutputs(t *testing.T) {
	d, filters := halves(t, 500), 8
	stem := arch.Layer{Op: arch.Conv, Kernel: 2, Padding: new(0), Channels: filters, Init: arch.Whiten}
	weights, s := freshWeights(t, d, stem)["conv0.weight"], d.Images.Shape
	moments, patches := make([]float64, filters*filters), len(d.Train)*(s.H-1)*(s.W-1)
	for patch := range patches {
		image, y, x := d.Set.Train.Image(patch%len(d.Train)), patch/len(d.Train)/(s.W-1), patch/len(d.Train)%(s.W-1)
		out := make([]float64, filters)
		for i, w := range weights {
			row, column, c := y+i/6%2, x+i/3%2, i%3
			out[i/12] += float64(w * (float32(image[(row*s.W+column)*3+c]) - d.Mean[c]) / d.Std[c])
		}
		for i := range moments {
			moments[i] += out[i/filters] * out[i%filters] / float64(patches)
		}
	}
	for i, got := range moments {
		a, b, want := i/filters, i%filters, 0.0
		if a == b {
			want = 1
		} else if a/2 == b/2 {
			want = -1
		}
		if !(math.Abs(got-want) < 0.05) {
			t.Errorf("outputs %d and %d have the mean product %.3f, want %g", a, b, got, want)
		}
	}
}

func TestIdentityFiltersPassTheirChannel(t *testing.T) {
	weights := freshWeights(t, halves(t, 4),
		arch.Layer{Op: arch.Conv, Kernel: 3, Channels: 4, Init: arch.Identity})["conv0.weight"]
	for c, filter := range slices.Collect(slices.Chunk(weights, 27)) {
		want := make([]float32, 27)
		want[4*3+c] = 1
		if isIdentity := slices.Equal(filter, want); isIdentity != (c < 3) || slices.Max(filter) == 0 {
			t.Errorf("filter %d is %v", c, filter)
		}
	}
}

// The patches of these sets have a singular covariance, or there are hardly any.
func TestDegenerateImagesGiveFiniteModels(t *testing.T) {
	dev := openCPU(t)
	for name, pixel := range map[string]func(label, i int) byte{
		"constant":      func(int, int) byte { return 7 },
		"flat by class": func(label, _ int) byte { return byte(200 * label) },
		"equal bands":   func(label, i int) byte { return byte(i / 3 * (label + 1)) },
	} {
		for _, shape := range []data.Shape{{H: 1, W: 1, C: 1}, {H: 2, W: 1, C: 3},
			{H: 9, W: 9, C: 3}, {H: 8, W: 2048, C: 1}} {
			e := data.Examples{Labels: []int32{0, 1, 0, 1, 0, 1}}
			for i := range e.Len() * shape.Size() {
				e.Pixels = append(e.Pixels, pixel(i/shape.Size()%2, i%shape.Size()))
			}
			d := train.NewData(&data.Set{Classes: []string{"a", "b"}, Shape: shape, Train: e.Slice(0, 4), Val: e.Slice(4, 6)})
			invariance, err := train.Look(t.Context(), dev, d, 1, 0)
			must(t, err)
			j := train.Brief{Invariance: invariance, Epochs: 40}.Job(arch.Baseline(d.Images.Shape, 2, 0.25), d, false)
			run := start(t, dev, d, j, nil)
			if err := run.Train(t.Context(), train.Control{}); err != nil {
				t.Errorf("%s, %v: %v", name, shape, err)
			} else if last := run.Curve()[39]; math.IsNaN(last.ValLoss) || name == "flat by class" && last.Accuracy != 1 {
				t.Errorf("%s, %v: the last epoch is %+v", name, shape, last)
			}
		}
	}
}
