// Package near finds near duplicates among pictures: copies that were re-encoded, resized, brightened,
// mirrored or turned by quarters, and runs of video frames.
//
// No distance tells these from pictures that are merely alike: two handwritten ones can be closer than two frames.
// What does is a gap. Alike pictures shade into each other, while copies form a clump with nothing else nearby.
// So the pictures are clustered by single linkage, and a cluster counts if it is far tighter than its way to the next.
package near

import (
	"cmp"
	"slices"
)

const (
	loosest  = 0.12 // the longest link inside a clump, as one less a correlation
	gap      = 4    // how many times longer its shortest link to anything else must be
	fewGap   = 6    // the same for up to few pictures, which chance isolates more often
	few      = 3
	tightest = 1e-3 // added to a link, since rounding and compression alone give about so much
)

// A cluster is size pictures, which follow from first in a linked list.
type cluster struct {
	first, last, size int32
	longest           float32 // link
}

// Clumps returns the sets of near duplicates, as indexes into sketches. It passes over a set that
// allow refuses, and looks for smaller ones inside it. The result depends on the order of the sketches.
func Clumps(sketches []*Sketch, allow func(clump []int) bool) (clumps [][]int) {
	var kept []*Sketch
	var index []int
	for i, s := range sketches {
		if s.length > 0 {
			kept, index = append(kept, s), append(index, i)
		}
	}
	isolated, next := link(len(kept), edges(kept, fewGap*(loosest+tightest)))
	taken := make([]bool, len(kept))
	for _, c := range slices.Backward(isolated) { // each before those inside it
		if taken[c.first] {
			continue
		}
		clump := make([]int, 0, c.size)
		for p := c.first; len(clump) < cap(clump); p = next[p] {
			clump = append(clump, index[p])
		}
		if !allow(clump) {
			continue
		}
		clumps = append(clumps, clump)
		for p, n := c.first, c.size; n > 0; p, n = next[p], n-1 {
			taken[p] = true
		}
	}
	return clumps
}

// link joins n pictures along the shortest edges first, and returns each cluster that was isolated for a time.
func link(n int, edges []edge) (isolated []cluster, next []int32) {
	slices.SortFunc(edges, func(a, b edge) int {
		if a.distance != b.distance {
			return cmp.Compare(a.distance, b.distance)
		}
		return cmp.Or(int(a.a-b.a), int(a.b-b.b))
	})
	sets, clusters, next := NewSets(n), make([]cluster, n), make([]int32, n)
	for i := range clusters {
		clusters[i] = cluster{first: int32(i), last: int32(i), size: 1}
	}
	leave := func(c cluster, distance float32) {
		needed := float32(gap)
		if c.size <= few {
			needed = fewGap
		}
		if c.size > 1 && c.longest <= loosest && distance >= needed*(c.longest+tightest) {
			isolated = append(isolated, c)
		}
	}
	for _, e := range edges {
		rootA, rootB := sets.Find(int(e.a)), sets.Find(int(e.b))
		if rootA == rootB {
			continue
		}
		a, b := clusters[rootA], clusters[rootB]
		leave(a, e.distance)
		leave(b, e.distance)
		next[a.last] = b.first
		clusters[sets.Join(rootA, rootB)] = cluster{a.first, b.last, a.size + b.size, e.distance}
	}
	for i, c := range clusters {
		if sets.Find(i) == i {
			leave(c, 1)
		}
	}
	return isolated, next
}

// Sets are disjoint sets of the numbers from 0, each known by its least member.
type Sets []int32

// NewSets returns n sets of one.
func NewSets(n int) Sets {
	s := make(Sets, n)
	for i := range s {
		s[i] = int32(i)
	}
	return s
}

// Find returns the least member of the set that holds i.
func (s Sets) Find(i int) int {
	for int(s[i]) != i {
		s[i] = s[s[i]]
		i = int(s[i])
	}
	return i
}

// Join unites the sets that hold a and b, and returns the least member.
func (s Sets) Join(a, b int) int {
	a, b = s.Find(a), s.Find(b)
	s[max(a, b)] = int32(min(a, b))
	return min(a, b)
}
