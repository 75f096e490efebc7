package main

import "github.com/mmcloughlin/avo/reg"

// In depthwise's kernels, the first vector registers are sums.
func depthwise(f *family) {
	f.kernel("correlate", "Depthwise", all, func(a *asm) {
		x, y, add := a.cursor("X"), a.cursor("Y"), a.cursor("Add")
		pixels := a.strides(a.field("X").Offset(8))
		a.repeat(a.local("Lines"), 1, func() {
			a.blocks(a.local("Pixels"), heights(4), func(n int) { // These share each load of a weight.
				a.eachVector("Channels", func(i reg.Register) {
					a.weightedSums(n, pixels, x, i)
					to, plus := cursor{a.get(y.Register), "Y"}, cursor{a.get(add.Register), "Add"}
					for p := range n {
						a.unlessZero("Add", func() { a.addFrom(a.element(plus, i), a.vec(p), a.vec(4)) })
						a.store(a.vec(p), a.element(to, i))
						a.nextRow(to, plus)
					}
				})
				for range n {
					a.nextRow(x, y, add)
				}
			})
			a.nextLine(x, "XLine")
			a.nextLine(y, "YLine")
			a.nextLine(add, "YLine")
		})
	})
	f.kernel("correlateWeights", "Depthwise", all, func(a *asm) {
		taps := a.strides(a.field("Right"))
		a.unlessZero("Height", func() {
			a.eachVector("Channels", func(i reg.Register) {
				a.eachTapRow(a.cursor("X"), i, func(cell, sums reg.Register) {
					a.blocks(a.local("Width"), []int{3, 2, 1}, func(n int) { // These share each load of Y.
						a.tapSums(n, taps, cell, i)
						for tap := range n {
							a.VADDPS(at(sums), a.vec(tap), a.vec(tap))
							a.VMOVUPS(a.vec(tap), at(sums))
							a.step("Right", cell)
							a.step("WeightRight", sums)
						}
					})
				})
			})
		})
	})
}

// eachTapRow emits body for each row of the first window. It must step both pointers past the row's Width cells.
func (a *asm) eachTapRow(x cursor, i reg.Register, body func(cell, weight reg.Register)) {
	cell, weight := a.GP64(), a.GP64()
	a.LEAQ(a.element(x, i), cell)
	a.LEAQ(indexed(a.get(a.field("Weights")), i, 4), weight)
	nextRow := func(p reg.Register, right, down string) {
		length := a.get(a.field(right))
		a.IMULQ(a.field("Width"), length)
		a.SUBQ(length, p)
		a.step(down, p)
	}
	a.repeat(a.local("Height"), 1, func() {
		body(cell, weight)
		nextRow(cell, "Right", "Down")
		nextRow(weight, "WeightRight", "WeightDown")
	})
}

// weightedSums sums the windows of n neighbouring pixels.
func (a *asm) weightedSums(n int, pixels strip, x cursor, i reg.Register) {
	for p := range n {
		a.zero(a.vec(p))
	}
	a.unlessZero("Height", func() {
		a.eachTapRow(x, i, func(cell, weight reg.Register) {
			a.repeat(a.get(a.field("Width")), 1, func() {
				a.VMOVUPS(at(weight), a.vec(5))
				a.accumulate(n, pixels.from(a, cell, n))
				a.step("Right", cell)
				a.step("WeightRight", weight)
			})
		})
	})
}

// tapSums sums the products of n neighbouring cells with Y, over all the pixels.
func (a *asm) tapSums(n int, taps strip, first, i reg.Register) {
	for tap := range n {
		a.zero(a.vec(tap))
	}
	x, y := cursor{a.get(first), "X"}, a.cursor("Y")
	a.repeat(a.get(a.field("Lines")), 1, func() {
		a.repeat(a.get(a.field("Pixels")), 1, func() {
			a.load(a.element(y, i), a.vec(5))
			a.accumulate(n, taps.from(a, x.Register, n))
			a.nextRow(x, y)
		})
		a.nextLine(x, "XLine")
		a.nextLine(y, "YLine")
	})
}

// accumulate adds n cells, times vector register 5, to the sums.
func (a *asm) accumulate(n int, cells strip) {
	for j := range n {
		a.load(cells.row(j), a.vec(4))
		a.VFMADD231PS(a.vec(4), a.vec(5), a.vec(j))
	}
}
