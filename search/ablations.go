package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// An ablationLog collects what each kind of change did the first time that it was tried.
type ablationLog struct {
	findings []finding
	scored   int
}

// addAblations records the trials whose parents are among some others.
func (n *ablationLog) addAblations(trials, parents []*trial) {
	for _, t := range trials {
		i := slices.IndexFunc(parents, func(p *trial) bool { return p.ID == t.Parent })
		known := slices.ContainsFunc(n.findings, func(f finding) bool { return f.change == t.Change })
		if i < 0 || known || t.Change == "" || t.failed() || parents[i].failed() {
			continue
		}
		n.scored = t.last().Scored
		n.findings = append(n.findings, newFinding(t.Change, t.ID, t.Parent, t.last(), *parents[i].Runs[0].Outcome))
	}
}

// sentences says what helped, what hurt and what made no difference.
func (n *ablationLog) sentences() (lines []string) {
	const maxHelpful = 4
	var hurt, neutral []string
	slices.SortStableFunc(n.findings, func(a, b finding) int { return cmp.Compare(b.gain, a.gain) })
	for _, f := range n.findings {
		switch {
		case f.exceeds(significant) && len(lines) < maxHelpful:
			lines = append(lines, fmt.Sprintf("In short trials, %s helped (%s).", f.change, f.evidence))
		case f.exceeds(significant):
		case f.exceeds(-significant):
			neutral = append(neutral, f.change)
		default:
			hurt = append(hurt, f.change)
		}
	}
	if len(neutral) > 0 {
		lines = append(lines,
			fmt.Sprintf("No clear difference on %d held-out images: %s.", n.scored, phrase.Some(neutral)))
	}
	if len(hurt) > 0 {
		lines = append(lines, fmt.Sprintf("Clearly worse: %s.", phrase.Some(hurt)))
	}
	return lines
}
