package pann

import (
	"hash/maphash"
	"math"
)

// duplicates sorts the rows of a set into groups with equal inputs. A group must stay in one split,
// or a model would be tested on rows that it has learnt by heart.
type duplicates struct {
	first     []int32 // for each row, the first row of its group
	groups    int
	ungrouped bool // equal rows were not grouped
}

// findDuplicates groups the rows of x, whatever their labels: were those part of the key, a held-out row
// would meet only the opposite answer in training. If equal rows are unavoidable, each row is its own group.
func findDuplicates(x *Examples) duplicates {
	r := equalRows(x)
	if r.groups < x.Len() && fewCombinations(x) {
		return noDuplicates(x.Len())
	}
	return r
}

func noDuplicates(rows int) duplicates {
	return duplicates{first: rowRange(rows), groups: rows, ungrouped: true}
}

func equalRows(x *Examples) duplicates {
	first, seen, seed := make([]int32, x.Len()), make(map[uint64]int32, x.Len()), maphash.MakeSeed()
	for row := range first {
		var key uint64
		if x.Bytes != nil {
			key = maphash.Bytes(seed, x.Bytes[row*x.Inputs:][:x.Inputs])
		} else {
			key = x.inputDigest(row)
		}
		earlier, ok := seen[key]
		if !ok {
			earlier, seen[key] = int32(row), int32(row)
		}
		first[row] = earlier
	}
	return duplicates{first: first, groups: len(seen)}
}

// inputDigest identifies the inputs of a row. Saved models depend on it.
func (x *Examples) inputDigest(row int) (digest uint64) {
	for input := range x.Inputs {
		digest = splitMix(digest + 1 + canonicalBits(x.value(row, input)))
	}
	return digest
}

// canonicalBits is the same for 0 and -0, and for every NaN.
func canonicalBits(v float64) uint64 {
	switch {
	case v == 0:
		return 0
	case math.IsNaN(v):
		return math.MaxUint64
	}
	return math.Float64bits(v)
}

// fewCombinations reports whether all inputs are categories, with at least two rows for each combination of them.
// Equal rows are then separate observations, and new rows will equal them too.
func fewCombinations(x *Examples) bool {
	const maxLevels = 32 // of a numeric input that counts as a category
	combinations := 1
	for i := range x.Inputs {
		text, levels := x.Categories != nil && x.Categories[i] > 0, map[uint64]bool{}
		for row := range x.Len() {
			levels[canonicalBits(x.value(row, i))] = true
			if !text && len(levels) > maxLevels || 2*combinations*len(levels) > x.Len() {
				return false
			}
		}
		combinations *= len(levels)
	}
	return true
}

// chains links the rows of each group, from its first on: next[row] is another of them, or 0 after the last.
func (r duplicates) chains() (next []int32) {
	next = make([]int32, len(r.first))
	for row, first := range r.first {
		if int(first) != row {
			next[row], next[first] = next[first], int32(row)
		}
	}
	return next
}
