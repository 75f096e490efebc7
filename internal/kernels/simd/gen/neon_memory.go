package main

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// x86's general register n is Arm's Rn, up to R15. The next two last for one x86 instruction, and R19 to R26
// hold cells. R18 belongs to the operating system, and R27 to R30 to Go's assembler and runtime.
const (
	valueTemp   = "R16"
	addressTemp = "R17"
)

func general(op operand.Op) string { return fmt.Sprint("R", op.(reg.Physical).PhysicalIndex()) }

// A cell is a field of the argument or a local on the stack. x86 instructions take those as operands at no cost,
// but Arm must load them first, so the busiest are held in the registers that x86 lacks.
type cell struct {
	field  string // empty for a local
	offset int
	load   string // the instruction, which tells the size
}

func cellOf(i *ir.Instruction, op operand.Op) (c cell, ok bool) {
	m, ok := op.(operand.Mem)
	if !ok || m.Base == reg.FramePointer || m.Base == reg.StaticBase || m.Index != nil {
		return cell{}, false
	}
	return cell{m.Symbol.Name, m.Disp, loadFor(i)}, m.Symbol.Name != "" || m.Base == reg.StackPointer
}

// holdCells loads the argument and, into every spare register, one of the cells that loops use most.
func (t *translator) holdCells() {
	argument := t.ahead(0)
	t.scalar(argument)
	t.position++
	uses, spare := cellUses(t.x86), spareRegisters(t.x86)
	busiest := slices.SortedFunc(maps.Keys(uses), func(a, b cell) int {
		return cmp.Or(cmp.Compare(uses[b], uses[a]), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	for n, c := range busiest[:min(len(busiest), len(spare))] {
		t.held[c] = spare[n]
		if c.field != "" {
			t.emit("%s %s%+d(%s), %s", c.load, c.field, c.offset, general(argument.Operands[1]), spare[n])
		}
	}
}

// cellUses estimates how often loops use each cell. It leaves out the fields that the function writes.
func cellUses(f *ir.Function) map[cell]int {
	uses, written, runs := map[cell]int{}, map[string]bool{}, estimateRuns(f)
	for position, node := range f.Nodes {
		i, ok := node.(*ir.Instruction)
		if !ok {
			continue
		}
		for _, op := range i.Outputs {
			if c, ok := cellOf(i, op); ok && c.field != "" {
				written[c.field] = true
			}
		}
		for _, op := range i.Operands {
			if c, ok := cellOf(i, op); ok && runs[position] > 1 && !strings.HasPrefix(i.Opcode, "V") {
				uses[c] += runs[position]
			}
		}
	}
	maps.DeleteFunc(uses, func(c cell, _ int) bool { return written[c.field] })
	return uses
}

// estimateRuns returns how often each node runs if every loop goes round eight times.
func estimateRuns(f *ir.Function) []int {
	runs := slices.Repeat([]int{1}, len(f.Nodes))
	for end, node := range f.Nodes {
		i, ok := node.(*ir.Instruction)
		if !ok || !i.IsBranch {
			continue
		}
		for position := slices.Index(f.Nodes, ir.Node(*i.TargetLabel())); position <= end; position++ {
			runs[position] *= 8
		}
	}
	return runs
}

func spareRegisters(f *ir.Function) (spare []string) {
	used := map[string]bool{valueTemp: true, addressTemp: true, "R18": true}
	for _, i := range f.Instructions() {
		for _, r := range i.Registers() {
			if r.Kind() == reg.KindGP {
				used[general(r)] = true
			}
		}
	}
	for n := range 27 {
		if name := fmt.Sprint("R", n); !used[name] {
			spare = append(spare, name)
		}
	}
	return spare
}

// address returns m as a register and an offset, the one form that every Arm load and store takes.
func (t *translator) address(m operand.Mem) string {
	switch m.Base {
	case reg.FramePointer:
		return m.Asm()
	case reg.StackPointer:
		t.arm.LocalSize = t.x86.LocalSize
		return fmt.Sprintf("%d(RSP)", 8+m.Disp) // past the link register
	case reg.StaticBase:
		t.emit("MOVD $%s, %s", m.Asm(), addressTemp)
		return "(" + addressTemp + ")"
	}
	base := general(m.Base)
	if m.Index != nil {
		t.addIndex(m, addressTemp)
		base = addressTemp
	}
	if m.Symbol.Name != "" {
		return fmt.Sprintf("%s%+d(%s)", m.Symbol.Name, m.Disp, base)
	}
	return fmt.Sprintf("%d(%s)", m.Disp, base)
}

// addIndex sets a register to m's base plus its scaled index.
func (t *translator) addIndex(m operand.Mem, to string) {
	index := general(m.Index)
	if m.Scale > 1 {
		index += fmt.Sprint("<<", bits.TrailingZeros8(m.Scale))
	}
	t.emit("ADD %s, %s, %s", index, general(m.Base), to)
}

// floatAddress is address for the load of one float32, which can add an index itself.
func (t *translator) floatAddress(m operand.Mem) string {
	if m.Index != nil && m.Scale == 1 && m.Disp == 0 && m.Symbol.Name == "" {
		return fmt.Sprintf("(%s)(%s)", general(m.Base), general(m.Index))
	}
	return t.address(m)
}
