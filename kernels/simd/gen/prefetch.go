package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// prefetch asks for a quota of lines of each region in the field Next, and moves it on.
func (a *asm) prefetch() {
	for i := range 3 {
		field := func(name string) operand.Mem { return a.field(fmt.Sprintf("Next+%d*Region__size+Region_%s", i, name)) }
		done, stop, same := a.label("fetched"), a.label("stop"), a.label("same")
		a.CMPQ(field("rows"), operand.U8(0))
		a.JEQ(done)
		row, offset := a.get(field("at")), a.get(field("offset"))
		a.repeat(a.get(field("quota")), 1, func() {
			a.PREFETCHT1(indexed(row, offset, 1))
			a.advance(64, offset)
			a.CMPQ(offset, field("bytes"))
			a.JLT(same)
			a.XORQ(offset, offset)
			a.ADDQ(field("stride"), row)
			a.DECQ(field("rows"))
			a.JEQ(stop)
			a.mark(same)
		})
		a.mark(stop)
		a.MOVQ(row, field("at"))
		a.MOVQ(offset, field("offset"))
		a.mark(done)
	}
}

// eitherStore emits body with ordinary stores and, where a vector is a whole cache line,
// with ones that bypass the cache; the field Stream chooses.
func (a *asm) eitherStore(body func()) {
	if a.lanes == 8 {
		body()
		return
	}
	a.either("Stream", body, func() {
		a.stream = true
		body()
		a.stream = false
	})
}

// storeWords writes a vector as it is.
func (a *asm) storeWords(v reg.Physical, to operand.Mem) {
	if a.stream {
		a.VMOVNTPS(v, to)
	} else {
		a.VMOVUPS(v, to)
	}
}
