//go:build gpu

package cudnn

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/nasgpu/nasgpu/engine"
)

// A Mode is a way to rank cuDNN's engines for a problem.
type Mode int32

// The modes.
const (
	Heuristic Mode = modeA        // likely fastest first
	Fallback  Mode = modeFallback // plain engines that serve any shape
)

// A Plan is one engine, set up for one problem on one card.
// It must stay open while any work or graph that it queued may still run.
type Plan struct {
	Workspace int // bytes

	problem Problem
	builder *Handle
	scope   scope
	plan    descriptor
	running sync.Mutex
}

// Close releases the plan. It must not be called during a capture.
func (p *Plan) Close() error {
	destroy := func() error { p.scope.close(); return nil }
	if card := p.builder.card; card != nil { // a compiled engine has a module to unload
		return errors.Join(card.BetweenCaptures(destroy), p.builder.Close())
	}
	return errors.Join(destroy(), p.builder.Close())
}

// A demand is how particular an attempt is about engines whose arithmetic suits the problem.
type demand int

const (
	anyEngine demand = iota
	cheap            // needs no compiling, which takes a second or so, and no outsize workspace
	fast             // also uses tensor cores for bf16
)

// An attempt is one of cuDNN's lists and what is asked of the engines on it.
type attempt struct {
	mode   Mode
	demand demand
}

// attempts lists what to try until something builds. Mode A answers in a tenth of a millisecond, but for
// some wide 7x7 to 11x11 kernels on Hopper it names no engine that can run them. The fallback list has no
// tensor cores, so mode B, which takes 10 ms, comes between.
func (m Mode) attempts() []attempt {
	if m == Fallback {
		return []attempt{{modeFallback, cheap}, {modeA, cheap}, {modeFallback, anyEngine}}
	}
	return []attempt{
		{modeA, fast}, {modeB, fast},
		{modeA, cheap}, {modeFallback, cheap},
		{modeA, anyEngine}, {modeFallback, anyEngine},
	}
}

// Plan builds the plan of the best engine whose arithmetic suits p.
func (h *Handle) Plan(p Problem, mode Mode) (*Plan, error) {
	s := scope{lib: h.lib}
	defer s.close()
	operations := attr(graphOperations, typeDescriptor, s.operation(p))
	graph := s.build(kindGraph, append([]attribute{operations}, h.target.graph...)...)
	if s.err != nil {
		return nil, fmt.Errorf("describing the %v: %w", p, h.explain(s.err))
	}
	cause := errors.New("cuDNN has no engine for it")
	for _, a := range mode.attempts() {
		plan, err := h.search(p, graph, a)
		if plan != nil {
			return plan, nil
		}
		cause = cmp.Or(err, cause)
		if isCardFault(err) {
			break
		}
	}
	return nil, fmt.Errorf("planning the %v: %w", p, cause)
}

// isCardFault reports whether err is no reason to try the next engine.
// The choice is cached, so it must not depend on what memory was free at the time.
func isCardFault(err error) bool {
	return errors.Is(err, engine.ErrNoMemory) || errors.Is(err, engine.ErrDeviceLost)
}

// search returns the first plan that builds, or else why the last that failed did so.
func (h *Handle) search(p Problem, graph descriptor, a attempt) (_ *Plan, failure error) {
	if a.mode == modeB {
		h.lib.ranking.Lock()
		defer h.lib.ranking.Unlock()
	}
	s := scope{lib: h.lib}
	defer s.close()
	heuristics := s.build(kindHeuristics, append([]attribute{
		attr(heuristicsGraph, typeDescriptor, graph),
		attr(heuristicsMode, typeHeuristicsMode, a.mode),
	}, h.target.heuristics...)...)
	for config := range s.configs(heuristics) {
		plan, err := h.build(p, config, a.demand)
		if plan != nil {
			s.give(config, &plan.scope)
			return plan, nil
		}
		if failure = cmp.Or(h.explain(err), failure); isCardFault(failure) {
			break
		}
	}
	return nil, cmp.Or(h.explain(s.err), failure)
}

// configs yields the engine configurations that heuristics rank, best first. cuDNN spends most of
// a plan's time checking each one that is asked for, so it is asked for one at first.
func (s *scope) configs(heuristics descriptor) iter.Seq[descriptor] {
	return func(yield func(descriptor) bool) {
		most := s.get(heuristics, attr[descriptor](heuristicsResults, typeDescriptor))
		for seen, want := 0, 1; seen < most; seen, want = want, 6*want {
			configs := make([]descriptor, min(want, most))
			for i := range configs {
				configs[i] = s.create(kindConfig)
			}
			got := s.get(heuristics, attr(heuristicsResults, typeDescriptor, configs...))
			for _, config := range configs[min(seen, got):got] {
				if !yield(config) {
					return
				}
			}
			if got < want {
				return
			}
		}
	}
}

// notes returns the numerical and behavioural notes of a configuration's engine.
func (s *scope) notes(config descriptor) (numerics, behavior []int32) {
	e := s.create(kindEngine)
	s.get(config, attr(configEngine, typeDescriptor, e))
	numerics, behavior = make([]int32, numericalNotes), make([]int32, behaviorNotes)
	return numerics[:s.get(e, attr(engineNumerics, typeNumerics, numerics...))],
		behavior[:s.get(e, attr(engineBehavior, typeBehavior, behavior...))]
}

// build makes the plan of a configuration, or nil if its engine is not wanted.
func (h *Handle) build(p Problem, config descriptor, d demand) (*Plan, error) {
	s := scope{lib: h.lib}
	defer s.close()
	numerics, behavior := s.notes(config)
	if slices.ContainsFunc(numerics, func(note int32) bool { return !p.allows(note) }) ||
		h.mistrustsBLAS() && slices.Contains(behavior, noteBLAS) ||
		d >= cheap && slices.Contains(behavior, noteCompiles) ||
		d >= fast && p.BF16 && !slices.Contains(numerics, noteTensorCore) {
		return nil, s.err
	}
	built := s.build(kindPlan, append([]attribute{attr(planConfig, typeDescriptor, config)}, h.target.plan...)...)
	workspace := []int64{0}
	s.get(built, attr(planWorkspace, typeInt64, workspace...))
	if bytes := int(workspace[0]); s.err != nil || p.hidesWinograd(bytes) || d >= cheap && bytes > p.modestWorkspace() {
		return nil, s.err
	}
	plan := &Plan{Workspace: int(workspace[0]), problem: p, builder: h, scope: scope{lib: h.lib}, plan: built}
	s.give(built, &plan.scope)
	h.users.Add(1)
	return plan, nil
}
