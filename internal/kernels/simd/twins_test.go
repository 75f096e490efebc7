package simd

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A bench is the memory and the random choices of one call. Operands hold small whole numbers, so that every
// order of summing gives the same bits, and lie between guards of NaN, which a stray read would spread.
type bench struct {
	*rand.Rand
	Kernels
	tested ISA // that of the assembly, also while its twins run
	memory []uint16
	used   int
}

const guard = 0x7fc1

func newBench(k Kernels, seed uint64) *bench {
	all := make([]uint16, 1<<18)
	b := &bench{Rand: rand.New(rand.NewPCG(seed, 1)), Kernels: k}
	b.memory = all[-uintptr(unsafe.Pointer(&all[0]))%cacheLine/2:][:len(all)-cacheLine]
	for i := range b.memory {
		b.memory[i] = guard
	}
	return b
}

func (b *bench) between(low, high int) int { return low + b.IntN(high-low+1) }

func (b *bench) channels() int { return 16 * b.between(1, 6) }

// values returns n random elements in a format.
func (b *bench) values(format Kernels, n int) unsafe.Pointer {
	b.used += 4 * cacheLine
	at := unsafe.Pointer(&b.memory[b.used/2:][:n*format.ElementBytes()/2+cacheLine][0])
	for i := range n {
		format.Store(at, i, float32(b.between(-4, 4)))
	}
	b.used += ints.RoundUp(n*format.ElementBytes(), cacheLine)
	return at
}

func (b *bench) floats(n int) []float32 { return unsafe.Slice((*float32)(b.values(b.Float(), n)), n) }

// rows returns random rows, perhaps with gaps between them.
func (b *bench) rows(format Kernels, n, columns int) Rows {
	columns += 16 * b.IntN(2)
	return Rows{b.values(format, n*columns), columns * format.ElementBytes()}
}

// addend returns nothing, the output itself, or other rows like it.
func (b *bench) addend(format Kernels, out Rows, n int) Rows {
	return []Rows{{}, out, {b.values(format, n*out.Stride/format.ElementBytes()), out.Stride}}[b.IntN(3)]
}

func (b *bench) next() Next {
	r := b.rows(b.Kernels, 3, 50)
	return Next{r.Prefetch(0, b.IntN(4), 100), {}, r.Prefetch(1, 1000, r.Stride)}
}

// againstTwins makes the same random calls with each assembly variant and with the twins, and compares all of memory.
func againstTwins(t *testing.T, call func(b *bench)) {
	for _, k := range []Kernels{{AVX2, false}, {AVX512, false}, {AVX512, true}, {NEON, false}} {
		t.Run(fmt.Sprint(k), func(t *testing.T) {
			if !slices.Contains(Supported(), k.ISA) || k.BF16 && !Best().BF16 {
				t.Skip("the processor lacks it")
			}
			for seed := range uint64(60) {
				got, want := newBench(k, seed), newBench(Kernels{Portable, k.BF16}, seed)
				got.tested, want.tested = k.ISA, k.ISA
				call(got)
				call(want)
				for i, w := range want.memory {
					const signOfZero = 0x8000
					if g := got.memory[i]; g != w && g|w != signOfZero {
						t.Fatalf("seed %d: byte %d holds %#x, want %#x", seed, 2*i, g, w)
					}
				}
			}
		})
	}
}
