package report

import (
	"cmp"
	"html/template"
	"slices"
	"strconv"

	"github.com/nasgpu/nasgpu/data/phrase"
	"github.com/nasgpu/nasgpu/engine/arch"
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
	if i := slices.IndexFunc(ranked, func(t study.Trial) bool { return s.Result != nil && t.ID == s.Result.Best }); i > 0 {
		ranked = slices.Concat(ranked[i:i+1], ranked[:i], ranked[i+1:])
	}
	return ranked
}

// A board is the leaderboard: rows that show at once, and rows that unfold.
type board struct {
	Top, More, Finals []row
	Hidden            int
}

type row struct {
	study.Trial
	Place, Kind string
	Front       bool
}

// Layers describes the network in a few words.
func (r row) Layers() string { return catalog.Describe(r.Trial) }

func newBoard(s *study.Study, ranked, front []study.Trial) board {
	const top, most = 10, 100
	var rows []row
	for i, t := range first(ranked, most) {
		onFront := slices.ContainsFunc(front, func(f study.Trial) bool { return f.ID == t.ID })
		rows = append(rows, row{t, strconv.Itoa(i + 1), kind(t.State), onFront})
	}
	b := board{Top: first(rows, top), More: rows[min(top, len(rows)):], Hidden: len(ranked) - len(rows)}
	for _, t := range s.Trials {
		if t.Role != study.Candidate {
			b.Finals = append(b.Finals, row{Trial: t, Place: string(t.Role), Kind: kind(t.State)})
		}
	}
	return b
}

// A winner is the best candidate, drawn.
type winner struct {
	study.Trial
	Drawing template.HTML
	Beaten  bool // the baseline was delivered in its place
}

func newWinner(s *study.Study, ranked []study.Trial) *winner {
	if len(ranked) == 0 {
		return nil
	}
	w := &winner{Trial: ranked[0]}
	var net *arch.Network
	if r := s.Result; r != nil {
		if w.Beaten = s.Trial(r.Delivered).Role == study.Baseline; !w.Beaten {
			final := s.Trial(r.Delivered) // which may be wider than the candidate
			w.Width, w.Params, w.MACs = final.Width, final.Params, final.MACs
			if r.Members < 2 { // One of several is enough to draw.
				net = r.Network
			}
		}
	}
	if net == nil {
		net, _ = catalog.Decode(w.Genome, cmp.Or(w.Input, s.Data.Shape), len(s.Data.Classes), w.Width)
	}
	if net != nil {
		svg, _ := diagram.SVG(net)     // a network that does not resolve is left undrawn
		w.Drawing = template.HTML(svg) // diagram escapes its text
	}
	return w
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
			i, index[key] = len(shown), len(shown)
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
