package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Small whole numbers keep every sum exact, so the assembly must equal its twin to the bit.
func TestPANN(t *testing.T) {
	results := func(k Kernels, inputs int) (floats []float32, bytes []byte) {
		r := rand.New(rand.NewPCG(1, uint64(inputs)))
		numbers := func(n int) (values []float32) {
			for range n {
				values = append(values, float32(r.IntN(9)-4))
			}
			return values
		}
		vector := func() PANNVector { return PANNVector(numbers(PANNLanes)) }
		w, slots, cells := numbers(3*inputs*PANNLanes), make([]byte, inputs), make([]int32, inputs)
		bytes = make([]byte, 3*inputs)
		for i := range slots {
			slots[i], cells[i] = byte(r.IntN(3)), int32(3*i+r.IntN(3))
			bytes[i], bytes[inputs+i], bytes[2*inputs+i] = byte(r.Int()), byte(r.Int()), byte(r.Int())
		}
		row := PANNRow{Weights: w, Slots: slots, Next: &slots[0], Target: new(vector()), Gain: 0.5}
		k.PANNLearn(&row)
		k.PANNSum(&row)
		s := PANNSelection{Weights: w, Into: numbers(len(w)), Cells: cells, Coefficients: numbers(inputs),
			Add: vector(), Scale: vector()}
		k.PANNGather(&s)
		k.PANNScatter(&s)
		k.PANNWiden(bytes[:inputs], bytes[inputs:2*inputs], bytes[2*inputs:])
		return slices.Concat(w, row.Sum[:], s.Sum[:], s.Into), bytes
	}
	for _, isa := range Supported()[1:] {
		for _, inputs := range []int{1, 3, 4, 5, 32, 63, 64, 131} {
			wantFloats, wantBytes := results(Kernels{}, inputs)
			if floats, bytes := results(Kernels{ISA: isa}, inputs); !slices.Equal(floats, wantFloats) ||
				!slices.Equal(bytes, wantBytes) {
				t.Errorf("%v differs from plain Go on %d inputs", isa, inputs)
			}
		}
	}
}
