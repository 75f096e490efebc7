package data

import (
	"fmt"
	"path/filepath"
	"slices"
)

// A locations says where the images of a source lie, in the user's terms.
type locations struct {
	folder string  // that files' paths are inside
	parts  []part  // of the arrays, in the order of the source's slots
	slots  []int32 // of a set's examples
}

// A part is a run of images from one array.
type part struct {
	title      string // such as set.npz:x_train
	first, len int    // its places in that array
}

// extend returns the parts with one more image.
func extend(parts []part, title string, place int) []part {
	if n := len(parts) - 1; n >= 0 && parts[n].title == title && parts[n].first+parts[n].len == place {
		parts[n].len++
		return parts
	}
	return append(parts, part{title, place, 1})
}

// Inputs names examples, counted as in All, as predictions name them: by a path, or as FILE:ARRAY[i].
func (s *Set) Inputs(examples []int32) []string {
	var ends []int // of the parts, as slots
	end := 0
	for _, p := range s.where.parts {
		end += p.len
		ends = append(ends, end)
	}
	inputs := make([]string, len(examples))
	for i, example := range examples {
		switch {
		case int(example) < len(s.all.Files):
			inputs[i] = filepath.Join(s.where.folder, s.all.Files[example])
		case int(example) < len(s.where.slots) && end > 0:
			slot := int(s.where.slots[example])
			n, _ := slices.BinarySearch(ends, slot+1)
			p := s.where.parts[n]
			inputs[i] = fmt.Sprintf("%s[%d]", p.title, p.first+p.len-(ends[n]-slot))
		default: // A program has built the set.
			inputs[i] = fmt.Sprintf("%s[%d]", s.Name, example)
		}
	}
	return inputs
}
