//go:build gpu

package cuda

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// A span is a range of the card's memory. The zero span is a null operand.
type span struct {
	at    driver.Ptr
	bytes int
}

func (s span) overlaps(t span) bool {
	return s.at < t.at+driver.Ptr(t.bytes) && t.at < s.at+driver.Ptr(s.bytes)
}

func (s span) slice(offset, bytes int) span { return span{s.at + driver.Ptr(offset), bytes} }

// aligned rounds a size up so that what follows it starts on a boundary.
func aligned(bytes int) int { return ints.RoundUp(bytes, plan.Alignment) }

// sizeOf returns the bytes that carve needs for these sizes.
func sizeOf(sizes ...int) (total int) {
	for _, bytes := range sizes {
		total += aligned(bytes)
	}
	return total
}

// carve cuts consecutive aligned spans from s. A size of 0 gives the zero span.
func (s span) carve(sizes ...int) []span {
	parts := make([]span, len(sizes))
	for i, bytes := range sizes {
		if bytes > 0 {
			parts[i] = s.slice(sizeOf(sizes[:i]...), bytes)
		}
	}
	return parts
}

// upload copies values to new memory on the card. The caller frees it, even after an error.
func upload[T any](stream *driver.Stream, values []T) (driver.Ptr, error) {
	at, err := stream.Alloc(len(values) * int(unsafe.Sizeof(values[0])))
	if err != nil {
		return 0, err
	}
	return at, driver.Upload(stream, at, values)
}

// constant puts a table on the card for as long as the session is open.
// A failure is kept in s.err, so that building tasks reads straight through.
func constant[T any](s *session, table []T) (at driver.Ptr) {
	if s.err == nil {
		at, s.err = upload(s.stream, table)
		s.owned = append(s.owned, at)
	}
	return at
}

func (s *session) buffer(b *plan.Buffer) span {
	if b == nil {
		return span{}
	}
	return s.arena.slice(b.Offset, b.Bytes)
}

// view returns the span from v's first value to the end of its buffer.
func (s *session) view(v plan.View) span {
	whole, skip := s.buffer(v.Buffer), v.First*s.element
	return whole.slice(skip, whole.bytes-skip)
}

func part(region span, p *plan.Param, element int) span {
	return region.slice(p.Offset*element, p.Len()*element)
}

// value returns a parameter in float32.
func (s *session) value(p *plan.Param) span { return part(s.weights, p, 4) }

// matrix returns weights in the format of the maps.
func (s *session) matrix(p *plan.Param) span {
	if s.device.bf16() {
		return part(s.rounded, p, 2)
	}
	return s.value(p)
}

// gradient returns a parameter's gradient: a matrix's is in the format of the maps.
func (s *session) gradient(p *plan.Param) span {
	if p.Offset < s.plan.Params.Matrices {
		return part(s.gradients, p, s.element)
	}
	return part(s.gradients, p, 4)
}
