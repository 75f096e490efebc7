package train

import "strings"

// An Invariance says which changes to an image keep its label.
type Invariance struct {
	Flip  bool `json:"flip"`
	Turns int  `json:"turns"` // as in Recipe
	Shift bool `json:"shift"`
}

// distorts reports whether stretching and shearing take the place of symmetries, where there are none, as in
// handwriting.
func (v Invariance) distorts() bool { return v.Shift && !v.Flip && v.Turns < 2 }

// String says in words what training does with it.
func (v Invariance) String() string {
	var changes []string
	if v.Flip {
		changes = append(changes, "mirrored")
	}
	if turn := map[int]string{2: "turned upside down", 4: "turned by quarters"}[v.Turns]; turn != "" {
		changes = append(changes, turn)
	}
	if v.Shift {
		changes = append(changes, "shifted")
	}
	if len(changes) == 0 {
		return "not mirrored, turned or shifted"
	}
	return strings.Join(changes, ", ")
}
