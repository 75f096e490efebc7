// Package pbil encodes Inception networks as 59 bits, and learns a probability for each
// bit by population-based incremental learning. It touches no tensors.
package pbil

import (
	"fmt"

	"github.com/nasgpu/nasgpu/search/method"
)

// Length is the number of bits in a genome.
const Length = 59

// The widths of the Gray-coded fields, in their order.
const (
	poolBits    = 2
	filterBits  = 7 // seven times
	kernelBits  = 6
	modulesBits = 2
)

// kernelPath is the paper's order of the 60 triples of different kernel sizes. Neighbours differ
// in one place, so a step of one in the Gray code changes one branch's kernel.
var kernelPath = [60][3]int{
	{
		11,
		5,
		7,
	},
	{11, 9, 7},
	{11, 9, 5},
	{11, 9, 3},
	{11, 7, 3},
	{11, 7, 9},
	{11, 7, 5},
	{11, 3, 5},
	{11, 3, 9},
	{11, 5, 9},
	{11, 5, 3},
	{9, 5, 3},
	{9, 11, 3},
	{9, 11, 7},
	{9, 11, 5},
	{9, 7, 5},
	{9, 7, 11},
	{9, 7, 3},
	{5, 7, 3},
	{5, 11, 3},
	{7, 11, 3},
	{7, 11, 9},
	{7, 11, 5},
	{7, 9, 5},
	{7, 9, 11},
	{7, 9, 3},
	{7, 5, 3},
	{7, 5, 11},
	{9, 5, 11},
	{9, 5, 7},
	{9, 3, 7},
	{11, 3, 7},
	{5, 3, 7},
	{5, 11, 7},
	{5, 11, 9},
	{5, 7, 9},
	{5, 7, 11},
	{5, 9, 11},
	{5, 9, 3},
	{5, 9, 7},
	{3, 9, 7},
	{3, 11, 7},
	{3, 11, 9},
	{3, 11, 5},
	{3, 9, 5},
	{3, 7, 5},
	{3, 7, 9},
	{3, 7, 11},
	{3, 9, 11},
	{3, 5, 11},
	{3, 5, 7},
	{3, 5, 9},
	{7, 5, 9},
	{7, 3, 9},
	{7, 3, 11},
	{7, 3, 5},
	{9, 3, 5},
	{9, 3, 11},
	{5, 3, 11},
	{5, 3, 9},
}

// Fields lists the runs of the bits, with what they decode to at width 1.
func (b Bits) Fields() []method.Field {
	s := b.Decode()
	fields := []method.Field{{Name: "pool size", Bits: poolBits, Value: fmt.Sprintf("%dx%[1]d", s.Pool)}}
	for i, name := range []string{
		"branch 1", "branch 2", "branch 3, layer 1", "branch 3, layer 2",
		"branch 4, layer 1", "branch 4, layer 2", "branch 4, layer 3",
	} {
		fields = append(fields, method.Field{Name: name, Bits: filterBits, Value: fmt.Sprint(s.Filters[i], " filters")})
	}
	kernels := fmt.Sprintf("%d, %d, %d", s.Kernels[0], s.Kernels[1], s.Kernels[2])
	return append(fields,
		method.Field{Name: "kernels", Bits: kernelBits, Value: kernels},
		method.Field{Name: "modules", Bits: modulesBits, Value: fmt.Sprint(s.Modules)})
}

// Bits are the genes of one individual.
type Bits [Length]bool

// Settings are what the bits mean.
type Settings struct {
	Pool    int    // side of the first branch's average: 2 to 5
	Filters [7]int // of the convolutions in the four branches (one, one, two, three): even, 32 to 256
	Kernels [3]int // of the second, third and fourth branch: different, odd, 3 to 11
	Modules int    // 1 to 3
}

// Decode returns the meaning of b. Every pattern of bits has one.
func (b Bits) Decode() Settings {
	rest := b[:]
	next := func(width int) int {
		field := rest[:width]
		rest = rest[width:]
		return fromGray(field)
	}
	s := Settings{Pool: 2 + next(poolBits)}
	for i := range s.Filters {
		s.Filters[i] = 32 + 2*(113*next(filterBits)/128)
	}
	s.Kernels = kernelPath[min(max(next(kernelBits)-2, 0), len(kernelPath)-1)]
	s.Modules = max(1, next(modulesBits))
	return s
}

// fromGray decodes a Gray code, high bit first.
func fromGray(code []bool) int {
	value := 0
	for _, bit := range code {
		next := value & 1
		if bit {
			next ^= 1
		}
		value = value<<1 | next
	}
	return value
}

func (b Bits) String() string {
	var text [Length]byte
	for i, bit := range b {
		text[i] = '0'
		if bit {
			text[i] = '1'
		}
	}
	return string(text[:])
}
