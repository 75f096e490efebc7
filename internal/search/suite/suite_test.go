package suite

import (
	"reflect"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
)

func TestTheSeedDrawsEveryCase(t *testing.T) {
	cases, other := Cases(Options{Seed: 1}), Cases(Options{Seed: 2})
	if len(cases) != 7 || !reflect.DeepEqual(cases, Cases(Options{Seed: 1})) {
		t.Fatal("one seed does not give the same seven cases twice")
	}
	for i, c := range cases {
		if _, err := c.Network.Resolve(); err != nil || c.Recipe.Check() != nil ||
			c.Network.Genome == other[i].Network.Genome {
			t.Errorf("%s is invalid or the same for another seed: %v", c.Name, err)
		}
	}
}

func TestOptionsReplaceEachCasesOwn(t *testing.T) {
	o := Options{Seed: 1, Input: arch.Shape{H: 5, W: 6, C: 2}, Batch: 3, Width: 0.001}
	for _, c := range Cases(o) {
		if c.Network.Input != o.Input || c.Recipe.Batch != 3 {
			t.Errorf("%s has input %v and batch %d", c.Name, c.Network.Input, c.Recipe.Batch)
		}
		for _, l := range c.Network.Layers {
			if l.Op == arch.Conv && l.Channels > 8 {
				t.Fatalf("%s has a layer of %d channels", c.Name, l.Channels)
			}
		}
	}
}

func TestMoreCandidatesExtendTheSameSearch(t *testing.T) {
	few, more := Searches(Options{Seed: 1}, 2), Searches(Options{Seed: 1}, 5)
	for i, s := range more {
		if len(s.Networks) != 5 || !reflect.DeepEqual(s.Networks[:2], few[i].Networks) || s.Recipe.Epochs != 1 {
			t.Errorf("%s does not start with the networks of a shorter search, for one epoch each", s.Name)
		}
	}
}

func TestDeliveredNetworksAreValidForAnySeed(t *testing.T) {
	sizes := map[arch.Shape]bool{}
	for seed := range uint64(20) {
		cases, err := Delivered(Options{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			nodes, err := c.Network.Resolve()
			if err != nil || c.Recipe.Check() != nil {
				t.Fatalf("seed %d: %s is invalid: %v", seed, c.Name, err)
			}
			// torchvision's counts, less the 990 classes that these lack.
			want := map[string]int64{"resnet18": 11_689_512 - 990*513, "resnet50": 25_557_032 - 990*2049}[c.Name]
			if params, _ := nodes.Cost(); want > 0 && params != want {
				t.Errorf("%s has %d parameters, want %d", c.Name, params, want)
			}
			sizes[c.Network.Input] = true
		}
	}
	if len(sizes) < 40 {
		t.Errorf("20 seeds drew only %d sizes", len(sizes))
	}
}
