package report

import (
	"cmp"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/stats"
	"github.com/nasgpu/nasgpu/search/study"
)

// A comparison is all that compare.html shows.
type comparison struct {
	frame
	Studies  []compared
	Verdicts []string
	Chart    template.HTML
}

type compared struct {
	*study.Study
	Class    string // its colour
	Delivery *delivery
	Cards    []card
}

// Compare renders several studies side by side, and judges each later one's model against the first's.
func Compare(w io.Writer, studies ...*study.Study) error {
	colours := []string{"best", "done", "front", "running", "failed", "stopped"}
	c := comparison{frame: frame{Title: fmt.Sprint(len(studies), " searches compared")}}
	for i, s := range studies {
		c.Studies = append(c.Studies, compared{s, colours[i%len(colours)], newDelivery(s), cards(s, rank(s))})
		if i > 0 {
			c.Verdicts = append(c.Verdicts, compareVerdict(studies[0], s))
		}
	}
	c.Chart = intervalChart(c.Studies)
	return execute(w, "compare.html", c)
}

// sameTest reports whether two studies were tested on the same images, at whatever size.
func sameTest(a, b *study.Study) bool {
	x, errA := search.OriginOf(a)
	y, errB := search.OriginOf(b)
	sameSplit := x.Test == y.Test && (x.Test == 0 || x.Seed == y.Seed && x.Version == y.Version)
	return cmp.Or(errA, errB) == nil && x.Hash == y.Hash && sameSplit && a.Data.Test == b.Data.Test &&
		!x.Updated && !y.Updated
}

func compareVerdict(a, b *study.Study) string {
	switch {
	case a.Result == nil || b.Result == nil:
		return fmt.Sprintf("%s and %s cannot be compared until both have delivered a model.", a.Dir, b.Dir)
	case !sameTest(a, b):
		return fmt.Sprintf("%s and %s were not tested on the same images, so their scores cannot be compared.",
			a.Dir, b.Dir)
	case a.Result.Wrong == nil || b.Result.Wrong == nil:
		return fmt.Sprintf("%s or %s is too old to list its wrong answers, so go by the intervals.", a.Dir, b.Dir)
	}
	onlyA, onlyB, p := stats.McNemar(a.Result.Wrong, b.Result.Wrong)
	if onlyB > onlyA {
		a, b, onlyA, onlyB = b, a, onlyB, onlyA
	}
	verdict := "The difference between %s and %s could be noise"
	if p < stats.Level {
		verdict = "%s beats %s by more than noise"
	}
	return fmt.Sprintf(verdict+": only the first is right on %d test images, and only the second on %d (McNemar p = %s).",
		a.Dir, b.Dir, onlyA, onlyB, pValue(p))
}

// intervalChart draws each model's test accuracy, with its interval, against its cost.
func intervalChart(studies []compared) template.HTML {
	studies = slices.DeleteFunc(slices.Clone(studies), func(s compared) bool { return s.Result == nil })
	if len(studies) == 0 {
		return ""
	}
	place := func(s compared) (float64, metrics.Estimate) {
		_, macs := s.Result.Cost()
		return float64(macs), s.Result.Confusion.Accuracy()
	}
	var ends []point
	for _, s := range studies {
		x, accuracy := place(s)
		ends = append(ends, point{x, accuracy.Low}, point{x, accuracy.High})
	}
	low, high := bounds(ends)
	c := newChart(costAxis(low.x, high.x), accuracyAxis("test accuracy", low.y, high.y, studies[0].Data.Test))
	for i, s := range studies {
		x, accuracy := place(s)
		c.line(ends[2*i:2*i+2], s.Class, s.Dir)
		c.dots([]dot{{point{x, accuracy.Value}, s.Class, s.Dir}})
	}
	return c.html()
}
