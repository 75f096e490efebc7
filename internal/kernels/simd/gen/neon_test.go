package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The twins' tests check what is translated. This checks that the rest is refused rather than left out.
func TestWhatHasNoNEONFormIsRefused(t *testing.T) {
	for instruction, body := range map[string]func(*asm){
		"VHADDPS": func(a *asm) { a.VHADDPS(a.vec(0), a.vec(1), a.vec(2)) },
		"VADDPS":  func(a *asm) { a.VADDPS(reg.X0, reg.X1, reg.X2) },
		"VCMPPS":  func(a *asm) { a.VCMPPS(operand.U8(0), a.vec(0), a.vec(1), a.vec(2)) },
		"NEGQ":    func(a *asm) { a.NEGQ(a.base) },
		"JNE": func(a *asm) { // on the flags of an addition
			top := a.label("top")
			a.mark(top)
			a.advance(1, a.base)
			a.JNE(top)
		},
		"VMULPS": func(a *asm) { // from memory, with every register in use
			a.VMULPS(at(a.base), a.vec(0), a.vec(0))
			for i := range a.registers {
				a.store(a.vec(i), at(a.base))
			}
		},
	} {
		f := &family{Context: build.NewContext()}
		f.kernel("odd", "Odd", []variant{avx2}, body)
		err := f.write(filepath.Join(t.TempDir(), "odd"))
		if err == nil || !strings.HasPrefix(err.Error(), "oddAVX2: "+instruction) {
			t.Errorf("%s: got %v", instruction, err)
		}
	}
}
