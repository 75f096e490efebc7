package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// In window's kernels, vector register 0 is the result, 1 a cell, and 2 the pixel's name.
func window(f *family) {
	f.kernel("windowSum", "Window", all, func(a *asm) {
		sum, scale := a.vec(0), a.scalar("Scale", 4)
		a.eachWindow(func(first, _ reg.Register) {
			a.zero(sum)
			a.acrossWindow(first, func(cell reg.Register) { a.addFrom(at(cell), sum, a.vec(1)) }, func() {})
			a.VMULPS(scale, sum, sum)
		})
	})
	f.kernel("windowMax", "Window", all, func(a *asm) {
		winners, one, down := a.winners("Y"), a.constant(1, 9), a.scalar("NameDown", 10)
		a.eachWindow(func(first, result reg.Register) {
			winner := a.maximum(first, one, down)
			a.unlessZero("Winners", func() {
				a.PREFETCHT1(winners(a.linesAhead(result, "YLine")))
				a.VMOVUPS(winner, winners(result))
			})
		})
	})
	f.kernel("windowMaxGradient", "Window", all, func(a *asm) {
		sum, x, name, winners := a.vec(0), a.vec(1), a.vec(2), a.winners("X")
		a.eachWindow(func(first, _ reg.Register) {
			a.zero(sum)
			a.PREFETCHT1(winners(a.linesAhead(first, "XLine")))
			a.acrossWindow(first, func(cell reg.Register) {
				a.load(at(cell), x)
				if a.lanes == 8 {
					a.VPCMPEQD(winners(cell), name, a.vec(4))
					a.VANDPS(a.vec(4), x, x)
					a.VADDPS(x, sum, sum)
				} else {
					a.VPCMPEQD(winners(cell), name, reg.K1)
					a.VADDPS(x, sum, reg.K1, sum)
				}
			}, func() {})
		})
	})
}

// winners returns a function from an address in one of the maps to that of its Winners.
func (a *asm) winners(field string) func(reg.Register) operand.Mem {
	origin, scale := a.get(a.field("Winners")), a.bytes()/a.elements()
	for range scale {
		a.SUBQ(a.field(field), origin)
	}
	return func(cell reg.Register) operand.Mem { return indexed(origin, cell, uint8(scale)) }
}

// eachWindow emits body for every vector of channels of every pixel, and stores the result.
func (a *asm) eachWindow(body func(first, result reg.Register)) {
	x, y, add := a.cursor("X"), a.cursor("Y"), a.cursor("Add")
	name, step := a.scalar("Name", 2), a.scalar("NameStep", 3)
	lineName, lineStep := a.scalar("Name", 11), a.scalar("NameLine", 12)
	a.repeat(a.local("Lines"), 1, func() {
		a.repeat(a.local("Pixels"), 1, func() {
			a.eachVector("Channels", func(i reg.Register) {
				first, result := a.GP64(), a.GP64()
				a.LEAQ(a.element(x, i), first)
				a.LEAQ(a.element(y, i), result)
				a.PREFETCHT1(at(a.linesAhead(result, "YLine")))
				body(first, result)
				a.unlessZero("Add", func() { a.addFrom(a.element(add, i), a.vec(0), a.vec(1)) })
				a.store(a.vec(0), at(result))
			})
			a.nextRow(x, y, add)
			a.VPADDD(step, name, name)
		})
		a.nextLine(x, "XLine")
		a.nextLine(y, "YLine")
		a.nextLine(add, "YLine")
		a.VPADDD(lineStep, lineName, lineName)
		a.VMOVAPS(lineName, name)
	})
}

// linesAhead returns the address to prefetch, two lines on from p.
func (a *asm) linesAhead(p reg.Register, line string) reg.Register {
	ahead := a.get(a.field(line))
	a.LEAQ(indexed(p, ahead, 2), ahead)
	return ahead
}

// nextLine moves a cursor from the end of a line to the start of the next.
func (a *asm) nextLine(c cursor, line string) {
	length := a.get(a.field(c.field).Offset(8))
	a.IMULQ(a.field("Pixels"), length)
	a.SUBQ(length, c.Register)
	a.step(line, c.Register)
}

func (a *asm) acrossWindow(first reg.Register, body func(cell reg.Register), endRow func()) {
	a.unlessZero("Height", func() {
		row := a.get(first)
		a.repeat(a.get(a.field("Height")), 1, func() {
			cell := a.get(row)
			a.repeat(a.get(a.field("Width")), 1, func() {
				a.PREFETCHT1(at(a.linesAhead(cell, "XLine")))
				body(cell)
				a.step("Right", cell)
			})
			a.step("Down", row)
			endRow()
		})
	})
}

// maximum returns the names of the winners. VMAXPS can drop a NaN, so the bits of every x-x carry it.
func (a *asm) maximum(first reg.Register, one, down reg.Physical) (winner reg.Physical) {
	v := a.vec
	largest, x, poison, winner, row, cell, mask := v(0), v(1), v(4), v(5), v(6), v(7), v(8)
	a.load(at(first), largest)
	a.zero(poison)
	for _, name := range []reg.Physical{winner, row, cell} {
		a.VMOVAPS(v(2), name)
	}
	a.acrossWindow(first, func(from reg.Register) {
		a.load(at(from), x)
		if a.lanes == 8 {
			a.VCMPPS(operand.U8(greaterOrNaN), largest, x, mask)
			a.VBLENDVPS(mask, cell, winner, winner)
		} else {
			a.VCMPPS(operand.U8(greaterOrNaN), largest, x, reg.K1)
			a.VMOVAPS(cell, reg.K1, winner)
		}
		a.VMAXPS(x, largest, largest)
		a.VSUBPS(x, x, x)
		a.VORPS(x, poison, poison)
		a.VPADDD(one, cell, cell)
	}, func() {
		a.VPADDD(down, row, row)
		a.VMOVAPS(row, cell)
	})
	a.VORPS(poison, largest, largest)
	return winner
}
