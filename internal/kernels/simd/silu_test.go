package simd

import (
	"math"
	"slices"
	"testing"
	"unsafe"
)

// The assembly's exponential is a polynomial, so SiLU is held to its definition rather than to the twins' bits.
func TestSiLU(t *testing.T) {
	x := []float32{0, 1e-30, -1e9, 1e9, -100, 100, -44.5, float32(math.NaN())}
	for len(x) < 4096 {
		x = append(x, float32(len(x)-2048)/97)
	}
	n := len(x)
	rows := func(values []float32) Rows { return Rows{At: unsafe.Pointer(&values[0])} }
	ones, zeros := slices.Repeat([]float32{1}, n), make([]float32, n)
	for _, isa := range Supported() {
		k := Kernels{ISA: isa}
		fused, fusedSlope, sums := make([]float32, n), make([]float32, n), make([]float32, n)
		alone, aloneSlope := make([]float32, n), make([]float32, n)
		norm := Norm{
			X: rows(x), DY: rows(ones), Y: rows(fused), Rows: 1, Channels: n, SiLU: true,
			Mean: zeros, Scale: ones, Shift: zeros, Slope: zeros, Offset: zeros, Sum: sums, Weighted: make([]float32, n),
		}
		k.Normalise(&norm)
		norm.Y = rows(fusedSlope)
		k.Gradient(&norm)
		k.GradientSums(&norm)
		k.Pointwise(&Pointwise{X: rows(x), Gate: rows(x), Y: rows(alone), Rows: 1, Channels: n, Smooth: true})
		k.Pointwise(&Pointwise{X: rows(ones), Gate: rows(x), Y: rows(aloneSlope), Rows: 1,
			Channels: n, Smooth: true, Slope: true})
		for i, v := range x {
			s := 0.5 + math.Tanh(float64(v)/2)/2
			value, slope := float64(v)*s, s+float64(v)*s*(1-s)
			for j, c := range []struct {
				got  float32
				want float64
			}{{fused[i], value}, {alone[i], value}, {fusedSlope[i], slope}, {sums[i], slope}, {aloneSlope[i], slope}} {
				within := math.Abs(float64(c.got)-c.want) <= 3e-6*max(1, math.Abs(c.want))
				if !within && (!math.IsNaN(c.want) || !math.IsNaN(float64(c.got))) {
					t.Fatalf("%v: kernel %d gives %g for %g, want %g", isa, j, c.got, v, c.want)
				}
			}
		}
	}
}

// With bfloat16 the assembly takes a shorter way, which may miss the twins by one rounding. Every input is tried.
func TestSiLUInBFloat16(t *testing.T) {
	if !Best().BF16 {
		t.Skip("the processor lacks it")
	}
	const n = 1 << 16
	x, got, want := make([]uint16, n), make([]uint16, n), make([]uint16, n)
	for i := range x {
		x[i] = uint16(i)
	}
	at := func(values []uint16) unsafe.Pointer { return unsafe.Pointer(&values[0]) }
	k, twins := Best(), Kernels{BF16: true}
	for _, slope := range []bool{false, true} {
		p := Pointwise{X: Rows{At: at(x)}, Gate: Rows{At: at(x)}, Y: Rows{At: at(got)},
			Rows: 1, Channels: n, Smooth: true, Slope: slope}
		k.Pointwise(&p)
		p.Y.At = at(want)
		twins.Pointwise(&p)
		for i := range n {
			in, g, w := float64(k.Load(at(x), i)), float64(k.Load(at(got), i)), float64(k.Load(at(want), i))
			within := math.Abs(g-w) <= math.Abs(w)/100+1e-4
			if math.Abs(in) < 1e30 && !within || math.IsNaN(in) && !math.IsNaN(g) {
				t.Fatalf("slope %v: %g gives %g, want %g", slope, in, g, w)
			}
		}
	}
}
