package report

import (
	"cmp"
	"slices"

	"github.com/nasgpu/nasgpu/search/study"
)

// A timeShare is the time on the study's clock that went to one purpose.
type timeShare struct {
	Purpose, Class string
	Seconds, Share float64
}

// timeBreakdown divides the clock among purposes. Each moment goes to the run that began first, of those under way.
func timeBreakdown(s *study.Study) []timeShare {
	const (
		preparing = iota
		firstTrials
		laterTrials
		final
		other
	)
	all := []timeShare{
		preparing:   {Purpose: "Loading and looking at the data", Class: "stopped"},
		firstTrials: {Purpose: "First trials", Class: "done"},
		laterTrials: {Purpose: "Longer trials of the leaders", Class: "front"},
		final:       {Purpose: "Final training", Class: "best"},
		other:       {Purpose: "Testing, saving and waiting", Class: "running"},
	}
	type span struct {
		study.Run
		purpose int
	}
	var spans []span
	for _, t := range s.Trials {
		if t.Role == study.Baseline && s.Version > 2 { // A control is off the clock.
			continue
		}
		for _, r := range t.Runs {
			purpose := final
			if t.Role == study.Candidate {
				purpose = firstTrials + min(r.Rung, 1)
			}
			r.Started -= r.Earlier
			spans = append(spans, span{r, purpose})
		}
	}
	if len(spans) == 0 {
		return nil
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.Started, b.Started) })
	clock := max(spans[0].Started, 0)
	all[preparing].Seconds = clock
	for _, r := range spans {
		start := max(r.Started, clock)
		all[other].Seconds += start - clock
		clock = max(r.Ended, start)
		all[r.purpose].Seconds += clock - start
	}
	all[other].Seconds += max(s.Seconds-clock, 0)
	for i := range all {
		all[i].Share = all[i].Seconds / max(clock, s.Seconds)
	}
	return slices.DeleteFunc(all, func(p timeShare) bool { return p.Seconds == 0 })
}
