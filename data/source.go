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
	"unicode"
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

// words splits a name into its runs of letters and digits, in lower case.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name),
		func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// nameRole recognises a split's folder or file: Train, valid, test_set, testset, seg_train.
func nameRole(name string) (role, bool) {
	for _, word := range words(name) {
		for _, suffix := range []string{"dataset", "set", "data", "images"} {
			word = strings.TrimSuffix(word, suffix)
		}
		if r, ok := roleWord(word); ok {
			return r, true
		}
	}
	return trainRole, false
}

// pathRole returns the split that the innermost part of a path names.
func pathRole(path string) (role, bool) {
	for _, part := range slices.Backward(strings.Split(path, "/")) {
		if r, ok := nameRole(part); ok {
			return r, true
		}
	}
	return trainRole, false
}

// An item is one labelled image.
type item struct {
	path  string // inside the data's folder; "" in an array
	open  opener // nil if path says it all
	role  role
	class string
	group string // images with the same one stay together; "" for none

	slot   int // in the source's canvases
	label  int32
	digest digest
	pixels uint64 // a hash of its values
}

// A source is data as it was given: fitted, but not yet split.
type source struct {
	items    []item // in order of role
	classes  []string
	named    bool     // the items have paths
	testOnly bool     // the other splits were not read
	relaid   bool     // version 1 would have found other images, classes or splits
	idle     []string // tables that name none of the images
	where    locations
	*fitter
	Findings
}

// span returns the items of a role.
func (s *source) span(r role) (from, to int) {
	byRole := func(it item, r role) int { return int(it.role - r) }
	from, _ = slices.BinarySearchFunc(s.items, r, byRole)
	to, _ = slices.BinarySearchFunc(s.items, r+1, byRole)
	return from, to
}

func (s *source) has(r role) bool {
	from, to := s.span(r)
	return from < to
}

func (s *source) recast(from, to role) {
	for i, end := s.span(from); i < end; i++ {
		s.items[i].role = to
	}
}

func (s *source) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// locate tells a user where to find item i.
func (s *source) locate(i int) string {
	if s.named {
		return s.items[i].path
	}
	from, _ := s.span(s.items[i].role)
	return fmt.Sprintf("%s[%d]", s.items[i].role, i-from)
}

// number orders the class names and gives each item its label.
func (s *source) number() {
	labels := map[string]int32{}
	for i := range s.items {
		it := &s.items[i]
		if !utf8.ValidString(it.class) { // A model's JSON would turn all such bytes into one letter.
			it.class = strings.Trim(strconv.Quote(it.class), `"`)
		}
		labels[it.class] = 0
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
	for i := range s.items {
		s.items[i].label = labels[s.items[i].class]
	}
}

// hash identifies the content, whatever its files are called and whichever order they come in.
// Where names put images into groups, those count too.
func (s *source) hash() string {
	h := sha256.New()
	write := func(digests []digest) {
		slices.SortFunc(digests, compareDigests)
		for i := range digests {
			h.Write(digests[i][:])
		}
	}
	for r := range roles {
		byClass := make([][]digest, len(s.classes))
		for i, end := s.span(r); i < end; i++ {
			byClass[s.items[i].label] = append(byClass[s.items[i].label], s.items[i].digest)
		}
		for label, digests := range byClass {
			fmt.Fprintf(h, "%d %q %d\n", r, s.classes[label], len(digests))
			write(digests)
		}
	}
	byGroup := map[string][]digest{}
	for _, it := range s.items {
		if it.group != "" {
			byGroup[it.group] = append(byGroup[it.group], it.digest)
		}
	}
	var groups []digest
	for _, digests := range byGroup {
		slices.SortFunc(digests, compareDigests)
		if len(digests) > 1 {
			groups = append(groups, sha256.Sum256(fmt.Appendf(nil, "%x", digests)))
		}
	}
	write(groups)
	return fmt.Sprintf("%x", h.Sum(nil))
}

func compareDigests(a, b digest) int { return bytes.Compare(a[:], b[:]) }
