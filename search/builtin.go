package search

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/internal/search/evolve"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
)

// This file turns settings into a built-in method. No other knows the methods by name.

// The papers' methods, their control, the presets, and the ways in which a PBIL network can end.
const (
	DNA    = dna.Name
	PBIL   = pbil.Name
	Random = "random"

	Quick = "quick"
	Paper = "paper"

	Flatten = pbil.Flatten
	Average = pbil.Average
)

func (s Settings) builtIn() Method {
	paper, random := s.Preset == Paper, s.Sampler == Random
	switch s.Method {
	case DNA:
		return &dna.Search{
			Paper:      paper,
			Random:     random,
			Candidates: s.Candidates,
			Depth:      s.Depth,
			Yield:      s.Yield,
			Width:      s.Width,
		}
	case PBIL:
		return &pbil.Search{
			Paper: paper, Random: random, Generations: s.Generations, Population: s.Population,
			Stride: s.Stride, Head: s.Head, Width: s.Width,
		}
	default:
		return &evolve.Search{Candidates: s.Candidates}
	}
}

func (o Options) checkBuiltIn() error {
	for _, c := range []struct {
		name, value string
		choices     []string
	}{
		{"method", o.Method, []string{DNA, PBIL}},
		{"preset", o.Preset, []string{Quick, Paper}},
		{"sampler", o.Sampler, []string{o.Method, Random}},
		{"head", o.Head, []string{Flatten, Average}},
	} {
		if c.value != "" && !slices.Contains(c.choices, c.value) {
			return fmt.Errorf("%s must be %s, not %q", c.name, strings.Join(c.choices, " or "), c.value)
		}
	}
	err := checkBounds(
		bound{"depth", float64(o.Depth), dna.MinDepth, dna.MaxDepth},
		bound{"yield", o.Yield, 0.01, 1},
		bound{"generations", float64(o.Generations), 1, MaxCandidates},
		bound{"population", float64(o.Population), 2, MaxCandidates},
		bound{"generations times population", float64(o.Generations) * float64(o.Population), 2, MaxCandidates},
	)
	switch {
	case err != nil:
		return err
	case o.Method == PBIL && o.Candidates != 0:
		return errors.New("PBIL takes generations and a population, not a number of candidates")
	case o.Method != DNA && (o.Depth != 0 || o.Yield != 0):
		return errors.New("depth and yield belong to DNA search")
	case o.Method != PBIL && (o.Generations != 0 || o.Population != 0 || o.Stride != 0 || o.Head != ""):
		return errors.New("generations, population, stride and head belong to PBIL")
	case o.Method == "" && (o.Preset == Paper || o.Sampler != "" || o.Epochs != 0 || o.FinalEpochs != 0):
		return errors.New("the paper's preset, the sampler and numbers of epochs belong to DNA search and PBIL")
	case o.Method != "" && o.Budget == 0 &&
		(o.Control || o.All || len(o.Arch) > 0 || o.From != "" || o.MaxLatency > 0 || o.Front > 1):
		return errors.New("with DNA search and PBIL, from, all, control, arch, max-latency and front need a budget")
	}
	return pbil.Form{Stride: o.Stride}.Check()
}

// DataOptions returns base as the settings need it, for a search that starts with a budget or none.
// The paper's preset has its own validation split. A search that fits trials to a time also chooses
// the size of the images, so unless base fixes that, it gets several.
func (s Settings) DataOptions(base data.Options, budget ...time.Duration) data.Options {
	if s.Preset == Paper && base.Val == 0 {
		base.Val, base.ValShare = 5000, 1.0/10
		if s.Method == PBIL {
			base.Val, base.ValShare = 10_000, 1.0/6
		}
	}
	seconds := slices.Max(append(budget, 0)).Seconds()
	if base.Shape.H == 0 && base.Version != 1 && (seconds > 0 || s.Method == "") {
		base.Smaller = sides
		base.Side = func(images int) int { return largestSide(images, seconds) }
		if s.MaxMACs > 0 || s.MaxLatency > 0 || s.Front > 1 {
			base.Smaller = slices.Concat(tinySides, sides)
		}
	}
	return base
}
