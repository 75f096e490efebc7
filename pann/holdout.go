package pann

import (
	"fmt"
	"slices"
)

// A HoldOut records how a table was split, so that the same rows can be found again.
type HoldOut struct {
	Hash string `json:"hash"` // of its examples, in any order
	Test int    `json:"test"`
	Seed uint64 `json:"seed"`
	// Grouped says that equal rows were kept together. Models of format version 1 shared them out.
	Grouped bool `json:"grouped,omitempty"`
	// Seen is nil in models before format version 4, and for a table with too many rows to list.
	Seen *SeenRows `json:"seen,omitempty"`

	schema *Schema // that recalled it, and knows what has been learnt from other tables
}

// Split divides x as it was when h was recorded, except that a HoldOut from [Schema.Recall] holds out no row
// that the model has learnt from since. test is nil if it has no rows.
func (h HoldOut) Split(x *Examples) (train, test *Examples, err error) {
	if err := h.check(x); err != nil {
		return nil, nil, err
	}
	uses := make([]rowUse, x.Len())
	if h.schema != nil {
		uses, _ = h.schema.uses(x)
	}
	train, test = divide(x, h.repeat(x, uses))
	return train, test, nil
}

func (h HoldOut) check(x *Examples) error {
	if err := x.check(); err != nil {
		return err
	}
	if h.Test < 0 || h.Test >= x.Len() {
		return fmt.Errorf("cannot hold out %d of %d rows", h.Test, x.Len())
	}
	return nil
}

// repeat marks the rows that h held out, less those that are learnt.
func (h HoldOut) repeat(x *Examples, uses []rowUse) (held []bool) {
	switch {
	case h.Seen != nil && h.schema != nil: // All the others are on record as learnt.
		held = slices.Repeat([]bool{true}, x.Len())
	case h.Grouped:
		held = holdOut(x, findDuplicates(x), h.Test, h.Seed)
	default:
		held = holdOut(x, noDuplicates(x.Len()), h.Test, h.Seed)
	}
	for row, use := range uses {
		held[row] = held[row] && use != rowLearnt
	}
	return held
}

// SplitOptions say which rows of a table to hold out. The zero value takes a fifth.
type SplitOptions struct {
	Test *int // how many rows
	// Seed draws the first table's rows. Later tables take the seed of the one before,
	// in case they are that table with more rows, unless ForceSeed is set.
	Seed      uint64
	ForceSeed bool
}

// Split is the function [Split], and records how in HeldOut. It holds out no row that the model has learnt from.
// A table that it has split before is split in the same way whatever the options. Of any other, the rows that were
// held out before stay so, with a fifth of the new ones, unless the options give a number.
// The notes say what became of equal rows and of those that were learnt.
func (s *Schema) Split(x *Examples, o SplitOptions) (train, test *Examples, notes []string, err error) {
	if err := x.check(); err != nil {
		return nil, nil, nil, err
	}
	h, known := s.Recall(x)
	if !known {
		h.Test, h.Seed, h.Grouped = x.Len()/5, o.Seed, true
		if o.Test != nil {
			h.Test = *o.Test
		}
		if len(s.HeldOut) > 0 && !o.ForceSeed {
			h.Seed = s.HeldOut[len(s.HeldOut)-1].Seed
		}
	}
	if err := h.check(x); err != nil {
		return nil, nil, nil, err
	}
	uses, certain := s.uses(x)
	equal := findDuplicates(x)
	recordable := s.seenCount()+x.Len() <= maxSeenRows
	var held []bool
	if known || !recordable {
		held = h.repeat(x, uses)
	} else {
		held = holdOutUnlearnt(x, equal, uses, o.Test, h.Seed)
	}
	train, test = divide(x, held)

	if copies := x.Len() - equal.groups; copies > 0 && h.Test > 0 && h.Grouped {
		notes = append(notes, fmt.Sprintf(
			"%d of %d rows repeat the inputs of another; equal rows stay in one split", copies, x.Len()))
	}
	if learnt := x.Len() - len(rowsBelow(uses, rowLearnt)); learnt > 0 && !known {
		notes = append(notes, fmt.Sprintf(
			"the model has already learnt from %d of %d rows, so they are not held out", learnt, x.Len()))
	}
	if len(s.HeldOut) > 0 && !known && !certain && test != nil {
		notes = append(notes,
			"the model cannot tell which rows it has learnt from, so any of them in this table may flatter its scores")
	}
	if h.Seen == nil && recordable {
		h.Seen = newSeenRows(x, uses, held, equal.ungrouped)
	}
	s.remember(h)
	return train, test, notes, nil
}

// holdOutUnlearnt marks count rows that are not learnt or, if count is nil, the tested ones and a fifth of the unseen.
func holdOutUnlearnt(x *Examples, equal duplicates, uses []rowUse, count *int, seed uint64) (held []bool) {
	uses = shareUses(equal, uses)
	held = make([]bool, x.Len())
	candidates := rowsBelow(uses, rowLearnt)
	onlyTested := !slices.ContainsFunc(uses, func(use rowUse) bool { return use != rowTested })
	if count == nil && !onlyTested {
		for row, use := range uses {
			held[row] = use == rowTested
		}
		candidates = rowsBelow(uses, rowTested)
	}
	if len(candidates) == 0 {
		return held
	}
	wanted := len(candidates) / 5
	if count != nil {
		wanted = min(*count, len(candidates))
	}
	if len(candidates) < x.Len() {
		x = x.Subset(candidates)
		if equal.ungrouped {
			equal = noDuplicates(x.Len())
		} else {
			equal = equalRows(x)
		}
	}
	for i, isHeld := range holdOut(x, equal, wanted, seed) {
		held[candidates[i]] = isHeld
	}
	return held
}

// shareUses gives each row the greatest use in its group.
func shareUses(equal duplicates, uses []rowUse) []rowUse {
	shared := slices.Clone(uses)
	for row, first := range equal.first {
		shared[first] = max(shared[first], uses[row])
	}
	for row, first := range equal.first {
		shared[row] = shared[first]
	}
	return shared
}

// rowsBelow returns the rows whose use is less than limit.
func rowsBelow(uses []rowUse, limit rowUse) (rows []int32) {
	for row, use := range uses {
		if use < limit {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// remember puts h in HeldOut, in place of any earlier record of its table.
func (s *Schema) remember(h HoldOut) {
	h.schema = nil
	if i := s.find(h.Hash); i >= 0 {
		s.HeldOut[i] = h
	} else {
		s.HeldOut = append(s.HeldOut, h)
	}
}

func (s *Schema) find(hash string) int {
	return slices.IndexFunc(s.HeldOut, func(h HoldOut) bool { return h.Hash == hash })
}

// Recall reports whether x, which [Model.FromTable] returned with labels, is a table that was trained on,
// and how it was split.
func (s *Schema) Recall(x *Examples) (h HoldOut, known bool) {
	h.Hash = x.hash()
	i := s.find(h.Hash)
	if i < 0 {
		return h, false
	}
	h = s.HeldOut[i]
	h.schema = s
	return h, true
}

// TestRows returns the rows of x to score the model on, and says which they are:
// those that it has not learnt from or, if there are none, all.
func (s *Schema) TestRows(x *Examples) (test *Examples, which string, err error) {
	const allLearnt = "all of the table, every row of which the model was trained on"
	if h, known := s.Recall(x); known {
		if _, test, err := h.Split(x); test != nil || err != nil {
			return test, "the rows that were held out when the model was trained", err
		}
		return x, allLearnt, nil
	}
	uses, certain := s.uses(x)
	rows := rowsBelow(uses, rowLearnt)
	switch {
	case len(rows) == 0:
		return x, allLearnt, nil
	case len(rows) == x.Len() && certain:
		return x, "all of the table, which the model has not learnt from", nil
	case len(rows) == x.Len():
		return x, "all of the table, even any rows that the model learnt from, as it cannot tell them", nil
	case certain:
		return x.Subset(rows), "the rows that the model has not learnt from", nil
	}
	return x.Subset(rows), "the rows that the model has no record of learning from", nil
}
