package data

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/nasgpu/nasgpu/data/internal/near"
)

// A group is items of one role that belong together: duplicates, near duplicates, and those of one patient or the like.
// It is never divided between splits.
type group struct {
	members []int
	labels  []int32 // each once, the first member's first
	rank    uint64  // a seeded random number that depends only on content
}

// A relations says which of a source's items belong together.
type relations struct {
	ranks   []uint64
	order   []int     // the items that are kept, by rank
	exact   near.Sets // equal pixels
	related near.Sets // those and all the rest
}

// relate finds the items that belong together. An image that a later role has too is left out.
func (s *source) relate(seed uint64) relations {
	n := len(s.items)
	k := relations{ranks: make([]uint64, n), exact: near.NewSets(n)}
	order, key := make([]int, n), binary.LittleEndian.AppendUint64(make([]byte, 0, 8+sha256.Size), seed)
	for i := range order {
		sum := sha256.Sum256(append(key, s.items[i].digest[:]...))
		order[i], k.ranks[i] = i, binary.LittleEndian.Uint64(sum[:])
	}
	slices.SortFunc(order, func(a, b int) int {
		x, y := &s.items[a], &s.items[b]
		return cmp.Or(int(y.role-x.role), cmp.Compare(k.ranks[a], k.ranks[b]), int(x.label-y.label), a-b)
	})
	var distinct []int
	seen := make(map[uint64]int, n)
	for _, i := range order {
		first, repeated := seen[s.items[i].pixels]
		if !repeated {
			seen[s.items[i].pixels], distinct, k.order = i, append(distinct, i), append(k.order, i)
			continue
		}
		d := Duplicate{
			Image: s.locate(i), Of: s.locate(first),
			Conflict: s.items[first].label != s.items[i].label, Dropped: s.items[first].role != s.items[i].role,
		}
		s.Duplicates = append(s.Duplicates, d)
		if !d.Dropped {
			k.exact.Join(first, i)
			k.order = append(k.order, i)
		}
	}
	k.related = slices.Clone(k.exact)
	s.joinNear(k.related, distinct)
	firsts := map[string]int{}
	for _, i := range k.order {
		if first, seen := firsts[s.items[i].group]; seen {
			k.related.Join(first, i)
		} else if s.items[i].group != "" {
			firsts[s.items[i].group] = i
		}
	}
	return k
}

// joinNear joins the near duplicates among some items.
func (s *source) joinNear(sets near.Sets, items []int) {
	if s.sketches == nil {
		return
	}
	sketches, sizes := make([]*near.Sketch, len(items)), make([]int, len(s.classes))
	for j, i := range items {
		sketches[j] = &s.sketches[s.items[i].slot]
		sizes[s.items[i].label]++
	}
	// Where most of a class is alike, as under a fixed camera, that is what the class looks like.
	notAClass := func(clump []int) bool {
		counts := map[int32]int{}
		return !slices.ContainsFunc(clump, func(j int) bool {
			label := s.items[items[j]].label
			counts[label]++
			return counts[label] > max(1, sizes[label]/2)
		})
	}
	for _, clump := range near.Clumps(sketches, notAClass) {
		slices.Sort(clump)
		first := items[clump[0]]
		for _, j := range clump[1:] {
			sets.Join(first, items[j])
			s.NearDuplicates = append(s.NearDuplicates, Duplicate{
				Image:    s.locate(items[j]),
				Of:       s.locate(first),
				Conflict: s.items[first].label != s.items[items[j]].label,
			})
		}
	}
}

// groups divides some items, which are in order of rank, by the sets that they are in.
func (s *source) groups(k relations, sets near.Sets, items []int) (groups []group) {
	places := make(map[int]int, len(items))
	for _, i := range items {
		at, seen := places[sets.Find(i)]
		if !seen {
			at, groups = len(groups), append(groups, group{rank: k.ranks[i]})
			places[sets.Find(i)] = at
		}
		g := &groups[at]
		g.members = append(g.members, i)
		if label := s.items[i].label; !seen || s.version > 1 && !slices.Contains(g.labels, label) {
			g.labels = append(g.labels, label)
		}
	}
	if s.version > 1 { // A large group would nearly always come early, as its first member does.
		for i := range groups {
			if len(groups[i].members) > 1 {
				groups[i].rank *= 0x9e3779b97f4a7c15
			}
		}
		slices.SortStableFunc(groups, byRank)
	}
	return groups
}

func byRank(a, b group) int { return cmp.Compare(a.rank, b.rank) }

// noteLeaks says how many of the data's own held-out images have kin of their class among the training images.
func (s *source) noteLeaks(k relations) {
	type kin struct {
		set   int
		label int32
	}
	trained := map[kin]bool{}
	var leaked, all [roles]int
	for _, i := range slices.Backward(k.order) { // Training comes last in it.
		it := &s.items[i]
		own := kin{k.related.Find(i), it.label}
		if it.role == trainRole {
			trained[own] = true
		} else if trained[own] {
			leaked[it.role]++
		}
		all[it.role]++
	}
	s.LeakedVal, s.LeakedTest = leaked[valRole], leaked[testRole]
	for r, name := range [roles]string{valRole: "validation", testRole: "test"} {
		if leaked[r] > 0 {
			s.note("the data's own splits leak: %d of %d %s images (%.1f%%) look like copies of training images "+
				"or share a group with some, which flatters their score", leaked[r], all[r], name,
				100*float64(leaked[r])/float64(all[r]))
		}
	}
}

// roboflowName matches the altered copies that Roboflow makes of a file.
var roboflowName = regexp.MustCompile(`(?i)^(.+)\.rf\.[0-9a-z]{16,}\.\w+$`)

// groupByNames gives items a group from their paths: by the user's pattern, or else by Roboflow's names.
func (s *source) groupByNames(pattern string) error {
	if pattern == "" {
		s.groupRoboflow()
		return nil
	}
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return fmt.Errorf("--group %q is neither a column of a table nor a regular expression: %w", pattern, err)
	}
	unmatched := 0
	for i := range s.items {
		if match := expression.FindStringSubmatch(s.items[i].path); match != nil {
			s.items[i].group = match[min(1, len(match)-1)]
		} else {
			unmatched++
		}
	}
	if unmatched == len(s.items) {
		return fmt.Errorf("--group %q is no column of a table, and matches no path such as %s",
			pattern, s.items[0].path)
	} else if unmatched > 0 {
		s.note("--group does not match %d of the %d paths; those images are in no group", unmatched, len(s.items))
	}
	return nil
}

func (s *source) groupRoboflow() {
	classes, groups := map[string]int{}, map[string]int{}
	for i := range s.items {
		it := &s.items[i]
		classes[it.class]++
		if match := roboflowName.FindStringSubmatch(path.Base(it.path)); match != nil && it.group == "" {
			it.group = it.class + "/" + match[1]
			groups[it.group]++
			s.relaid = true
		}
	}
	for i := range s.items { // Different files that were all uploaded as image.jpg get one name too.
		if it := &s.items[i]; groups[it.group] > classes[it.class]/2 {
			it.group = ""
		}
	}
}
