package main

import "github.com/mmcloughlin/avo/reg"

func window(f *family) {
	f.kernel("windowSum", "Window", all, func(a *asm) {
		sum, x, scale := a.vec(0), a.vec(1), a.scalar("Scale", 2)
		a.eachWindow(func(first, i reg.Register, y, add cursor) {
			a.zero(sum)
			a.unlessZero("Height", func() {
				a.acrossWindow(first, func(cell reg.Register) { a.addFrom(at(cell), sum, x) })
			})
			a.VMULPS(scale, sum, sum)
			a.unlessZero("Add", func() { a.addFrom(a.element(add, i), sum, x) })
			a.store(sum, a.element(y, i))
		})
	})
	f.kernel("windowMax", "Window", all, func(a *asm) {
		a.eachWindow(func(first, i reg.Register, y, add cursor) {
			largest := a.maximum(first)
			a.unlessZero("Add", func() { a.addFrom(a.element(add, i), largest, a.vec(1)) })
			a.store(largest, a.element(y, i))
		})
	})
	f.kernel("windowMaxGradient", "Window", all, func(a *asm) {
		x, left, spare, shift := a.vec(1), a.vec(4), a.vec(5), a.get(a.field("DX"))
		a.SUBQ(a.field("X"), shift)
		a.eachWindow(func(first, i reg.Register, dy, _ cursor) {
			largest := a.maximum(first)
			a.load(a.element(dy, i), left)
			a.acrossWindow(first, func(cell reg.Register) {
				a.load(at(cell), x)
				a.where(x, equal, largest, left)
				a.VSUBPS(x, left, left)
				a.addFrom(indexed(cell, shift, 1), x, spare)
				a.store(x, indexed(cell, shift, 1))
			})
		})
	})
}

// eachWindow emits body for every vector of channels of every pixel.
func (a *asm) eachWindow(body func(first, i reg.Register, y, add cursor)) {
	x, y, add := a.cursor("X"), a.cursor("Y"), a.cursor("Add")
	a.repeat(a.get(a.field("Pixels")), 1, func() {
		a.eachVector("Channels", func(i reg.Register) {
			first := a.GP64()
			a.LEAQ(a.element(x, i), first)
			body(first, i, y, add)
		})
		a.nextRow(x, y, add)
	})
}

func (a *asm) acrossWindow(first reg.Register, body func(cell reg.Register)) {
	row := a.get(first)
	a.repeat(a.get(a.field("Height")), 1, func() {
		cell := a.get(row)
		a.repeat(a.get(a.field("Width")), 1, func() {
			body(cell)
			a.step("Right", cell)
		})
		a.step("Down", row)
	})
}

// maximum uses the first three vector registers. VMAXPS can drop a NaN, so the bits of every x-x carry it.
func (a *asm) maximum(first reg.Register) reg.Physical {
	largest, x, poison := a.vec(0), a.vec(1), a.vec(2)
	a.load(at(first), largest)
	a.zero(poison)
	a.acrossWindow(first, func(cell reg.Register) {
		a.load(at(cell), x)
		a.VMAXPS(x, largest, largest)
		a.VSUBPS(x, x, x)
		a.VORPS(x, poison, poison)
	})
	a.VORPS(poison, largest, largest)
	return largest
}
