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

// alongDepth emits the loop of a product over the field K. It prefetches before each run of steps that
// simd.Kernels.prefetchSteps gives, since a burst of requests would hold up the product's own loads.
func (a *asm) alongDepth(prefetches bool, step func()) {
	if !prefetches {
		a.repeat(a.get(a.field("K")), 1, step)
		return
	}
	run, left := map[int]int{8: 64, 16: 16}[a.lanes], a.local("K")
	a.repeat(left, run, func() {
		a.prefetch()
		steps, short := a.get(left), a.label("short")
		a.CMPQ(steps, imm(run))
		a.JLT(short)
		a.MOVQ(imm(run), steps)
		a.mark(short)
		a.repeat(steps, 1, step)
	})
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
