package evolve

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/stages"
)

// A change alters an individual in one way. It may leave it as it is.
type change struct {
	name  string // in plain words, such as "larger images"
	apply func(*individual)
}

// portfolio returns changes that each suit a kind of data, those first that have the most to gain.
func portfolio(p method.Problem) []change {
	coarse := change{"a coarser stem with a head that keeps position", func(i *individual) {
		i.Stem, i.Head = stages.Coarse, stages.Hidden
	}}
	shallow := change{"a shallow network with a hidden dense layer", func(i *individual) {
		i.Cut, i.Head, i.Dropout = max(stageCount(i.Input)-1, 1), stages.Hidden, true
	}}
	dense := change{"dense layers alone", func(i *individual) { i.Cut, i.Dropout = stages.AllStages, true }}
	mean := head(stages.Mean)
	turned := invariance(p, "turned images", func(v *train.Invariance) { v.Turns = max(2*v.Turns, 2) })
	still := invariance(p, "no shifts", func(v *train.Invariance) { v.Shift = false })

	coarser := change{"a coarser stem", func(i *individual) { i.Stem = stages.Coarse }}
	smallest := change{"much smaller images", func(i *individual) { // but with the same stem
		i.Input = p.Sizes[max(slices.IndexFunc(p.Sizes, arch.IsLarge), 0)]
	}}

	changes := []change{coarse, shallow, mean, kernelSize(stages.Early, 5), still, dense}
	if arch.IsLarge(p.Start.Input) {
		changes = []change{smallest, mean, resize(p, 1), kernelSize(stages.Early, 5), head(stages.Hidden)}
	} else if !p.Invariance.Shift { // Position matters.
		changes = []change{shallow, dense, coarse, head(stages.Flat), kernelSize(stages.Early, 5)}
	}
	if isCompact(p) && p.Invariance.Shift {
		trades := []change{resize(p, -1), resize(p, 1), inverted(stages.Last), coarser, taper(1), taper(-1)}
		changes = append(trades, changes...)
	}
	if p.Invariance.Flip && p.Invariance.Turns < 4 {
		changes = slices.Insert(changes, 2, turned)
	}
	return append(changes, augmentation(method.Strong), augmentation(method.Gentle), resize(p, -1), depth(stages.Last, 2))
}

// isCompact reports whether candidates are fitted to cost limits, so that a saving in one place is spent in another.
func isCompact(p method.Problem) bool {
	genome, _ := p.Start.Genome.(stages.Genome)
	return genome.Fit
}

func taper(sign int) change {
	name := bySign(sign, "more channels in the later stages", "more channels in the early stages")
	return change{name, func(i *individual) { i.Taper = min(max(i.Taper+2*sign, -stages.MaxTaper), stages.MaxTaper) }}
}

// inverted changes the stage at a place or, if that is cut off, the one before.
func inverted(place int) change {
	return change{"inverted residual blocks", func(i *individual) {
		last := max(stages.Last-i.Cut, stages.Early)
		i.Stages[min(place, last)] = stages.Stage{Kind: stages.Inverted, Kernel: 5, Depth: 4, Expand: 2}
	}}
}

func stageCount(input arch.Shape) int {
	return len(arch.StagePools(input, arch.WhiteningStem(input, arch.IsLarge(input))))
}

// randomChange returns a random change.
func randomChange(p method.Problem, rng *rand.Rand) change {
	place, sign := rng.IntN(stages.Last+1), 2*rng.IntN(2)-1
	changes := []change{
		head([]stages.Head{stages.Max, stages.Mean, stages.Flat, stages.Hidden}[rng.IntN(4)]),
		kernelSize(place, 3+2*rng.IntN(3)),
		depth(place, sign),
		resize(p, sign),
		augmentation([]method.Strength{method.Usual, method.Gentle, method.Strong}[rng.IntN(3)]),
		learningRate(sign),
		chain(place, dna.Random(rng, 12).Truncate(3+rng.IntN(3))),
		inception(place, new(pbil.NewVector()).Sample(rng)),
		{"dropout changed", func(i *individual) { i.Dropout = !i.Dropout }},
		cutStage(sign),
		stemStride(sign),
		invariance(p, "mirroring changed", func(v *train.Invariance) { v.Flip = !v.Flip }),
		invariance(p, "shifting changed", func(v *train.Invariance) { v.Shift = !v.Shift }),
		invariance(p, "turning changed",
			func(v *train.Invariance) { v.Turns = map[int]int{0: 2, 1: 2, 2: 4}[v.Turns] }),
	}
	if isCompact(p) {
		striding := change{"striding changed", func(i *individual) { i.Strided = !i.Strided }}
		changes = append(changes, inverted(place), taper(sign), striding)
	}
	return changes[rng.IntN(len(changes))]
}

// bySign returns one of two values, by whether sign is positive.
func bySign[T any](sign int, positive, negative T) T {
	if sign > 0 {
		return positive
	}
	return negative
}

func cutStage(sign int) change {
	return change{bySign(sign, "a stage fewer", "a stage more"), func(i *individual) {
		cut := min(i.Cut, stageCount(i.Input))
		i.Cut = max(cut+sign, 0)
	}}
}

func stemStride(sign int) change {
	return change{bySign(sign, "a coarser stem", "a finer stem"), func(i *individual) {
		i.Stem = bySign(sign, stages.Coarse, stages.Fine)
		if isDefault := arch.IsLarge(i.Input) == (sign > 0); isDefault {
			i.Stem = stages.BySize
		}
	}}
}

func head(h stages.Head) change {
	name := map[stages.Head]string{
		stages.Max: "a head that takes maxima", stages.Mean: "a head that averages",
		stages.Flat: "a head that keeps position", stages.Hidden: "a hidden dense layer that keeps position",
	}[h]
	return change{name, func(i *individual) { i.Head = h }}
}

var placeNames = [...]string{
	stages.Early:  "the early stages",
	stages.Middle: "the middle stage",
	stages.Last:   "the last stage",
}

// convolutionStage returns the individual's stage at a place as a run of convolutions, which it may not be now.
func (i *individual) convolutionStage(place int) *stages.Stage {
	if i.Stages[place].Depth == 0 {
		i.Stages[place] = stages.Baseline().Stages[place]
	}
	return &i.Stages[place]
}

func kernelSize(place, side int) change {
	return change{
		fmt.Sprintf("%dx%[1]d kernels in %s", side, placeNames[place]),
		func(i *individual) { i.convolutionStage(place).Kernel = side },
	}
}

func depth(place, more int) change {
	name := bySign(more, "more layers in ", "fewer layers in ") + placeNames[place]
	return change{name, func(i *individual) {
		s := i.convolutionStage(place)
		s.Depth = min(max(s.Depth+more, 1), stages.MaxDepth)
		if s.Depth > 2 && s.Kind == stages.Plain {
			s.Kind = stages.Residual
		}
	}}
}

func chain(place int, g dna.Genome) change {
	return change{"a DNA chain in " + placeNames[place], func(i *individual) {
		i.Stages[place] = stages.Stage{Kind: stages.Chain, Kernel: 3, Chain: g}
	}}
}

func inception(place int, bits pbil.Bits) change {
	return change{"an Inception module in " + placeNames[place], func(i *individual) {
		i.Stages[place] = stages.Stage{Kind: stages.Inception, Kernel: 3, Module: bits}
	}}
}

// resize moves so many places among the problem's sizes.
func resize(p method.Problem, places int) change {
	name := bySign(places, "larger images", "smaller images")
	return change{name, func(i *individual) {
		index := slices.Index(p.Sizes, i.Input) + places
		i.Input = p.Sizes[min(max(index, 0), len(p.Sizes)-1)]
	}}
}

func augmentation(s method.Strength) change {
	return change{string(cmp.Or(s, "the usual")) + " augmentation", func(i *individual) { i.Recipe.Strength = s }}
}

func learningRate(sign int) change {
	name, factor := "a higher learning rate", 2.0
	if sign < 0 {
		name, factor = "a lower learning rate", 0.5
	}
	return change{name, func(i *individual) { i.Recipe.Rate = factor * cmp.Or(i.Recipe.Rate, 1) }}
}

func invariance(p method.Problem, name string, alter func(*train.Invariance)) change {
	return change{name, func(i *individual) {
		v := *cmp.Or(i.Recipe.Invariance, &p.Invariance)
		alter(&v)
		if v.Turns > 4 || v.Turns == 4 && i.Input.H != i.Input.W {
			return
		}
		i.Recipe.Invariance = &v
	}}
}
