package pann

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// mix is a bijection in which each input bit affects every output bit, with the constants of SplitMix64.
func mix(h uint64) uint64 {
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
		h = mix(h + 1 + math.Float64bits(v))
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

// byContent returns the rows of x in a random order in which a row's place follows from its values.
func byContent(x *Examples, seed uint64) []int32 {
	type keyed struct {
		key uint64
		row int32
	}
	keys, copies := make([]keyed, x.Len()), make(map[uint64]uint64, x.Len())
	for row := range keys {
		digest := x.digest(row)
		copies[digest]++ // so that equal rows fall independently
		keys[row] = keyed{mix(mix(digest+copies[digest]) + seed), int32(row)}
	}
	slices.SortFunc(keys, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	rows := make([]int32, len(keys))
	for i, k := range keys {
		rows[i] = k.row
	}
	return rows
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

// Split holds out count rows of x for testing, from each class in proportion; fewer if a class would
// otherwise be left with none to train on. Which rows they are depends on the seed and on their content,
// not on their order, and a table that has grown holds out nearly the same old rows. test is nil if it has no rows.
func Split(x *Examples, count int, seed uint64) (train, test *Examples, err error) {
	if err := x.check(); err != nil {
		return nil, nil, err
	}
	if count < 0 || count >= x.Len() {
		return nil, nil, fmt.Errorf("cannot hold out %d of %d rows", count, x.Len())
	}
	held, seen, taken := make([]bool, x.Len()), 0, 0
	for _, rows := range byClass(x, byContent(x, seed)) {
		seen += len(rows)
		for _, row := range rows[:max(0, min(seen*count/x.Len()-taken, len(rows)-1))] {
			held[row] = true
			taken++
		}
	}
	if taken == 0 {
		return x, nil, nil
	}
	trainRows, testRows := partition(held)
	return x.Subset(trainRows), x.Subset(testRows), nil
}

// A HoldOut records how a table was split, so that the same rows can be found again.
type HoldOut struct {
	Hash string `json:"hash"` // of its examples, in any order
	Test int    `json:"test"`
	Seed uint64 `json:"seed"`
}

// Split is the function [Split], and records how in HeldOut. If x has been split before, it is
// split in the same way whatever the arguments, so that no row that was trained on is ever tested on.
func (s *Schema) Split(x *Examples, count int, seed uint64) (train, test *Examples, err error) {
	if err := x.check(); err != nil {
		return nil, nil, err
	}
	h, known := s.Recall(x)
	if !known {
		h.Test, h.Seed = count, seed
		s.HeldOut = append(s.HeldOut, h)
	}
	return Split(x, h.Test, h.Seed)
}

// Recall reports whether x, which [Model.FromTable] returned with labels, is a table that was trained on, and how it was split.
func (s *Schema) Recall(x *Examples) (h HoldOut, known bool) {
	h.Hash = x.hash()
	if i := slices.IndexFunc(s.HeldOut, func(old HoldOut) bool { return old.Hash == h.Hash }); i >= 0 {
		return s.HeldOut[i], true
	}
	return h, false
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

// foldCount returns how many folds of so many rows are tested on.
func foldCount(rows int) int {
	if rows > oneFoldRows {
		return 1
	}
	return min(folds, rows)
}

// cutFolds returns the rows that each fold trains and is tested on. x has at least two rows.
func cutFolds(x *Examples, seed uint64) (train, test [][]int32) {
	rows := firstRows(x.Len())
	shuffle(stream(seed, forFolds, 0), rows)
	rows = slices.Concat(byClass(x, rows)...) // so that every fifth row gives each class in proportion
	n := foldCount(len(rows))
	train, test = make([][]int32, n), make([][]int32, n)
	for fold := range n {
		held := make([]bool, len(rows))
		for k := fold; k < len(rows); k += folds {
			held[rows[k]] = true
		}
		train[fold], test[fold] = partition(held)
	}
	return train, test
}
