package pann

import "slices"

// deal returns the rows of x in a random order, sorted by class if it has classes,
// so that rows taken at even steps hold each class in proportion.
func deal(x *Examples, seed uint64, use int) []int32 {
	rows := firstRows(x.Len())
	shuffle(stream(seed, use, 0), rows)
	if x.Labels == nil {
		return rows
	}
	byClass := make([][]int32, x.Outputs)
	for _, row := range rows {
		byClass[x.Labels[row]] = append(byClass[x.Labels[row]], row)
	}
	return slices.Concat(byClass...)
}

// Split draws the given share of the rows of x for testing, from each class in proportion.
// Both lists are in ascending order, and the first row of each class that is drawn goes to training.
func Split(x *Examples, share float64, seed uint64) (train, test []int32, err error) {
	if err := x.check(); err != nil {
		return nil, nil, err
	}
	held := make([]bool, x.Len())
	rows, taken := deal(x, seed, forSplit), 0
	for k, row := range rows {
		first := k == 0 || x.Labels != nil && x.Labels[row] != x.Labels[rows[k-1]]
		if !first && float64(taken+1) <= float64(k+1)*share+1e-9 {
			held[row] = true
			taken++
		}
	}
	train, test = partition(held)
	return train, test, nil
}

func partition(held []bool) (train, test []int32) {
	for row, h := range held {
		if h {
			test = append(test, int32(row))
		} else {
			train = append(train, int32(row))
		}
	}
	return train, test
}

// cutFolds returns the rows that each fold trains and is tested on. x has at least two rows.
func cutFolds(x *Examples, seed uint64) (train, test [][]int32) {
	rows := deal(x, seed, forFolds)
	n := min(folds, len(rows))
	if len(rows) > oneFoldRows {
		n = 1
	}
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
