package plan

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A lifetime is the range of steps during which a buffer is in use.
type lifetime struct {
	*Buffer
	first, last int
}

// layOutArena gives each step its workspace and each buffer its offset, and returns the arena's size.
func layOutArena(steps []Step, t Target) (int, error) {
	var all []*lifetime
	byBuffer := map[*Buffer]*lifetime{}
	rest := t.Layout().Overlap
	use := func(b *Buffer, step int) {
		if b == nil {
			return
		}
		if byBuffer[b] == nil {
			byBuffer[b] = &lifetime{Buffer: b, first: step}
			all = append(all, byBuffer[b])
		}
		byBuffer[b].last = step + rest
	}
	replaces := map[Step]bool{}
	for i, s := range steps {
		needs, err := t.Needs(s)
		if err != nil {
			return 0, fmt.Errorf("layer %q: %w", s.Workspace().Layer, err)
		}
		replaces[s] = needs.Replaces
		work := s.Workspace()
		work.Scratch, work.Keep, work.Fixed = newBuffer(needs.Scratch), newBuffer(needs.Keep), newBuffer(needs.Fixed)
		if of, input := forwardOf(s); of != nil {
			use(of.Workspace().Keep, i)
			if replaces[of] && input != nil {
				*input = View{}
			}
		}
		reads, writes := s.Operands()
		for _, v := range append(reads, writes...) {
			use(v.Buffer, i)
		}
		use(work.Scratch, i)
		use(work.Keep, i)
		use(work.Fixed, 0)
		use(work.Fixed, len(steps))
	}
	if !t.Layout().Fuses {
		return place(all), nil
	}
	markRelays(steps, byBuffer)
	hosts := shareInPlace(steps, byBuffer)
	size := place(slices.DeleteFunc(all, func(b *lifetime) bool { return hosts[b.Buffer] != nil }))
	for guest, host := range hosts {
		guest.Offset = host.Offset
	}
	return size, nil
}

func newBuffer(bytes int) *Buffer {
	if bytes == 0 {
		return nil
	}
	return &Buffer{Bytes: bytes}
}

// forwardOf returns the step whose Keep s reads, if any, and the operand that Needs.Replaces drops.
func forwardOf(s Step) (Step, *View) {
	switch s := s.(type) {
	case *ConvGrad:
		return s.Of, &s.input
	case *PoolGrad:
		return s.Of, &s.input
	case *DenseGrad:
		return s.Of, nil
	case *NormGrad:
		return s.Of, nil
	case *Descend:
		return s.Of, nil
	default:
		return nil, nil
	}
}

// place puts each buffer, largest first, at the lowest offset that is free for its whole lifetime.
func place(all []*lifetime) (size int) {
	slices.SortStableFunc(all, func(a, b *lifetime) int { return b.Bytes - a.Bytes })
	var placed []*lifetime // by offset
	for _, b := range all {
		for _, other := range placed {
			if other.Offset >= b.Offset+b.Bytes {
				break
			}
			if other.first <= b.last && b.first <= other.last {
				b.Offset = max(b.Offset, ints.RoundUp(other.Offset+other.Bytes, Alignment))
			}
		}
		at, _ := slices.BinarySearchFunc(placed, b, func(a, b *lifetime) int { return a.Offset - b.Offset })
		placed = slices.Insert(placed, at, b)
		size = max(size, ints.RoundUp(b.Offset+b.Bytes, Alignment))
	}
	return size
}
