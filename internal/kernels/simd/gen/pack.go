package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func pack(f *family) {
	eachRow := func(a *asm, body func(from, to cursor, i reg.Register)) {
		from, to := a.cursor("From"), a.cursor("To")
		a.repeat(a.get(a.field("Rows")), 1, func() {
			a.eachVector("Columns", func(i reg.Register) { body(from, to, i) })
			a.nextRow(from, to)
		})
	}
	f.kernel("narrow", "Pack", all, func(a *asm) {
		eachRow(a, func(from, to cursor, i reg.Register) {
			a.VMOVUPS(indexed(from.Register, i, 4), a.vec(0))
			a.store(a.vec(0), a.element(to, i))
		})
	})
	f.kernel("pair", "Pack", []variant{avx512BF16}, func(a *asm) {
		low, high, order := a.vec(0), a.vec(1), a.vec(2)
		a.loadOrder(order)
		a.eitherFormat(func() {
			eachRow(a, func(from, to cursor, i reg.Register) {
				a.load(a.element(from, i), low)
				a.zero(high)
				a.unlessZero("mate", func() {
					mate := a.get(from.Register)
					a.step("mate", mate)
					a.load(a.element(cursor{Register: mate}, i), high)
				})
				a.storePairs(low, high, order, indexed(to.Register, i, 4))
			})
		})
	})
	f.kernel("transpose", "Pack", []variant{avx2}, func(a *asm) {
		in, out := a.strides(a.field("From").Offset(8)), a.strides(a.field("To").Offset(8))
		from, to := a.get(a.field("From")), a.get(a.field("To"))
		a.repeat(a.local("Rows"), 8, func() {
			rows, columns := in.from(a, a.get(from), 8), out.from(a, a.get(to), 4)
			a.repeat(a.get(a.field("Columns")), 4, func() {
				a.transposeBlock(rows, columns)
				a.advance(16, rows.bases...)
				a.LEAQ(indexed(columns.bases[0], out.stride, 4), columns.bases[0])
			})
			a.LEAQ(indexed(from, in.stride, 8), from)
			a.advance(32, to)
		})
	})
}

// transposeBlock turns eight rows of four words into four rows of eight.
func (a *asm) transposeBlock(rows, columns strip) {
	v := a.vec
	for i := range 4 {
		a.VBROADCASTF128(rows.row(i), v(i))
		a.VINSERTF128(operand.U8(1), rows.row(4+i), v(i), v(i))
	}
	for i := range 2 {
		a.VUNPCKLPS(v(2*i+1), v(2*i), v(4+i))
		a.VUNPCKHPS(v(2*i+1), v(2*i), v(6+i))
	}
	for i := range 2 {
		a.VUNPCKLPD(v(5+2*i), v(4+2*i), v(0))
		a.VUNPCKHPD(v(5+2*i), v(4+2*i), v(1))
		a.VMOVUPS(v(0), columns.row(2*i))
		a.VMOVUPS(v(1), columns.row(2*i+1))
	}
}
