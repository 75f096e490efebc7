package pbil

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
)

type goldenCost struct {
	Channels int      `json:"out_channels"`
	Weights  [3]int64 `json:"module_weights_no_bias"`
	MACs     int64    `json:"module_macs_28x28"`
	Flatten  int      `json:"flatten_28x28"`
}

// goldenValues are the paper's tables, and values worked out independently from its rules.
type goldenValues struct {
	Table1      [64]string
	Table2      [60][3]int
	GraphEdges  int               `json:"graph_edges"`
	CodeToTuple map[string][3]int `json:"code_to_tuple"`
	PaperBest   struct {
		Bits     string
		Values   []int
		Tuple    [3]int `json:"stated_tuple"`
		Position int    `json:"stated_tuple_position0"`
		Code     string `json:"stated_tuple_code"`
	} `json:"paper_best"`
	Genome59 struct {
		Filters     [128]int `json:"filter_by_code_value"`
		Modules     [4]int   `json:"modules_by_code_value"`
		BestBits    string   `json:"best_bits"`
		BestDecoded Settings `json:"best_decoded"`
		Cases       map[string]Settings
		Distinct    int64 `json:"distinct_architectures"`
	}
	BestCost    goldenCost `json:"best_cost"`
	LargestCost goldenCost `json:"largest_cost"`
	Update      struct {
		Best   [3][4]int `json:"best_first"`
		Worst  [3][4]int `json:"worst_first"`
		Result [4]float64
	} `json:"update_example"`
	Mutation struct{ P, Up, Down float64 } `json:"mutation_example"`
	Networks []struct {
		Genome       string
		Input        arch.Shape
		Classes      int
		Width        float64
		Params, MACs int64
	}
}

func golden(t *testing.T) (g goldenValues) {
	t.Helper()
	text, err := os.ReadFile("testdata/golden.json")
	if err == nil {
		err = json.Unmarshal(text, &g)
	}
	if err != nil || min(len(g.CodeToTuple), len(g.Genome59.Cases), len(g.Networks)) == 0 {
		t.Fatal("golden values are missing:", err)
	}
	return g
}

func mustParse(t *testing.T, text string) Genome {
	t.Helper()
	g, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// gray encodes a value in at least width bits.
func gray(value, width int) string {
	code := strconv.FormatInt(int64(value^value>>1), 2)
	return strings.Repeat("0", max(width-len(code), 0)) + code
}

// decodeAt decodes a genome that is zero but for one field.
func decodeAt(t *testing.T, offset int, field string) Settings {
	t.Helper()
	return mustParse(t, Prefix+strings.Repeat("0", offset)+field+
		strings.Repeat("0", Length-offset-len(field))).Bits.Decode()
}

func TestGoldenFields(t *testing.T) {
	g := golden(t)
	for value, code := range g.Table1 {
		if got := decodeAt(t, 51, code).Kernels; code != gray(value, kernelBits) || got != g.CodeToTuple[code] {
			t.Errorf("code %d, %s, gives kernels %v, want %v", value, code, got, g.CodeToTuple[code])
		}
	}
	filters := map[int]bool{}
	for value, want := range g.Genome59.Filters {
		field := value % 7
		got := decodeAt(t, poolBits+field*filterBits, gray(value, filterBits)).Filters[field]
		if filters[got] = true; got != want {
			t.Errorf("filter code %d gives %d, want %d", value, got, want)
		}
	}
	for value, want := range g.Genome59.Modules {
		if got := decodeAt(t, 57, gray(value, modulesBits)).Modules; got != want {
			t.Errorf("modules code %d gives %d, want %d", value, got, want)
		}
	}
	distinct := int64(4 * len(kernelPath) * 3)
	for range 7 {
		distinct *= int64(len(filters))
	}
	if distinct != g.Genome59.Distinct {
		t.Errorf("%d architectures, want %d", distinct, g.Genome59.Distinct)
	}
	g.Genome59.Cases[g.Genome59.BestBits] = g.Genome59.BestDecoded
	for bits, want := range g.Genome59.Cases {
		if got := mustParse(t, Prefix+bits).Bits.Decode(); got != want {
			t.Errorf("%s is %+v, want %+v", bits, got, want)
		}
	}
}

func TestKernelPathIsHamiltonian(t *testing.T) {
	g := golden(t)
	if kernelPath != g.Table2 {
		t.Error("the path is not the paper's")
	}
	edges := 0
	for i, a := range kernelPath {
		sizes := slices.Compact(slices.Sorted(slices.Values(a[:])))
		if len(sizes) != 3 || slices.ContainsFunc(sizes, func(k int) bool { return k < 3 || k > 11 || k%2 == 0 }) {
			t.Errorf("%v is not three different odd sizes from 3 to 11", a)
		}
		for j, b := range kernelPath[:i] {
			distance := 0
			for k := range a {
				if a[k] != b[k] {
					distance++
				}
			}
			if distance == 0 || j == i-1 && distance != 1 {
				t.Errorf("entries %d and %d differ in %d places", j, i, distance)
			} else if distance == 1 {
				edges++
			}
		}
	}
	if edges != g.GraphEdges {
		t.Errorf("the graph has %d edges, want %d", edges, g.GraphEdges)
	}
}

func TestPaperIndividual(t *testing.T) {
	g := golden(t)
	best, bits := g.PaperBest, ""
	for _, value := range best.Values {
		bits += gray(value, 0)
	}
	if bits != best.Bits {
		t.Errorf("the unpadded Gray codes of %v are %s, want the paper's %s", best.Values, bits, best.Bits)
	}
	want := Settings{best.Values[0], [7]int(best.Values[1:8]), best.Tuple, best.Values[9]}
	if got := mustParse(t, Paper).Bits.Decode(); got != want || Paper != Prefix+g.Genome59.BestBits {
		t.Errorf("Paper is %+v, want %+v", got, want)
	}
	if kernelPath[best.Position] != best.Tuple || decodeAt(t, 51, best.Code).Kernels != best.Tuple {
		t.Errorf("%v is not at place %d with code %s", best.Tuple, best.Position, best.Code)
	}
}

func TestGoldenNetworks(t *testing.T) {
	g := golden(t)
	for _, want := range g.Networks {
		nodes, err := mustParse(t, want.Genome).Network(want.Input, want.Classes, want.Width).Resolve()
		if params, macs := nodes.Cost(); err != nil || params != want.Params || macs != want.MACs {
			t.Errorf("%s: %d params and %d MACs, %v; want %d and %d", want.Genome, params, macs, err, want.Params, want.MACs)
		}
	}
	dearest := 2 + slices.Index(kernelPath[:], [3]int{11, 7, 9})
	largest := Prefix + "00" + strings.Repeat(gray(127, filterBits), 7) + gray(dearest, kernelBits) + gray(3, modulesBits)
	for genome, want := range map[string]goldenCost{Paper: g.BestCost, largest: g.LargestCost} {
		nodes, err := mustParse(t, genome).Network(arch.Shape{H: 28, W: 28, C: 1}, 10, 1).Resolve()
		var got goldenCost
		for _, n := range nodes {
			if weights, macs := n.Cost(); n.Op == arch.Conv && n.Name[0] == 'm' {
				got.Weights[n.Name[1]-'1'] += weights
				got.MACs += macs
			} else if n.Op == arch.Concat {
				got.Channels, got.Flatten = n.Out.C, n.Out.Size()
			}
		}
		if err != nil || got != want {
			t.Errorf("%s costs %+v, %v; want %+v", genome, got, err, want)
		}
	}
}

func near(got, want float64) bool { return math.Abs(got-want) < 1e-12 }

func TestGoldenUpdate(t *testing.T) {
	example, ranked := golden(t).Update, make([]Bits, PaperPopulation)
	for r := range 3 {
		for i := range 4 {
			ranked[r][i], ranked[len(ranked)-1-r][i] = example.Best[r][i] == 1, example.Worst[r][i] == 1
		}
	}
	v := NewVector()
	if v.Update(ranked); !slices.EqualFunc(v[:4], example.Result[:], near) {
		t.Errorf("got %v, want %v", v[:4], example.Result)
	}
}

func TestGoldenMutation(t *testing.T) {
	example, rng := golden(t).Mutation, rand.New(rand.NewPCG(1, 0))
	const rounds = 1000
	up, down := 0.0, 0.0
	for range rounds {
		v := Vector(slices.Repeat([]float64{example.P}, Length))
		v.Mutate(rng)
		for _, p := range v {
			switch {
			case near(p, example.Up):
				up++
			case near(p, example.Down):
				down++
			case p != example.P:
				t.Fatalf("%g became %g", example.P, p)
			}
		}
	}
	if want := 0.025 * rounds * Length; math.Abs(up-want) > want/10 || math.Abs(down-want) > want/10 {
		t.Errorf("%g went up and %g down, want about %g each", up, down, want)
	}
}
