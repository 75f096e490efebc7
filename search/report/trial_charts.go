package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"

	"github.com/nasgpu/nasgpu/search/study"
)

const valTitle = "validation accuracy"

func describe(t study.Trial) string {
	return fmt.Sprintf("trial %d, %s: %s after %s epochs, %s multiply-adds",
		t.ID, t.State, percent(t.Val.Accuracy), significant(t.Epochs), compact(t.MACs))
}

// style is the class that the trial with a place in the ranking is drawn in.
func style(place int, t study.Trial) string {
	if place == 0 {
		return "best"
	}
	return kind(t.State)
}

// progressChart shows each score when it came in, and the highest so far.
func progressChart(s *study.Study, ranked []study.Trial) template.HTML {
	var dots []dot
	for place, t := range ranked {
		for _, r := range t.Runs {
			if o := r.Outcome; o != nil && o.Val != nil {
				tooltip := fmt.Sprintf("trial %d: %s after %s epochs", t.ID, percent(o.Val.Accuracy), significant(o.Epochs))
				dots = append(dots, dot{point{r.Ended, o.Val.Accuracy}, style(place, t), tooltip})
			}
		}
	}
	if len(dots) == 0 {
		return ""
	}
	points := pointsOf(dots)
	low, high := bounds(points)
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
	c := newChart(timeAxis(high.x), accuracyAxis(valTitle, low.y, high.y, s.Data.Val))
	c.stepLine(append(runningBest(points, func(p point) float64 { return p.y }), high), "front", "highest so far")
	c.dots(dots)
	return c.html()
}

// runningBest returns the items that score more than all before them.
func runningBest[T any](items []T, score func(T) float64) (kept []T) {
	for _, item := range items {
		if len(kept) == 0 || score(item) > score(kept[len(kept)-1]) {
			kept = append(kept, item)
		}
	}
	return kept
}

// paretoFront returns, cheapest first, the trials that no other beats in both accuracy and cost.
func paretoFront(ranked []study.Trial) []study.Trial {
	byCost := slices.Clone(ranked)
	slices.SortStableFunc(byCost, func(a, b study.Trial) int {
		return cmp.Or(cmp.Compare(a.MACs, b.MACs), cmp.Compare(b.Val.Accuracy, a.Val.Accuracy))
	})
	return runningBest(byCost, func(t study.Trial) float64 { return t.Val.Accuracy })
}

func costChart(s *study.Study, ranked, front []study.Trial) template.HTML {
	if len(ranked) == 0 {
		return ""
	}
	at := func(t study.Trial) point { return point{float64(t.MACs), t.Val.Accuracy} }
	var dots []dot
	for place, t := range ranked {
		dots = append(dots, dot{at(t), style(place, t), describe(t)})
	}
	var steps []point
	for _, t := range front {
		steps = append(steps, at(t))
	}
	low, high := bounds(pointsOf(dots))
	c := newChart(costAxis(low.x, high.x), accuracyAxis(valTitle, low.y, high.y, s.Data.Val))
	c.stepLine(append(steps, high), "front", "Pareto front")
	c.dots(dots)
	return c.html()
}

// A curve is a line that ends in a dot.
type curve struct {
	points         []point
	class, tooltip string
}

// learningCurve returns a trial's accuracy by epoch, on its validation or training images.
func learningCurve(t study.Trial, validation bool) (points []point) {
	for _, p := range t.Curve {
		if !validation {
			points = append(points, point{p.Epoch, p.Train.Accuracy})
		} else if p.Val != nil {
			points = append(points, point{p.Epoch, p.Val.Accuracy})
		}
	}
	return subsample(points, 60)
}

// drawCurves draws the earlier curves on top.
func drawCurves(curves []curve, title string, images int) template.HTML {
	var all []point
	var ends []dot
	for _, k := range curves {
		if len(k.points) > 0 {
			all = append(all, k.points...)
			ends = append(ends, dot{k.points[len(k.points)-1], k.class, k.tooltip})
		}
	}
	if len(all) == 0 {
		return ""
	}
	low, high := bounds(all)
	c := newChart(linearAxis("epochs", 0, high.x, tickLabel), accuracyAxis(title, low.y, high.y, images))
	for _, k := range slices.Backward(curves) {
		c.line(k.points, k.class, k.tooltip)
	}
	c.dots(ends)
	return c.html()
}

// curvesChart draws the leaders, an even sample of the other ranks, and a few failures as far as they came.
func curvesChart(s *study.Study, ranked []study.Trial) template.HTML {
	leaders := first(ranked, 30)
	var curves, failed []curve
	for place, t := range slices.Concat(leaders, subsample(ranked[len(leaders):], 120)) {
		curves = append(curves, curve{learningCurve(t, true), style(place, t), describe(t)})
	}
	for _, t := range s.Trials {
		if t.Role == study.Candidate && t.State.Failure() && len(t.Curve) > 0 && len(failed) < 10 {
			failed = append(failed, curve{learningCurve(t, true), kind(t.State), fmt.Sprintf("trial %d, %s", t.ID, t.State)})
		}
	}
	return drawCurves(append(curves, failed...), valTitle, s.Data.Val)
}

// finalChart draws the full-length trainings.
func finalChart(s *study.Study) template.HTML {
	var curves []curve
	delivered := members(s)
	for _, t := range s.Trials {
		if t.Role == study.Candidate {
			continue
		}
		class := "running"
		if slices.ContainsFunc(delivered, func(m study.Trial) bool { return m.ID == t.ID }) {
			class = "best"
		}
		curves = append(curves,
			curve{learningCurve(t, true), class, fmt.Sprintf("trial %d, validation", t.ID)},
			curve{learningCurve(t, false), class + " train", fmt.Sprintf("trial %d, training", t.ID)})
	}
	return drawCurves(curves, "accuracy", s.Data.Train)
}
