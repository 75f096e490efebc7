package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// product computes one panel of a Product, 1 to 4 vectors wide, in tiles that fill three quarters of the registers.
func product(f *family) {
	f.kernel("product", "Product", all, func(a *asm) {
		m, rows, c := a.local("M"), a.get(a.field("A")), a.get(a.field("C"))
		s, done := a.strides(a.field("ARow")), a.label("done")
		for width := 1; width <= 2+a.lanes/8; width++ {
			wider := a.label("wider")
			a.CMPQ(a.field("N"), imm(width*a.lanes))
			a.JNE(wider)
			a.blocks(m, heights(min(12, a.registers*3/4/width)), func(height int) {
				t := tile{a, height, width}
				t.multiply(s.from(a, a.get(rows), height))
				a.eitherFormat(func() { t.finish(c) })
				a.skip("ARow", height, rows)
			})
			a.JMP(done)
			a.mark(wider)
		}
		a.mark(done)
	})
}

// A tile is a block of sums in the first registers.
type tile struct {
	*asm
	height, width int
}

func (t tile) sum(row, column int) reg.Physical { return t.vec(row*t.width + column) }

func (t tile) spare(i int) reg.Physical { return t.vec(t.height*t.width + i) }

func (t tile) clear() {
	for i := range t.height * t.width {
		t.zero(t.vec(i))
	}
}

func (t tile) multiply(rows strip) {
	t.clear()
	b, x := t.get(t.field("B")), t.spare(t.width)
	t.unlessZero("Segments", func() {
		t.repeat(t.local("Segments"), 1, func() {
			t.alongDepth(t.height >= 4, func() {
				for j := range t.width {
					t.VMOVUPS(at(b).Offset(j*t.bytes()), t.spare(j))
				}
				for i := range t.height {
					t.VBROADCASTSS(rows.row(i), x)
					for j := range t.width {
						if t.bf16 {
							t.macro("VDPBF16PS", x, t.spare(j), t.sum(i, j))
						} else {
							t.VFMADD231PS(x, t.spare(j), t.sum(i, j))
						}
					}
				}
				t.step("AStep", rows.bases...)
				t.step("BStep", b)
			})
			t.step("ASegment", rows.bases...)
			t.step("BSegment", b)
		})
	})
}

// finish writes the tile at c, and moves c past it.
func (t tile) finish(c reg.Register) {
	each := func(row reg.Register, do func(operand.Mem, reg.Physical)) {
		for i := range t.height {
			for j := range t.width {
				do(at(row).Offset(j*t.elements()), t.sum(i, j))
			}
			t.step("CRow", row)
		}
	}
	t.unlessZero("Add", func() {
		add := t.get(c)
		t.SUBQ(t.field("C"), add)
		t.step("Add", add)
		each(add, func(m operand.Mem, v reg.Physical) { t.addFrom(m, v, t.spare(0)) })
	})
	each(c, func(m operand.Mem, v reg.Physical) { t.store(v, m) })
}
