package train_test

import (
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
)

func TestMoreWorkNeverBuysLess(t *testing.T) {
	for _, examples := range []int{4, 300, 5000} {
		d := halves(t, examples)
		var sides []int
		var widths []float64
		for work := 1e6; work < 1e18; work *= 3 {
			for _, wide := range []bool{false, true} {
				b := train.Brief{Work: work, Wide: wide, Invariance: train.Invariance{Flip: true, Turns: 4, Shift: true}}
				j := b.Job(arch.Baseline(d.Images.Shape, 2, b.BaselineWidth(d.Set)), d, false)
				must(t, j.Recipe.Check())
			}
			b := train.Brief{Work: work}
			sides, widths = append(sides, b.Side(examples)), append(widths, b.BaselineWidth(d.Set))
		}
		if !slices.IsSorted(sides) || !slices.IsSorted(widths) || sides[0] == slices.Max(sides) ||
			widths[0] == slices.Max(widths) {
			t.Errorf("%d images: sides %v, widths %v", examples, sides, widths)
		}
	}
}

func TestABudgetLearnsFromValidationImagesButNeverScoresThem(t *testing.T) {
	d := drawn(t, 2, anywhere(nil, nil))
	net := arch.Baseline(d.Images.Shape, 2, 1)
	for _, c := range []struct {
		work    float64
		keepVal bool
		held    int
	}{{0, false, 500}, {1e12, true, 500}, {1e12, false, 50}} {
		j := train.Brief{Work: c.work}.Job(net, d, c.keepVal)
		all := slices.Sorted(slices.Values(slices.Concat(j.Examples, j.Val)))
		if len(j.Val) != c.held || d.HeldOut(j).Len() != c.held || !slices.Equal(all, d.TrainVal()) {
			t.Errorf("%+v: %d images to learn from, %d to validate on, %d held out", c,
				len(j.Examples), len(j.Val), d.HeldOut(j).Len())
		}
	}
}
