package data

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// numbered returns examples whose two pixels spell ids[i], with a label that follows from it.
func numbered(ids []int, label func(id int) int) (e Examples) {
	for _, id := range ids {
		e.Pixels, e.Labels = append(e.Pixels, byte(id), byte(id>>8)), append(e.Labels, int32(label(id)))
	}
	return e
}

func upTo(n int) (ids []int) {
	for id := range n {
		ids = append(ids, id)
	}
	return ids
}

func TestSplitsKeepEveryExampleAndPartNoDuplicates(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ids := append(upTo(9), rapid.SliceOf(rapid.IntRange(0, 60)).Draw(r, "ids")...)
		o := Options{Seed: rapid.Uint64().Draw(r, "seed")}
		split := func(ids []int) *Set {
			set, err := New(t.Context(), "", Shape{H: 1, W: 2, C: 1}, []string{"a", "b", "c"},
				numbered(ids, func(id int) int { return id % 3 }), o)
			if err != nil {
				r.Fatal(err)
			}
			return set
		}
		set, home := split(ids), map[int]int{}
		var got []int
		for part, e := range []Examples{set.Train, set.Val, set.Test} {
			for i, label := range e.Labels {
				id := int(e.Image(i)[0])
				if other, seen := home[id]; seen && other != part || int(label) != id%3 {
					r.Fatalf("image %d has label %d in split %d, and is in split %d", id, label, part, other)
				}
				home[id], got = part, append(got, id)
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(ids))) ||
			len(set.Duplicates) != len(ids)-len(home) {
			r.Fatalf("the splits hold %v, with %d duplicates", got, len(set.Duplicates))
		}
		if slices.Contains(set.Counts(set.Train), 0) {
			r.Fatalf("a class is not trained: %v", set.Counts(set.Train))
		}
		if other := split(rapid.Permutation(ids).Draw(r, "order")); !other.Origin.Equal(set.Origin) ||
			!bytes.Equal(other.All().Pixels, set.All().Pixels) {
			r.Fatal("the order of the examples changed the split")
		}
	})
}

func TestSplitsAreStratifiedAndSeeded(t *testing.T) {
	e := numbered(upTo(2000),
		func(id int) int { return int(math.Log10(float64(max(id, 1)))) }) // 10, 90, 900 and 1,000 of them
	split := func(o Options) *Set {
		set, err := New(t.Context(), "", Shape{H: 1, W: 2, C: 1}, []string{"a", "b", "c", "d"}, e, o)
		check(t, err)
		return set
	}
	set := split(Options{Test: 1000, Val: 5000, ValShare: 0.2})
	if got := fmt.Sprint(set.Counts(set.Train), set.Counts(set.Val),
		set.Counts(set.Test)); got != "[4 36 360 400] [1 9 90 100] [5 45 450 500]" {
		t.Errorf("the splits have %s", got)
	}
	if again := split(set.Origin.Options()); !reflect.DeepEqual(again.All(), set.All()) {
		t.Error("the origin does not give the same splits")
	}
	if other := split(Options{Test: 1000, Seed: 1}); bytes.Equal(other.Test.Pixels, set.Test.Pixels) ||
		other.Origin.Hash != set.Origin.Hash {
		t.Error("the seed must change the split and not the hash")
	}
	if other := split(Options{Test: 1000, Val: 10}); !bytes.Equal(other.Test.Pixels, set.Test.Pixels) {
		t.Error("the size of the validation split changed the test split")
	}
}

// Models store an Origin. If this test fails, they would be scored on images they were trained on: raise originVersion.
func TestStoredOriginsStayValid(t *testing.T) {
	for version := 1; version <= originVersion; version++ {
		set := open(t, Sample, Options{Version: version})
		origin, err := json.Marshal(set.Origin)
		check(t, err)
		want := fmt.Sprintf(`{"version":%d,"hash":"717ddad7389d6318da64feccbc27f5d3b7e9e6e195b34e98b9f6d42a8155c809",`+
			`"shape":{"h":28,"w":28,"c":1},"seed":0,"val":1000,"test":0} [1 5 5 5 0 0 4 1 6 5 3 2]`, version)
		if got := fmt.Sprint(string(origin), " ", set.Val.Labels[:12]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestGivenSplitsLoseTheirLeaks(t *testing.T) {
	f := files{}.withImages(4, "train/a", "train/b", "val/a", "test/b")
	f["train/a/leak.png"], f["val/a/leak.png"] = f["test/b/0.png"], append(
		f["test/b/1.png"],
		"another file of the same pixels"...)
	set := open(t, f.write(t), Options{})
	want := []Duplicate{
		{"val/a/leak.png", "test/b/1.png", true, true},
		{"train/a/leak.png", "test/b/0.png", true, true},
	}
	if got := outline(set); got != "[a b] 6x5x3 8 4 4" || !slices.Equal(set.Duplicates, want) {
		t.Errorf("got %s with %v", got, set.Duplicates)
	}
}

func TestOpenTest(t *testing.T) {
	f := files{}.withImages(10, "a", "b", "c")
	trained := open(t, f.write(t), Options{Shape: Shape{H: 4, W: 4, C: 1}, Seed: 7, Test: 9})
	score := func(f files, which string) *TestSet {
		t.Helper()
		got, err := OpenTest(t.Context(), f.write(t), trained.Origin, trained.Classes, Options{})
		check(t, err)
		if !strings.Contains(got.Which, which) || len(got.Pixels) != got.Len()*16 {
			t.Errorf("scored on %d bytes of %s, want %s", len(got.Pixels), got.Which, which)
		}
		return got
	}
	if got := score(f, "held out"); !reflect.DeepEqual(got.Examples, trained.Test) {
		t.Errorf("a copy of the training data gives %v, want %v", got.Files, trained.Test.Files)
	}
	for folders, which := range map[string]string{"c": "all of", "C": "all of",
		"test/c": "all of", "train/c test/c": "test split", "train/c val/c": "test split"} {
		if got := score(files{}.withImages(2, strings.Fields(folders)...), which); !slices.Equal(got.Labels,
			[]int32{2, 2}) {
			t.Errorf("%s has labels %v", folders, got.Labels)
		}
	}
	if _, err := OpenTest(t.Context(), files{}.withImages(1, "d").write(t), trained.Origin, trained.Classes,
		Options{}); err == nil ||
		!strings.Contains(err.Error(), `no class "d"`) {
		t.Errorf("a new class gave %v", err)
	}
}

func TestEarlierDataIsSplitAsBefore(t *testing.T) {
	dir, small := files{}.withImages(10, "a", "b").write(t), files{}.withImages(3, "a", "b").write(t)
	first := open(t, dir, Options{Seed: 7, Test: 9})
	o := Options{Seed: 8, Earlier: []Origin{first.Origin}}
	if again := open(t, dir, o); !again.Origin.Equal(first.Origin) || !reflect.DeepEqual(again.Test, first.Test) {
		t.Errorf("the same data is split as %+v, want %+v", again.Origin, first.Origin)
	}
	second := open(t, small, o)
	if want := open(t, small, Options{Seed: 8}); !second.Origin.Equal(want.Origin) {
		t.Errorf("other data is split as %+v, want %+v", second.Origin, want.Origin)
	}
	got, err := OpenTest(t.Context(), dir, second.Origin, first.Classes, o)
	if err != nil || !reflect.DeepEqual(got.Examples, first.Test) {
		t.Errorf("got %+v, %v; want the images that were held out at first", got, err)
	}
}

func TestEncodeAndAll(t *testing.T) {
	set := open(t, idxFiles().write(t), Options{})
	set.ids, set.where = nil, locations{} // Only a coordinator needs them.
	segments, err := set.Encode()
	check(t, err)
	wire := bytes.NewBuffer(bytes.Join(segments, nil))
	got, err := Decode(bytes.NewReader(wire.Bytes()))
	if err != nil || !reflect.DeepEqual(got, set) || &got.All().Pixels[0] != &got.Train.Pixels[0] {
		t.Errorf("got %+v, %v; want %+v in one array", got, err, set)
	}
	for want, content := range map[string]string{
		"cut short":      wire.String()[:wire.Len()-1],
		"newer nasgpu":   strings.Replace(wire.String(), `"Version":2`, `"Version":3`, 1),
		"not an encoded": strings.Replace(wire.String(), `"Labels":[`, `"Labels":[3,`, 1),
	} {
		if _, err := Decode(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	set.Train = set.Train.Slice(0, 2)
	if all := set.All(); all.Len() != 7 || !bytes.Equal(all.Image(2), set.Val.Image(0)) {
		t.Errorf("All ignores a shortened split: %v", all)
	}
}
