package pann

import (
	"math"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

func iris(t testing.TB) *Examples {
	flowers := must(table.Open(table.Iris, table.Options{}))(t)
	x := &Examples{Inputs: 4, Outputs: 3}
	for row := range flowers.Len() {
		for _, c := range flowers.Columns[:4] {
			x.Values = append(x.Values, must(c.Numbers())(t)[row])
		}
		x.Labels = append(x.Labels, int32(row/50))
	}
	return x
}

// The expected values come from a separate implementation in Python, in float64.
func TestIrisGolden(t *testing.T) {
	var trainRows, testRows []int32
	for i := range int32(150) {
		if row := i/3 + i%3*50; row%5 == 4 {
			testRows = append(testRows, row)
		} else {
			trainRows = append(trainRows, row)
		}
	}
	train, test := iris(t).Subset(trainRows), iris(t).Subset(testRows)
	type result struct{ epochs, mse, train, test float64 }
	eachDevice(t, func(t *testing.T, d Device) {
		for _, c := range []struct {
			s    Settings
			want []result
		}{
			{Settings{Intervals: 7}, []result{
				{1, 0.04875635680429831, 107, 27}, {3, 0.05583752495912421, 107, 27},
				{10, 0.06034437167054682, 107, 27}, {30, 0.06183769143182818, 107, 27},
			}},
			{Settings{Intervals: 13}, []result{
				{1, 0.026438911275052768, 118, 28}, {3, 0.016817282578578938, 118, 27},
				{10, 0.015403656746167083, 117, 27}, {30, 0.01571910868096432, 117, 27},
			}},
			{Settings{Intervals: 7, Variant: Multiplicative}, []result{
				{1, 0.048759213457183107, 107, 27}, {3, 0.0551128037664552, 107, 27},
				{10, 0.05873811659231702, 107, 27}, {30, 0.05964110749019454, 107, 27},
			}},
			{Settings{Intervals: 7, Batch: true}, []result{
				{1, 0.060301315530382094, 110, 26}, {3, 0.03654694048534603, 114, 27},
				{10, 0.02865038454919391, 114, 27}, {30, 0.026440100774922162, 115, 27},
			}},
			{Settings{Intervals: 13, Spread: true, Exact: true}, []result{
				{1, 0.020120266567119315, 117, 27}, {3, 0.016638115616376018, 118, 27},
				{10, 0.01628755317178746, 118, 28}, {30, 0.016660796443887675, 118, 28},
			}},
		} {
			for _, want := range c.want {
				c.s.Epochs, c.s.InOrder = int(want.epochs), true
				n := must(Fit(t.Context(), d, train, c.s))(t)
				trainCorrect := math.Round(120 * must(n.Evaluate(d, train))(t).Accuracy)
				testCorrect := math.Round(30 * must(n.Evaluate(d, test))(t).Accuracy)
				got := result{float64(n.Epochs), n.Error, trainCorrect, testCorrect}
				if within(got.mse, want.mse, 1e-5*want.mse) {
					got.mse = want.mse
				}
				if got != want {
					t.Errorf("%v: got %+v, want %+v", c.s, got, want)
				}
			}
		}
	})
}

// Two inputs of two intervals, and one output that should be 1, 2 and 3.
func TestHandExample(t *testing.T) {
	rows := [][]float64{{0, 0}, {0, 1}, {1, 1}}
	eachDevice(t, func(t *testing.T, d Device) {
		for _, c := range []struct {
			variant Variant
			start   float32
			want    [][4]float64
		}{
			{Additive, 0, [][4]float64{{0.5, 0, 0.5, 0}, {1.25, 0, 0.5, 0.75}, {1.25, 1.125, 0.5, 1.875}}},
			{Multiplicative, 1, [][4]float64{{0.5, 1, 0.5, 1}, {2. / 3, 1, 0.5, 4. / 3}, {2. / 3, 9. / 7, 0.5, 12. / 7}}},
			{Multiplicative, 0, [][4]float64{{0.5, 0, 0.5, 0}}}, // a sum of 0 cannot be scaled
		} {
			n := &Network{
				Settings: Settings{Variant: c.variant, Epochs: 1}, Outputs: 1,
				Inputs: slices.Repeat([]Input{{Max: 1, Intervals: 2}}, 2), Scales: []Scale{{Span: 1}},
				weights: slices.Repeat([]float32{c.start}, 6),
			}
			n.Scales[0].Mean = float64(n.base()) // so that targets are learnt as they are
			for step, want := range c.want {
				row := &Examples{Inputs: 2, Values: rows[step], Outputs: 1, Targets: []float64{float64(step + 1)}}
				if err := n.Train(t.Context(), d, row); err != nil {
					t.Fatal(err)
				}
				for i, w := range want {
					if got := n.Weight(i/2, i%2, 0); !within(float64(got), w, 1e-6) {
						t.Errorf("variant %d, step %d: weight %d is %v, want %v", c.variant, step, i, got, w)
					}
				}
			}
		}
	})
}

// Two inputs select three weights with coefficients 1/4, 3/4 and 1, and their sum should be 1.
// No value spreads like that, so the test puts the coefficients in the processor's trainer.
func TestCoefficientExample(t *testing.T) {
	x := &Examples{Inputs: 2, Values: []float64{0, 0}, Outputs: 1, Labels: []int32{0}}
	for _, isa := range simd.Supported() {
		for _, c := range []struct {
			exact      bool
			delta, sum float64
		}{{false, 0.5, 0.8125}, {true, 0.6153846153846154, 1}} {
			inputs := slices.Repeat([]Input{{Max: 1, Intervals: 2}}, 2)
			n := must(newNetwork(x, inputs, Settings{Spread: true, Exact: c.exact}))(t)
			err := n.withTrainer(cpuDevice{simd.Kernels{ISA: isa}}, x, n.truth(x), func(tr trainer) error {
				tr.(*cpuTrainer).gaussians = []gaussian{{[taps]float32{0.25, 0.75}, 1, 2}, {[taps]float32{1}, 1, 1}}
				err := tr.epoch([][]int32{{0}})
				n.weights = must(tr.weights())(t)
				sum := must(tr.sums([]int32{0}))(t)[0]
				got := []float32{n.Weight(0, 0, 0), n.Weight(0, 1, 0), n.Weight(1, 0, 0), n.Weight(1, 1, 0), sum}
				want := []float64{0.25 * c.delta, 0.75 * c.delta, c.delta, 0, c.sum}
				if !slices.EqualFunc(got, want, func(g float32, w float64) bool { return within(float64(g), w, 1e-6) }) {
					t.Errorf("%v, %v: the weights and their sum are %v, want %v", isa, n.Settings, got, want)
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestGaussianExample(t *testing.T) {
	want := []float64{
		0.010443834060984392, 0.09425574338623402, 0.312940088681749,
		0.3822258874547765, 0.17174516206884047, 0.02838928434741553,
	}
	var b gaussian
	(&Input{Max: 1, Intervals: 10}).spread(0.42, &b)
	got, first, count := b.coefficients, b.first, b.count
	near := func(g float32, w float64) bool { return within(float64(g), w, 1e-7) }
	if first != 2 || !slices.EqualFunc(got[:count], want, near) {
		t.Errorf("got %v from interval %d, want %v from interval 1", got[:count], first-1, want)
	}
}
