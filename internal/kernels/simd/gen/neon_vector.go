package main

import (
	"slices"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const copyVector = "VMOV V%d.B16, V%d.B16"

// halves gives what an instruction does to each half of a pair. The verbs take its operands in order, as numbers.
var halves = map[string]string{
	"VADDPS":       "VFADD(%d, %d, %d)",
	"VSUBPS":       "VFSUB(%d, %d, %d)",
	"VMULPS":       "VFMUL(%d, %d, %d)",
	"VDIVPS":       "VFDIV(%d, %d, %d)",
	"VSQRTPS":      "VFSQRT(%d, %d)",
	"VFMADD231PS":  "VFMLA V%d.S4, V%d.S4, V%d.S4",
	"VFNMADD231PS": "VFMLS V%d.S4, V%d.S4, V%d.S4",
	// Like Go's max and min, these give NaN if either operand is NaN. x86 does so only for the first.
	"VMAXPS": "VFMAX(%d, %d, %d)",
	"VMINPS": "VFMIN(%d, %d, %d)",

	"VANDPS":   "VAND V%d.B16, V%d.B16, V%d.B16",
	"VORPS":    "VORR V%d.B16, V%d.B16, V%d.B16",
	"VXORPS":   "VEOR V%d.B16, V%d.B16, V%d.B16",
	"VPADDD":   "VADD V%d.S4, V%d.S4, V%d.S4",
	"VPMULLD":  "VMUL(%d, %d, %d)",
	"VPSLLD":   "VSHL $%d, V%d.S4, V%d.S4",
	"VPSRLD":   "VUSHR $%d, V%d.S4, V%d.S4",
	"VPCMPEQD": "VCMEQ V%d.S4, V%d.S4, V%d.S4",
	"VPMAXUD":  "VUMAX V%d.S4, V%d.S4, V%d.S4",
	"VPMAXUB":  "VUMAX V%d.B16, V%d.B16, V%d.B16",
	"VPMINUB":  "VUMIN V%d.B16, V%d.B16, V%d.B16",

	"VUNPCKLPS": "VZIP1 V%d.S4, V%d.S4, V%d.S4",
	"VUNPCKHPS": "VZIP2 V%d.S4, V%d.S4, V%d.S4",
	"VUNPCKLPD": "VZIP1 V%d.D2, V%d.D2, V%d.D2",
	"VUNPCKHPD": "VZIP2 V%d.D2, V%d.D2, V%d.D2",
}

// byElement names the multiplications that can take a factor from one lane.
var byElement = map[string]string{"VFMADD231PS": "VFMLA_ELEMENT", "VFNMADD231PS": "VFMLS_ELEMENT"}

// lowHalf returns the number of the first register of a pair.
func lowHalf(v operand.Op) int { return 2 * int(v.(reg.Physical).PhysicalIndex()) }

func live(set reg.MaskSet, v operand.Op) bool { return set[v.(reg.Register).ID()] != 0 }

// vector translates an instruction on vector registers.
func (t *translator) vector(i *ir.Instruction) {
	ops := i.Operands
	switch name := i.Opcode; {
	case name == "VZEROUPPER":
	case name == "VMOVD" && operand.IsR32(ops[0]):
		t.emit("FMOVS %s, F%d", general(ops[0]), lowHalf(ops[1]))
	case !slices.ContainsFunc(ops, operand.IsYMM):
		t.fail("it must work on all eight lanes")
	case name == "VMOVUPS", name == "VMOVAPS":
		t.moveVector(ops[0], ops[1])
	case name == "VBROADCASTSS", name == "VPBROADCASTD":
		t.broadcast(ops[0], ops[1])
	case name == "VBROADCASTF128":
		t.emit("FMOVQ %s, F%d; FMOVQ %[1]s, F%[3]d", t.address(ops[0].(operand.Mem)), lowHalf(ops[1]), lowHalf(ops[1])+1)
	case name == "VINSERTF128" && ops[0] == operand.U8(1) && operand.IsMem(ops[1]) && ops[2] == ops[3]:
		t.emit("FMOVQ %s, F%d", t.address(ops[1].(operand.Mem)), lowHalf(ops[3])+1)
	case name == "VXORPS" && ops[0] == ops[1]:
		t.eachHalf("VMOVI $0, V%d.B16", ops[2])
	case name == "VCMPPS" && ops[0] == operand.U8(greaterOrNaN):
		t.eachHalf("VFCMGE(%d, %d, %d); VNOT(%[3]d, %[3]d)", ops[2], ops[1], ops[3])
	case name == "VBLENDVPS" && ops[2] == ops[3]: // for masks that come from a comparison
		t.eachHalf("VBIT V%d.B16, V%d.B16, V%d.B16", ops[0], ops[1], ops[3])
	case name == "VFMADD213PS": // Arm's can only overwrite the addend
		sum := t.spareCopy(ops[0])
		t.eachHalf(halves["VFMADD231PS"], ops[1], ops[2], sum)
		t.moveVector(sum, ops[2])
	case t.elements[i] != nil:
		t.multiplyByElement(i)
	case halves[name] != "":
		t.eachHalf(halves[name], ops...)
	default:
		t.fail("add it to neon_vector.go")
	}
}

// eachHalf emits an instruction for both registers of its operands' pairs.
func (t *translator) eachHalf(format string, operands ...operand.Op) {
	var low, high []any
	for _, op := range operands {
		if operand.IsMem(op) {
			op = t.spareCopy(op)
		}
		if count, ok := op.(operand.U8); ok {
			low, high = append(low, uint8(count)), append(high, uint8(count))
		} else {
			low, high = append(low, lowHalf(op)), append(high, lowHalf(op)+1)
		}
	}
	t.emit(format, low...)
	t.emit(format, high...)
}

// spareCopy copies a vector to a pair whose value is no longer needed.
func (t *translator) spareCopy(from operand.Op) operand.Op {
	for n := range avx2.registers {
		if spare := reg.Vector.Lookup(reg.Index(n), reg.S256); !live(t.ahead(0).LiveIn, spare) {
			t.moveVector(from, spare)
			return spare
		}
	}
	t.fail("it needs a spare vector register")
	return reg.Y0
}

func (t *translator) moveVector(from, to operand.Op) {
	if m, ok := from.(operand.Mem); ok {
		t.emit("FLDPQ %s, (F%d, F%d)", t.address(m), lowHalf(to), lowHalf(to)+1)
	} else if m, ok := to.(operand.Mem); ok {
		t.emit("FSTPQ (F%d, F%d), %s", lowHalf(from), lowHalf(from)+1, t.address(m))
	} else {
		t.eachHalf(copyVector, from, to)
	}
}

// broadcast leaves a value in one lane if it only serves as a factor. Filling a register would take
// a turn in the pipes that multiply.
func (t *translator) broadcast(from, to operand.Op) {
	source := lowHalf(to)
	if m, ok := from.(operand.Mem); ok {
		t.emit("FMOVS %s, F%d", t.floatAddress(m), source)
		if t.useAsElement(to) {
			return
		}
	} else {
		source = lowHalf(from)
	}
	t.emit("VDUP V%d.S[0], V%d.S4; VDUP V%[1]d.S[0], V%[3]d.S4", source, lowHalf(to)+1, lowHalf(to))
}

// useAsElement has the readers of v take it from one lane, if all of them can and no label or jump lies among them.
func (t *translator) useAsElement(v operand.Op) bool {
	var readers []*ir.Instruction
	for n := 0; live(t.ahead(n).LiveOut, v); n++ {
		i := t.ahead(n + 1)
		if i == nil || i.IsBranch {
			return false
		}
		if !slices.ContainsFunc(i.Registers(), func(r reg.Register) bool { return r.ID() == v.(reg.Register).ID() }) {
			continue
		}
		if byElement[i.Opcode] == "" || t.elements[i] != nil || i.Operands[0] == i.Operands[1] || i.Operands[2] == v {
			return false
		}
		readers = append(readers, i)
	}
	for _, i := range readers {
		t.elements[i] = v
	}
	return true
}

func (t *translator) multiplyByElement(i *ir.Instruction) {
	element, other, sum := t.elements[i], i.Operands[0], i.Operands[2]
	if other == element {
		other = i.Operands[1]
	}
	if operand.IsMem(other) {
		other = t.spareCopy(other)
	}
	for half := range 2 {
		t.emit("%s(%d, %d, %d)", byElement[i.Opcode], lowHalf(element), lowHalf(other)+half, lowHalf(sum)+half)
	}
}
