// Package metrics scores a classifier's answers. Its figures are those of scikit-learn,
// and its time and memory are linear in the examples and the classes.
package metrics

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// An Answer is what a classifier said of one example.
type Answer struct {
	Example     int32   `json:"example"` // its index in the data
	Label       int32   `json:"label"`
	Predicted   int32   `json:"predicted"`
	Probability float32 `json:"probability"` // given to Predicted
}

// A Cell counts the examples of one class that got one prediction.
type Cell struct {
	Label     int `json:"label"`
	Predicted int `json:"predicted"`
	Count     int `json:"count"`
}

// A Confusion is a confusion matrix without its zeros.
type Confusion struct {
	Classes int    `json:"classes"`
	Cells   []Cell `json:"cells"` // by label, then prediction
}

// Count returns the confusion of some answers.
func Count(answers []Answer, classes int) Confusion {
	counts := map[[2]int32]int{}
	for _, a := range answers {
		counts[[2]int32{a.Label, a.Predicted}]++
	}
	c := Confusion{Classes: classes}
	for _, at := range slices.SortedFunc(maps.Keys(counts),
		func(a, b [2]int32) int { return slices.Compare(a[:], b[:]) }) {
		c.Cells = append(c.Cells, Cell{int(at[0]), int(at[1]), counts[at]})
	}
	return c
}

// FromMatrix returns the confusion of counts by true class (row) and predicted class (column).
func FromMatrix(matrix [][]int) Confusion {
	c := Confusion{Classes: len(matrix)}
	for label, row := range matrix {
		for predicted, n := range row {
			if n > 0 {
				c.Cells = append(c.Cells, Cell{label, predicted, n})
			}
		}
	}
	return c
}

// Matrix is the inverse of FromMatrix. Its size is the square of the classes.
func (c Confusion) Matrix() [][]int {
	matrix := make([][]int, c.Classes)
	for i := range matrix {
		matrix[i] = make([]int, c.Classes)
	}
	for _, cell := range c.Cells {
		matrix[cell.Label][cell.Predicted] = cell.Count
	}
	return matrix
}

// UnmarshalJSON also reads a whole matrix, as studies before version 3 hold.
func (c *Confusion) UnmarshalJSON(text []byte) (err error) {
	type plain Confusion
	if text[0] == '[' {
		var matrix [][]int
		err = json.Unmarshal(text, &matrix)
		*c = FromMatrix(matrix)
	} else {
		err = json.Unmarshal(text, (*plain)(c))
	}
	for _, cell := range c.Cells {
		if min(cell.Label, cell.Predicted) < 0 || max(cell.Label, cell.Predicted) >= c.Classes {
			return errors.New("a confusion matrix counts a class that it does not have")
		}
	}
	return err
}

// Errors returns the cells off the diagonal, the largest first.
func (c Confusion) Errors() []Cell {
	wrong := slices.DeleteFunc(slices.Clone(c.Cells), func(cell Cell) bool { return cell.Label == cell.Predicted })
	slices.SortStableFunc(wrong, func(a, b Cell) int { return cmp.Compare(b.Count, a.Count) })
	return wrong
}

// A Class is the counts of one class. A ratio without a denominator is 0.
type Class struct {
	Label                      int
	Examples, Predicted, Right int
}

// Precision returns the share of its predictions that are right.
func (c Class) Precision() float64 { return ratio(c.Right, c.Predicted) }

// Recall returns the share of its examples that are found.
func (c Class) Recall() float64 { return ratio(c.Right, c.Examples) }

// F1 returns the harmonic mean of precision and recall.
func (c Class) F1() float64 { return ratio(2*c.Right, c.Examples+c.Predicted) }

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// PerClass returns each class's counts, by label.
func (c Confusion) PerClass() []Class {
	classes := make([]Class, c.Classes)
	for label := range classes {
		classes[label].Label = label
	}
	for _, cell := range c.Cells {
		classes[cell.Label].Examples += cell.Count
		classes[cell.Predicted].Predicted += cell.Count
		if cell.Label == cell.Predicted {
			classes[cell.Label].Right += cell.Count
		}
	}
	return classes
}

// present returns the classes that have examples.
func (c Confusion) present() []Class {
	return slices.DeleteFunc(c.PerClass(), func(class Class) bool { return class.Examples == 0 })
}

// Weakest returns up to n of the classes that have examples, by rising F1.
func (c Confusion) Weakest(n int) []Class {
	classes := c.present()
	slices.SortStableFunc(classes, func(a, b Class) int {
		return cmp.Or(cmp.Compare(a.F1(), b.F1()), cmp.Compare(b.Examples, a.Examples))
	})
	return classes[:min(n, len(classes))]
}
