package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// leastGivenVal is enough validation images to rank networks on. Fewer are topped up, if training can spare many more.
const leastGivenVal = 250

// split makes a Set, rearranging the source's pixels in place.
func (s *source) split(name string, o Options) (*Set, error) {
	if len(s.classes) < 2 {
		hint := s.unreadableHint()
		if len(s.idle) > 0 {
			hint += "; no column that names the images could be read from " + phrase.Some(s.idle)
		}
		return nil, fmt.Errorf("a classifier needs two classes or more, but there is only %q%s", s.classes[0], hint)
	}
	origin := Origin{Version: s.version, Hash: s.hash(), Shape: s.shape(), Label: o.Label, Group: o.Group}
	seen := o.Seen
	if was := o.recall(origin.Hash); was != nil && seen == nil {
		o = was.Options()
	}
	origin.Seed = o.Seed
	kin := s.relate(o.Seed)
	s.noteLeaks(kin)
	var given [roles][]group
	for r := range roles {
		others := func(i int) bool { return s.items[i].role != r }
		given[r] = s.groups(kin, kin.related, slices.DeleteFunc(slices.Clone(kin.order), others))
	}
	givenVal := count(given[valRole])
	var rest, val, test []group
	if seen != nil {
		rest, val, test = s.splitAfter(seen, given, o)
		origin.Val, origin.Test, origin.Updated = count(val), count(test), true
	} else if err := s.divide(kin, &given, &origin, o); err != nil {
		return nil, err
	} else {
		rest, val, test = given[trainRole], given[valRole], given[testRole]
	}

	tested := members(test)
	if origin.Test == 0 {
		slices.Sort(tested) // a given test split keeps its order
	}
	set := s.assemble(origin, slices.Concat(members(rest), members(val), tested), count(rest), count(val))
	set.Name, set.GivenVal = name, min(givenVal, count(val))
	if seen != nil {
		set.learntBefore = seen.Learnt
	}
	for id, g := range slices.Concat(rest, val) {
		set.Groups = append(set.Groups, slices.Repeat([]int32{int32(id)}, len(g.members))...)
	}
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

// divide moves groups out of training to fill the other splits, and notes in the origin how many.
func (s *source) divide(kin relations, splits *[roles][]group, origin *Origin, o Options) error {
	rest, val, test := splits[trainRole], splits[valRole], splits[testRole]
	if len(test) == 0 {
		origin.Test = cmp.Or(o.Test, defaultHoldOut(count(rest), 10000))
		if o.Test > 0 && origin.Test >= count(rest) {
			return fmt.Errorf("cannot hold out %d test examples from %d", origin.Test, count(rest))
		}
		rest, test = s.holdOut(rest, origin.Test)
	} else if o.Test != 0 {
		s.note("the data has its own test split, so none is held out")
	}
	if origin.Val = s.valSize(count(rest), count(val), o); origin.Val > 0 {
		if o.Val > 0 && origin.Val >= count(rest)+count(val) {
			return fmt.Errorf("cannot hold out %d validation examples from %d", origin.Val, count(rest))
		}
		var more []group
		rest, more = s.holdOutVal(kin, rest, origin.Val-count(val))
		val = append(val, more...)
		slices.SortStableFunc(val, byRank)
	}
	*splits = [roles][]group{rest, val, test}
	return nil
}

// valSize returns the size to which the validation split is to be filled out of training, or 0 to leave it as given.
func (s *source) valSize(train, given int, o Options) int {
	wanted := cmp.Or(o.Val, defaultHoldOut(train+given, 5000))
	if most := max(1, int(math.Round(o.ValShare*float64(train+given)))); o.ValShare > 0 && most < wanted {
		if given == 0 {
			s.note("the validation split is scaled from %d to %d examples in proportion to the data", wanted, most)
		}
		wanted = most
	}
	switch {
	case given == 0:
		return wanted
	case s.version > 1 && given < min(wanted/2, leastGivenVal):
		s.note("the validation split has only %d images, so it is topped up to %d from training", given, wanted)
		return wanted
	case o.Val != 0:
		s.note("the data has its own validation split, so none is held out")
	}
	return 0
}

// holdOutVal is holdOut, but parts groups sooner than find nothing. That misleads the search, but not the test score.
func (s *source) holdOutVal(kin relations, groups []group, n int) (rest, held []group) {
	if rest, held = s.holdOut(groups, n); len(held) > 0 {
		return rest, held
	}
	if rest, held = s.holdOut(s.groups(kin, kin.exact, members(groups)), n); len(held) > 0 {
		s.note(
			"there are too few groups of related images to keep validation apart from training, so trust only the test score",
		)
	}
	return rest, held
}

// assemble returns the set of some items, of which the first are for training and the next for validation.
func (s *source) assemble(origin Origin, items []int, train, val int) *Set {
	all, slots := s.examples(items)
	s.scale(slots[:train])
	s.Notes = append(s.Notes, s.encoding.describe()...)
	s.noteOutliers()
	origin.Encoding = s.encoding
	set := &Set{Classes: s.classes, Shape: s.shape(), Origin: origin, where: s.where}
	for _, i := range items {
		set.where.slots = append(set.where.slots, int32(s.items[i].slot))
		set.ids = append(set.ids, idOf(s.items[i].digest))
	}
	all.Pixels = s.canvases[0].arrange(slots)
	set.divide(all, train, val)
	for _, c := range s.canvases[1:] {
		set.Smaller, set.smaller = append(set.Smaller, c.shape), append(set.smaller, c.arrange(slots))
	}
	return set
}

// examples returns some items without their pixels, and the slots of those.
func (s *source) examples(items []int) (e Examples, slots []int) {
	for _, i := range items {
		slots, e.Labels = append(slots, s.items[i].slot), append(e.Labels, s.items[i].label)
		if s.named {
			e.Files = append(e.Files, s.items[i].path)
		}
	}
	return e, slots
}

func (s *source) noteOutliers() {
	if n := s.outliers.Load(); n > 0 {
		s.note(
			"%d images have values far outside those of the training images, and are clipped; are they in other units?",
			n,
		)
	}
}

// recall returns the earlier origin with a hash, or nil.
func (o Options) recall(hash string) *Origin {
	if i := slices.IndexFunc(o.Earlier, func(e Origin) bool { return e.Hash == hash }); i >= 0 {
		return &o.Earlier[i]
	}
	return nil
}

func defaultHoldOut(n, most int) int { return max(1, min(max(n/10, 1000), n/5, most)) }

// holdOut takes n examples from groups, each class in proportion to its size.
// Every class keeps a group. Large groups can leave the count short, or exceed it.
func (s *source) holdOut(groups []group, n int) (rest, held []group) {
	classes := len(s.classes)
	sizes, before, left := make([]int, classes), make([]int, classes), make([]int, classes)
	for _, g := range groups {
		sizes[g.labels[0]] += len(g.members)
		for _, label := range g.labels {
			left[label]++
		}
	}
	// A group falls due at the share of its class that lies before its middle.
	order, due := make([]int, len(groups)), make([]float64, len(groups))
	for i, g := range groups {
		label := g.labels[0]
		order[i], due[i] = i, (float64(before[label])+float64(len(g.members))/2)/float64(sizes[label])
		if before[label] == 0 && n >= classes {
			due[i] = 0 // so that even a rare class is scored
		}
		before[label] += len(g.members)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(due[a], due[b]), cmp.Compare(a, b)) })
	out, scored, total := make([]bool, len(groups)), make([]bool, classes), 0
	for _, i := range order {
		g := groups[i]
		needed := s.version > 1 && n >= classes && !scored[g.labels[0]] && 2*len(g.members) <= sizes[g.labels[0]]
		isLast := func(label int32) bool { return left[label] <= 1 }
		if out[i] = !slices.ContainsFunc(g.labels, isLast) &&
			(total == 0 || needed || total+len(g.members) <= n); out[i] {
			total += len(g.members)
			for _, label := range g.labels {
				left[label], scored[label] = left[label]-1, true
			}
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
