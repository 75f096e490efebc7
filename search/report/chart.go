package report

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"strings"
)

// The edges of a chart's drawing and of the plot inside it, in pixels.
const (
	chartWidth, chartHeight = 540, 320
	plotLeft, plotRight     = 62, 530
	plotTop, plotBottom     = 8, 276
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
type chart struct {
	x, y axis
	svg  strings.Builder
}

func newChart(x, y axis) *chart {
	c := &chart{x: x, y: y}
	c.printf(`<svg class="chart" viewBox="0 0 %d %d" role="img" aria-label="%s">`,
		chartWidth, chartHeight, html.EscapeString(y.title+" against "+x.title))
	for _, v := range y.ticks {
		c.printf(`<path class="grid" d="M%d %.1fH%d"/>`, plotLeft, c.py(v), plotRight)
		c.text(plotLeft-7, c.py(v)+4, "end", y.label(v))
	}
	for _, v := range x.ticks {
		c.printf(`<path class="rule" d="M%.1f %dv4"/>`, c.px(v), plotBottom)
		c.text(c.px(v), plotBottom+18, "middle", x.label(v))
	}
	c.printf(`<path class="rule" d="M%d %dH%d"/>`, plotLeft, plotBottom, plotRight)
	c.text((plotLeft+plotRight)/2, chartHeight-6, "middle", x.title)
	c.printf(`<g transform="rotate(-90)">`)
	c.text(-(plotTop+plotBottom)/2, 11, "middle", y.title)
	c.printf(`</g>`)
	return c
}

func (c *chart) printf(format string, args ...any) { fmt.Fprintf(&c.svg, format, args...) }

func (c *chart) px(x float64) float64 { return plotLeft + c.x.at(x)*(plotRight-plotLeft) }
func (c *chart) py(y float64) float64 { return plotBottom - c.y.at(y)*(plotBottom-plotTop) }

func (c *chart) text(x, y float64, anchor, text string) {
	c.printf(`<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(text))
}

// line joins points. Its tip shows when the pointer rests on it.
func (c *chart) line(points []point, class, tip string) {
	c.printf(`<polyline class="line %s" points="`, class)
	for _, p := range points {
		c.printf("%.1f,%.1f ", c.px(p.x), c.py(p.y))
	}
	c.printf(`"><title>%s</title></polyline>`, html.EscapeString(tip))
}

// stairs draws a level that holds from each point to the next.
func (c *chart) stairs(points []point, class, tip string) {
	var corners []point
	for i, p := range spread(points, 300) {
		if i > 0 {
			corners = append(corners, point{p.x, corners[len(corners)-1].y})
		}
		corners = append(corners, p)
	}
	c.line(corners, class, tip)
}

// A dot is a point with a style and a tip.
type dot struct {
	point
	class, tip string
}

// dots draws the earlier dots on top. Of very many, it leaves out those that others would mostly hide.
func (c *chart) dots(dots []dot) {
	const many = 300
	radius, cell := 4.0, 0.01
	if len(dots) > many {
		radius, cell = 2.5, 6
	}
	var kept []dot
	taken := map[point]bool{}
	for _, d := range dots {
		if at := (point{math.Round(c.px(d.x) / cell), math.Round(c.py(d.y) / cell)}); !taken[at] {
			taken[at], kept = true, append(kept, d)
		}
	}
	for i := len(kept) - 1; i >= 0; i-- {
		d := kept[i]
		c.printf(`<circle class="%s" cx="%.1f" cy="%.1f" r="%g">`, d.class, c.px(d.x), c.py(d.y), radius)
		if i < many {
			c.printf(`<title>%s</title>`, html.EscapeString(d.tip))
		}
		c.printf(`</circle>`)
	}
}

func places(dots []dot) []point {
	points := make([]point, len(dots))
	for i, d := range dots {
		points[i] = d.point
	}
	return points
}

func (c *chart) html() template.HTML { return template.HTML(c.svg.String() + "</svg>") }
