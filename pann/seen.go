package pann

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	// hashBits makes it unlikely that any two of some millions of rows collide.
	hashBits = 48
	// maxSeenRows keeps a model's header within the limit of safetensors.
	maxSeenRows = 8 << 20
)

// SeenRows lists by hash the rows that one table added to a model's training and test rows.
type SeenRows struct {
	Learnt rowHashes `json:"learnt,omitempty"`
	Tested rowHashes `json:"tested,omitempty"`
	// Counted says that the table's rows had to repeat, so that a hash stands for one copy of a row with its label.
	// Otherwise it stands for every row with those inputs.
	Counted bool `json:"counted,omitempty"`
}

// A rowUse says what a model has done with a row. A greater one overrides a lesser.
type rowUse uint8

const (
	rowUnseen rowUse = iota
	rowTested
	rowLearnt
)

// newSeenRows records a split, given each row's use before it.
func newSeenRows(x *Examples, before []rowUse, held []bool, counted bool) *SeenRows {
	seen := &SeenRows{Counted: counted}
	for row, hash := range hashRows(x, counted) {
		switch {
		case !held[row] && before[row] != rowLearnt:
			seen.Learnt = append(seen.Learnt, hash)
		case held[row] && before[row] == rowUnseen:
			seen.Tested = append(seen.Tested, hash)
		}
	}
	slices.Sort(seen.Learnt)
	slices.Sort(seen.Tested)
	if !counted {
		seen.Learnt, seen.Tested = slices.Compact(seen.Learnt), slices.Compact(seen.Tested)
	}
	return seen
}

// hashRows hashes each row's inputs, and with them its label if the rows are counted. Saved models depend on it.
func hashRows(x *Examples, counted bool) []uint64 {
	hashes := make([]uint64, x.Len())
	for row := range hashes {
		hash := x.inputDigest(row)
		if counted {
			hash = x.digest(row)
		}
		hashes[row] = hash >> (64 - hashBits)
	}
	return hashes
}

// uses returns what the model has done with each row of x. Unless it is certain, it may have learnt from more of them.
func (s *Schema) uses(x *Examples) (uses []rowUse, certain bool) {
	uses, certain = make([]rowUse, x.Len()), len(s.HeldOut) > 0
	var learnt, tested rowHashes // by their inputs
	var counted []*SeenRows
	for _, h := range s.HeldOut {
		switch {
		case h.Seen == nil:
			certain = false
		case h.Seen.Counted:
			counted = append(counted, h.Seen)
		default:
			learnt, tested = append(learnt, h.Seen.Learnt...), append(tested, h.Seen.Tested...)
		}
	}
	if len(learnt)+len(tested) > 0 {
		known := make(map[uint64]rowUse, len(learnt)+len(tested))
		for _, hash := range tested {
			known[hash] = rowTested
		}
		for _, hash := range learnt {
			known[hash] = rowLearnt
		}
		for row, hash := range hashRows(x, false) {
			uses[row] = known[hash]
		}
	}
	if len(counted) > 0 {
		hashes := hashRows(x, true)
		for _, seen := range counted {
			certain = markCopies(uses, hashes, seen.Learnt, rowLearnt) && certain
		}
		for _, seen := range counted {
			markCopies(uses, hashes, seen.Tested, rowTested)
		}
	}
	return uses, certain
}

// markCopies gives a use to one more row for each of the wanted hashes, and reports whether there were such rows.
// If any is missing it marks none: the table is then other data, whose rows equal the model's by chance.
func markCopies(uses []rowUse, hashes []uint64, wanted rowHashes, use rowUse) bool {
	copies := map[uint64]int{}
	for _, hash := range wanted {
		copies[hash]++
	}
	var found []int
	for row, hash := range hashes {
		if uses[row] < use && copies[hash] > 0 {
			copies[hash]--
			found = append(found, row)
		}
	}
	if len(found) < len(wanted) {
		return false
	}
	for _, row := range found {
		uses[row] = use
	}
	return true
}

// seenCount returns the number of hashes that the schema holds.
func (s *Schema) seenCount() (count int) {
	for _, h := range s.HeldOut {
		if h.Seen != nil {
			count += len(h.Seen.Learnt) + len(h.Seen.Tested)
		}
	}
	return count
}

// rowHashes are sorted. JSON holds their differences as varints in base64, which halves their size.
type rowHashes []uint64

func (hashes rowHashes) MarshalText() ([]byte, error) {
	var packed []byte
	var previous uint64
	for _, hash := range hashes {
		packed = binary.AppendUvarint(packed, hash-previous)
		previous = hash
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

func (hashes *rowHashes) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*hashes = nil
	var hash uint64
	for len(packed) > 0 {
		difference, size := binary.Uvarint(packed)
		if size <= 0 {
			return errors.New("a row's hash is malformed")
		}
		hash += difference
		*hashes = append(*hashes, hash)
		packed = packed[size:]
	}
	return nil
}
