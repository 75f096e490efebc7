package stages

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
)

func anyInput(r *rapid.T) arch.Shape {
	return arch.Shape{
		H: rapid.IntRange(1, 130).Draw(r, "h"),
		W: rapid.IntRange(1, 130).Draw(r, "w"),
		C: rapid.IntRange(1, 32).Draw(r, "c"),
	}
}

func TestTheEmptyGenomeIsTheBaseline(t *testing.T) {
	g, err := Parse("NET: ")
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(r *rapid.T) {
		input, classes := anyInput(r), rapid.IntRange(2, 100).Draw(r, "classes")
		if got, want := g.Network(input, classes, 1.5), arch.Baseline(input, classes, 1.5); !reflect.DeepEqual(
			got.Layers, want.Layers,
		) {
			r.Fatalf("got %v, want %v", got.Layers, want.Layers)
		}
	})
}

func TestEveryGenomeResolvesAndSurvivesItsText(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		g := Genome{
			Stem: []Stem{BySize, Fine, Coarse}[rng.IntN(3)], Head: []Head{Max, Mean, Flat, Hidden}[rng.IntN(4)],
			Cut: []int{0, 0, 1, 2, AllStages}[rng.IntN(5)], Dropout: rng.IntN(2) == 0,
		}
		for place := range g.Stages {
			g.Stages[place] = []Stage{
				{Kind: []Kind{Plain, Residual}[rng.IntN(2)], Kernel: 1 + 2*rng.IntN(6), Depth: 1 + rng.IntN(MaxDepth)},
				{Kind: Chain, Kernel: 3, Chain: dna.Random(rng, 8).Truncate(1 + rng.IntN(8))},
				{Kind: Inception, Kernel: 3, Module: new(pbil.NewVector()).Sample(rng)},
			}[rng.IntN(3)]
		}
		if again, err := Parse(g.String()); err != nil || !reflect.DeepEqual(again, g) {
			r.Fatalf("%v reads as %v (%v)", g, again, err)
		}
		if _, err := g.Network(anyInput(r), 3, 0.25).Resolve(); err != nil {
			r.Fatalf("%v: %v", g, err)
		}
	})
	for _, text := range []string{"net:head=tall", "net:last=res9k3", "net:cut=-1", "net:early=dna:5:AC", "dna:"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}
