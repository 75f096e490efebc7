package train_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

const side = 10

// A stroke is the pixels (y, x) of one image of a class.
type stroke func(rng *rand.Rand, class int) [][2]int

// drawn returns noisy images of strokes.
func drawn(t *testing.T, classes int, draw stroke) *train.Data {
	rng := rand.New(rand.NewPCG(1, 2))
	examples := func(n int) (e data.Examples) {
		for i := range n {
			image := make([]byte, side*side)
			for p := range image {
				image[p] = byte(rng.IntN(60))
			}
			for _, p := range draw(rng, i%classes) {
				image[p[0]*side+p[1]] = 255
			}
			e.Pixels, e.Labels = append(e.Pixels, image...), append(e.Labels, int32(i%classes))
		}
		return e
	}
	set := &data.Set{Classes: make([]string, classes), Shape: data.Shape{H: side, W: side, C: 1},
		Train: examples(300), Val: examples(500)}
	d := train.NewData(set)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// anywhere draws each class's shape, of up to 3x3 pixels, at a random place.
func anywhere(shapes ...[][2]int) stroke {
	return func(rng *rand.Rand, class int) [][2]int {
		top, left, pixels := 2+rng.IntN(side-6), 2+rng.IntN(side-6), slices.Clone(shapes[class])
		for i := range pixels {
			pixels[i][0] += top
			pixels[i][1] += left
		}
		return pixels
	}
}

func TestLookFindsWhatKeepsTheLabels(t *testing.T) {
	dot, plus := [][2]int{{1, 1}}, [][2]int{{0, 1}, {1, 0}, {1, 1}, {1, 2}, {2, 1}}
	flat, tall := [][2]int{{1, 0}, {1, 1}, {1, 2}}, [][2]int{{0, 1}, {1, 1}, {2, 1}}
	up, down := [][2]int{{1, 0}, {0, 1}, {1, 2}}, [][2]int{{0, 0}, {1, 1}, {0, 2}}
	left, right := [][2]int{{0, 1}, {1, 0}, {2, 1}}, [][2]int{{0, 0}, {1, 1}, {2, 0}}
	for name, c := range map[string]struct {
		classes int
		draw    stroke
		want    train.Invariance
	}{
		"round shapes":      {2, anywhere(dot, plus), train.Invariance{Flip: true, Turns: 4, Shift: true}},
		"bars":              {2, anywhere(flat, tall), train.Invariance{Flip: true, Turns: 2, Shift: true}},
		"up and down":       {2, anywhere(up, down), train.Invariance{Flip: true, Shift: true}},
		"left and right":    {2, anywhere(left, right), train.Invariance{Shift: true}},
		"two arrows of six": {6, anywhere(dot, plus, flat, tall, left, right), train.Invariance{Shift: true}},
		"column of a dot": {4, func(_ *rand.Rand, class int) [][2]int { return [][2]int{{2, 1 + class}} },
			train.Invariance{}},
		"noise": {2, anywhere(nil, nil), train.Invariance{Shift: true}},
	} {
		got, err := train.Look(t.Context(), openCPU(t), drawn(t, c.classes, c.draw), 1, 0)
		if err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

// The recorder answers rightly under every change, so a probe that is scored allows them all.
func TestLookTrustsNoProbeThatHardlyTrained(t *testing.T) {
	d := drawn(t, 2, anywhere(nil, nil))
	for budget, want := range map[time.Duration]train.Invariance{
		10 * time.Second: {Shift: true},
		10 * time.Minute: {Flip: true, Turns: 4, Shift: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			got, err := train.Look(t.Context(), &recorder{stepTime: 100 * time.Millisecond}, d, 1, budget)
			if err != nil || got != want {
				t.Errorf("in %v: got %+v, %v; want %+v", budget, got, err, want)
			}
		})
	}
}

func TestViewsAreKeptOnlyWhereTheyHelp(t *testing.T) {
	left, right := [][2]int{{0, 1}, {1, 0}, {2, 1}}, [][2]int{{0, 0}, {1, 1}, {2, 0}}
	d := drawn(t, 2, anywhere(left, right))
	j := train.Brief{Epochs: 5}.Job(arch.Baseline(d.Images.Shape, 2, 0.25), d, false)
	run := start(t, openCPU(t), d, j, nil)
	must(t, run.Train(t.Context(), train.Control{}))
	weights, err := run.Weights()
	must(t, err)

	// These weights tell left from right, so a mirrored view can only harm them.
	j.Weights, j.Recipe.Flip = weights, true
	if views, err := start(t, openCPU(t), d, j, nil).ChooseViews(t.Context(), 8); err != nil || views != 1 {
		t.Errorf("arrows get %d views, %v", views, err)
	}

	// Random weights err differently on each view of images whose labels no view changes.
	d = drawn(t, 2, anywhere(nil, nil))
	j = job(d, train.Recipe{Rate: 1, Schedule: train.Linear, Epochs: 1, Batch: 64, Flip: true, Turns: 4, Crop: 1})
	for most, want := range map[int]int{1: 1, 7: 2, 8: 8} {
		if views, err := start(t, openCPU(t), d, j, nil).ChooseViews(t.Context(), most); err != nil || views != want {
			t.Errorf("noise gets %d views of at most %d, want %d; %v", views, most, want, err)
		}
	}
}
