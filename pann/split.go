package pann

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// splitMix is a bijection in which each input bit affects every output bit, with the constants of SplitMix64.
func splitMix(h uint64) uint64 {
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// digest identifies the content of a row. Saved models depend on it.
func (x *Examples) digest(row int) (h uint64) {
	add := func(v float64) {
		if math.IsNaN(v) {
			v = math.Inf(-1)
		}
		h = splitMix(h + 1 + math.Float64bits(v))
	}
	for i := range x.Inputs {
		add(x.value(row, i))
	}
	if x.Labels != nil {
		add(float64(x.Labels[row]))
		return h
	}
	for _, v := range x.Targets[row*x.Outputs:][:x.Outputs] {
		add(v)
	}
	return h
}

func (x *Examples) hash() string {
	var sum uint64
	for row := range x.Len() {
		sum += x.digest(row)
	}
	return fmt.Sprintf("%016x", sum)
}

// byContent returns the first row of each group, in a random order in which a group's place follows from its
// values. It also returns for each of those rows the group's class, which does not depend on their order either.
func byContent(x *Examples, r duplicates, seed uint64) (rows, classes []int32) {
	type keyed struct {
		key uint64
		row int32
	}
	digests, classes := make([]uint64, x.Len()), make([]int32, x.Len())
	for row, first := range r.first {
		digest := x.digest(row)
		if int(first) == row || digest < digests[first] {
			digests[first], classes[first] = digest, x.class(int32(row))
		}
	}
	keys, copies := make([]keyed, 0, r.groups), map[uint64]uint64{}
	for row, first := range r.first {
		if int(first) != row {
			continue
		}
		digest, nth := digests[row], uint64(1)
		if r.ungrouped {
			copies[digest]++ // so that equal rows fall independently
			nth = copies[digest]
		}
		keys = append(keys, keyed{splitMix(splitMix(digest+nth) + seed), first})
	}
	slices.SortFunc(keys, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	rows = make([]int32, len(keys))
	for i, k := range keys {
		rows[i] = k.row
	}
	return rows, classes
}

// class returns a row's label. Rows with real values are one class.
func (x *Examples) class(row int32) int32 {
	if x.Labels == nil {
		return 0
	}
	return x.Labels[row]
}

// byClass returns the rows of each class in their order. Rows with real values are one class.
func byClass(x *Examples, rows []int32) [][]int32 {
	if x.Labels == nil {
		return [][]int32{rows}
	}
	classes := make([][]int32, x.Outputs)
	for _, row := range rows {
		classes[x.Labels[row]] = append(classes[x.Labels[row]], row)
	}
	return classes
}

// Split holds out count rows of x for testing, from each class in proportion. Rows with equal inputs stay together,
// unless the inputs are categories with so few combinations that rows must repeat. It holds out fewer rows where
// they would part equal ones, or leave a class with none to train on. Which rows they are depends on the seed and
// on their content, not on their order, and a table that has grown holds out nearly the same old rows.
// test is nil if it has no rows.
func Split(x *Examples, count int, seed uint64) (train, test *Examples, err error) {
	return HoldOut{Test: count, Seed: seed, Grouped: true}.Split(x)
}

// divide returns the rows that are not held, and those that are or nil.
func divide(x *Examples, held []bool) (train, test *Examples) {
	trainRows, testRows := partition(held)
	if len(testRows) == 0 {
		return x, nil
	}
	return x.Subset(trainRows), x.Subset(testRows)
}

// holdOut marks whole groups, of at most count rows in all. Saved models depend on which they are.
func holdOut(x *Examples, r duplicates, count int, seed uint64) (held []bool) {
	order, classOf := byContent(x, r, seed)
	groups := make([][]int32, x.Outputs) // by class, the first row of each
	for _, first := range order {
		groups[classOf[first]] = append(groups[classOf[first]], first)
	}
	shares := make([]int, x.Outputs) // rows, by their group's class
	left := make([]int, x.Outputs)   // rows to train on, by their own class
	for row, first := range r.first {
		shares[classOf[first]]++
		left[x.class(int32(row))]++
	}
	held = make([]bool, x.Len())
	next, seen, taken := r.chains(), 0, 0
	var members []int32
	for class, firsts := range groups {
		seen += shares[class]
		quota := seen * count / x.Len()
		for i := 0; i < len(firsts) && taken < quota; i++ {
			members = append(members[:0], firsts[i])
			for row := next[firsts[i]]; row != 0; row = next[row] {
				members = append(members, row)
			}
			if taken+len(members) > quota || !takeIfSpare(x, members, left) {
				continue
			}
			for _, row := range members {
				held[row] = true
			}
			taken += len(members)
		}
	}
	return held
}

// takeIfSpare takes rows off the numbers that each class has left to train on, unless one would have none.
func takeIfSpare(x *Examples, rows []int32, left []int) bool {
	for _, row := range rows {
		left[x.class(row)]--
	}
	if !slices.ContainsFunc(rows, func(row int32) bool { return left[x.class(row)] == 0 }) {
		return true
	}
	for _, row := range rows {
		left[x.class(row)]++
	}
	return false
}

func partition(held []bool) (train, test []int32) {
	train = make([]int32, 0, len(held))
	for row, h := range held {
		if h {
			test = append(test, int32(row))
		} else {
			train = append(train, int32(row))
		}
	}
	return train, test
}
