//go:build gpu

package cudnn

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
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
	p.scope.close()
	return p.builder.Close()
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
	return []attempt{{modeA, fast}, {modeB, fast}, {modeA, cheap}, {modeFallback, cheap}, {modeA, anyEngine}, {modeFallback, anyEngine}}
}

// Plans builds between 1 and n plans, best first, from engines whose arithmetic suits p.
func (h *Handle) Plans(p Problem, mode Mode, n int) ([]*Plan, error) {
	s := scope{lib: h.lib}
	defer s.close()
	graph := s.build(kindGraph, append([]attribute{attr(graphOperations, typeDescriptor, s.operation(p))}, h.target.graph...)...)
	if s.err != nil {
		return nil, fmt.Errorf("describing the %v: %w", p, h.explain(s.err))
	}
	cause := errors.New("cuDNN has no engine for it")
	for _, a := range mode.attempts() {
		plans, err := h.search(p, graph, a, n)
		if len(plans) > 0 {
			return plans, nil
		}
		if err != nil {
			cause = err
		}
	}
	return nil, fmt.Errorf("planning the %v: %w", p, h.explain(cause))
}

// search builds up to n plans. It also returns why the last that failed did so.
func (h *Handle) search(p Problem, graph descriptor, a attempt, n int) (plans []*Plan, failure error) {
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
	for config := range s.configs(heuristics, n) {
		plan, err := h.build(p, config, a.demand)
		if err != nil {
			failure = err
		}
		if plan == nil {
			continue
		}
		s.give(config, &plan.scope)
		if plans = append(plans, plan); len(plans) >= n {
			break
		}
	}
	return plans, errors.Join(s.err, failure)
}

// configs yields the engine configurations that heuristics rank, best first. cuDNN spends most of
// a plan's time checking each one that is asked for, so it is asked for few at first.
func (s *scope) configs(heuristics descriptor, few int) iter.Seq[descriptor] {
	return func(yield func(descriptor) bool) {
		most := s.get(heuristics, attr[descriptor](heuristicsResults, typeDescriptor))
		for seen, want := 0, max(few, 1); seen < most; seen, want = want, 6*want {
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
	engine := s.create(kindEngine)
	s.get(config, attr(configEngine, typeDescriptor, engine))
	numerics, behavior = make([]int32, numericalNotes), make([]int32, behaviorNotes)
	return numerics[:s.get(engine, attr(engineNumerics, typeNumerics, numerics...))],
		behavior[:s.get(engine, attr(engineBehavior, typeBehavior, behavior...))]
}

// build makes the plan of a configuration, or nil if its engine is not wanted.
func (h *Handle) build(p Problem, config descriptor, d demand) (*Plan, error) {
	s := scope{lib: h.lib}
	defer s.close()
	numerics, behavior := s.notes(config)
	if slices.ContainsFunc(numerics, func(note int32) bool { return !p.allows(note) }) ||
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
