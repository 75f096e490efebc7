package pann

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// numbered returns rows whose one input is their number.
func numbered(numbers []int32) *Examples {
	x := &Examples{Inputs: 1, Outputs: 3}
	for _, number := range numbers {
		x.Values, x.Labels = append(x.Values, float64(number)), append(x.Labels, number%3)
	}
	return x
}

func reloaded(t *testing.T, s *Schema) *Schema {
	t.Helper()
	loaded := new(Schema)
	must(0, json.Unmarshal(must(json.Marshal(s))(t), loaded))(t)
	return loaded
}

func TestNoLearntRowIsEverScored(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 20 {
		s, learnt := new(Schema), map[float64]bool{}
		var tables []*Examples
		for range 5 {
			numbers := rowRange(600)
			shuffle(r, numbers)
			tables = append(tables, numbered(numbers[:50+r.IntN(100)]))
			x := tables[r.IntN(len(tables))]
			o := SplitOptions{Seed: r.Uint64(), ForceSeed: true}
			if r.IntN(2) == 0 {
				o.Test = new(1 + r.IntN(40))
			}
			train, test, _, err := s.Split(x, o)
			must(0, err)(t)
			for _, v := range train.Values {
				learnt[v] = true
			}
			if test != nil && slices.ContainsFunc(test.Values, func(v float64) bool { return learnt[v] }) {
				t.Fatal("a learnt row is held out")
			}
			s = reloaded(t, s)
			for _, x := range tables {
				want := slices.DeleteFunc(slices.Clone(x.Values), func(v float64) bool { return learnt[v] })
				got, which, err := s.TestRows(x)
				if err != nil || len(want) > 0 && !slices.Equal(got.Values, want) {
					t.Fatalf("scored on %d rows, %s (%v); want %d", got.Len(), which, err, len(want))
				}
			}
		}
	}
}

func TestAGrownTableHoldsOutAFifthOfItsNewRows(t *testing.T) {
	for _, first := range []int{0, 20, 50} {
		var s Schema
		_, _, _, err := s.Split(numbered(rowRange(100)), SplitOptions{Test: &first})
		must(0, err)(t)
		if _, test, _, err := s.Split(numbered(rowRange(130)), SplitOptions{}); err != nil || test.Len() != first+6 {
			t.Errorf("after %d, %d are held out (%v)", first, test.Len(), err)
		}
	}
}

func TestRowsThatMustRepeatAreCounted(t *testing.T) {
	repeating := func(rows int) *Examples {
		numbers := rowRange(rows)
		for i := range numbers {
			numbers[i] %= 6
		}
		return numbered(numbers)
	}
	s := new(Schema)
	_, _, _, err := s.Split(repeating(300), SplitOptions{})
	must(0, err)(t)
	s = reloaded(t, s)
	for rows, want := range map[int]int{300: 60, 400: 160, 90: 90} { // the same, grown, and other data
		if test, _, err := s.TestRows(repeating(rows)); err != nil || test.Len() != want {
			t.Errorf("%d of %d rows are scored, not %d (%v)", test.Len(), rows, want, err)
		}
	}
	if _, test, _, err := s.Split(repeating(400), SplitOptions{}); err != nil || test.Len() != 80 {
		t.Errorf("%d rows are held out (%v)", test.Len(), err)
	}
}

func TestAModelWithoutHashesSaysSo(t *testing.T) {
	x := numbered(rowRange(100))
	s := Schema{HeldOut: []HoldOut{{Hash: x.hash(), Test: 20, Grouped: true}}}
	_, _, notes, err := s.Split(numbered(rowRange(130)), SplitOptions{})
	if err != nil || !strings.Contains(strings.Join(notes, ""), "may flatter") {
		t.Errorf("got %q, %v", notes, err)
	}
}

// The text is the varints 1, 0 and 299 in base64.
func TestRowHashesKeepTheirFormat(t *testing.T) {
	var hashes rowHashes
	if err := hashes.UnmarshalText([]byte("AQCrAg==")); err != nil || !slices.Equal(hashes, rowHashes{1, 1, 300}) {
		t.Errorf("got %v, %v", hashes, err)
	}
	if hashes.UnmarshalText([]byte("qw==")) == nil {
		t.Error("half a varint was read")
	}
}
