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
}

// Split divides x as it was when h was recorded. test is nil if it has no rows.
func (h HoldOut) Split(x *Examples) (train, test *Examples, err error) {
	train, test, _, err = h.split(x)
	return train, test, err
}

// SplitOptions say which rows of a table to hold out. The zero value takes a fifth.
type SplitOptions struct {
	Test *int // how many rows
	// Seed draws the first table's rows. Later tables take the seed of the one before,
	// in case they are that table with more rows, unless ForceSeed is set.
	Seed      uint64
	ForceSeed bool
}

// Split is the function [Split], and records how in HeldOut. If x has been split before, it is
// split in the same way whatever the options, so that no row that was trained on is ever tested on.
// The notes say what became of equal rows.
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
	train, test, groups, err := h.split(x)
	if err != nil {
		return nil, nil, nil, err
	}
	if !known {
		s.HeldOut = append(s.HeldOut, h)
	}
	if copies := x.Len() - groups; copies > 0 && h.Test > 0 {
		notes = append(notes, fmt.Sprintf(
			"%d of %d rows repeat the inputs of another; equal rows stay in one split", copies, x.Len()))
	}
	return train, test, notes, nil
}

// Recall reports whether x, which [Model.FromTable] returned with labels, is a table that was trained on,
// and how it was split.
func (s *Schema) Recall(x *Examples) (h HoldOut, known bool) {
	h.Hash = x.hash()
	if i := slices.IndexFunc(s.HeldOut, func(old HoldOut) bool { return old.Hash == h.Hash }); i >= 0 {
		return s.HeldOut[i], true
	}
	return h, false
}

// TestRows returns the rows of x to score the model on, and says which they are:
// those that were held out if x is a table that it was trained on, or else all.
func (s *Schema) TestRows(x *Examples) (test *Examples, which string, err error) {
	h, known := s.Recall(x)
	if !known {
		return x, "all of the table, even any rows that the model learnt from, " +
			"as it is not exactly the training data", nil
	}
	if _, test, err := h.Split(x); test != nil || err != nil {
		return test, "the rows that were held out when the model was trained", err
	}
	return x, "all of the table, every row of which the model was trained on", nil
}
