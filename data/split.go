package data

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data/phrase"
)

// A group is the examples of one role that have the same pixels. It is never divided between splits.
type group struct {
	members []int
	label   int32
}

// split makes a Set, reordering the source's examples in place.
func (s *source) split(name string, o Options) (*Set, error) {
	if len(s.classes) < 2 {
		return nil, fmt.Errorf("a classifier needs two classes or more, but there is only %q%s", s.classes[0], s.unreadableHint())
	}
	origin := Origin{Version: originVersion, Hash: s.hash(), Shape: s.shape}
	if was := o.recall(origin.Hash); was != nil {
		o = was.Options()
	}
	origin.Seed = o.Seed
	groups := s.group(o.Seed)
	rest, val, test := groups[trainRole], groups[valRole], groups[testRole]
	if len(test) == 0 {
		origin.Test = cmp.Or(o.Test, defaultHoldOut(count(rest), 10000))
		if o.Test > 0 && origin.Test >= count(rest) {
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

	set := &Set{Name: name, Classes: s.classes, Shape: s.shape, Origin: origin}
	tested := members(test)
	if origin.Test == 0 {
		slices.Sort(tested) // a given test split keeps its order
	}
	set.divide(s.reorder(slices.Concat(members(rest), members(val), tested)), count(rest), count(val))
	var untrained []string
	for label, n := range set.Counts(set.Train) {
		if n == 0 {
			untrained = append(untrained, s.classes[label])
		}
	}
	if len(untrained) > 0 {
		s.note("these classes have no training examples: %s", phrase.Some(untrained))
	}
	set.Findings = s.Findings
	return set, nil
}

// recall returns the earlier origin with a hash, or nil.
func (o Options) recall(hash string) *Origin {
	if i := slices.IndexFunc(o.Earlier, func(e Origin) bool { return e.Hash == hash }); i >= 0 {
		return &o.Earlier[i]
	}
	return nil
}

func defaultHoldOut(n, most int) int { return max(1, min(max(n/10, 1000), n/5, most)) }

// group gathers each role's duplicates, in a seeded order that depends only on content.
// An image that a later role has too is left out.
func (s *source) group(seed uint64) (groups [roles][]group) {
	order, ranks := make([]int, s.Len()), make([]uint64, s.Len())
	key := binary.LittleEndian.AppendUint64(make([]byte, 0, 8+sha256.Size), seed)
	for i := range order {
		sum := sha256.Sum256(append(key, s.digests[i][:]...))
		order[i], ranks[i] = i, binary.LittleEndian.Uint64(sum[:])
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(s.roles[b], s.roles[a]), cmp.Compare(ranks[a], ranks[b]), cmp.Compare(s.Labels[a], s.Labels[b]), a-b)
	})
	type place struct {
		role  role
		group int
	}
	seen := make(map[digest]place, s.Len())
	for _, i := range order {
		r, pixels := s.roles[i], sha256.Sum256(s.Image(i))
		at, repeated := seen[pixels]
		if !repeated {
			seen[pixels] = place{r, len(groups[r])}
			groups[r] = append(groups[r], group{[]int{i}, s.Labels[i]})
			continue
		}
		first := &groups[at.role][at.group]
		s.Duplicates = append(s.Duplicates, Duplicate{
			Image: s.locate(i), Of: s.locate(first.members[0]),
			Conflict: first.label != s.Labels[i], Dropped: at.role != r,
		})
		if at.role == r {
			first.members = append(first.members, i)
		}
	}
	return groups
}

// locate tells a user where to find example i.
func (s *source) locate(i int) string {
	if s.Files != nil {
		return s.Files[i]
	}
	from, _ := s.span(s.roles[i])
	return fmt.Sprintf("%s[%d]", s.roles[i], i-from)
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
