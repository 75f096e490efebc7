package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// complexProduct computes a Complex in tiles one vector wide. A tile's columns are the sums that
// make up a complex number: its two parts or, with AVX-512 and float32, the three products of Karatsuba.
func complexProduct(f *family) {
	f.kernel("complex", "Complex", all, func(a *asm) {
		tallest, sums, step := 6, 2, tile.fourProducts
		if a.bf16 {
			tallest, step = 12, tile.pairProducts
			a.loadOrder(a.vec(30))
			a.constant(0x8000, 31)
		} else if a.lanes == 16 {
			tallest, sums, step = 8, 3, tile.threeProducts
		}
		m, rows, c, s := a.local("M"), a.get(a.field("A")), a.get(a.field("C")), a.strides(a.field("ARow"))
		a.blocks(m, heights(tallest), func(height int) {
			t := tile{a, height, sums}
			a.eachVector("N", func(column reg.Register) {
				t.clear()
				re, im := s.from(a, a.get(rows), height), strip{}
				if !a.bf16 {
					first := a.get(rows)
					a.step("AImag", first)
					im = s.from(a, first, height)
				}
				b := a.get(a.field("B"))
				a.LEAQ(indexed(b, column, 4), b)
				a.alongDepth(true, func() {
					step(t, re, im, b)
					a.step("AStep", append(re.bases, im.bases...)...)
					a.step("BStep", b)
				})
				out := a.GP64()
				a.LEAQ(indexed(c, column, 4), out)
				a.eitherStore(func() { t.finishComplex(out) })
			})
			a.skip("ARow", height, rows)
			a.skip("CRow", height, c)
		})
	})
}

func (t tile) pairProducts(rows, _ strip, b reg.Register) {
	plain, turned, x := t.spare(0), t.spare(1), t.spare(2)
	t.VMOVUPS(at(b), plain)
	t.VPROLD(operand.U8(16), plain, turned)
	t.VXORPS(t.vec(31), turned, turned) // (c, d) has become (-d, c)
	for i := range t.height {
		t.VBROADCASTSS(rows.row(i), x)
		t.macro("VDPBF16PS", x, plain, t.sum(i, 0))
		t.macro("VDPBF16PS", x, turned, t.sum(i, 1))
	}
}

func (t tile) loadParts(b reg.Register) (c, d reg.Physical) {
	t.VMOVUPS(at(b), t.spare(0))
	t.VMOVUPS(indexed(b, t.get(t.field("BImag")), 1), t.spare(1))
	return t.spare(0), t.spare(1)
}

func (t tile) fourProducts(re, im strip, b reg.Register) {
	c, d := t.loadParts(b)
	x, y := t.spare(2), t.spare(3)
	for i := range t.height {
		t.VBROADCASTSS(re.row(i), x)
		t.VBROADCASTSS(im.row(i), y)
		t.VFMADD231PS(x, c, t.sum(i, 0))
		t.VFMADD231PS(y, c, t.sum(i, 1))
		t.VFMADD231PS(y, d, t.sum(i, 0))
		t.VFNMADD231PS(x, d, t.sum(i, 1))
	}
}

func (t tile) threeProducts(re, im strip, b reg.Register) {
	c, d := t.loadParts(b)
	x, y, difference := t.spare(2), t.spare(3), t.spare(4)
	t.VSUBPS(d, c, difference)
	for i := range t.height {
		t.VBROADCASTSS(re.row(i), x)
		t.VBROADCASTSS(im.row(i), y)
		t.VFMADD231PS(x, c, t.sum(i, 0))
		t.VFMADD231PS(y, d, t.sum(i, 2))
		t.VADDPS(x, y, x)
		t.VFMADD231PS(x, difference, t.sum(i, 1))
	}
}

func (t tile) finishComplex(out reg.Register) {
	imag := t.get(t.field("CImag"))
	for i := range t.height {
		re, im := t.sum(i, 0), t.sum(i, 1)
		if t.width == 3 {
			t.VSUBPS(re, im, im)
			t.VADDPS(t.sum(i, 2), im, im)
			t.VADDPS(t.sum(i, 2), re, re)
		}
		t.storeComplex(re, im, out, imag)
		t.step("CRow", out)
	}
}

// storeComplex writes a vector of complex numbers. With bfloat16, register 30 holds what loadOrder gives.
func (a *asm) storeComplex(re, im reg.Physical, to, imag reg.Register) {
	if a.bf16 {
		a.storePairs(re, im, a.vec(30), at(to))
		return
	}
	a.storeWords(re, at(to))
	a.storeWords(im, indexed(to, imag, 1))
}
