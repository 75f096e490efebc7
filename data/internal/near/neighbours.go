package near

import (
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/parallel"
)

// Each picture is compared with the few whose keys are nearest among those that share a leaf with it in a random tree.
const (
	trees      = 10
	leafSize   = 48
	neighbours = 8
)

// An edge joins two pictures.
type edge struct {
	a, b     int32
	distance float32
}

// A shortlist is a picture's nearest keys so far, the nearest first.
type shortlist struct {
	len       int
	pictures  [neighbours]int32
	distances [neighbours]float32
}

func (l *shortlist) offer(picture int32, distance float32) {
	if l.len == neighbours && distance >= l.distances[neighbours-1] || slices.Contains(l.pictures[:l.len], picture) {
		return
	}
	l.len = min(l.len+1, neighbours)
	at := l.len - 1
	for ; at > 0 && l.distances[at-1] > distance; at-- {
		l.pictures[at], l.distances[at] = l.pictures[at-1], l.distances[at-1]
	}
	l.pictures[at], l.distances[at] = picture, distance
}

// edges returns the pairs under a distance that a search of nearly linear cost finds.
func edges(sketches []*Sketch, under float32) []edge {
	keys := make([]key, len(sketches))
	inBlocks(len(sketches), func(i int) { keys[i] = sketches[i].key() })
	var forest [trees][][]int32
	parallel.For(trees, func(t int) {
		all := make([]int32, len(keys))
		for i := range all {
			all[i] = int32(i)
		}
		forest[t] = leaves(nil, all, keys, rand.New(rand.NewPCG(uint64(t), 0)))
	})
	// A picture is also compared with the one before it in each tree. That joins a large clump to what lies around it.
	lists, before := make([]shortlist, len(keys)), make([][trees]int32, len(keys))
	for t, tree := range forest {
		parallel.For(len(tree), func(l int) { compareAll(tree[l], keys, lists) })
		order := slices.Concat(tree...)
		for i, picture := range order {
			before[picture][t] = order[max(i-1, 0)]
		}
	}
	found := make([][]edge, len(keys))
	inBlocks(len(keys), func(i int) {
		turned := sketches[i].transposed()
		for _, j := range slices.Concat(lists[i].pictures[:lists[i].len], before[i][:2]) {
			theirTurn := int(j) <= i && slices.Contains(lists[j].pictures[:lists[j].len], int32(i))
			if theirTurn || int(j) == i {
				continue
			}
			if d := min(sketches[i].distance(sketches[j]), turned.distance(sketches[j])); d < under {
				found[i] = append(found[i], edge{int32(i), j, d})
			}
		}
	})
	return slices.Concat(found...)
}

func inBlocks(n int, do func(i int)) {
	const block = 256
	parallel.For(ints.CeilDiv(n, block), func(b int) {
		for i := b * block; i < min((b+1)*block, n); i++ {
			do(i)
		}
	})
}

// leaves divides pictures by which of two random ones they are nearer to, until the parts are small, and appends those.
func leaves(done [][]int32, pictures []int32, keys []key, rng *rand.Rand) [][]int32 {
	if len(pictures) <= leafSize {
		return append(done, pictures)
	}
	const tries, leastShare = 3, 16 // Lopsided cuts would make the cost quadratic.
	cut := len(pictures) / 2
	for range tries {
		a, b := &keys[pictures[rng.IntN(len(pictures))]], &keys[pictures[rng.IntN(len(pictures))]]
		nearer := 0
		for i, p := range pictures {
			if keys[p].distance(a) < keys[p].distance(b) {
				pictures[i], pictures[nearer] = pictures[nearer], p
				nearer++
			}
		}
		if min(nearer, len(pictures)-nearer) > len(pictures)/leastShare {
			cut = nearer
			break
		}
	}
	return leaves(leaves(done, pictures[:cut], keys, rng), pictures[cut:], keys, rng)
}

func compareAll(leaf []int32, keys []key, lists []shortlist) {
	for i, a := range leaf {
		for _, b := range leaf[:i] {
			distance := keys[a].distance(&keys[b])
			lists[a].offer(b, distance)
			lists[b].offer(a, distance)
		}
	}
}
