package cpu

import (
	"slices"

	"github.com/nasgpu/nasgpu/engine/plan"
)

// relayBytes is the largest image that is relayed. It must stay in the second-level cache.
const relayBytes = 512 << 10

// A relay takes a map from one phase to the next an image at a time, so that it never goes out to memory.
// Each worker keeps reusing one image's place in the map's buffer.
type relay struct {
	places []int // of each image; nil while the phases run apart
}

func (r *relay) active() bool { return r != nil && r.places != nil }

// relayOf returns the relay of a buffer, or nil if the plan allows none.
func (s *session) relayOf(b *plan.Buffer) *relay {
	if b == nil || !b.Relayed || s.relays == nil {
		return nil
	}
	if s.relays[b] == nil {
		s.relays[b] = &relay{}
	}
	return s.relays[b]
}

// joinByImage makes the writer's phase run the reader's too, if step reads a map that they can relay.
func (s *session) joinByImage(writer *phase, reader phase, step plan.Step) bool {
	reads, _ := step.Operands()
	i := slices.IndexFunc(reads, func(v plan.View) bool { return v.Present() && v.Buffer.Relayed })
	if i < 0 || writer.perImage == 0 || reader.perImage == 0 {
		return false
	}
	if images := reads[i].N; images < 2*s.threads || s.grid(reads[i]).image > relayBytes {
		return false
	}
	r, both := s.relayOf(reads[i].Buffer), [...]phase{*writer, reader}
	r.places = make([]int, reads[i].N)
	writer.kind, writer.count, writer.perImage = relayKind, s.batch, 0
	writer.task = func(worker, image int) {
		r.places[image] = worker
		for i := range both {
			for j := range both[i].perImage {
				both[i].task(worker, image*both[i].perImage+j)
			}
		}
	}
	return true
}

const relayKind = mapsKind + ", with pooling"
