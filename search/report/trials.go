package report

import (
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/diagram"
	"github.com/nasgpu/nasgpu/search/study"
)

func scored(t study.Trial) bool { return t.Val != nil && finite(t.Val.Accuracy) && finite(t.Val.Loss) }

// rank returns the candidates that have a score, in the search's order. The winner is first.
func rank(s *study.Study) []study.Trial {
	ranked := slices.DeleteFunc(s.Candidates(), func(t study.Trial) bool { return !scored(t) })
	slices.SortFunc(ranked, func(a, b study.Trial) int { return study.Compare(s.RankBy, a, b) })
	// If the leader failed its final training, a later candidate has won.
	won := func(t study.Trial) bool { return s.Result != nil && t.ID == s.Result.Best }
	if i := slices.IndexFunc(ranked, won); i > 0 {
		ranked = slices.Concat(ranked[i:i+1], ranked[:i], ranked[i+1:])
	}
	return ranked
}

// A leaderboard is the table of trials: rows that show at once, and rows that unfold.
type leaderboard struct {
	Top, More []row
	Hidden    int
}

type row struct {
	study.Trial
	Place, Kind        string
	Front, Highlighted bool
	Command            string // trains it into a model
}

// Layers describes the network in a few words.
func (r row) Layers() string { return catalog.Describe(r.Trial) }

// newLeaderboard lists the full-length trainings, those of the delivered model first, and then the candidates.
func newLeaderboard(s *study.Study, ranked, front []study.Trial) leaderboard {
	const top, most = 10, 100
	newRow := func(t study.Trial, place string) row {
		command := "nasgpu train --arch " + phrase.ShellWord(fmt.Sprintf("%s:%d", filepath.Clean(s.Dir), t.ID))
		if s.Budget > 0 {
			command += fmt.Sprintf(" --budget %.0fs", s.Budget)
		}
		return row{Trial: t, Place: place, Kind: kind(t.State), Command: command}
	}
	var finals, rows []row
	for _, t := range members(s) {
		finals = append(finals, newRow(t, "delivered"))
		finals[len(finals)-1].Highlighted = true
	}
	for _, t := range s.Trials {
		if t.Role != study.Candidate && !slices.ContainsFunc(finals, func(r row) bool { return r.ID == t.ID }) {
			finals = append(finals, newRow(t, string(t.Role)))
		}
	}
	for i, t := range first(ranked, most) {
		r := newRow(t, strconv.Itoa(i+1))
		r.Front = slices.ContainsFunc(front, func(f study.Trial) bool { return f.ID == t.ID })
		if i == 0 && s.Result != nil {
			r.Place = "chosen"
		}
		r.Highlighted = i == 0 && s.Result == nil
		rows = append(rows, r)
	}
	return leaderboard{Top: append(finals, first(rows, top)...), More: rows[min(top, len(rows)):],
		Hidden: len(ranked) - len(rows)}
}

// A network is the delivered model's or, until there is one, the leader's.
type network struct {
	study.Trial
	Drawing template.HTML
}

func newNetwork(s *study.Study, ranked []study.Trial) *network {
	n := new(network)
	switch {
	case s.Result != nil:
		n.Trial = s.Trial(s.Result.Delivered)
	case len(ranked) > 0:
		n.Trial = ranked[0]
	default:
		return nil
	}
	net, _ := catalog.NetworkOf(s, n.Trial)      // One that cannot be built is left undrawn.
	if s.Result != nil && s.Result.Members < 2 { // Of several, one is enough to draw.
		net = s.Result.Network
	}
	if net != nil {
		svg, _ := diagram.SVG(net)
		n.Drawing = template.HTML(svg) // diagram escapes its text
	}
	return n
}

// A failure is the trials that ended with one message.
type failure struct {
	State   study.State
	Message string
	IDs     []string
}

// Trials lists the first few.
func (f failure) Trials() string { return phrase.Some(f.IDs) }

// failures returns the commonest messages, the number of failed trials, and how many of them have other messages.
func failures(s *study.Study) (shown []failure, failed, others int) {
	index := map[[2]string]int{}
	for _, t := range s.Trials {
		if !t.State.Failure() {
			continue
		}
		key := [2]string{string(t.State), t.Error}
		i, seen := index[key]
		if !seen {
			i = len(shown)
			index[key] = i
			shown = append(shown, failure{State: t.State, Message: t.Error})
		}
		shown[i].IDs = append(shown[i].IDs, strconv.Itoa(t.ID))
		failed++
	}
	slices.SortStableFunc(shown, func(a, b failure) int { return len(b.IDs) - len(a.IDs) })
	shown, others = first(shown, 20), failed
	for _, f := range shown {
		others -= len(f.IDs)
	}
	return shown, failed, others
}
