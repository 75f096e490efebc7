package diagram

import (
	"cmp"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// A block is one box: a layer, with the batch norm, activation and dropout that lie in line with it.
type block struct {
	nodes    []*arch.Node
	main     *arch.Node // nil if all are minor
	in, out  []*block
	depth    int // of the longest way from the image
	row, col int
}

func minor(n *arch.Node) bool {
	return n.Op == arch.BatchNorm || n.Op.Activates() || n.Op == arch.Dropout
}

func group(nodes arch.Nodes) []*block {
	uses := map[*arch.Node]int{}
	for _, n := range nodes {
		for _, in := range n.In {
			uses[in]++
		}
	}
	var blocks []*block
	home := map[*arch.Node]*block{}
	for _, n := range nodes {
		var b *block
		if len(n.In) == 1 && uses[n.In[0]] == 1 {
			b = home[n.In[0]]
		}
		if b == nil || b.main != nil && (!minor(n) || b.main.ID < 0 || b.main.Op == arch.Add) {
			b = &block{col: -1}
			for _, in := range n.In {
				from := home[in]
				b.in, from.out = append(b.in, from), append(from.out, b)
				b.depth = max(b.depth, from.depth+1)
			}
			blocks = append(blocks, b)
		}
		b.nodes, home[n] = append(b.nodes, n), b
		if !minor(n) {
			b.main = n
		}
	}
	return blocks
}

// A grid holds blocks by row and column. A block also holds the cells through which its output runs down.
type grid struct {
	blocks []*block
	cells  map[[2]int]*block
	last   []int // the last column with a box in each row
	cols   int
}

// place puts each block just above its first reader and, where that cell is free,
// in the same column. The longest way through the network is the first column.
func place(blocks []*block) *grid {
	rows := blocks[len(blocks)-1].depth + 1
	byRow := make([][]*block, rows)
	for _, b := range slices.Backward(blocks) {
		b.row = rows - 1
		for _, reader := range b.out {
			b.row = min(b.row, reader.row-1)
		}
		byRow[b.row] = append(byRow[b.row], b)
	}
	g := &grid{blocks: blocks, cells: map[[2]int]*block{}, last: make([]int, rows)}
	for row, members := range slices.Backward(byRow) {
		slices.Reverse(members)
		slices.SortStableFunc(members, func(a, b *block) int { return cmp.Compare(b.depth, a.depth) })
		for _, b := range members {
			b.col = 0
			if len(b.out) == 1 {
				b.col = b.out[0].col
			}
			for g.cells[[2]int{row, b.col}] != nil {
				b.col++
			}
			g.cells[[2]int{row, b.col}] = b
			g.last[row], g.cols = max(g.last[row], b.col), max(g.cols, b.col+1)
		}
	}
	return g
}

// maxDrop is the most rows that an edge runs down its reader's column. Longer ones are easier to follow in a lane.
const maxDrop = 3

// claim takes the cells above to for an edge from from, if they are free.
func (g *grid) claim(from, to *block) bool {
	if to.row-from.row > maxDrop {
		return false
	}
	for row := from.row + 1; row < to.row; row++ {
		if holder := g.cells[[2]int{row, to.col}]; holder != nil && holder != from {
			return false
		}
	}
	for row := from.row + 1; row < to.row; row++ {
		g.cells[[2]int{row, to.col}] = from
	}
	return true
}

// An edge runs down its reader's column, or else in a lane to the right of all boxes.
type edge struct {
	from, to *block
	lane     int // -1 for none
}

// route returns the edges and the number of lanes. All edges from one block share a lane.
func (g *grid) route() (edges []edge, lanes int) {
	var busyUntil []int
	sources := slices.Clone(g.blocks)
	slices.SortStableFunc(sources, func(a, b *block) int { return cmp.Compare(a.row, b.row) })
	for _, from := range sources {
		lane := -1
		for _, to := range from.out {
			if g.claim(from, to) {
				edges = append(edges, edge{from, to, -1})
				continue
			}
			if lane < 0 {
				if lane = slices.IndexFunc(busyUntil, func(row int) bool { return row < from.row }); lane < 0 {
					lane, busyUntil = len(busyUntil), append(busyUntil, 0)
				}
			}
			busyUntil[lane] = max(busyUntil[lane], to.row)
			edges = append(edges, edge{from, to, lane})
		}
	}
	return edges, len(busyUntil)
}
