package data

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A role is the split that examples came in. Unsplit data is all for training.
type role int

const (
	trainRole role = iota
	valRole
	testRole
	roles
)

func (r role) String() string { return [...]string{"train", "val", "test"}[r] }

// roleWord recognises the usual names of the splits, in lower case.
func roleWord(word string) (role, bool) {
	switch word {
	case "train", "training", "trn":
		return trainRole, true
	case "val", "valid", "validate", "validation", "dev":
		return valRole, true
	case "test", "testing", "t10k", "tst", "eval", "evaluation", "holdout":
		return testRole, true
	}
	return trainRole, false
}

type digest = [sha256.Size]byte

// A source is data as it was given: fitted to one shape, but not yet split. Its examples are in order of role.
type source struct {
	Examples
	shape Shape
	roles []role
	names []string // each example's class
	// digests identify the examples as stored, before any decoding or fitting that could vary between machines.
	digests  []digest
	classes  []string
	testOnly bool // the other splits were not read
	Findings
}

// span returns where the examples of a role begin and end.
func (s *source) span(r role) (from, to int) {
	from, _ = slices.BinarySearch(s.roles, r)
	to, _ = slices.BinarySearch(s.roles, r+1)
	return from, to
}

func (s *source) has(r role) bool { return slices.Contains(s.roles, r) }

func (s *source) recast(from, to role) {
	for i, end := s.span(from); i < end; i++ {
		s.roles[i] = to
	}
}

func (s *source) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// number orders the class names and turns each example's name into a label.
func (s *source) number() {
	labels := map[string]int32{}
	for i, name := range s.names {
		if !utf8.ValidString(name) { // A model's JSON would turn all such bytes into one letter.
			s.names[i] = strings.Trim(strconv.Quote(name), `"`)
		}
		labels[s.names[i]] = 0
	}
	s.classes = slices.Sorted(maps.Keys(labels))
	values, numeric := map[string]float64{}, true
	for _, name := range s.classes {
		v, err := strconv.ParseFloat(name, 64)
		values[name], numeric = v, numeric && err == nil
	}
	if numeric {
		slices.SortStableFunc(s.classes, func(a, b string) int { return cmp.Compare(values[a], values[b]) })
	}
	for i, name := range s.classes {
		labels[name] = int32(i)
	}
	s.Labels = make([]int32, len(s.names))
	for i, name := range s.names {
		s.Labels[i] = labels[name]
	}
}

// hash identifies the content, whatever its files are called and whichever order they come in.
func (s *source) hash() string {
	h := sha256.New()
	for r := range roles {
		byClass := make([][]digest, len(s.classes))
		for i, end := s.span(r); i < end; i++ {
			byClass[s.Labels[i]] = append(byClass[s.Labels[i]], s.digests[i])
		}
		for label, digests := range byClass {
			fmt.Fprintf(h, "%d %q %d\n", r, s.classes[label], len(digests))
			slices.SortFunc(digests, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
			for i := range digests {
				h.Write(digests[i][:])
			}
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}
