package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// parities names the fields of a Transform that describe its samples.
var parities = [2]string{"even", "odd"}

// samples returns a walk that starts at the first sample of a parity, its place in the table, and the
// field that counts them.
func (a *asm) samples(parity, field string, start, table reg.Register) (walk, reg.Register, string) {
	w, weights := walk{low: a.get(start), high: a.get(start), field: field}, a.get(table)
	a.step(parity+"+samples_low", w.low)
	a.step(parity+"+samples_mate", w.high)
	a.step(parity+"+samples_table", weights)
	return w, weights, parity + "+samples_count"
}

// upper returns the walk that lies gap beyond w, at the upper frequency of a pair, and narrows gap for the next pair.
func (a *asm) upper(w walk, gap operand.Op) walk {
	u := walk{low: a.get(w.low), high: a.get(w.high), twin: w.twin, field: w.field}
	a.ADDQ(gap, u.low)
	a.ADDQ(gap, u.high)
	for range 2 {
		a.SUBQ(a.field(w.field).Offset(quadsStep), gap)
	}
	return u
}

// analyseRadix2 sums the even and the odd samples in the two halves of a tile.
// Their sum is a lower frequency, and their difference an upper one.
func (a *asm) analyseRadix2(from, to reg.Register, read, write end) {
	table, out, gap := a.get(a.field("Table")), a.walk("To", to), a.get(a.field("top"))
	a.blocks(a.local("pairs"), []int{3, 2, 1}, func(pairs int) {
		t := tile{a, 2 * pairs, 4}
		t.clear()
		for half, parity := range parities {
			in, row, count := a.samples(parity, "From", from, table)
			in = a.withTwin(in)
			t.repeat(a.get(a.field(count)), 1, func() {
				t.project(read(a, in, t.spareQuad(0), t.sparePair(4)), half*pairs, pairs, row, 8)
				for range 2 {
					t.nextQuad(in)
					t.step("tableRow", row)
				}
			})
		}
		if a.bf16 {
			a.loadOrder(a.vec(30))
		}
		w := a.withTwin(out)
		for i := range pairs {
			even, odd, difference := t.quad(i), t.quad(pairs+i), t.spareQuad(0)
			for part := range even {
				if part%2 == 0 {
					a.VSUBPS(odd[part], even[part], difference[part])
				} else {
					a.VSUBPS(even[part], odd[part], difference[part])
				}
				a.VADDPS(odd[part], even[part], even[part])
			}
			write(a, a.upper(w, gap), difference, t.sparePair(4))
			write(a, w, even, t.sparePair(4))
			a.nextQuad(w)
		}
		a.advance(8*pairs, table)
	})
}

// synthesiseRadix2 makes the even samples and then the odd ones, from the sums or differences of paired frequencies.
func (a *asm) synthesiseRadix2(from, to reg.Register, read, write end) {
	for odd, parity := range parities {
		out, table, count := a.samples(parity, "To", to, a.get(a.field("Table")))
		a.blocks(a.local(count), []int{4, 3, 2, 1}, func(height int) {
			t, in, row, gap := tile{a, height, 4}, a.withTwin(a.walk("From", from)), a.get(table), a.get(a.field("top"))
			t.clear()
			t.repeat(a.local("pairs"), 1, func() {
				upper := read(a, a.upper(in, gap), t.spareQuad(8), t.sparePair(12))
				lower := read(a, in, t.spareQuad(0), t.sparePair(4))
				for part := range lower {
					if part%2 == odd {
						a.VADDPS(upper[part], lower[part], lower[part])
					} else {
						a.VSUBPS(upper[part], lower[part], lower[part])
					}
				}
				t.project(lower, 0, height, row, 16)
				t.nextQuad(in)
				t.step("tableRow", row)
			})
			t.writeQuads(write, out, 2)
			a.advance(16*height, table)
		})
	}
}
