package pann

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A Use says what a table is read for.
type Use int

// The uses.
const (
	ToPredict Use = iota // every row, without labels
	ToScore              // the rows that have a label, which must be a known class
	ToTrain              // the rows that have a label; new classes and text values are added to the model
)

// FromTable returns the rows of a table as examples for the model, and notes on what it left out or could not place.
// Columns are matched by name, in any order. A text value that the model has not seen counts as missing.
func (m *Model) FromTable(t *table.Table, use Use) (x *Examples, notes []string, err error) {
	s := m.Table
	if s == nil {
		return nil, nil, errors.New("the model was not trained on a table")
	}
	columns, notes, err := s.match(t, use != ToPredict)
	if err != nil {
		return nil, nil, err
	}
	x = &Examples{Inputs: len(s.Inputs), Categories: make([]int, len(s.Inputs))}
	rows := rowRange(t.Len())
	if use != ToPredict {
		labels, known := columns[x.Inputs:], len(m.Classes)
		if m.Classes != nil {
			rows, err = m.readClasses(x, t, labels[0], use)
		} else {
			rows, err = s.readTargets(x, t, labels, use)
		}
		if err != nil {
			return nil, nil, err
		} else if len(rows) == 0 {
			return nil, nil, fmt.Errorf("no row has a value in %v", labels[0])
		} else if len(rows) < t.Len() {
			why := "they have no label"
			if m.Classes == nil {
				why += ", or an infinite one"
			}
			notes = append(notes, fmt.Sprintf("%d of %d rows are left out: %s", t.Len()-len(rows), t.Len(), why))
		}
		if use == ToTrain {
			notes = slices.Concat(notes, lookalikes(labels[0], m.Classes), m.singletonClasses(known, x, t, rows))
		}
	}
	values := make([][]float64, x.Inputs)
	for i := range s.Inputs {
		in := &s.Inputs[i]
		if in.Values == nil {
			if values[i], err = in.numbers(t, columns[i], use); err != nil {
				return nil, nil, err
			}
			continue
		}
		if use == ToTrain {
			in.learn(columns[i])
			notes = append(notes, lookalikes(columns[i], in.Values)...)
		}
		var note string
		if values[i], note = in.indices(t, columns[i]); note != "" {
			notes = append(notes, note)
		}
		x.Categories[i] = len(in.Values)
		if in.Merged {
			x.Categories[i]++
		}
	}
	x.Values = make([]float64, 0, len(rows)*x.Inputs)
	for _, row := range rows {
		for _, column := range values {
			x.Values = append(x.Values, column[row])
		}
	}
	return x, notes, nil
}

// numbers reads a numeric column, which must be of the model's kind. Training records the order of its dates.
func (in *Column) numbers(t *table.Table, c *table.Column, use Use) ([]float64, error) {
	if c.Kind() != table.Plain && c.Kind() != in.Kind {
		row := 0
		for c.Cell(row) == "" {
			row++
		}
		return nil, fmt.Errorf("line %d, %v: %q is a %s, but the model learnt from a %s in this column",
			t.Line(row), c, c.Cell(row), c.Kind(), cmp.Or(in.Kind, "number"))
	}
	if in.Kind == table.Plain {
		return c.Numbers()
	}
	seconds, order, err := c.Dates(in.DateOrder)
	if use == ToTrain && in.Kind == table.Date {
		in.DateOrder = cmp.Or(in.DateOrder, order)
	}
	return seconds, err
}

func (s *Schema) readTargets(x *Examples, t *table.Table, labels []*table.Column, use Use) (rows []int32, err error) {
	values := make([][]float64, len(labels))
	for o, c := range labels {
		if values[o], err = s.Labels[o].numbers(t, c, use); err != nil {
			return nil, err
		}
	}
	x.Outputs = len(labels)
	for row := range t.Len() {
		if !slices.ContainsFunc(values, func(column []float64) bool { return !finite(column[row]) }) {
			rows = append(rows, int32(row))
			for _, column := range values {
				x.Targets = append(x.Targets, column[row])
			}
		}
	}
	return rows, nil
}

func (m *Model) readClasses(x *Examples, t *table.Table, c *table.Column, use Use) (rows []int32, err error) {
	if use == ToTrain {
		added := newWords(m.Classes, c.Counts())
		if n := len(m.Classes) + len(added); n > maxClasses {
			return nil, fmt.Errorf("%v has %d different values, more than the limit of %d classes; "+
				"choose another --label, or --task values", c, n, maxClasses)
		} else if n == 1 {
			return nil, fmt.Errorf("%v has only the class %q; choose another --label", c, added[0])
		}
		m.Classes = append(m.Classes, added...)
	}
	x.Outputs = len(m.Classes)
	known := newDictionary(m.Classes)
	for row := range t.Len() {
		if cell := c.Cell(row); cell != "" {
			class, ok := known.find(cell)
			if !ok {
				return nil, fmt.Errorf("line %d: the model has no class %q; it knows %s",
					t.Line(row), cell, phrase.Some(m.Classes))
			}
			rows, x.Labels = append(rows, int32(row)), append(x.Labels, int32(class))
		}
	}
	return rows, nil
}

// singletonClasses returns a note if a class after the first known ones has a single row where most have many,
// as a slip in typing does.
func (m *Model) singletonClasses(known int, x *Examples, t *table.Table, rows []int32) []string {
	const many = 10
	var lone []string
	for class, members := range byClass(x, rowRange(len(x.Labels)))[:len(m.Classes)] {
		if class >= known && len(members) == 1 {
			lone = append(lone, fmt.Sprintf("%q (line %d)", m.Classes[class], t.Line(int(rows[members[0]]))))
		}
	}
	if len(lone) == 0 || len(rows) < many*len(m.Classes) {
		return nil
	}
	return []string{"these classes have only one row, and may be typing mistakes: " + phrase.Some(lone)}
}

// learn adds the new values of a text column. If there are too many, the rarest share an interval.
func (in *Column) learn(c *table.Column) {
	if in.Merged {
		return
	}
	counts := c.Counts()
	added := newWords(in.Values, counts)
	if room := MaxIntervals - len(in.Values); len(added) > room && room > 0 {
		slices.SortStableFunc(added, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
		added, in.Merged = added[:room-1], true
	} else if room == 0 {
		return
	}
	in.Values = append(in.Values, added...)
}

// indices returns the interval of each cell of a text column, and a note if some have none.
func (in *Column) indices(t *table.Table, c *table.Column) (values []float64, note string) {
	known := newDictionary(in.Values)
	values = make([]float64, t.Len())
	for row := range values {
		cell := c.Cell(row)
		switch index, ok := known.find(cell); {
		case ok:
			values[row] = float64(index)
		case cell != "" && in.Merged:
			values[row] = float64(len(in.Values))
		default:
			values[row] = math.NaN()
			if cell != "" && note == "" {
				note = fmt.Sprintf("%v has values that the model has not seen, such as %q on line %d; they count as missing",
					c, cell, t.Line(row))
			}
		}
	}
	return values, note
}
