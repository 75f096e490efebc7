package pann

import "slices"

const (
	// foldParts is the number of parts that cross-validation cuts the rows into.
	foldParts = 5
	// With more rows than oneFoldRows, a single fold tells settings apart well enough.
	oneFoldRows = 5000
)

// folds are the rows that each fold of a cross-validation trains and is tested on.
type folds struct{ train, test [][]int32 }

// makeFolds keeps equal rows in one part, as [Split] does. x has at least two rows.
func makeFolds(x *Examples, seed uint64) (f folds) {
	r := findDuplicates(x)
	if r.groups == 1 {
		r = noDuplicates(x.Len())
	}
	firsts := rowRange(x.Len())
	shuffle(stream(seed, forFolds, 0), firsts)
	firsts = slices.DeleteFunc(firsts, func(row int32) bool { return r.first[row] != row })
	part := make([]int, x.Len())
	for k, first := range slices.Concat(byClass(x, firsts)...) { // so that a part has each class in proportion
		part[first] = k % foldParts
	}
	count := min(foldParts, r.groups)
	if x.Len() > oneFoldRows {
		count = 1
	}
	for fold := range count {
		held := make([]bool, x.Len())
		for row, first := range r.first {
			held[row] = part[first] == fold
		}
		train, test := partition(held)
		f.train, f.test = append(f.train, train), append(f.test, test)
	}
	return f
}
