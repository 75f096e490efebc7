// Package simd holds the processor's inner loops. Each has assembly for AVX2,
// AVX-512 and NEON, written by the avo program in gen, and a twin in plain Go that
// defines it and serves every other processor.
package simd

//go:generate go run -C gen .

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// An ISA is an instruction set.
type ISA int

// The instruction sets.
const (
	Portable ISA = iota // plain Go
	AVX2                // with FMA
	AVX512              // F, BW, DQ and VL
	NEON                // of every arm64 processor
)

func (i ISA) String() string { return [...]string{"go", "avx2", "avx512", "neon"}[i] }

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

// Supported returns the instruction sets that this processor has, from the slowest to the fastest.
func Supported() []ISA {
	switch x := &cpu.X86; {
	case runtime.GOARCH == "arm64":
		return []ISA{Portable, NEON}
	case !x.HasAVX2 || !x.HasFMA:
		return []ISA{Portable}
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		return []ISA{Portable, AVX2, AVX512}
	default:
		return []ISA{Portable, AVX2}
	}
}

// Fastest returns the fastest kernels of a supported instruction set.
func (i ISA) Fastest() Kernels { return Kernels{i, i == AVX512 && cpu.X86.HasAVX512BF16} }

// Best returns the fastest kernels that this processor can run.
func Best() Kernels {
	supported := Supported()
	return supported[len(supported)-1].Fastest()
}

// Float returns k's instruction set with float32 elements.
func (k Kernels) Float() Kernels { return Kernels{ISA: k.ISA} }
