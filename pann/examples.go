package pann

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// maxRows leaves room to count past the last row in 32 bits.
const maxRows = 1 << 30

// maxClasses bounds the confusion matrix, which grows with their square.
const maxClasses = 4096

// Examples are rows of inputs and, for training and scoring, what each row should give.
// Set one of Values and Bytes, and at most one of Labels and Targets.
type Examples struct {
	Inputs int       // values in a row
	Values []float64 // (row, input); NaN is a missing value
	Bytes  []byte    // (row, input), such as pixels
	// Categories is nil, or gives for each input how many text values it has.
	// The values of such an input are indices from 0. A numeric input has 0.
	Categories []int

	Outputs int       // classes, or real values in a row of Targets
	Labels  []int32   // the class of each row, from 0
	Targets []float64 // (row, output)
}

// Len returns the number of rows.
func (x *Examples) Len() int { return (len(x.Values) + len(x.Bytes)) / max(x.Inputs, 1) }

// Subset returns a copy of the given rows.
func (x *Examples) Subset(rows []int32) *Examples {
	y := *x
	y.Values, y.Bytes = pick(x.Values, x.Inputs, rows), pick(x.Bytes, x.Inputs, rows)
	y.Labels, y.Targets = pick(x.Labels, 1, rows), pick(x.Targets, x.Outputs, rows)
	return &y
}

func pick[T any](all []T, width int, rows []int32) []T {
	if all == nil {
		return nil
	}
	some := make([]T, 0, len(rows)*width)
	for _, r := range rows {
		some = append(some, all[int(r)*width:][:width]...)
	}
	return some
}

func (x *Examples) value(row, input int) float64 {
	if x.Bytes != nil {
		return float64(x.Bytes[row*x.Inputs+input])
	}
	return x.Values[row*x.Inputs+input]
}

func (x *Examples) checkInputs() error {
	switch values := len(x.Values) + len(x.Bytes); {
	case x.Values != nil && x.Bytes != nil:
		return errors.New("the examples have both Values and Bytes; set one")
	case x.Inputs < 1 || values == 0:
		return errors.New("there are no examples, or they have no inputs")
	case values%x.Inputs != 0:
		return fmt.Errorf("%d values do not make whole rows of %d inputs", values, x.Inputs)
	case x.Len() > maxRows:
		return fmt.Errorf("%d examples are more than the limit of %d", x.Len(), maxRows)
	case x.Categories != nil && len(x.Categories) != x.Inputs:
		return fmt.Errorf("there are %d category counts for %d inputs", len(x.Categories), x.Inputs)
	case slices.ContainsFunc(x.Categories, func(n int) bool { return n < 0 || n > MaxIntervals }):
		return fmt.Errorf("an input may have 0 to %d categories", MaxIntervals)
	}
	return nil
}

// check also requires an answer for every row.
func (x *Examples) check() error {
	if err := x.checkInputs(); err != nil {
		return err
	}
	switch {
	case (x.Labels == nil) == (x.Targets == nil):
		return errors.New("the examples need either Labels or Targets")
	case x.Outputs < 1:
		return errors.New("the examples need at least one output")
	case x.Labels != nil && x.Outputs > maxClasses:
		return fmt.Errorf("%d classes are more than PANN's limit of %d", x.Outputs, maxClasses)
	case x.Labels != nil && len(x.Labels) != x.Len():
		return fmt.Errorf("there are %d labels for %d rows", len(x.Labels), x.Len())
	case x.Targets != nil && len(x.Targets) != x.Len()*x.Outputs:
		return fmt.Errorf("there are %d targets for %d rows of %d outputs", len(x.Targets), x.Len(), x.Outputs)
	}
	for row, label := range x.Labels {
		if label < 0 || int(label) >= x.Outputs {
			return fmt.Errorf("row %d has class %d, but classes run from 0 to %d", row, label, x.Outputs-1)
		}
	}
	if i := slices.IndexFunc(x.Targets, func(v float64) bool { return !finite(v) }); i >= 0 {
		return fmt.Errorf("row %d has the target %v", i/x.Outputs, x.Targets[i])
	}
	return nil
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// rowRange returns 0, 1, ..., n-1.
func rowRange(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}
