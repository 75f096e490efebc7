package data

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// A group is the examples of one pile that have the same pixels. It is never divided between splits.
type group struct {
	members []int
	label   int32
}

// split makes a Set, reordering the source's examples in place.
func (s *source) split(name string, o Options) (*Set, error) {
	if len(s.classes) < 2 {
		return nil, fmt.Errorf("a classifier needs two classes or more, but there is only %q", some(s.classes))
	}
	if s.piles[trainRole].Len() == 0 {
		return nil, fmt.Errorf("there are no training examples, only held-out ones")
	}
	origin := Origin{Version: originVersion, Hash: s.hash(), Shape: s.shape, Seed: o.Seed}
	groups := s.group(o.Seed)
	rest, val, test := groups[trainRole], groups[valRole], groups[testRole]
	if len(test) == 0 {
		origin.Test = cmp.Or(o.Test, defaultHoldOut(count(rest), 10000))
		if origin.Test >= count(rest) {
			return nil, fmt.Errorf("cannot hold out %d test examples from %d", origin.Test, count(rest))
		}
		rest, test = holdOut(rest, origin.Test, len(s.classes))
	} else if o.Test != 0 {
		s.note("the data has its own test split, so none is held out")
	}
	if len(val) == 0 {
		origin.Val = cmp.Or(o.Val, defaultHoldOut(count(rest), 5000))
		if most := max(1, int(math.Round(o.ValShare*float64(count(rest))))); o.ValShare > 0 && most < origin.Val {
			s.note("the validation split is scaled from %d to %d examples in proportion to the data", origin.Val, most)
			origin.Val = most
		}
		if o.Val > 0 && origin.Val >= count(rest) {
			return nil, fmt.Errorf("cannot hold out %d validation examples from %d", origin.Val, count(rest))
		}
		rest, val = holdOut(rest, origin.Val, len(s.classes))
	} else if o.Val != 0 {
		s.note("the data has its own validation split, so none is held out")
	}
	if len(rest) == 0 || len(val) == 0 || len(test) == 0 {
		return nil, fmt.Errorf("too few distinct images to train, validate and test on (%d are duplicates); give each class at least three", len(s.Duplicates))
	}

	set := &Set{Name: name, Classes: s.classes, Shape: s.shape, Origin: origin, Flip: s.flip, Test: s.piles[testRole].Examples}
	order := members(rest)
	if origin.Val > 0 {
		order = append(order, members(val)...)
	} else {
		set.Val = s.piles[valRole].reorder(members(val))
	}
	if origin.Test > 0 {
		order = append(order, members(test)...)
	}
	all := s.piles[trainRole].reorder(order)
	set.Train = all.Slice(0, count(rest))
	if origin.Val > 0 {
		set.Val = all.Slice(count(rest), count(rest)+count(val))
	}
	if origin.Test > 0 {
		set.Test = all.Slice(all.Len()-count(test), all.Len())
	}
	if missing := set.absent(set.Train); len(missing) > 0 {
		s.note("no training examples of %s", some(missing))
	}
	set.Findings = s.Findings
	return set, nil
}

func defaultHoldOut(n, most int) int { return max(1, min(max(n/10, 1000), n/5, most)) }

// group gathers each pile's duplicates, in a seeded order that depends only on content.
// An image that a later pile has too is left out.
func (s *source) group(seed uint64) (groups [roles][]group) {
	type place struct {
		role  role
		group int
	}
	seen := map[digest]place{}
	for r := testRole; r >= trainRole; r-- {
		p := s.piles[r]
		order, ranks := make([]int, p.Len()), make([]uint64, p.Len())
		key := binary.LittleEndian.AppendUint64(make([]byte, 0, 8+sha256.Size), seed)
		for i := range order {
			sum := sha256.Sum256(append(key, p.digests[i][:]...))
			order[i], ranks[i] = i, binary.LittleEndian.Uint64(sum[:])
		}
		slices.SortFunc(order, func(a, b int) int {
			return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(p.Labels[a], p.Labels[b]))
		})
		for _, i := range order {
			pixels := sha256.Sum256(p.Image(i))
			at, repeated := seen[pixels]
			if !repeated {
				seen[pixels] = place{r, len(groups[r])}
				groups[r] = append(groups[r], group{[]int{i}, p.Labels[i]})
				continue
			}
			first := &groups[at.role][at.group]
			s.Duplicates = append(s.Duplicates, Duplicate{
				Image: s.locate(r, i), Of: s.locate(at.role, first.members[0]),
				Conflict: first.label != p.Labels[i], Dropped: at.role != r,
			})
			if at.role == r {
				first.members = append(first.members, i)
			}
		}
	}
	return groups
}

func (s *source) locate(r role, i int) string {
	if files := s.piles[r].Files; files != nil {
		return files[i]
	}
	return fmt.Sprintf("%s[%d]", r, i)
}

// holdOut takes n examples from groups, each class in proportion to its size. Every class keeps
// a group. Duplicates can leave the count short, or exceed it if no group is small enough.
func holdOut(groups []group, n, classes int) (rest, held []group) {
	sizes, taken, left := make([]int, classes), make([]int, classes), make([]int, classes)
	for _, g := range groups {
		sizes[g.label] += len(g.members)
		left[g.label]++
	}
	// A group falls due at the share of its class that lies before its middle.
	order, due := make([]int, len(groups)), make([]float64, len(groups))
	for i, g := range groups {
		order[i] = i
		due[i] = (float64(taken[g.label]) + float64(len(g.members))/2) / float64(sizes[g.label])
		if taken[g.label] == 0 && n >= classes {
			due[i] = 0 // so that even a rare class is scored
		}
		taken[g.label] += len(g.members)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(due[a], due[b]), cmp.Compare(a, b)) })
	out, total := make([]bool, len(groups)), 0
	for _, i := range order {
		g := groups[i]
		if left[g.label] > 1 && (total == 0 || total+len(g.members) <= n) {
			out[i] = true
			total += len(g.members)
			left[g.label]--
		}
	}
	for i, g := range groups {
		if out[i] {
			held = append(held, g)
		} else {
			rest = append(rest, g)
		}
	}
	return rest, held
}

func count(groups []group) (n int) {
	for _, g := range groups {
		n += len(g.members)
	}
	return n
}

func members(groups []group) (indexes []int) {
	for _, g := range groups {
		indexes = append(indexes, g.members...)
	}
	return indexes
}

// reorder moves the examples with the given indexes to the front, in place, and returns them.
func (e Examples) reorder(order []int) Examples {
	where, who := make([]int, e.Len()), make([]int, e.Len()) // inverses of each other
	for i := range where {
		where[i], who[i] = i, i
	}
	var spare []byte
	for to, example := range order {
		from := where[example]
		spare = append(spare[:0], e.Image(to)...)
		copy(e.Image(to), e.Image(from))
		copy(e.Image(from), spare)
		e.Labels[to], e.Labels[from] = e.Labels[from], e.Labels[to]
		if e.Files != nil {
			e.Files[to], e.Files[from] = e.Files[from], e.Files[to]
		}
		who[from], where[who[to]] = who[to], from
	}
	return e.Slice(0, len(order))
}

// Counts returns how many of the examples each class has.
func (s *Set) Counts(e Examples) []int {
	counts := make([]int, len(s.Classes))
	for _, label := range e.Labels {
		counts[label]++
	}
	return counts
}

// absent returns the classes of which e has no example.
func (s *Set) absent(e Examples) (names []string) {
	for label, n := range s.Counts(e) {
		if n == 0 {
			names = append(names, s.Classes[label])
		}
	}
	return names
}
