package enginetest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
)

// A kind of result has its own tolerance.
type kind int

const (
	exact      kind = iota // counts, copies and padding
	update                 // the optimiser's arithmetic, in float32 on every device
	forward                // logits, loss and statistics
	orthogonal             // Muon's direction, which multiplies rounding by up to 41 where a gradient has no rank
	backward               // gradients, and what follows from them
)

// limits holds the largest relative error of each kind.
type limits [backward + 1]float64

// tolerance returns the limits that every attempt must meet, and those that one must.
//
// Rounding can flip a ReLU or a maximum, which changes a gradient by about the root of the share
// of values flipped. In float32 that is rare, and in bf16 it always happens. A wrong index
// gives an error near 1 in each attempt.
func tolerance(precision engine.Precision, kinked bool) (always, once limits) {
	of := func(forwards, backwards float64) limits {
		l := limits{update: 5e-5, forward: forwards, orthogonal: 1e-4, backward: backwards}
		if precision == engine.BF16 {
			l[orthogonal] = 0.2
		}
		return l
	}
	switch {
	case precision == engine.BF16 && kinked:
		return of(0.06, 0.8), of(0.025, 0.3)
	case precision == engine.BF16:
		return of(0.06, 0.2), of(0.025, 0.06)
	case kinked:
		return of(1e-3, 0.3), of(5e-5, 1e-4)
	default:
		return of(5e-5, 1e-4), of(5e-5, 1e-4)
	}
}

// judge makes attempts on fresh draws, and fails the test unless their errors are those of rounding.
func judge(t *testing.T, precision engine.Precision, kinked bool, attempt func(seed uint64) *report) {
	t.Helper()
	const attempts = 4
	always, once := tolerance(precision, kinked)
	first := uint64(len(t.Name())) // tests differ in their optimisers, but attempts do not
	for i := range uint64(attempts) {
		r := attempt(first + rules*i)
		switch {
		case !r.within(always):
			t.Errorf("relative errors:\n%s", r.table(always))
		case r.within(once):
			t.Logf("largest errors in attempt %d: forward %.1e, backward %.1e", i+1, r.largest(forward), r.largest(backward))
		case i < attempts-1:
			continue
		default:
			t.Errorf("relative errors in the last of %d attempts:\n%s", attempts, r.table(once))
		}
		return
	}
}

// A report lists the errors of one attempt.
type report struct{ rows []row }

type row struct {
	name  string
	kind  kind
	error float64
	worst string
}

func (r row) within(l limits) bool { return r.error <= l[r.kind] } // false for NaN

func (r *report) within(l limits) bool {
	return len(r.rows) > 0 && !slices.ContainsFunc(r.rows, func(r row) bool { return !r.within(l) })
}

func (r *report) largest(k kind) (e float64) {
	for _, row := range r.rows {
		if row.kind == k {
			e = max(e, row.error)
		}
	}
	return e
}

// table leaves out the exact results and updates that are right.
func (r *report) table(l limits) string {
	var b strings.Builder
	for _, row := range r.rows {
		switch {
		case !row.within(l):
			fmt.Fprintf(&b, "BAD %-32s %.1e > %.1e  %s\n", row.name, row.error, l[row.kind], row.worst)
		case row.kind >= forward:
			fmt.Fprintf(&b, "    %-32s %.1e\n", row.name, row.error)
		}
	}
	return b.String()
}

// add records the root mean square of got-want over that of want, or over floor if that is larger.
func (r *report) add(name string, k kind, got, want []float64, floor float64) {
	if len(got) != len(want) || len(want) == 0 {
		r.rows = append(r.rows, row{name, k, math.Inf(1), fmt.Sprintf("%d values, want %d", len(got), len(want))})
		return
	}
	differences, worst := make([]float64, len(got)), 0
	for i := range got {
		differences[i] = math.Abs(got[i] - want[i])
		if differences[i] > differences[worst] || math.IsNaN(differences[i]) && !math.IsNaN(differences[worst]) {
			worst = i
		}
	}
	r.rows = append(r.rows, row{name, k, rms(differences) / max(rms(want), floor, 1e-30),
		fmt.Sprintf("[%d of %d] is %.5g, want %.5g", worst, len(got), got[worst], want[worst])})
}

// addTensors records each tensor of want. One that cancels to nearly nothing, like the gradient
// of a shift before another batch norm, is measured against a tenth of the largest.
func (r *report) addTensors(prefix string, k kind, got, want tensors) {
	floor := 0.0
	for _, w := range want {
		floor = max(floor, rms(w)/10)
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		r.add(prefix+" "+name, k, got[name], want[name], floor)
	}
}

func rms(x []float64) float64 {
	sum := 0.0
	for _, v := range x {
		sum += v * v
	}
	return math.Sqrt(sum / float64(len(x)))
}

// tensors are arch.Values in the reference's precision.
type tensors = map[string][]float64
