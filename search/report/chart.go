package report

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"strings"
)

type point struct{ x, y float64 }

// bounds returns the corners of the box around points, of which there is at least one.
func bounds(points []point) (low, high point) {
	low, high = points[0], points[0]
	for _, p := range points {
		low, high = point{min(low.x, p.x), min(low.y, p.y)}, point{max(high.x, p.x), max(high.y, p.y)}
	}
	return low, high
}

// A chart is SVG that page.css styles by class. Its methods escape all text.
// Places are percentages of the plot, so it fits any width while its text keeps its size.
type chart struct {
	x, y axis
	svg  strings.Builder
}

func newChart(x, y axis) *chart {
	c := &chart{x: x, y: y}
	title := html.EscapeString(y.title)
	c.printf(`<div class="chart"><span>%s</span><svg role="img" aria-label="%[1]s against %s">`,
		title, html.EscapeString(x.title))
	for _, v := range y.ticks {
		c.printf(`<line class="grid" x2="100%%" y1="%.1f%%" y2="%.1[1]f%%"/>`, c.py(v))
		c.printf(`<text x="-6" y="%.1f%%" dy="4" text-anchor="end">%s</text>`, c.py(v), html.EscapeString(y.label(v)))
	}
	for _, v := range x.ticks {
		c.printf(`<line class="rule" x1="%.1f%%" x2="%.1[1]f%%" y1="100%%" y2="101.5%%"/>`, c.px(v))
		c.printf(`<text x="%.1f%%" y="100%%" dy="18" text-anchor="middle">%s</text>`, c.px(v),
			html.EscapeString(x.label(v)))
	}
	c.printf(`<line class="rule" x2="100%%" y1="100%%" y2="100%%"/>`)
	return c
}

func (c *chart) printf(format string, args ...any) { fmt.Fprintf(&c.svg, format, args...) }

func (c *chart) px(x float64) float64 { return 100 * c.x.at(x) }
func (c *chart) py(y float64) float64 { return 100 - 100*c.y.at(y) }

// scaledSVG starts an element for shapes that take no percentages.
const scaledSVG = `<svg viewBox="0 0 100 100" preserveAspectRatio="none">`

// line joins points. Its tooltip shows when the pointer rests on it.
func (c *chart) line(points []point, class, tooltip string) {
	c.printf(`%s<polyline class="line %s" points="`, scaledSVG, class)
	for _, p := range points {
		c.printf("%.1f,%.1f ", c.px(p.x), c.py(p.y))
	}
	c.printf(`"><title>%s</title></polyline></svg>`, html.EscapeString(tooltip))
}

// stepLine draws a level that holds from each point to the next.
func (c *chart) stepLine(points []point, class, tooltip string) {
	var corners []point
	for i, p := range subsample(points, 300) {
		if i > 0 {
			corners = append(corners, point{p.x, corners[len(corners)-1].y})
		}
		corners = append(corners, p)
	}
	c.line(corners, class, tooltip)
}

// A dot is a point with a style and a tooltip.
type dot struct {
	point
	class, tooltip string
}

// dots draws the earlier dots on top. Of very many, it leaves out those that others would mostly hide.
func (c *chart) dots(dots []dot) {
	const many = 300
	radius, cell := 4.0, 0.002
	if len(dots) > many {
		radius, cell = 2.5, 1.7
	}
	var kept []dot
	taken := map[point]bool{}
	for _, d := range dots {
		at := point{math.Round(c.px(d.x) / cell), math.Round(c.py(d.y) / cell)}
		if !taken[at] {
			taken[at] = true
			kept = append(kept, d)
		}
	}
	for i := len(kept) - 1; i >= 0; i-- {
		d := kept[i]
		c.printf(`<circle class="%s" cx="%.1f%%" cy="%.1f%%" r="%g">`, d.class, c.px(d.x), c.py(d.y), radius)
		if i < many {
			c.printf(`<title>%s</title>`, html.EscapeString(d.tooltip))
		}
		c.printf(`</circle>`)
	}
}

func pointsOf(dots []dot) []point {
	points := make([]point, len(dots))
	for i, d := range dots {
		points[i] = d.point
	}
	return points
}

func (c *chart) html() template.HTML {
	return template.HTML(c.svg.String() + "</svg><span>" + html.EscapeString(c.x.title) + "</span></div>")
}
