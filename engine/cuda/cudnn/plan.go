//go:build gpu

package cudnn

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A Mode is a way to rank cuDNN's engines for a problem.
type Mode int32

// The modes.
const (
	Heuristic Mode = modeA        // likely fastest first; then the fallback list, if none of those builds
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

// Plans builds between 1 and n plans, best first, from engines whose arithmetic suits p.
// Engines that compile for a second or so, or want an outsize workspace, are a last resort.
func (h *Handle) Plans(p Problem, mode Mode, n int) ([]*Plan, error) {
	s := scope{lib: h.lib}
	defer s.close()
	graph := s.build(kindGraph, append([]attribute{attr(graphOperations, typeDescriptor, s.operation(p))}, h.target.graph...)...)
	if s.err != nil {
		return nil, fmt.Errorf("describing the %v: %w", p, h.explain(s.err))
	}
	cause := errors.New("cuDNN has no engine for it")
	for _, thrifty := range []bool{true, false} {
		for _, mode := range slices.Compact([]Mode{mode, Fallback}) {
			plans, err := h.search(p, graph, mode, n, thrifty)
			if len(plans) > 0 {
				return plans, nil
			}
			if err != nil {
				cause = err
			}
		}
		n = 1
	}
	return nil, fmt.Errorf("planning the %v: %w", p, h.explain(cause))
}

// search builds up to n plans from one mode's list. It also returns why the last that failed did so.
func (h *Handle) search(p Problem, graph descriptor, mode Mode, n int, thrifty bool) (plans []*Plan, failure error) {
	s := scope{lib: h.lib}
	defer s.close()
	for _, config := range s.configs(graph, mode, h.target.heuristics) {
		plan, err := h.build(p, config, thrifty)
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

// configs lists a mode's engine configurations for a graph.
func (s *scope) configs(graph descriptor, mode Mode, target []attribute) []descriptor {
	heuristics := s.build(kindHeuristics, append([]attribute{
		attr(heuristicsGraph, typeDescriptor, graph),
		attr(heuristicsMode, typeHeuristicsMode, mode),
	}, target...)...)
	configs := make([]descriptor, s.get(heuristics, attr[descriptor](heuristicsResults, typeDescriptor)))
	if len(configs) == 0 {
		return nil
	}
	for i := range configs {
		configs[i] = s.create(kindConfig)
	}
	return configs[:s.get(heuristics, attr(heuristicsResults, typeDescriptor, configs...))]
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
func (h *Handle) build(p Problem, config descriptor, thrifty bool) (*Plan, error) {
	s := scope{lib: h.lib}
	defer s.close()
	numerics, behavior := s.notes(config)
	if slices.ContainsFunc(numerics, func(note int32) bool { return !p.allows(note) }) ||
		thrifty && slices.Contains(behavior, noteCompiles) {
		return nil, s.err
	}
	built := s.build(kindPlan, append([]attribute{attr(planConfig, typeDescriptor, config)}, h.target.plan...)...)
	workspace := []int64{0}
	s.get(built, attr(planWorkspace, typeInt64, workspace...))
	if s.err != nil || thrifty && int(workspace[0]) > p.modestWorkspace() {
		return nil, s.err
	}
	plan := &Plan{Workspace: int(workspace[0]), problem: p, builder: h, scope: scope{lib: h.lib}, plan: built}
	s.give(built, &plan.scope)
	h.users.Add(1)
	return plan, nil
}
