package main

import (
	"cmp"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

var (
	arithmetic = map[string]string{"ADDQ": "ADD", "SUBQ": "SUB", "IMULQ": "MUL", "SHLQ": "LSL", "XORQ": "EOR"}
	branches   = map[string]string{"JEQ": "BEQ", "JNE": "BNE", "JG": "BGT", "JGE": "BGE", "JL": "BLT", "JLT": "BLT"}
	zeroTests  = map[string]string{"JEQ": "CBZ", "JNE": "CBNZ"}
	prefetches = map[string]string{"PREFETCHT0": "PLDL1KEEP", "PREFETCHT1": "PLDL2KEEP"}
	shortLoads = map[string]string{"CMPB": "MOVBU", "MOVBQZX": "MOVBU", "MOVLQSX": "MOVW"}
)

// loadFor returns the Arm instruction that reads an operand as i does.
func loadFor(i *ir.Instruction) string { return cmp.Or(shortLoads[i.Opcode], "MOVD") }

// scalar translates an instruction on general registers, together with a conditional jump that follows it.
func (t *translator) scalar(i *ir.Instruction) {
	ops := i.Operands
	switch i.Opcode {
	case "MOVQ":
		t.move(i, ops[0], ops[1])
	case "MOVL":
		if !operand.IsIMM32(ops[0]) || !operand.IsR32(ops[1]) {
			t.fail("it must move a constant to a register")
			return
		}
		t.move(i, ops[0], ops[1])
	case "MOVBQZX", "MOVLQSX":
		t.emit("%s %s, %s", loadFor(i), t.place(i, ops[0]), general(ops[1]))
	case "ADDQ", "SUBQ", "IMULQ", "SHLQ", "XORQ":
		t.update(i, arithmetic[i.Opcode], ops[0], ops[1])
	case "DECQ":
		t.update(i, "SUB", imm(1), ops[0])
	case "IMUL3Q":
		factor := t.value(i, ops[1])
		t.emit("MOVD %s, %[2]s; MUL %[2]s, %s, %s", ops[0].Asm(), addressTemp, factor, general(ops[2]))
	case "LEAQ":
		t.loadAddress(ops[0].(operand.Mem), general(ops[1]))
	case "CMPQ", "CMPB":
		t.compare(i)
	case "PREFETCHT0", "PREFETCHT1":
		t.emit("PRFM %s, %s", t.address(ops[0].(operand.Mem)), prefetches[i.Opcode])
	case "JMP":
		t.emit("B %s", ops[0].Asm())
	case "RET":
		t.emit("RET")
	default:
		t.fail("add it to neon_scalar.go; a conditional jump must directly follow its comparison or subtraction")
	}
}

// inMemory reports whether op is memory that no register holds.
func (t *translator) inMemory(i *ir.Instruction, op operand.Op) bool {
	c, isCell := cellOf(i, op)
	return operand.IsMem(op) && (!isCell || t.held[c] == "")
}

// place returns op as a constant, a register or an address.
func (t *translator) place(i *ir.Instruction, op operand.Op) string {
	switch op := op.(type) {
	case reg.Register:
		return general(op)
	case operand.Mem:
		if t.inMemory(i, op) {
			return t.address(op)
		}
		c, _ := cellOf(i, op)
		return t.held[c]
	default:
		return op.Asm()
	}
}

// value returns op as a constant or a register.
func (t *translator) value(i *ir.Instruction, op operand.Op) string {
	if !t.inMemory(i, op) {
		return t.place(i, op)
	}
	t.emit("%s %s, %s", loadFor(i), t.place(i, op), valueTemp)
	return valueTemp
}

func (t *translator) move(i *ir.Instruction, from, to operand.Op) {
	if _, constant := from.(operand.Constant); constant && t.inMemory(i, to) {
		t.emit("MOVD %s, %[2]s; MOVD %[2]s, %s", from.Asm(), valueTemp, t.place(i, to))
		return
	}
	t.emit("MOVD %s, %s", t.place(i, from), t.place(i, to))
}

func (t *translator) loadAddress(m operand.Mem, to string) {
	if m.Index != nil && m.Disp == 0 && m.Symbol.Name == "" {
		t.addIndex(m, to)
		return
	}
	t.emit("MOVD $%s, %s", t.address(m), to)
}

// update applies an operation to target. It sets the flags only for a jump.
func (t *translator) update(i *ir.Instruction, operation string, by, target operand.Op) {
	var jump *ir.Instruction
	if operation == "SUB" {
		jump = t.takeJump()
	}
	if jump != nil {
		operation = "SUBS"
	}
	result := t.value(i, target)
	t.emit("%s %s, %s", operation, t.value(i, by), result)
	if t.inMemory(i, target) {
		t.emit("MOVD %s, %s", result, t.place(i, target))
	}
	if jump != nil {
		t.emit("%s %s", branches[jump.Opcode], jump.Operands[0].Asm())
	}
}

func (t *translator) compare(i *ir.Instruction) {
	left, right, jump := t.value(i, i.Operands[0]), t.value(i, i.Operands[1]), t.takeJump()
	switch {
	case jump == nil:
		t.fail("one of the conditional jumps of neon_scalar.go must directly follow it")
	case i.Operands[1] == operand.U8(0) && zeroTests[jump.Opcode] != "":
		t.emit("%s %s, %s", zeroTests[jump.Opcode], left, jump.Operands[0].Asm())
	case i.Opcode == "CMPB":
		t.fail("a byte can only be tested for zero")
	default:
		t.emit("CMP %s, %s; %s %s", right, left, branches[jump.Opcode], jump.Operands[0].Asm())
	}
}

// takeJump moves on to the next instruction and returns it, if it is a conditional jump.
func (t *translator) takeJump() *ir.Instruction {
	next := t.ahead(1)
	if next == nil || branches[next.Opcode] == "" {
		return nil
	}
	t.position++
	return next
}
