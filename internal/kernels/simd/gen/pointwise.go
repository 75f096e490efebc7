package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func pointwise(f *family) {
	smooth := newSiLU(f)
	f.kernel("pointwise", "Pointwise", all, func(a *asm) {
		v, w, spare, zero := a.vec(0), a.vec(1), a.vec(2), a.vec(3)
		key, threshold, scale := a.scalar("Key", 4), a.scalar("Threshold", 5), a.scalar("Scale", 6)
		first, span := a.scalar("First", 7), a.scalar("Span", 8)
		factors := []reg.Physical{a.constant(0x85ebca6b, 9), a.constant(0xc2b2ae35, 10)}
		limit := a.constant(six, 14)
		a.zero(zero)
		x, y, gate, add, index := a.cursor("X"), a.cursor("Y"), a.cursor("Gate"), a.cursor("Add"), a.get(a.field("Index"))
		a.repeat(a.get(a.field("Rows")), 1, func() {
			a.eachVector("Channels", func(i reg.Register) {
				a.load(a.element(x, i), v)
				a.unlessZero("Gate", func() {
					a.load(a.element(gate, i), w)
					a.either("Smooth", func() {
						a.either("Capped", func() {}, func() {
							a.either("Slope", func() { a.VMINPS(v, limit, v) },
								func() { a.zeroUnlessBelow(v, w, limit, spare) })
						})
						a.above(w, zero, v)
						a.VMOVAPS(w, v)
					}, func() {
						factor, other := a.vec(11), a.vec(12)
						a.either("Slope",
							func() { smooth.sigmoid(a, w, factor, spare, other) },
							func() { smooth.slope(a, w, factor, spare, other) })
						a.VMULPS(factor, v, v)
					})
				})
				a.unlessZero("Index", func() {
					a.VPADDD(indexed(index, i, 4), first, w)
					a.VXORPS(key, w, w)
					for round, shift := range []uint8{16, 13, 16} {
						a.VPSRLD(operand.U8(shift), w, spare)
						a.VXORPS(spare, w, w)
						if round < len(factors) {
							a.VPMULLD(factors[round], w, w)
						}
					}
					a.atLeast(w, threshold, scale, spare)
					a.VMULPS(w, v, v)
				})
				a.unlessZero("Add", func() { a.addFrom(a.element(add, i), v, w) })
				a.store(v, a.element(y, i))
			})
			a.nextRow(x, y, gate, add)
			a.VPADDD(span, first, first)
		})
	})
}

// atLeast sets x to v in the lanes in which x >= y as unsigned integers, and to 0 in the rest.
func (a *asm) atLeast(x, y, v, spare reg.Physical) {
	if a.lanes == 8 {
		a.VPMAXUD(y, x, spare)
		a.VPCMPEQD(spare, x, x)
		a.VANDPS(v, x, x)
		return
	}
	const notLess = 5
	a.VPCMPUD(operand.U8(notLess), y, x, reg.K1)
	a.VMOVAPS_Z(v, reg.K1, x)
}
