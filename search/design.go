package search

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/pool"
)

// A design is a search with every choice made. It is stored, so a study keeps its course if a preset changes.
type design struct {
	Space      space
	Cheapest   float64  // the share of the space, from its cheap end, that is searched
	Candidates int      // in all; under a budget, as many as are expected to fit
	Population int      // of PBIL
	First      pool.Job // each candidate's first training, less its name and network
	Rungs      []int    // how many candidates go on to each further training
	Final      pool.Job
	// Invariance is what the recipes assume. It is nil under the paper's preset, and in a version 1 study, whose recipes stand.
	Invariance *train.Invariance

	// Under a budget:
	Measured string  // what the devices were found to do
	Start    float64 // the clock when the candidates began
}

const (
	quickCandidates  = 32
	quickDepth       = 10
	quickGenerations = 6
	quickPopulation  = 10
	quickWidth       = 0.25
	quickImages      = 8000    // in a candidate's first training
	quickFinalImages = 100_000 // in the final training
	quickCheapest    = 0.25
	quickSide        = 8 // PBIL's stem shrinks images to this

	thinning  = 4 // successive halving keeps one in so many
	finalists = 3 // of PBIL
)

// preset returns the design that the settings give. That of a budget has still to be fitted.
func (s *search) preset(v train.Invariance) (design, error) {
	d := design{Space: space{Input: arch.Shape(s.set.Shape), Classes: len(s.set.Classes), limits: s.limits()}}
	generations := quickGenerations
	switch {
	case s.Preset != Paper:
		s.quick(&d, v)
	case s.Method == DNA:
		s.paperDNA(&d)
	default:
		generations = pbil.PaperGenerations
		s.paperPBIL(&d)
	}
	d.Space.Width = cmp.Or(s.Width, d.Space.Width)
	if s.Method == DNA {
		d.Space.Depth, d.Space.Yield = cmp.Or(s.Depth, d.Space.Depth), cmp.Or(s.Yield, 1)
		d.Candidates = cmp.Or(s.Candidates, d.Candidates)
	} else {
		d.Space.Form.Stride = cmp.Or(s.Stride, d.Space.Form.Stride)
		d.Space.Form.Global = s.Head == Average || s.Head == "" && d.Space.Form.Global
		d.Population = cmp.Or(s.Population, d.Population)
		d.Candidates = d.Population * cmp.Or(s.Generations, generations)
	}
	s.override(&d)
	if len(d.Space.sample(1)) == 0 {
		return d, d.Space.empty()
	}
	if s.Preset != Paper {
		s.narrow(&d)
		s.layRungs(&d)
	}
	return d, nil
}

// empty explains why a space offers nothing.
func (sp space) empty() error {
	params, macs := sp.costs(500)
	if len(params) == 0 {
		return fmt.Errorf("networks of width %g are too large for images of %v; lower the width or the size", sp.Width, sp.Input)
	}
	return fmt.Errorf("no network of width %g fits %s; of %d drawn without limits, none has under %d parameters or %d multiply-adds",
		sp.Width, sp.describe(), len(params), params[0], macs[0])
}

func (s *search) limits() limits { return limits{s.MaxParams, s.MaxMACs} }

func (s *search) quick(d *design, v train.Invariance) {
	examples := s.set.Train.Len()
	d.Invariance = &v
	images := min(quickImages, 8*examples)
	d.First = pool.Job{Train: examples, Val: min(s.set.Val.Len(), 1000)}
	d.First.Recipe = s.recipe(v, examples, float64(images))
	d.First.Recipe.Steps = ceil(images, d.First.Recipe.Batch)
	d.Final = pool.Job{Train: examples + s.set.Val.Len()}
	epochs := min(max(quickFinalImages/d.Final.Train, 3), train.Default(s.set).Epochs)
	d.Final.Recipe = s.recipe(v, d.Final.Train, float64(cmp.Or(s.FinalEpochs, epochs)*d.Final.Train))
	d.Space.Width, d.Cheapest = quickWidth, quickCheapest
	if s.Method == DNA {
		d.Candidates, d.Space.Depth, d.Space.Sift = quickCandidates, quickDepth, true
	} else {
		d.Population, d.Space.Form = quickPopulation, pbil.Form{Stride: s.strideFor(quickSide), Global: true}
		d.Space.Width /= 2
	}
}

// strideFor returns the least stride that leaves images at most so large.
func (s *search) strideFor(side int) int {
	stride := 1
	for stride < pbil.MaxStride && max(s.set.Shape.H, s.set.Shape.W) > stride*side {
		stride *= 2
	}
	return stride
}

func (s *search) paperDNA(d *design) {
	d.Candidates, d.Space.Width, d.Space.Depth = 100, 1, 24
	d.First = pool.Job{Recipe: train.PaperDNA(10, false), Train: s.set.Train.Len(), Val: s.set.Val.Len()}
	if s.cifar() {
		d.Space.Depth, d.First.Recipe = 48, train.PaperDNA(60, true)
		d.First.Gates = []pool.Gate{{Epoch: 10, Accuracy: 0.80}, {Epoch: 20, Accuracy: 0.85}, {Epoch: 45, Accuracy: 0.90}}
	}
	d.Final = pool.Job{Recipe: d.First.Recipe, Train: s.set.Train.Len() + s.set.Val.Len()}
	d.Final.Recipe.Epochs = cmp.Or(s.Epochs, d.Final.Recipe.Epochs)
}

// cifar recognises CIFAR-10 in any of its forms. The paper's gates and augmentation suit no other data.
func (s *search) cifar() bool {
	return arch.Shape(s.set.Shape) == arch.Shape{H: 32, W: 32, C: 3} && slices.Equal(s.set.Classes,
		[]string{"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"})
}

func (s *search) paperPBIL(d *design) {
	examples := s.set.Train.Len()
	d.Population, d.Space.Width = pbil.PaperPopulation, 1
	// The paper takes 10,000 of 50,000. Dropping a few duplicates should not make that 9,999.
	subset := min(examples, max(2, examples/5))
	if subset > 9900 {
		subset = 10_000
	}
	d.First = pool.Job{Recipe: train.PaperPBIL(1), Train: subset, Val: s.set.Val.Len()}
	d.Final = pool.Job{Recipe: train.PaperPBIL(10), Train: examples, Val: s.set.Val.Len()}
}

// override applies the settings on training.
func (s *search) override(d *design) {
	d.First.Recipe, d.Final.Recipe = s.adjust(d.First.Recipe), s.adjust(d.Final.Recipe)
	d.First.Train = min(cmp.Or(s.Images, d.First.Train), s.set.Train.Len())
	if s.Epochs > 0 {
		d.First.Recipe.Epochs, d.First.Recipe.Steps = s.Epochs, 0
	}
	d.Final.Recipe.Epochs = cmp.Or(s.FinalEpochs, d.Final.Recipe.Epochs)
	// All candidates see the same images in the same order, which takes that noise out of their ranking.
	d.First.Seed, d.Final.Seed, d.Final.Keep = s.Seed, s.Seed, true
}

// narrow keeps the cheap part of the space, unless the settings limit its multiply-adds.
func (s *search) narrow(d *design) {
	if d.Space.limits = s.limits(); s.MaxMACs > 0 {
		return
	}
	_, macs := d.Space.costs(100)
	cheap := d.Space
	if len(macs) > 0 {
		cheap.MaxMACs = macs[int(d.Cheapest*float64(len(macs)))]
	}
	if s.MaxParams == 0 || len(cheap.sample(1)) > 0 {
		d.Space = cheap
	}
}

// layRungs decides how many candidates go on at each rung.
func (s *search) layRungs(d *design) {
	d.Rungs = nil
	if s.Method == PBIL && d.Candidates > finalists {
		d.Rungs = []int{finalists}
	}
	for n := d.Candidates; s.Method == DNA && n > 2; {
		n = max(n/thinning, 2)
		d.Rungs = append(d.Rungs, n)
	}
	d.First.Keep = len(d.Rungs) > 0 || s.Budget > 0
}

func ceil(a, b int) int { return (a + b - 1) / b }

// steps returns the length of a job's training.
func steps(j pool.Job) int {
	return cmp.Or(j.Recipe.Steps, j.Recipe.Epochs*ceil(j.Train, batch(j)))
}

func batch(j pool.Job) int { return min(j.Recipe.Batch, j.Train) }

func length(j pool.Job) string {
	if j.Recipe.Steps > 0 {
		return fmt.Sprintf("%s of %d images", several(j.Recipe.Steps, "step"), batch(j))
	}
	return fmt.Sprintf("%s on %d images", several(j.Recipe.Epochs, "epoch"), j.Train)
}

func several(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func (l limits) describe() string {
	var parts []string
	if l.MaxParams > 0 {
		parts = append(parts, fmt.Sprintf("%d parameters", l.MaxParams))
	}
	if l.MaxMACs > 0 {
		parts = append(parts, fmt.Sprintf("%d multiply-adds an image", l.MaxMACs))
	}
	return "at most " + strings.Join(parts, " and ")
}

// describe returns the plan's sentences up to the final training.
func (d design) describe(o Options) []string {
	var lines []string
	what := fmt.Sprintf("%s of up to %d layers", several(d.Candidates, "candidate"), d.Space.Depth)
	if d.Population > 0 {
		what = fmt.Sprintf("%s of %d with a stem of stride %d", several(d.Candidates/d.Population, "generation"), d.Population, max(d.Space.Form.Stride, 1))
	}
	if o.Budget > 0 {
		lines = append(lines, d.Measured)
		if o.Candidates == 0 && o.Generations == 0 {
			what = "about " + what
		}
	}
	if d.Invariance != nil {
		lines = append(lines, fmt.Sprintf("in training, images are %v", d.Invariance))
	}
	if what += fmt.Sprintf(" at width %g", d.Space.Width); d.Space.limits != (limits{}) {
		what += ", with " + d.Space.describe()
	}
	lines = append(lines, what, fmt.Sprintf("each trains for %s and is scored on %d", length(d.First), d.First.Val))
	for _, g := range d.First.Gates {
		lines = append(lines, fmt.Sprintf("a candidate stops if it is under %g%% after epoch %d", 100*g.Accuracy, g.Epoch))
	}
	if len(d.Rungs) > 0 {
		var counts []string
		for _, n := range d.Rungs {
			counts = append(counts, strconv.Itoa(n))
		}
		lines = append(lines, "the best "+strings.Join(counts, ", then the best ")+" train further")
	}
	if o.Budget > 0 {
		return append(lines, "the winner and the baseline then share the rest of the budget, about two thirds")
	}
	return append(lines, "the winner trains afresh for "+length(d.Final))
}
