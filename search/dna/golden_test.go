package dna

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nasgpu/nasgpu/engine/arch"
)

type goldenLayer struct {
	Layer            int
	Type             string
	Kernel, Channels int
	SkipFrom         *int  `json:"skip_from"`
	ConvWeights      int64 `json:"conv_weights"`
	Out              [3]int
	Proj             *struct{ Stride, Weights int64 }
}

func (g goldenLayer) layer() Layer {
	l := Layer{g.Type == "pool", g.Kernel, g.Channels, NoSkip}
	if g.SkipFrom != nil {
		l.Skip = *g.SkipFrom
	}
	return l
}

type goldenStrand struct {
	Strand  string
	Values  []Fragment
	Decoded goldenLayer
}

type goldenNetwork struct {
	Layers  []goldenLayer
	Weights int64 `json:"conv_and_proj_weights"`
	MACs    int64
}

// goldenValues are the paper's examples, and values worked out independently from its rules.
type goldenValues struct {
	Fragments map[string]Fragment
	Tails     map[int]string
	Figure1   goldenStrand
	EdgeCases []goldenStrand `json:"edge_cases_N24"`
	Example   struct {
		Strands      []string
		MNIST, CIFAR goldenNetwork
	} `json:"example_N10"`
	PoolStats     map[int]map[string]float64 `json:"pool_stats"`
	ChannelCounts [6]int                     `json:"channel_code_counts"`
	Sizes         map[int][]int
	Networks      []struct {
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
	if err != nil || min(len(g.Fragments), len(g.Tails), len(g.EdgeCases), len(g.PoolStats),
		len(g.Sizes), len(g.Networks), len(g.Example.CIFAR.Layers)) == 0 {
		t.Fatal("golden values are missing:", err)
	}
	return g
}

func decode(t *testing.T, text string, input arch.Shape, classes int, width float64) (Genome, arch.Nodes) {
	t.Helper()
	g, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	nodes, err := g.Network(input, classes, width).Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return g, nodes
}

func TestGoldenStrands(t *testing.T) {
	g := golden(t)
	for letters, want := range g.Fragments {
		if got := parseFragment(letters); got != want || got.String() != letters {
			t.Errorf("%s is %d and prints as %v, want %d", letters, int(got), got, int(want))
		}
	}
	for layer, want := range g.Tails {
		if got := Fragment(layer + 1).Complement().String(); got != want {
			t.Errorf("tail of layer %d is %s, want %s", layer, got, want)
		}
	}
	for _, c := range append(g.EdgeCases, g.Figure1) {
		s := parseStrand(c.Strand)
		if got := s.Decode(24); got != c.Decoded.layer() || int(s.Head) != c.Decoded.Layer || s.String() != c.Strand {
			t.Errorf("%s is %+v, want %+v", c.Strand, got, c.Decoded.layer())
		}
		if got := []Fragment{s.Head, s.Type, s.Kernel, s.Channels, s.Skip}; c.Values != nil && !slices.Equal(got, c.Values) {
			t.Errorf("%s has fragments %v, want %v", c.Strand, got, c.Values)
		}
	}
}

func TestGoldenExample(t *testing.T) {
	e := golden(t).Example
	for input, want := range map[arch.Shape]goldenNetwork{{H: 28, W: 28, C: 1}: e.MNIST, {H: 32, W: 32, C: 3}: e.CIFAR} {
		g, nodes := decode(t, "dna:10:"+strings.Join(e.Strands, ""), input, 10, 1)
		named := map[string]*arch.Node{}
		for _, n := range nodes {
			named[n.Name] = n
		}
		for i, l := range want.Layers {
			own, skip := named[l.Type+strconv.Itoa(i)], named["skip"+strconv.Itoa(i)]
			weights, _ := own.Cost()
			if g.Layers(1)[i] != l.layer() || weights != l.ConvWeights ||
				own.Out != (arch.Shape{H: l.Out[1], W: l.Out[2], C: l.Out[0]}) {
				t.Errorf("%v layer %d: %+v gives %v with %d weights, want %+v", input, i, g.Layers(1)[i], own.Out, weights, l)
			}
			if (skip != nil) != (l.Proj != nil) {
				t.Fatalf("%v layer %d: projection %v, want %v", input, i, skip, l.Proj)
			} else if skip == nil {
				continue
			}
			if weights, _ := skip.Cost(); weights != l.Proj.Weights || int64(skip.Stride) != l.Proj.Stride || skip.ID > own.ID {
				t.Errorf("%v layer %d: projection %+v has %d weights, want %+v ahead of the layer", input, i, skip, weights, l.Proj)
			}
		}
		weights, macs := slices.DeleteFunc(nodes, func(n *arch.Node) bool { return n.Op != arch.Conv }).Cost()
		if weights != want.Weights || macs != want.MACs {
			t.Errorf("%v: %d weights and %d MACs, want %d and %d", input, weights, macs, want.Weights, want.MACs)
		}
	}
}

func TestGoldenNetworks(t *testing.T) {
	for i, want := range golden(t).Networks {
		g, nodes := decode(t, want.Genome, want.Input, want.Classes, want.Width)
		if params, macs := nodes.Cost(); params != want.Params || macs != want.MACs || g.String() != want.Genome {
			t.Errorf("network %d: %d params and %d MACs, want %d and %d", i, params, macs, want.Params, want.MACs)
		}
	}
}

func TestGoldenDistributions(t *testing.T) {
	g := golden(t)
	for n, want := range g.PoolStats {
		codes := 0.0
		for v := range Fragment(fragmentValues) {
			if (Strand{Type: v}).Decode(n).Pool {
				codes++
			}
		}
		pools := distuv.Binomial{N: float64(n), P: codes / fragmentValues}
		for name, got := range map[string]float64{
			"pool_codes_of_1024": codes, "mean_pools": pools.Mean(), "p_zero": pools.Prob(0),
			"p_ge5": pools.Survival(4), "p_ge6": pools.Survival(5),
		} {
			if near := math.Abs(got-want[name]) < 6e-5; !near {
				t.Errorf("N = %d: %s is %g, want %g", n, name, got, want[name])
			}
		}
	}
	var counts [6]int
	for v := range Fragment(fragmentValues) {
		counts[Strand{Type: poolCodes, Channels: v}.Decode(24).Channels/32-1]++
	}
	if counts != g.ChannelCounts {
		t.Errorf("codes for each channel count: %v, want %v", counts, g.ChannelCounts)
	}
	pools := Genome{N: 6}
	for i := range Fragment(6) {
		pools.Strands = append(pools.Strands, Strand{Head: i, Kernel: i, Skip: max(i, 1) - 1, Tail: (i + 1).Complement()})
	}
	for side, want := range g.Sizes {
		_, nodes := decode(t, pools.String(), arch.Shape{H: side, W: side, C: 1}, 10, 1)
		for i, size := range want {
			if nodes[i].Out.H != size {
				t.Errorf("side %d after %d poolings is %d, want %d", side, i, nodes[i].Out.H, size)
			}
		}
	}
}
