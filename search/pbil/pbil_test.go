package pbil

import (
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
)

func TestParseNamesTheFault(t *testing.T) {
	bits := strings.Repeat("0", Length)
	for text, want := range map[string]string{
		bits:                           `start with "pbil:"`,
		"pbil:":                        "0 bits, but needs 59",
		"pbil:0000" + bits:             "63 bits, but needs 59",
		"pbil:012" + bits[3:]:          "bit 3 is '2'",
		"pbil:stride3:" + bits:         "power of two from 1 to 64, not 3",
		"pbil:stride0:" + bits:         `unexpected "stride0"`,
		"pbil:stride2:stride4:" + bits: `unexpected "stride4"`,
		"pbil:flat:" + bits:            `unexpected "flat"`,
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v, want %q", text, err, want)
		}
	}
}

func TestEveryFormReadsBackAndFitsAnyImage(t *testing.T) {
	rng, uniform := rand.New(rand.NewPCG(1, 0)), NewVector()
	for range 1000 {
		g := Genome{uniform.Sample(rng), Form{[]int{0, 2, 4, MaxStride}[rng.IntN(4)], rng.IntN(2) == 0}}
		if again := mustParse(t, strings.ToUpper(g.String())+"\n"); again != g {
			t.Fatalf("%v reads back as %v", g, again)
		}
		input := arch.Shape{H: 1 + rng.IntN(9), W: 1 + rng.IntN(40), C: 1 + rng.IntN(3)}
		nodes, err := g.Network(input, 3, 0.25).Resolve()
		if err != nil {
			t.Fatalf("%v on %v: %v", g, input, err)
		}
		module := nodes[slices.IndexFunc(nodes, func(n *arch.Node) bool { return n.Op == arch.Concat })]
		global := slices.ContainsFunc(nodes, func(n *arch.Node) bool { return n.Op == arch.GlobalPool })
		if module.Out.W != (input.W-1)/max(g.Form.Stride, 1)+1 || global != g.Form.Global {
			t.Fatalf("%v on %v: modules give %v, global average: %v", g, input, module.Out, global)
		}
	}
}

func TestKeysAreEqualExactlyForEqualNetworks(t *testing.T) {
	rng, uniform, input := rand.New(rand.NewPCG(2, 0)), NewVector(), arch.Shape{H: 8, W: 8, C: 1}
	equal := 0
	for range 1000 {
		a := Genome{Bits: uniform.Sample(rng)}
		b, i := a, rng.IntN(Length)
		b.Bits[i], b.Form.Global = !b.Bits[i], rng.IntN(10) == 0
		same := reflect.DeepEqual(a.Network(input, 2, 0.25).Layers, b.Network(input, 2, 0.25).Layers)
		if same != (a.Key(0.25) == b.Key(0.25)) {
			t.Fatalf("keys %q and %q, but networks equal: %v", a.Key(0.25), b.Key(0.25), same)
		} else if same {
			equal++
		}
	}
	if equal == 0 {
		t.Error("no two genomes decoded alike")
	}
}

// distance is a cheap loss: how far the settings lie from a hidden optimum, each as a share of its range.
func distance(a, b Settings) float64 {
	sum := math.Abs(float64(a.Pool-b.Pool))/3 + math.Abs(float64(a.Modules-b.Modules))/2
	for i := range a.Filters {
		sum += math.Abs(float64(a.Filters[i]-b.Filters[i])) / 224
	}
	for i := range a.Kernels {
		sum += math.Abs(float64(a.Kernels[i]-b.Kernels[i])) / 8
	}
	return sum
}

// bestLoss searches with the paper's budget. Without learning it is random sampling.
func bestLoss(seed uint64, learn bool) float64 {
	rng, v := rand.New(rand.NewPCG(seed, 0)), NewVector()
	optimum, best := v.Sample(rng).Decode(), math.Inf(1)
	loss := func(b Bits) float64 { return distance(b.Decode(), optimum) }
	for range PaperGenerations {
		generation := make([]Bits, PaperPopulation)
		for i := range generation {
			generation[i] = v.Sample(rng)
		}
		slices.SortStableFunc(generation, func(a, b Bits) int { return cmp.Compare(loss(a), loss(b)) })
		if best = min(best, loss(generation[0])); learn {
			v.Update(generation)
			v.Mutate(rng)
		}
	}
	return best
}

func TestLearningBeatsRandomSampling(t *testing.T) {
	const seeds = 100
	wins, learnt, random := 0, 0.0, 0.0
	for seed := range uint64(seeds) {
		a, b := bestLoss(seed, true), bestLoss(seed, false)
		if learnt, random = learnt+a/seeds, random+b/seeds; a < b {
			wins++
		}
	}
	t.Logf("PBIL wins for %d of %d seeds, with a mean loss of %.2f against %.2f", wins, seeds, learnt, random)
	if wins < 90 || learnt > 0.6*random {
		t.Error("want at least 90 wins and at most 0.6 of the loss")
	}
}

func TestUpdateWithFewIndividuals(t *testing.T) {
	v := NewVector()
	if v.Update([]Bits{{true}}); v != NewVector() {
		t.Error("a lone individual moved the vector")
	}
	if v.Update([]Bits{{true}, {}}); !near(v[0], 0.58375) || !near(v[1], 0.45) {
		t.Errorf("one pair gives %v, want 0.58375 and 0.45", v[:2])
	}
}
