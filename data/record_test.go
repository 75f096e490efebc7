package data

import (
	"slices"
	"testing"
)

func TestWhatAModelHasLearntIsNeverHeldOutAgain(t *testing.T) {
	f := files{}.withImages(50, "a", "b")
	first := open(t, f.write(t), Options{})
	var learnt []int32
	for i := range first.Train.Len() + first.Val.Len() {
		learnt = append(learnt, int32(i))
	}
	seen := first.Record(learnt)
	if same := open(t, f.write(t), Options{Seen: seen, Seed: 9}); outline(same) != "[a b] 6x5x3 80 4 16" {
		t.Errorf("without new images it is split as %s", outline(same))
	}

	dir := f.withImages(25, "a/new", "c").write(t)
	second := open(t, dir, Options{Seen: seen, Seed: 9})
	for _, name := range slices.Concat(first.Train.Files, first.Val.Files) {
		if !slices.Contains(second.Train.Files, name) {
			t.Fatalf("%s is held out, though it was learnt from", name)
		}
	}
	for _, name := range first.Test.Files {
		if !slices.Contains(second.Test.Files, name) {
			t.Fatalf("%s has left the test split", name)
		}
	}
	if got := outline(second); got != "[a b c] 6x5x3 112 8 30" {
		t.Errorf("with 50 new images it is split as %s", got)
	}

	// The second model is scored on its own test split, and on other data without what either has learnt.
	seen = second.Record(nil)
	got, err := OpenTest(t.Context(), dir, second.Origin, second.Classes, Options{Seen: seen})
	if check(t, err); !slices.Equal(slices.Sorted(slices.Values(got.Files)),
		slices.Sorted(slices.Values(second.Test.Files))) {
		t.Errorf("it is scored on %v", got.Files)
	}
	got, err = OpenTest(t.Context(), f.withImages(1, "b/newer").write(t), second.Origin, second.Classes,
		Options{Seen: seen})
	if check(t, err); got.Len() != 20+50+1 {
		t.Errorf("other data is scored on %d images", got.Len())
	}
}
