package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Named returns the columns with a name: those that have it exactly or, failing that, by [SameName].
func (t *Table) Named(name string) []*Column {
	alike := t.byName[fold(name)]
	exact := slices.DeleteFunc(slices.Clone(alike), func(c *Column) bool { return c.Name != name })
	if len(exact) > 0 || name == "" {
		return exact
	}
	return slices.Clone(alike)
}

func (t *Table) where(keep func(*Column) bool) []*Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool { return !keep(c) })
}

// Find returns the column that a user means: a name, a position from 1, "first" or "last".
// Where names are numbers, "#3" is always a position and "name:3" a name.
func (t *Table) Find(spec string) (*Column, error) {
	name, onlyName := strings.CutPrefix(spec, "name:")
	var found []*Column
	if name != "" {
		found = t.Named(name)
	}
	position, err := strconv.Atoi(strings.TrimPrefix(spec, "#"))
	switch {
	case onlyName:
	case err == nil && position > 0:
		found = slices.Compact(append(found, t.where(func(c *Column) bool { return c.Position == position })...))
	case len(found) == 0 && spec == "first":
		found = t.Columns[:1]
	case len(found) == 0 && (spec == "last" || position == -1):
		found = t.Columns[len(t.Columns)-1:]
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no column %q; give a name or a position from 1: %s", spec, list(t.Columns))
	case 1:
		return found[0], nil
	}
	if label, err := t.Label(); err == nil && slices.Contains(found, label) && found[0].Name != found[1].Name {
		return label, nil
	}
	return nil, fmt.Errorf("%q may mean %s; give its position as '#%d'", spec, list(found), found[0].Position)
}

func list(columns []*Column) string {
	const most = 12
	var names []string
	for _, c := range columns[:min(len(columns), most)] {
		names = append(names, c.String())
	}
	if len(columns) > most {
		names[most-1] = "... " + columns[len(columns)-1].String()
	}
	return strings.Join(names, ", ")
}

// ErrWhichLabel means that the user must say which column to predict.
var ErrWhichLabel = errors.New("cannot tell which column to predict")

// Label returns the column that is most likely the one to predict, but for some.
// The error wraps [ErrWhichLabel] if several may be.
func (t *Table) Label(except ...*Column) (*Column, error) {
	t = &Table{Columns: t.where(func(c *Column) bool { return !slices.Contains(except, c) })}
	if len(t.Columns) < 2 {
		return nil, errors.New("it has one column; separate inputs and label by commas, semicolons or tabs")
	}
	var candidates []*Column
	for _, names := range [][]string{{"label", "target"}, {"class", "outcome", "species", "diagnosis", "variety"}} {
		if candidates = t.where(func(c *Column) bool { return slices.Contains(names, fold(c.Name)) }); len(candidates) > 0 {
			break
		}
	}
	if len(candidates) == 0 {
		candidates = t.labelsByShape()
	}
	if len(candidates) != 1 {
		return nil, fmt.Errorf("%w; say --label with a name or position, such as one of: %s", ErrWhichLabel, list(candidates))
	}
	return candidates[0], nil
}

// labelsByShape goes by the custom that the label comes last, unless another column looks more like one.
func (t *Table) labelsByShape() []*Column {
	// Among numbered columns, the label is the one with a word for a name.
	named := t.where(func(c *Column) bool { return c.Name != "" && !isNumber(c.Name) })
	if len(named) == 1 && len(t.Columns) > 3 && !named[0].NamesRows() {
		return named
	}
	usable := t.where(func(c *Column) bool { return !c.Constant() && !c.NamesRows() && c.kind != Date })
	if len(usable) < 2 {
		return t.Columns
	}
	first, last := usable[0], usable[len(usable)-1]
	text := slices.DeleteFunc(slices.Clone(usable), (*Column).Numeric)
	switch end := t.Columns[len(t.Columns)-1]; {
	case end.numbers+end.words == 0: // the labels may be what is missing
		return []*Column{last, end}
	case !first.Numeric():
		return []*Column{first, last}
	case last.Categorical() && (!last.Numeric() || !first.Categorical() || len(last.Counts()) <= len(first.Counts())):
		return []*Column{last}
	case len(text) > 0:
		return append(text, last)
	case first.Categorical():
		return []*Column{first, last}
	}
	return []*Column{last}
}

// Constant reports whether every row has the same value, or none has any.
func (c *Column) Constant() bool {
	for row := range c.table.Len() {
		if c.Cell(row) != c.Cell(0) {
			return false
		}
	}
	return true
}

// mostClasses is how many different whole numbers are still taken for classes.
const mostClasses = 30

// Categorical reports whether the column looks like classes: text, or a few whole numbers that repeat.
func (c *Column) Categorical() bool {
	if !c.Numeric() {
		return true
	}
	seen := map[float64]bool{}
	for _, v := range c.values {
		if math.IsNaN(v) {
			continue
		}
		seen[v] = true
		if v != math.Trunc(v) || len(seen) > mostClasses {
			return false
		}
	}
	return len(seen) <= max(2, c.numbers/2)
}

var idName = regexp.MustCompile(
	`(?i:^(id|idx|index|key|no|nr|#|row|row ?(names?|numbers?|no|id)|unnamed: \d+|uuid)$|^id | id$)|[a-z]I[dD]$`)

// NamesRows reports whether the column only numbers or names its rows. Such a column predicts
// nothing for a new row, yet it gives the label away where the rows were sorted by it.
func (c *Column) NamesRows() bool {
	const few = 10 // rows, below which all values may differ by chance
	rows, first := c.table.Len(), c == c.table.Columns[0]
	named := idName.MatchString(fold(c.Name)) || idName.MatchString(c.Name) || first && c.table.Header && c.Name == ""
	if c.kind != Plain && !named {
		return false
	}
	if !c.Numeric() {
		return (named || rows >= few) && 10*len(c.Counts()) >= 9*rows
	}
	fractional := func(v float64) bool { return v != math.Trunc(v) && (!named || !math.IsNaN(v)) }
	if !named && rows < few || slices.ContainsFunc(c.values, fractional) {
		return false
	}
	if !named && !first && slices.Max(c.values)-slices.Min(c.values)+1 != float64(rows) {
		return false // which spares sorting it
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(c.values)))
	different, low, high := len(sorted), sorted[0], sorted[len(sorted)-1]
	switch {
	case named:
		return 2*different > rows
	case different == rows && (high-low+1 == float64(rows) || first && slices.IsSorted(c.values)):
		return true
	}
	// With no name to go by, long numbers in the first column that rarely repeat are codes.
	return first && !c.table.Header && low >= 10_000 && 10*different >= 9*rows
}
