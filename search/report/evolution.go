package report

import (
	"cmp"
	"fmt"
	"html/template"
	"image"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/stats"
	"github.com/nasgpu/nasgpu/search/study"
)

// maxBoxes is how many generations are drawn and compared in pairs.
const maxBoxes = 30

// An evolution shows how a method's generations differ.
type evolution struct {
	Boxes   template.HTML
	Map     template.URL // a pixel for each generation (across) and bit (down)
	Fields  []method.Field
	Last    int    // the number of the last generation in Map
	Trend   string // a sentence on whether they improved
	Overall *stats.Test
	Differ  bool
	Pairs   []stats.Pair // the most significant; A and B are generations' numbers
	// Tested pairs, of which Significant are. None can be with fewer than Needed individuals each.
	Tested, Significant, Needed int
}

// A sample is the validation losses of one generation's individuals.
type sample struct {
	number int
	losses []float64
}

func newEvolution(s *study.Study) *evolution {
	if len(s.Generations) == 0 {
		return nil
	}
	e := &evolution{Map: probabilityMap(s.Generations), Last: len(s.Generations)}
	if first := s.Generations[0].Trials; len(first) > 0 {
		e.Fields = catalog.Fields(s.Trial(first[0]).Genome, s.Generations[e.Last-1].Probabilities)
	}
	var samples []sample
	for i, g := range s.Generations {
		next := sample{number: i + 1}
		for _, id := range g.Trials {
			if loss := fitness(s.Trial(id)); finite(loss) {
				next.losses = append(next.losses, loss)
			}
		}
		if len(next.losses) > 0 {
			samples = append(samples, next)
		}
	}
	if len(samples) > 0 {
		e.Boxes = boxChart(subsample(samples, maxBoxes))
	}
	if len(samples) > 1 {
		e.test(samples)
	}
	return e
}

// fitness is the loss by which the method judged a trial, before any further training as a finalist;
// NaN if it has none.
func fitness(t study.Trial) float64 {
	if len(t.Runs) == 0 || t.Runs[0].Outcome == nil || t.Runs[0].Outcome.Val == nil {
		return math.NaN()
	}
	return t.Runs[0].Outcome.Val.Loss
}

func losses(samples []sample) (all [][]float64) {
	for _, s := range samples {
		all = append(all, s.losses)
	}
	return all
}

func (e *evolution) test(samples []sample) {
	e.Trend = trend(samples)
	overall := stats.KruskalWallis(losses(samples)...)
	e.Overall, e.Differ = &overall, overall.P < stats.Level
	samples = subsample(samples, maxBoxes)
	pairs := stats.Pairwise(losses(samples)...)
	for i, p := range pairs {
		pairs[i].A, pairs[i].B = samples[p.A].number, samples[p.B].number
		if p.Adjusted < stats.Level {
			e.Significant++
		}
	}
	slices.SortStableFunc(pairs, func(a, b stats.Pair) int { return cmp.Compare(a.P, b.P) })
	e.Pairs, e.Tested = first(pairs, 5), len(pairs)
	needed := stats.Needed(len(samples))
	if !slices.ContainsFunc(samples, func(s sample) bool { return len(s.losses) >= needed }) {
		e.Needed = needed
	}
}

// trend compares the earliest third of the generations with the latest.
func trend(samples []sample) string {
	n := max(len(samples)/3, 1)
	early, late := slices.Concat(losses(samples[:n])...), slices.Concat(losses(samples[len(samples)-n:])...)
	slices.Sort(early)
	slices.Sort(late)
	before, after, p := quantile(early, 0.5), quantile(late, 0.5), stats.KruskalWallis(early, late).P
	verdict := "The generations did not clearly improve"
	if p < stats.Level && after < before {
		verdict = "The generations improved"
	} else if p < stats.Level {
		verdict = "The generations got worse"
	}
	return fmt.Sprintf("%s: the median loss went from %s in the first %d to %s in the last %[3]d (p = %[5]s).",
		verdict, significant(before), n, significant(after), pValue(p))
}

// quantile interpolates in sorted values, as NumPy does by default.
func quantile(sorted []float64, q float64) float64 {
	at, part := math.Modf(q * float64(len(sorted)-1))
	return sorted[int(at)]*(1-part) + sorted[min(int(at)+1, len(sorted)-1)]*part
}

// boxChart draws Tukey's boxes: quartiles, whiskers to the last values within 1.5 box heights, and dots beyond.
func boxChart(samples []sample) template.HTML {
	all := slices.Concat(losses(samples)...)
	from, to := float64(samples[0].number), float64(samples[len(samples)-1].number)
	pitch := (to - from + 1) / float64(len(samples))
	x := linearAxis("generation", from-pitch/2, to+pitch/2, tickLabel)
	x.ticks = slices.DeleteFunc(x.ticks,
		func(v float64) bool { return v < from || v > to || math.Abs(v-math.Round(v)) > 1e-9 })
	c := newChart(x, logAxis("validation loss", slices.Min(all), slices.Max(all), tickLabel))
	half := min(4, 0.3*(c.px(from+pitch/2)-c.px(from-pitch/2)))
	var outliers []dot
	for _, s := range samples {
		sorted := slices.Sorted(slices.Values(s.losses))
		low, median, high := quantile(sorted, 0.25), quantile(sorted, 0.5), quantile(sorted, 0.75)
		bottom, top := low, high
		for _, v := range sorted {
			if reach := 1.5 * (high - low); v < low-reach || v > high+reach {
				outliers = append(outliers, dot{point{float64(s.number), v}, "stopped", "loss " + significant(v)})
			} else {
				bottom, top = min(bottom, v), max(top, v)
			}
		}
		at := c.px(float64(s.number))
		left, right := at-half, at+half
		c.printf(`%s<g class="box"><title>generation %d: median %s of %d</title>`,
			scaledSVG, s.number, significant(median), len(sorted))
		c.printf(`<path d="M%.1f %.1fV%.1f"/>`, at, c.py(bottom), c.py(top))
		c.printf(`<path d="M%.1f %.1fH%.1fV%.1fH%.1fz"/>`, left, c.py(low), right, c.py(high), left)
		c.printf(`<path class="median" d="M%.1f %.1fH%.1f"/></g></svg>`, left, c.py(median), right)
	}
	c.dots(outliers)
	return c.html()
}

func probabilityMap(generations []study.Generation) template.URL {
	generations = subsample(generations, 400)
	img := image.NewNRGBA(image.Rect(0, 0, len(generations), len(generations[0].Probabilities)))
	for x, g := range generations {
		for y, p := range g.Probabilities {
			img.SetNRGBA(x, y, divergingColour(2*p-1))
		}
	}
	return dataURL(img)
}
