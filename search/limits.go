package search

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sort"
	"strings"
	"time"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/internal/engine/latency"
	"github.com/nasgpu/nasgpu/search/method"
)

// costLimits bound the size of one view of a network, and the latency of all its views.
type costLimits struct {
	method.Limits
	latency time.Duration
}

func (s Settings) costLimits() costLimits {
	views := int64(max(s.Views, 1))
	perView := method.Limits{MaxParams: s.MaxParams}
	if s.MaxMACs > 0 {
		perView.MaxMACs = max(s.MaxMACs/views, 1)
	}
	return costLimits{perView, s.MaxLatency}
}

func (s Settings) limited() bool { return s.costLimits() != costLimits{} }

// boundsViews reports whether a limit would count each view.
func (s Settings) boundsViews() bool { return s.MaxMACs > 0 || s.MaxLatency > 0 || s.Front > 1 }

func (c costLimits) String() string {
	var parts []string
	if c.Limits != (method.Limits{}) {
		parts = append(parts, c.Limits.String())
	}
	if c.latency > 0 {
		parts = append(parts, fmt.Sprintf("a latency of at most %v", c.latency))
	}
	return strings.Join(parts, " and ")
}

// latencyMargin is the share of a latency limit that a network may take when it is chosen.
// Timings of one network differ by about the rest.
const latencyMargin = 0.88

// withinLimits reports whether a candidate keeps to some limits.
func (s *search) withinLimits(c Candidate, limits costLimits) bool {
	if !limits.Admit(s.network(c)) {
		return false
	}
	return limits.latency == 0 || s.latencyOf(c).Seconds() <= latencyMargin*limits.latency.Seconds()
}

// latencyOf times a candidate, once in a study's life. One that cannot be timed is infinitely slow.
func (s *search) latencyOf(c Candidate) time.Duration {
	const slowest = math.MaxInt64
	const maxMACsPerSecond = 5e11 // of any core; it spares the timing of what is plainly too slow
	net := s.network(c)
	nodes, _ := net.Resolve()
	_, macs := nodes.Cost()
	if s.MaxLatency > 0 && float64(macs) > maxMACsPerSecond*max(s.MaxLatency.Seconds(), 1e-4) {
		return slowest
	}
	measure := func() (time.Duration, error) {
		effort := latency.Effort{Runs: 3, MostRuns: 40, Time: 5 * time.Millisecond}
		t, _, err := timeModel(latency.Untrained(net, max(s.Views, 1)), effort)
		if err != nil {
			return slowest, nil //nolint:nilerr // Its job would fail too, and say why.
		}
		return t.Median, nil
	}
	if s.w == nil { // The study has not begun.
		took, _ := measure()
		return took
	}
	layers, _ := json.Marshal([]any{net.Layers, net.Input})
	took, err := decideOnce(s, fmt.Sprintf("latency %.12x", sha256.Sum256(layers)), measure)
	if err != nil { // The study's next record will fail alike.
		return slowest
	}
	return took
}

// timeModel returns a model's timing on one core, and what it holds for. It takes a moment, so needs no context.
func timeModel(m *model.Model, effort latency.Effort) (_ latency.Timing, on string, err error) {
	core, err := latency.OneCore()
	if err != nil {
		return latency.Timing{}, "", err
	}
	defer func() { err = errors.Join(err, core.Close()) }()
	t, err := latency.Measure(context.Background(), core, m, effort)
	return t, "nasgpu's own runtime in float32 on " + core.Info().Hardware, err
}

// minWidth is the least width that a limit can force.
const minWidth = 1.0 / 64

// narrowToFit returns the candidate at its width, or else at the widest below that keeps to some limits.
func (s *search) narrowToFit(c Candidate, limits costLimits) (Candidate, bool) {
	return widest(c, func(c Candidate) bool { return s.withinLimits(c, limits) })
}

// widest returns the candidate at the largest width, up to its own and in steps of 1.5%, that is allowed.
func widest(c Candidate, allowed func(Candidate) bool) (Candidate, bool) {
	if allowed(c) {
		return c, true
	}
	const stepsPerHalving = 48
	at := func(step int) Candidate {
		narrow := c
		narrow.Width = math.Round(1000*c.Width*math.Exp2(-float64(step)/stepsPerHalving)) / 1000
		return narrow
	}
	steps := int(stepsPerHalving*math.Log2(c.Width/minWidth)) + 1
	step := sort.Search(steps, func(step int) bool { return allowed(at(step)) })
	return at(step), step < steps
}

// fillLimits returns the candidate as wide as some limits allow, and as some work can train.
// Work alone does not narrow it below the width of ordinary trials.
func (s *search) fillLimits(c Candidate, limits costLimits, work float64) (Candidate, bool) {
	c.Width = widths[len(widths)-1]
	c, _ = widest(c, func(c Candidate) bool { return c.Width <= trialWidth || s.affords(c, work) })
	return s.narrowToFit(c, limits)
}
