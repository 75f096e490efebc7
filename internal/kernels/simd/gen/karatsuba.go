package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func karatsuba(f *family) {
	f.kernel("split", "parts", []variant{avx512BF16}, func(a *asm) {
		a.loadOrder(a.vec(30))
		odd := a.GP32()
		a.MOVL(operand.U32(0xaaaaaaaa), odd)
		a.KMOVD(odd, reg.K1)
		sign, negate, high := a.scalar("Sign", 8), a.scalar("Negate", 9), a.constant(0xffff0000, 10)
		from, to, mate, plane := a.cursor("From"), a.cursor("To"), a.get(a.field("Mate")), a.get(a.field("Plane"))
		last := a.get(a.field("Columns"))
		a.SUBQ(imm(a.lanes), last)
		a.repeat(a.get(a.field("Rows")), 1, func() {
			a.eachVector("Columns", func(i reg.Register) {
				a.CMPQ(i, last) // A last vector overlaps the one before.
				a.CMOVQGT(last, i)
				in, out := a.GP64(), a.GP64()
				a.LEAQ(indexed(from.Register, i, 4), in)
				a.LEAQ(indexed(to.Register, i, 4), out)
				number, re, im := [2]reg.Physical{a.vec(0), a.vec(1)}, [2]reg.Physical{a.vec(2), a.vec(3)}, a.vec(4)
				for half, cell := range []operand.Mem{at(in), indexed(in, mate, 1)} {
					a.VXORPS(cell, negate, number[half])
					a.VPSLLD(operand.U8(16), number[half], re[half])
				}
				a.VPBLENDMW(re[1], number[0], reg.K1, im)
				a.VMOVUPS(im, at(out))
				a.VPSRLD(operand.U8(16), number[0], im)
				a.VPBLENDMW(number[1], im, reg.K1, im)
				a.VMOVUPS(im, indexed(out, plane, 1))
				for half := range number {
					a.VANDPS(high, number[half], im)
					a.VFMADD231PS(im, sign, re[half])
				}
				a.storePairs(re[0], re[1], a.vec(30), indexed(out, plane, 2))
			})
			a.nextRow(from, to)
		})
	})
	f.kernel("threeProducts", "planes", []variant{avx512BF16}, func(a *asm) {
		a.loadOrder(a.vec(30))
		m, rows, c, s := a.local("M"), a.get(a.field("A")), a.get(a.field("C")), a.strides(a.field("ARow"))
		for width := 1; width <= 2; width++ {
			other := a.label("other")
			a.CMPQ(a.field("N"), imm(width*a.lanes))
			a.JNE(other)
			a.blocks(m, heights(4), func(height int) {
				t := tile{a, height, 3 * width}
				t.multiplyPlanes(s, rows)
				a.eitherStore(func() { t.combinePlanes(c) })
				a.skip("ARow", height, rows)
			})
			a.mark(other)
		}
	})
}

// multiplyPlanes sums the three products side by side in the tile.
func (t tile) multiplyPlanes(s strip, rows reg.Register) {
	t.clear()
	var planes [3]strip
	for plane := range planes {
		first := t.get(rows)
		for range plane {
			t.step("APlane", first)
		}
		planes[plane] = s.from(t.asm, first, t.height)
	}
	b, width, x := t.get(t.field("B")), t.width/3, t.spare(2)
	t.alongDepth(true, func() {
		for plane, rows := range planes {
			for j := range width {
				t.VMOVUPS(at(b).Offset((plane*width+j)*t.bytes()), t.spare(j))
			}
			for i := range t.height {
				t.VBROADCASTSS(rows.row(i), x)
				for j := range width {
					t.macro("VDPBF16PS", x, t.spare(j), t.sum(i, plane*width+j))
				}
			}
			t.step("AStep", rows.bases...)
		}
		t.advance(t.width*t.bytes(), b)
	})
}

// combinePlanes writes the tile's complex numbers at c, and moves c past them.
func (t tile) combinePlanes(c reg.Register) {
	width := t.width / 3
	for i := range t.height {
		for j := range width {
			ac, bd, mixed := t.sum(i, j), t.sum(i, width+j), t.sum(i, 2*width+j)
			t.VSUBPS(ac, mixed, mixed)
			t.VADDPS(bd, mixed, mixed)
			t.VADDPS(bd, ac, ac)
			t.storePairs(ac, mixed, t.vec(30), at(c).Offset(j*t.bytes()))
		}
		t.step("CRow", c)
	}
}
