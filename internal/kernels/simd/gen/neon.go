package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
)

// neon has no descriptions of its own. Its kernels are those of avx2, translated an instruction at a time:
// Arm's 32 registers of four lanes serve in pairs as the 16 of eight lanes.
var neon = variant{Suffix: "NEON", Value: "Kernels{NEON, false}"}

// toNEON translates the AVX2 functions of a compiled file to arm64, and keeps its data.
func toNEON(x86 *ir.File) (*ir.File, error) {
	arm := &ir.File{Includes: []string{"go_asm.h", "neon_arm64.h", "textflag.h"}}
	for _, section := range x86.Sections {
		function, isFunction := section.(*ir.Function)
		if !isFunction {
			arm.AddSection(section)
		} else if strings.HasSuffix(function.Name, avx2.Suffix) {
			translated, err := translate(function)
			if err != nil {
				return nil, err
			}
			arm.AddSection(translated)
		}
	}
	return arm, nil
}

// A translator writes the NEON form of one AVX2 function.
type translator struct {
	x86, arm *ir.Function
	position int                            // in x86.Nodes
	held     map[cell]string                // the register that stands in for a field or a local
	elements map[*ir.Instruction]operand.Op // the factor that a multiplication takes from one lane
	err      error
}

func translate(x86 *ir.Function) (*ir.Function, error) {
	arm := ir.NewFunction(strings.TrimSuffix(x86.Name, avx2.Suffix) + neon.Suffix)
	arm.Attributes, arm.Signature = x86.Attributes, x86.Signature
	t := &translator{x86: x86, arm: arm, held: map[cell]string{}, elements: map[*ir.Instruction]operand.Op{}}
	t.holdCells()
	for ; t.position < len(x86.Nodes); t.position++ {
		i := t.ahead(0)
		switch {
		case i == nil:
			arm.AddNode(x86.Nodes[t.position])
		case strings.HasPrefix(i.Opcode, "V"):
			t.vector(i)
		default:
			t.scalar(i)
		}
		if t.err != nil {
			return nil, fmt.Errorf("%s: %s has no NEON form: %w", x86.Name, spell(i), t.err)
		}
	}
	return arm, nil
}

// ahead returns the instruction n places on from the current one, or nil if that is a label or the end.
func (t *translator) ahead(n int) *ir.Instruction {
	if t.position+n >= len(t.x86.Nodes) {
		return nil
	}
	i, _ := t.x86.Nodes[t.position+n].(*ir.Instruction)
	return i
}

func (t *translator) emit(format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "; ") {
		t.arm.AddInstruction(&ir.Instruction{Opcode: line})
	}
}

func (t *translator) fail(format string, args ...any) { t.err = fmt.Errorf(format, args...) }

func spell(i *ir.Instruction) string {
	var operands []string
	for _, op := range i.Operands {
		operands = append(operands, op.Asm())
	}
	return i.OpcodeWithSuffixes() + " " + strings.Join(operands, ", ")
}
