package simd

import "github.com/nasgpu/nasgpu/internal/ints"

const cacheLine = 64

// A Region is memory that the caller will soon need. A kernel that is given one fetches it
// into the cache a little at a time as it computes. The memory need not exist.
type Region struct {
	at                  uintptr
	bytes, stride, rows int
	quota               int // lines to fetch with each tile
	offset              int //nolint:unused // the assembly's place in the row
}

// Next is the regions of one call. Any may be zero.
type Next [3]Region

// Prefetch returns the region of the first bytes of n rows from the given one. It is zero if r is absent.
func (r Rows) Prefetch(first, n, bytes int) Region {
	if r.At == nil || n <= 0 {
		return Region{}
	}
	if bytes == r.Stride {
		return Region{at: uintptr(r.At) + uintptr(first*r.Stride), bytes: n * bytes, rows: 1}
	}
	return Region{at: uintptr(r.At) + uintptr(first*r.Stride), bytes: bytes, stride: r.Stride, rows: n}
}

// pace spreads the regions over a kernel's tiles, but no faster than memory can deliver during one of so many steps.
func (n *Next) pace(tiles, steps int) {
	for i := range n {
		if r := &n[i]; r.rows > 0 {
			r.quota = min(r.rows*ints.CeilDiv(r.bytes, cacheLine)/tiles+1, 4*steps)
		}
	}
}

// prefetchSteps returns how many steps along the depth a product takes between prefetches.
func (k Kernels) prefetchSteps() int {
	if k.ISA == AVX512 {
		return 16
	}
	return 64
}

// paceProduct is pace for the tiles of a product.
func (n *Next) paceProduct(k Kernels, tiles, depth int) {
	n.pace(tiles*ints.CeilDiv(max(depth, 1), k.prefetchSteps()), min(depth, k.prefetchSteps()))
}
