package dna

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestParseNamesTheFault(t *testing.T) {
	const first, second = "AAAAAAAAGAAAAAGAAAAAAAAGGTTTTC", "AAAAGAAAAAAAAAAAAAATAAAAATTTTG"
	for text, want := range map[string]string{
		"":                                  `start with "dna:N:"`,
		"dna:" + first:                      `start with "dna:N:"`,
		"dna:4:" + first:                    "5 to 1023, not 4",
		"dna:1024:" + first:                 "5 to 1023, not 1024",
		"dna:10:":                           "layer 0 has 0 of its 30 letters",
		"dna:10:" + first + "AAA":           "layer 1 has 3 of its 30 letters",
		"dna:10:" + first + "AÄ":            `letter 32, in layer 1, is 'Ä'`,
		"dna:10:" + second:                  "head of layer 0 is AAAAG, but must be AAAAA",
		"dna:10:" + first[:29] + "A":        "tail of layer 0 is TTTTA, but must be TTTTC",
		"dna:5:" + strings.Repeat(first, 6): "6 layers, but its maximum depth is 5",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v, want %q", text, err, want)
		}
	}
	g, err := Parse(" DNA:10:\r\n" + strings.ToLower(first) + "\n  " + second + "\n")
	if want := "dna:10:" + first + second; err != nil || g.String() != want {
		t.Errorf("a wrapped genome in mixed case is %v, %v; want %s", g, err, want)
	}
}

func TestSoupPairsEachStrandOnce(t *testing.T) {
	genomes := PaperSoup(12).React(seeded(1))
	if len(genomes) != 100 || !reflect.DeepEqual(genomes, PaperSoup(12).React(seeded(1))) {
		t.Fatalf("%d genomes, want the same 100 from the same seed", len(genomes))
	}
	used := map[Strand]bool{}
	for _, g := range genomes {
		if again, err := Parse(g.String()); err != nil || !reflect.DeepEqual(again, g) {
			t.Fatalf("%v does not read back: %v", g, err)
		}
		for _, s := range g.Strands {
			used[s] = true
		}
	}
	if len(used) != 12*100 {
		t.Errorf("%d different strands, want all 1200", len(used))
	}
}

func TestLowYieldGivesShorterChains(t *testing.T) {
	soup, layers := Soup{N: 24, Strands: 4000, Yield: 0.8}, 0
	for _, g := range soup.React(seeded(2)) {
		layers += len(g.Strands)
	}
	if got, want := float64(layers)/4000, (1-math.Pow(0.8, 24))/0.2; math.Abs(got-want) > 0.2 {
		t.Errorf("mean length %.2f, want %.2f", got, want)
	}
}

func TestSoupCheck(t *testing.T) {
	for _, s := range []Soup{{4, 1, 1}, {24, 0, 1}, {24, MaxStrands, 1}, {24, 1, 0}, {24, 1, 1.1}, {24, 1, math.NaN()}} {
		if s.Check() == nil {
			t.Errorf("%+v passes", s)
		}
	}
	if err := PaperSoup(MaxDepth).Check(); err != nil {
		t.Error(err)
	}
}

func TestKeysAreEqualExactlyForEqualNetworks(t *testing.T) {
	rng, input := seeded(3), arch.Shape{H: 8, W: 8, C: 1}
	equal := 0
	for range 4000 {
		a, b := Random(rng, 6).Truncate(3), Random(rng, 7).Truncate(3)
		same := reflect.DeepEqual(a.Network(input, 2, 0.1).Layers, b.Network(input, 2, 0.1).Layers)
		if same != (a.Key(0.1) == b.Key(0.1)) {
			t.Fatalf("keys %q and %q, but networks equal: %v", a.Key(0.1), b.Key(0.1), same)
		} else if same {
			equal++
		}
	}
	if equal == 0 {
		t.Error("no two genomes decoded alike")
	}
}

type anyTarget struct{}

func (anyTarget) Layout() plan.Layout {
	return plan.Layout{ElementBytes: 4, Channels: 8, ImageChannels: 4}
}
func (anyTarget) Needs(plan.Step) (plan.Needs, error) { return plan.Needs{}, nil }

func TestEveryGenomePlansOnTinyAndOddImages(t *testing.T) {
	rng := seeded(4)
	for range 2000 {
		n := MinDepth + rng.IntN(12)
		g := Random(rng, n).Truncate(1 + rng.IntN(n))
		input := arch.Shape{H: 1 + rng.IntN(9), W: 1 + rng.IntN(33), C: 1 + rng.IntN(3)}
		o := plan.Options{Batch: 2, PredictBatch: 1, Mean: make([]float32, input.C), Std: []float32{1, 1, 1}[:input.C]}
		if _, err := plan.New(g.Network(input, 3, []float64{0.1, 0.25, 1}[rng.IntN(3)]), anyTarget{}, o); err != nil {
			t.Fatalf("%v on %v: %v", g, input, err)
		}
	}
}
