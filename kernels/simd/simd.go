// Package simd holds the processor's inner loops. Each has assembly for AVX2 and
// AVX-512, written by the avo program in gen, and a twin in plain Go that defines
// it and serves every other processor.
package simd

//go:generate go run -C gen .

import "golang.org/x/sys/cpu"

// An ISA is an instruction set. A processor that has one has those before it.
type ISA int

// The instruction sets.
const (
	Portable ISA = iota // plain Go
	AVX2                // with FMA
	AVX512              // F, BW, DQ and VL
)

func (i ISA) String() string { return [...]string{"go", "avx2", "avx512"}[i] }

// Lanes returns how many float32 a kernel takes at a time.
func (i ISA) Lanes() int {
	if i == AVX512 {
		return 16
	}
	return 8
}

// Kernels selects the code that its methods run.
type Kernels struct {
	ISA ISA
	// BF16 makes the elements of feature maps bfloat16 rather than float32. Only AVX512 has assembly for it.
	BF16 bool
}

// Best returns the fastest kernels that this processor can run.
func Best() Kernels {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA:
		return Kernels{}
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		return Kernels{AVX512, x.HasAVX512BF16}
	default:
		return Kernels{ISA: AVX2}
	}
}

// Float returns k's instruction set with float32 elements.
func (k Kernels) Float() Kernels { return Kernels{ISA: k.ISA} }
