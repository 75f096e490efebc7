package pann

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// eachDevice runs a test on each of the processor's instruction sets, and in the GPU build on a card.
func eachDevice(t *testing.T, test func(*testing.T, Device)) {
	for _, isa := range simd.Supported() {
		t.Run(isa.String(), func(t *testing.T) { test(t, cpuDevice{simd.Kernels{ISA: isa}}) })
	}
	for _, d := range cards(t) {
		t.Run("cuda", func(t *testing.T) { test(t, d) })
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// within is false for NaN.
func within(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

// A sample describes random examples. Unless they are bytes, they have missing values, a text input and a constant one.
type sample struct {
	rows, inputs, outputs int
	bytes, real           bool
}

func (s sample) make(seed uint64) *Examples {
	r := rand.New(rand.NewPCG(seed, 1))
	x := &Examples{Inputs: s.inputs, Outputs: s.outputs}
	if !s.bytes && s.inputs > 2 {
		x.Categories = make([]int, s.inputs)
		x.Categories[1] = 5
	}
	for range s.rows {
		class := r.IntN(s.outputs)
		for i := range s.inputs {
			v := r.NormFloat64() + float64((class+1)*(i+1)%5)
			switch {
			case s.bytes:
				x.Bytes = append(x.Bytes, byte(min(max(40*v+30, 0), 255)))
				continue
			case r.IntN(10) == 0:
				v = math.NaN()
			case x.Categories != nil && i == 1:
				v = float64((class + r.IntN(2)) % 5)
			case i == 2:
				v = 7
			}
			x.Values = append(x.Values, v)
		}
		if !s.real {
			x.Labels = append(x.Labels, int32(class))
		}
		for o := 0; s.real && o < s.outputs; o++ {
			x.Targets = append(x.Targets, float64(100*o+class*(o+1))+r.Float64())
		}
	}
	return x
}

// matchesReference trains on x in order, then goes on for one more epoch, and compares every weight and the error.
func matchesReference(t *testing.T, d Device, x *Examples, s Settings) {
	t.Helper()
	s.InOrder, s.Epochs = true, 1
	n := must(Fit(t.Context(), d, x, s))(t)
	if err := n.Train(t.Context(), d, x); err != nil {
		t.Fatal(err)
	}
	want := newReference(n)
	want.epoch(x)
	want.epoch(x)
	var misses, size float64
	for i, slots := range want.w {
		for slot, outputs := range slots {
			for o, w := range outputs {
				misses, size = math.Hypot(misses, float64(n.Weight(i, slot-1, o))-w), math.Hypot(size, w)
			}
		}
	}
	if !within(misses/size, 0, 2e-5) {
		t.Errorf("%v: the weights differ from the reference's by %.2g of their size", s, misses/size)
	}
	if e := want.meanSquare(x); !within(n.Error, e, 1e-6+1e-4*e) {
		t.Errorf("%v: error %v, want %v", s, n.Error, e)
	}
}

func TestEveryRule(t *testing.T) {
	eachDevice(t, func(t *testing.T, d Device) {
		for rule := range 16 {
			s := Settings{
				Intervals: 9, PerInput: map[int]int{0: 2}, Rate: 0.4,
				Variant: Variant(1 + rule&1), Spread: rule&2 != 0, Batch: rule&4 != 0, Exact: rule&8 != 0,
			}
			if s.Exact && (!s.Spread || s.Variant == Multiplicative) {
				continue
			}
			matchesReference(t, d, sample{rows: 67, inputs: 5, outputs: 3}.make(uint64(rule)), s)
			matchesReference(t, d, sample{rows: 9, inputs: 37, outputs: 2, real: true, bytes: rule%3 == 0}.make(uint64(rule)), s)
		}
	})
}

// The sizes lie on both sides of the kernels' vector widths, unrolling and block shapes.
func TestSizes(t *testing.T) {
	eachDevice(t, func(t *testing.T, d Device) {
		for i, size := range []sample{
			{rows: 1, inputs: 1, outputs: 1}, {rows: 2, inputs: 3, outputs: 16}, {rows: 21, inputs: 4, outputs: 17},
			{rows: 5, inputs: 6, outputs: 35, real: true}, {rows: 259, inputs: 7, outputs: 2, bytes: true},
			{rows: 7, inputs: 128, outputs: 2}, {rows: 6, inputs: 129, outputs: 2, real: true},
			{rows: 30, inputs: 784, outputs: 2, bytes: true}, {rows: 5, inputs: 897, outputs: 2, bytes: true},
			{rows: 9, inputs: 3072, outputs: 2, bytes: true}, {rows: 3, inputs: 3073, outputs: 2, bytes: true},
		} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				matchesReference(t, d, size.make(uint64(i)), Settings{Intervals: 4, Rate: 0.5})
			})
		}
		matchesReference(t, d, sample{rows: 259, inputs: 3, outputs: 2, bytes: true}.make(0), Settings{Spread: true})
		// These weights fit in no card's shared memory.
		wide := sample{rows: 4, inputs: 1030, outputs: 2}.make(0)
		matchesReference(t, d, wide, Settings{Intervals: MaxIntervals})
		matchesReference(t, d, wide, Settings{Intervals: MaxIntervals, Spread: true, Variant: Multiplicative})
	})
}

// A sweep must give each candidate what it would get alone, fold by fold.
func TestSweepMatchesSeparateFits(t *testing.T) {
	eachDevice(t, func(t *testing.T, d Device) {
		for _, size := range []sample{{rows: 43, inputs: 5, outputs: 3}, {rows: 12, inputs: 4, outputs: 2, real: true}} {
			x := size.make(1)
			candidates := []Settings{
				{Intervals: 3}, {Intervals: 6, Rate: 0.2}, {Intervals: 3, Rate: 0.1}, {Spread: true}, {Spread: true, Rate: 0.5},
				{Batch: true, Variant: Multiplicative}, {Batch: true, Variant: Multiplicative, Rate: 0.5},
			}
			for i := range candidates {
				candidates[i].Epochs, candidates[i].InOrder = 2, true
			}
			f := makeFolds(x, 0)
			train, test := f.train, f.test
			for _, trial := range must(crossValidate(t.Context(), d, x, candidates))(t) {
				var correct, squares float64
				for fold := range train {
					n := must(newNetwork(x, ranges(x), trial.Settings))(t)
					if err := n.train(t.Context(), CPU(), x.Subset(train[fold])); err != nil {
						t.Fatal(err)
					}
					r, held := newReference(n), x.Subset(test[fold])
					r.epoch(x.Subset(train[fold]))
					r.epoch(x.Subset(train[fold]))
					squares += r.meanSquare(held) * float64(held.Len())
					correct += must(n.Evaluate(CPU(), held))(t).Accuracy * float64(held.Len())
				}
				rows := float64(x.Len())
				if !within(trial.Accuracy, correct/rows, 1e-9) || !within(trial.Error, squares/rows, 1e-5) {
					t.Errorf("%v: accuracy %v and error %v, want %v and %v",
						trial.Settings, trial.Accuracy, trial.Error, correct/rows, squares/rows)
				}
			}
		}
	})
}

// Shuffled training and prediction, on values outside the ranges too, must not depend on the device.
func TestDevicesAgree(t *testing.T) {
	size := sample{rows: 90, inputs: 40, outputs: 3}
	x, fresh := size.make(1), size.make(2)
	fresh.Values[0], fresh.Values[3], fresh.Values[4] = math.Inf(1), math.Inf(-1), 1e300
	eachDevice(t, func(t *testing.T, d Device) {
		for _, s := range []Settings{{Epochs: 3, Rate: 0.3, Seed: 5}, {Epochs: 2, Spread: true, ErrorTarget: 1e-9}} {
			plain := cpuDevice{}
			want := must(must(Fit(t.Context(), plain, x, s))(t).Predict(plain, fresh))(t)
			got := must(must(Fit(t.Context(), d, x, s))(t).Predict(d, fresh))(t)
			for i := range want.Values {
				if !within(got.Values[i], want.Values[i], 1e-4) {
					t.Fatalf("%v: probability %d is %v, want %v", s, i, got.Values[i], want.Values[i])
				}
			}
		}
	})
}
