package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/engine/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestChangedLabelsComeFirst(t *testing.T) {
	const images, changed = 1500, 30
	digits := must(data.Open(t.Context(), data.Sample, data.Options{Shape: data.Shape{H: 14, W: 14}}))
	examples, rng := data.Join(digits.Train.Slice(0, images)), rand.New(rand.NewPCG(1, 2))
	truth := map[string]string{}
	for _, i := range rng.Perm(images)[:changed] {
		truth[fmt.Sprintf("digits[%d]", i)] = digits.Classes[examples.Labels[i]]
		examples.Labels[i] = (examples.Labels[i] + 1 + rng.Int32N(9)) % 10
	}
	dev := must(cpu.Open(cpu.Options{}))
	defer dev.Close()
	d := train.NewData(must(data.New(t.Context(), "digits", digits.Shape, digits.Classes, examples, data.Options{})))
	defer d.Close()
	suspects := must(Run(t.Context(), dev, d, Options{Seed: 1, Brief: train.Brief{Width: 0.25}}))
	first := suspects[:images*3/100]
	found := len(slices.DeleteFunc(first, func(s Suspect) bool { return truth[s.Input] != s.Suggested }))
	if found < changed*8/10 {
		t.Errorf("the first 3%% of rows give the true label of %d of %d changed images", found, changed)
	}
}

func TestNoFoldPartsAGroup(t *testing.T) {
	labels := []int32{0, 0, 0, 1, 0, 1, 1, 0}
	d := &train.Data{Set: &data.Set{Classes: []string{"a", "b"}, Groups: []int32{0, 0, 1, 1, 2, 3}}}
	d.Images.Labels = labels
	if got := fmt.Sprint(stratifiedFolds(d)); got != "[[0 1 7] [2 3 5] [4 6]]" {
		t.Errorf("the folds are %s", got)
	}
}
