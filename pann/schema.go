package pann

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// A Schema says which columns of a table a model reads.
type Schema struct {
	Inputs  []Column  `json:"inputs"`
	Labels  []Column  `json:"labels"`            // one for classes, or one for each real value
	Ignored []Column  `json:"ignored,omitempty"` // the other columns of the first table
	HeldOut []HoldOut `json:"held_out,omitempty"`
}

// A Column is known by its name or, in a table without names, by its position.
type Column struct {
	Name     string   `json:"name,omitempty"`
	Position int      `json:"position"`         // from 1
	Values   []string `json:"values,omitzero"`  // of a text input, by interval; nil for a numeric one
	Merged   bool     `json:"merged,omitempty"` // all other values share one more interval
	// Kind says whether a numeric column holds dates or times. DateOrder is how the first table wrote its dates,
	// if it showed that or the user said; later tables are read likewise unless their options give another order.
	Kind      table.Kind      `json:"kind,omitempty"`
	DateOrder table.DateOrder `json:"date_order,omitempty"`
}

func (c Column) String() string { return (&table.Column{Name: c.Name, Position: c.Position}).String() }

// A Task says what kind of answer a label is.
type Task int

// The tasks.
const (
	GuessTask Task = iota // classes for text or up to 30 whole numbers, else values
	Classes
	Values
)

// Roles assign a table's columns, each named as [table.Table.Find] takes it. The zero value guesses them all.
type Roles struct {
	Labels []string // to predict; several are real values
	Task   Task
	Ignore []string // to leave out
	Keep   []string // to use although they seem only to name rows, or are constant
	Text   []string // to read as text although they hold numbers
}

// NewModel returns a model without a network for a table, and notes on the choices that it made.
func NewModel(t *table.Table, r Roles) (m *Model, notes []string, err error) {
	find := func(specs []string) (found []*table.Column) {
		for _, spec := range specs {
			c, findErr := t.Find(spec)
			err = cmp.Or(err, findErr)
			if !slices.Contains(found, c) {
				found = append(found, c)
			}
		}
		return found
	}
	labels, ignore, keep, text := find(r.Labels), find(r.Ignore), find(r.Keep), find(r.Text)
	if err == nil && len(labels) == 0 {
		labels = make([]*table.Column, 1)
		labels[0], err = t.Label(ignore...)
	}
	if err != nil {
		return nil, nil, err
	}
	m = &Model{Table: &Schema{}}
	switch {
	case r.Task == Classes && len(labels) > 1:
		return nil, nil, errors.New("classes come from one column; several can only be real values")
	case r.Task == Classes || r.Task == GuessTask && len(labels) == 1 && labels[0].Categorical():
		m.Classes = []string{}
	}
	for _, c := range labels {
		label := Column{Name: c.Name, Position: c.Position}
		if m.Classes == nil {
			label.Kind = c.Kind()
		}
		m.Table.Labels = append(m.Table.Labels, label)
	}
	var constant []string
	for _, c := range t.Columns {
		column := Column{Name: c.Name, Position: c.Position}
		kept := slices.Contains(keep, c) || slices.Contains(text, c)
		switch {
		case slices.Contains(labels, c):
			continue
		case slices.Contains(ignore, c):
		case !kept && c.Constant():
			constant = append(constant, c.String())
		case !kept && len(t.Columns) > len(labels)+1 && c.NamesRows():
			notes = append(notes, fmt.Sprintf("%v is left out: it only names the rows (--keep %d uses it)", c, c.Position))
		default:
			if !c.Numeric() || slices.Contains(text, c) {
				column.Values = []string{}
			} else {
				column.Kind = c.Kind()
			}
			m.Table.Inputs = append(m.Table.Inputs, column)
			continue
		}
		m.Table.Ignored = append(m.Table.Ignored, column)
	}
	if len(constant) > 0 {
		notes = append(notes, "left out for being the same in every row: "+phrase.Some(constant))
	}
	if len(m.Table.Inputs) == 0 {
		return nil, nil, errors.New(strings.Join(append(notes, "no column is left to learn from"), "; "))
	}
	return m, notes, nil
}

// Names returns the names of the columns, for [table.Options].
func (s *Schema) Names() (names []string) {
	for _, c := range slices.Concat(s.Inputs, s.Labels) {
		if c.Name != "" {
			names = append(names, c.Name)
		}
	}
	return names
}

// match finds the schema's inputs, followed by its labels if they are wanted, among a table's columns.
func (s *Schema) match(t *table.Table, labelled bool) (found []*table.Column, notes []string, err error) {
	wanted := s.Inputs
	if labelled {
		wanted = slices.Concat(s.Inputs, s.Labels)
	}
	if !t.Header || len(s.Names()) == 0 {
		if t.Header || len(s.Names()) > 0 {
			notes = append(notes, "columns are matched by position, as one of this table and the model's has no header")
		}
		found, err = s.matchByPosition(t, wanted, labelled)
		return found, notes, err
	}
	var absent []string
	for _, want := range wanted {
		named := t.Named(want.Name)
		if len(named) > 1 {
			named = slices.DeleteFunc(named, func(c *table.Column) bool { return c.Position != want.Position })
			if len(named) == 0 {
				return nil, nil, fmt.Errorf("several columns are named %q; rename all but one", want.Name)
			}
		}
		if len(named) == 0 {
			absent = append(absent, fmt.Sprintf("%q", want.Name))
		}
		found = append(found, named...)
	}
	if len(absent) > 0 {
		return nil, nil, fmt.Errorf("the model needs columns that are not here: %s", phrase.Some(absent))
	}
	return found, nil, nil
}

// matchByPosition takes the columns of the first table in their order, perhaps without labels or ignored ones.
func (s *Schema) matchByPosition(t *table.Table, wanted []Column, labelled bool) ([]*table.Column, error) {
	forms := [][]Column{slices.Concat(s.Inputs, s.Labels, s.Ignored), slices.Concat(s.Inputs, s.Labels)}
	if !labelled {
		forms = append(forms, slices.Concat(s.Inputs, s.Ignored), slices.Clone(s.Inputs))
	}
	needed := fmt.Sprintf("the %d of the training table", len(forms[0]))
	if len(wanted) < len(forms[0]) {
		needed += fmt.Sprintf(", or the %d that are needed", len(wanted))
	}
	var matches [][]*table.Column
	for _, form := range forms {
		if len(form) != len(t.Columns) {
			continue
		}
		slices.SortFunc(form, byPosition)
		var these []*table.Column
		for _, want := range wanted {
			i, _ := slices.BinarySearchFunc(form, want, byPosition)
			these = append(these, t.Columns[i])
		}
		matches = append(matches, these)
	}
	matches = slices.CompactFunc(matches, slices.Equal)
	if len(matches) > 1 {
		matches = slices.DeleteFunc(matches, s.textForNumbers)
	}
	if len(matches) != 1 {
		return nil, fmt.Errorf("without names, its %d columns cannot be matched to the model's; give %s, in their order",
			len(t.Columns), needed)
	}
	return matches[0], nil
}

// textForNumbers reports whether columns, one for each input, would give a numeric input text.
func (s *Schema) textForNumbers(columns []*table.Column) bool {
	for i, in := range s.Inputs {
		if in.Values == nil && (!columns[i].Numeric() || columns[i].Kind() != in.Kind) && len(columns[i].Counts()) > 0 {
			return true
		}
	}
	return false
}

func byPosition(a, b Column) int { return cmp.Compare(a.Position, b.Position) }
