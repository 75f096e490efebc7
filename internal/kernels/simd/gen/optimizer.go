package main

import "github.com/mmcloughlin/avo/reg"

func optimizer(f *family) {
	f.kernel("blend", "Blend", all, func(a *asm) {
		x, z, scaleA, scaleB := a.vec(0), a.vec(1), a.scalar("ScaleA", 2), a.scalar("ScaleB", 3)
		pa, pb, py := a.cursor("A"), a.cursor("B"), a.cursor("Y")
		a.eachVector("Count", func(i reg.Register) {
			a.load(a.element(pb, i), z)
			a.VMULPS(scaleB, z, z)
			a.eitherFormat(func() {
				a.load(a.element(pa, i), x)
				a.VFMADD213PS(z, scaleA, x)
				a.store(x, a.element(py, i))
			})
		})
	})
	f.kernel("sgd", "Update", floats, func(a *asm) {
		decay, momentum, rate := a.scalar("Decay", 4), a.scalar("Momentum", 5), a.scalar("Rate", 6)
		w, g := a.vec(0), a.vec(1)
		pw, pg, pm := a.get(a.field("W")), a.get(a.field("G")), a.get(a.field("M"))
		a.repeat(a.get(a.field("W").Offset(8)), a.lanes, func() {
			a.VMOVUPS(at(pw), w)
			a.VMOVUPS(at(pg), g)
			a.VFMADD231PS(w, decay, g)
			a.VFMADD231PS(at(pm), momentum, g)
			a.VMOVUPS(g, at(pm))
			a.VFNMADD231PS(g, rate, w)
			a.VMOVUPS(w, at(pw))
			a.advance(a.bytes(), pw, pg, pm)
		})
	})
	f.kernel("adam", "Update", floats, func(a *asm) {
		decay, momentum, rate := a.scalar("Decay", 4), a.scalar("Momentum", 5), a.scalar("Rate", 6)
		beta, unbias, epsilon := a.scalar("Beta2", 7), a.scalar("Unbias2", 8), a.scalar("Epsilon", 9)
		fresh1, fresh2 := a.scalar("Fresh1", 10), a.scalar("Fresh2", 11)
		w, g, m, v := a.vec(0), a.vec(1), a.vec(2), a.vec(3)
		pw, pg, pm, pv := a.get(a.field("W")), a.get(a.field("G")), a.get(a.field("M")), a.get(a.field("V"))
		a.repeat(a.get(a.field("W").Offset(8)), a.lanes, func() {
			a.VMOVUPS(at(pw), w)
			a.VMOVUPS(at(pg), g)
			a.VFMADD231PS(w, decay, g)
			a.VMULPS(g, fresh1, m)
			a.VFMADD231PS(at(pm), momentum, m)
			a.VMOVUPS(m, at(pm))
			a.VMULPS(g, fresh2, v)
			a.VMULPS(g, v, v)
			a.VFMADD231PS(at(pv), beta, v)
			a.VMOVUPS(v, at(pv))
			a.VMULPS(unbias, v, v)
			a.VSQRTPS(v, v)
			a.VADDPS(epsilon, v, v)
			a.VDIVPS(v, m, m)
			a.VFNMADD231PS(m, rate, w)
			a.VMOVUPS(w, at(pw))
			a.advance(a.bytes(), pw, pg, pm, pv)
		})
	})
}
