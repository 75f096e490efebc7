package data

import (
	"encoding/binary"
	"slices"
)

// A Record lists images by a hash of their files, so that a model can say which it has seen.
type Record struct {
	Learnt IDs `json:"learnt,omitempty"`
	Tested IDs `json:"tested,omitempty"` // held out as its test split
}

// IDs are idBytes for each image. JSON holds them as base64.
type IDs []byte

const idBytes = 8

func idOf(d digest) uint64 { return binary.LittleEndian.Uint64(d[:]) }

func (ids IDs) set() map[uint64]bool {
	set := make(map[uint64]bool, len(ids)/idBytes)
	for ; len(ids) >= idBytes; ids = ids[idBytes:] {
		set[binary.LittleEndian.Uint64(ids)] = true
	}
	return set
}

// Record returns that of a model which has learnt from some of the set's examples, counted as in All,
// after those of the set's Options.Seen. It returns nil where there are too many for a model's header.
func (s *Set) Record(examples []int32) *Record {
	const most = 4 << 20
	learnt, r := s.learntBefore.set(), new(Record)
	if len(s.ids) == 0 || len(learnt)+len(s.ids) > most {
		return nil
	}
	r.Learnt = slices.Clone(s.learntBefore)
	for _, i := range examples {
		if !learnt[s.ids[i]] {
			learnt[s.ids[i]], r.Learnt = true, binary.LittleEndian.AppendUint64(r.Learnt, s.ids[i])
		}
	}
	for _, id := range s.ids[len(s.ids)-s.Test.Len():] {
		if !learnt[id] {
			r.Tested = binary.LittleEndian.AppendUint64(r.Tested, id)
		}
	}
	return r
}

// After returns r together with an earlier record, which may be nil. It returns nil if r is.
func (r *Record) After(earlier *Record) *Record {
	if r == nil || earlier == nil {
		return r
	}
	return &Record{Learnt: earlier.Learnt.union(r.Learnt), Tested: earlier.Tested.union(r.Tested)}
}

func (ids IDs) union(more IDs) IDs {
	have, all := ids.set(), slices.Clone(ids)
	for ; len(more) >= idBytes; more = more[idBytes:] {
		if !have[binary.LittleEndian.Uint64(more)] {
			all = append(all, more[:idBytes]...)
		}
	}
	return all
}

// take removes the groups that hold one of some images, and returns both kinds.
func (s *source) take(groups []group, ids IDs) (others, taken []group) {
	set := ids.set()
	for _, g := range groups {
		if slices.ContainsFunc(g.members, func(i int) bool { return set[idOf(s.items[i].digest)] }) {
			taken = append(taken, g)
		} else {
			others = append(others, g)
		}
	}
	return others, taken
}

// splitAfter splits data for a model that has seen some of it. What it has learnt stays
// in training, what it was tested on stays in the test split, and the rest is divided as usual.
func (s *source) splitAfter(seen *Record, given [roles][]group, o Options) (rest, val, test []group) {
	var learnt, moved []group
	for r := range roles {
		given[r], moved = s.take(given[r], seen.Learnt)
		learnt = append(learnt, moved...)
		if r != trainRole && len(moved) > 0 {
			s.note("%d of the %s images go to training, as the model has already learnt from them", count(moved), r)
		}
	}
	rest, val, test = given[trainRole], given[valRole], given[testRole]
	if len(test) == 0 {
		rest, test = s.take(rest, seen.Tested)
		if len(rest) > 0 {
			rest, moved = s.holdOut(rest, max(o.Test-count(test), defaultHoldOut(count(rest), 10000)))
			test = append(test, moved...)
		}
	}
	if len(val) == 0 && len(rest) > 0 {
		rest, val = s.holdOut(rest, max(o.Val, defaultHoldOut(count(rest), 5000)))
	}
	if len(val) == 0 && o.TrainsOnVal {
		learnt, val = s.holdOut(learnt, 1)
	}
	if len(val) == 0 { // Nothing is new.
		test, val = s.holdOut(test, defaultHoldOut(count(test), 5000))
	}
	rest = append(rest, learnt...)
	slices.SortStableFunc(rest, byRank)
	return rest, val, test
}

// unseen returns the items that a model was tested on, if this is its own data and it has any;
// else all that it has not learnt.
func (s *source) unseen(seen *Record, own bool) (items []int) {
	learnt, tested := seen.Learnt.set(), seen.Tested.set()
	from, to := 0, len(s.items)
	if s.has(testRole) {
		from, to = s.span(testRole)
		own = false
	}
	for i := from; i < to; i++ {
		if id := idOf(s.items[i].digest); !learnt[id] && (!own || tested[id]) {
			items = append(items, i)
		}
	}
	return items
}
