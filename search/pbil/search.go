package pbil

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/method"
)

// Name is that of the method.
const Name = "pbil"

// The ways in which a network can end.
const (
	Flatten = "flatten"
	Average = "average"
)

// A Search is the method that draws each generation from a vector of probabilities.
// Zero fields take the quick preset's values, or the paper's.
type Search struct {
	Paper       bool
	Random      bool // leave the vector at one half, as a control
	Generations int
	Population  int
	Stride      int    // of the stem
	Head        string // Flatten or Average
	Width       float64

	sampler
}

const (
	quickGenerations, quickWidth = 6, 0.125
	quickSide                    = 8 // the stem shrinks images to this
	finalists                    = 3
)

// Start implements method.Method.
func (s *Search) Start(p method.Problem) (method.Plan, error) {
	plan := method.Plan{Round: cmp.Or(s.Population, PaperPopulation), LeastShare: 0.25}
	generations, width, form := PaperGenerations, 1.0, Form{}
	plan.Protocol = paperProtocol(p)
	if !s.Paper {
		generations, width, form = quickGenerations, quickWidth, Form{Stride: 1, Global: true}
		for form.Stride < MaxStride && max(p.Input.H, p.Input.W) > form.Stride*quickSide {
			form.Stride *= 2
		}
		plan.Protocol = method.Quick(p)
	}
	plan.Candidates = plan.Round * s.Generations
	if !p.Timed {
		plan.Candidates = plan.Round * cmp.Or(s.Generations, generations)
	}
	plan.Protocol.ByLoss = true
	if !s.Paper && plan.Candidates > finalists {
		plan.Protocol.Rungs = []int{finalists}
	}
	form = Form{Stride: cmp.Or(s.Stride, form.Stride), Global: s.Head == Average || s.Head == "" && form.Global}
	if err := form.Check(); err != nil {
		return plan, err
	}
	space := method.Space{Problem: p, Width: cmp.Or(s.Width, width)}
	newSampler := func(seed uint64, limits method.Limits) sampler {
		return sampler{
			space:  space,
			limits: limits,
			form:   form,
			rng:    rand.New(rand.NewPCG(seed, 0)),
			vector: NewVector(),
		}
	}
	space.Sample = func(n int, within method.Limits) (genomes []method.Genome) {
		uniform := newSampler(0, within)
		for _, c := range uniform.Ask(n) {
			genomes = append(genomes, c.Genome)
		}
		return genomes
	}
	if err := space.Check(); err != nil {
		return plan, err
	}
	limits := p.Limits
	if !s.Paper {
		limits = space.CheapestQuarter()
	}
	s.sampler = newSampler(p.Seed, limits)
	s.learns = !s.Random
	plan.Space = space.Describe(
		fmt.Sprintf("in generations of %d with a stem of stride %d", plan.Round, max(form.Stride, 1)), limits,
	)
	return plan, nil
}

func paperProtocol(p method.Problem) *method.Protocol {
	// The paper takes 10,000 of 50,000. Dropping a few duplicates should not make that 9,999.
	subset := min(p.Train, max(2, p.Train/5))
	if subset > 9900 {
		subset = 10_000
	}
	return &method.Protocol{
		First: method.Training{Recipe: new(train.PaperPBIL(1)), Train: subset, Val: p.Val},
		Final: method.Training{Recipe: new(train.PaperPBIL(10)), Train: p.Train, Val: p.Val},
	}
}

// A sampler draws individuals within some limits.
type sampler struct {
	space  method.Space
	limits method.Limits
	form   Form
	learns bool
	rng    *rand.Rand
	vector Vector
}

// Ask implements method.Method.
func (s *sampler) Ask(n int) (batch []method.Candidate) {
	const maxRejected = 10_000 // draws in vain, after which the limits are taken to admit no more
	for rejected := 0; len(batch) < n && rejected < maxRejected; rejected++ {
		g := Genome{Bits: s.vector.Sample(s.rng), Form: s.form}
		if s.limits.Admit(g.Network(s.space.Input, len(s.space.Classes), s.space.Width)) {
			batch = append(batch, method.Candidate{Genome: g, Width: s.space.Width})
			rejected = 0
		}
	}
	return batch
}

// Tell implements method.Method.
func (s *sampler) Tell(results []method.Result) {
	if !s.learns {
		return
	}
	var ranked []Bits
	for _, r := range results {
		if g, own := r.Genome.(Genome); own {
			ranked = append(ranked, g.Bits)
		}
	}
	s.vector.Update(ranked)
	s.vector.Mutate(s.rng)
}

// Probabilities implements method.Learner.
func (s *sampler) Probabilities() []float64 { return s.vector[:] }
