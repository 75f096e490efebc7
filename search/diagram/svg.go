// Package diagram draws a network as SVG, from the image at the top to the
// logits at the bottom, with branches side by side and skips in lanes on the right.
package diagram

import (
	"fmt"
	"html"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Sizes in pixels.
const (
	margin     = 10
	boxWidth   = 250
	boxHeight  = 24
	sumRadius  = 9
	colPitch   = boxWidth + 16
	rowPitch   = boxHeight + 18
	lanePitch  = 10
	arrowSize  = 5
	textInset  = 8
	labelRunes = 28 // that fit a box beside its shape
)

const lineColour = "#6b7280"

// SVG draws net. The drawing has no scripts, ids or outside references, so it can stand in a file or inside a page.
func SVG(net *arch.Network) (string, error) {
	nodes, err := net.Resolve()
	if err != nil {
		return "", err
	}
	g := place(group(nodes))
	edges, lanes := g.route()
	width, height := g.laneX(lanes-1)+margin, 2*margin+len(g.last)*rowPitch-(rowPitch-boxHeight)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `+
		`viewBox="0 0 %[1]d %[2]d" role="img" `+
		`aria-label="A network of %[3]d layers" font-family="system-ui, sans-serif" font-size="11">`+"\n",
		width, height, len(net.Layers))
	fmt.Fprintf(&svg, `<rect width="%d" height="%d" rx="6" fill="#fff"/>`+"\n", width, height)
	for _, e := range edges {
		g.drawEdge(&svg, e)
	}
	for _, b := range g.blocks {
		b.draw(&svg)
	}
	svg.WriteString("</svg>\n")
	return svg.String(), nil
}

func (g *grid) laneX(lane int) int {
	return margin + (g.cols-1)*colPitch + boxWidth + (lane+1)*lanePitch + min(lane+1, 1)*lanePitch
}

func (b *block) centre() (x, y int) {
	return margin + b.col*colPitch + boxWidth/2, margin + b.row*rowPitch + boxHeight/2
}

func (b *block) isSum() bool { return b.main != nil && b.main.Op == arch.Add }

// reach is the distance from the centre to the sides, and to the top and bottom.
func (b *block) reach() (dx, dy int) {
	if b.isSum() {
		return sumRadius, sumRadius
	}
	return boxWidth / 2, boxHeight / 2
}

// drawEdge draws straight runs through the gaps between rows.
// It leaves and enters by the side where nothing is in the way.
func (g *grid) drawEdge(svg *strings.Builder, e edge) {
	x0, y0 := e.from.centre()
	x1, y1 := e.to.centre()
	dx1, dy1 := e.to.reach()
	below, above := y0+rowPitch/2, y1-rowPitch/2
	colour, sideways := lineColour, g.last[e.to.row] == e.to.col
	path := fmt.Sprintf("M%d %d", x0, y0)
	switch {
	case e.lane >= 0:
		colours := [...]string{"#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2"}
		colour = colours[e.lane%len(colours)]
		if g.last[e.from.row] != e.from.col || e.from.isSum() {
			path += fmt.Sprintf("V%d", below-2)
		}
		path += fmt.Sprintf("H%d", g.laneX(e.lane))
		if !sideways {
			path += fmt.Sprintf("V%dH%d", above+2, x1)
		}
	case sideways && e.to.isSum() && x0 > x1 && e.to.row == e.from.row+1:
	default:
		sideways = false
		path += fmt.Sprintf("V%dH%d", below, x1)
	}
	head := fmt.Sprintf("M%d %dl-3 -%dh6z", x1, y1-dy1, arrowSize)
	if sideways {
		path += fmt.Sprintf("V%dH%d", y1, x1+dx1)
		head = fmt.Sprintf("M%d %dl%d -3v6z", x1+dx1, y1, arrowSize)
	} else {
		path += fmt.Sprintf("V%d", y1-dy1)
	}
	fmt.Fprintf(svg, `<path d="%s" fill="none" stroke="%s"/><path d="%s" fill="%[2]s"/>`+"\n", path, colour, head)
}

func (b *block) draw(svg *strings.Builder) {
	x, y := b.centre()
	var names, label []string
	length := 0
	for _, n := range b.nodes {
		names = append(names, strings.Map(xmlRune, n.Name))
		word := Describe(n)
		length += len(word) + 1
		if n == b.main {
			word = `<tspan font-weight="600">` + word + "</tspan>"
		}
		label = append(label, word)
	}
	fmt.Fprintf(svg, "<g><title>%s</title>", html.EscapeString(strings.Join(names, ", ")))
	if b.isSum() {
		fmt.Fprintf(svg, `<circle cx="%d" cy="%d" r="%d" fill="#fff" stroke="%s"/>`+
			`<path d="M%d %[2]dh10m-5 -5v10" stroke="#111827"/></g>`+"\n",
			x, y, sumRadius, lineColour, x-5)
		return
	}
	squeeze := ""
	if length > labelRunes+2 {
		squeeze = fmt.Sprintf(` textLength="%d" lengthAdjust="spacingAndGlyphs"`, boxWidth*2/3)
	}
	fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%d" rx="4" fill="%s" stroke="#9ca3af"/>`,
		x-boxWidth/2, y-boxHeight/2, boxWidth, boxHeight, b.fill())
	fmt.Fprintf(svg, `<text x="%d" y="%d" fill="#111827"%s>%s</text>`, x-boxWidth/2+textInset,
		y+4, squeeze, strings.Join(label, " "))
	fmt.Fprintf(svg, `<text x="%d" y="%d" fill="#4b5563" text-anchor="end">%v</text></g>`+"\n",
		x+boxWidth/2-textInset, y+4, b.nodes[len(b.nodes)-1].Out)
}

// xmlRune drops the characters that XML cannot hold.
func xmlRune(r rune) rune {
	if r < ' ' || r == 0xFFFE || r == 0xFFFF {
		return -1
	}
	return r
}

func (b *block) fill() string {
	if b.main != nil {
		switch b.main.Op {
		case arch.Conv, arch.Depthwise:
			return "#dbeafe"
		case arch.MaxPool, arch.AvgPool, arch.GlobalPool, arch.GlobalMax:
			return "#fef3c7"
		case arch.Dense:
			return "#dcfce7"
		default:
		}
	}
	return "#f3f4f6"
}

// Describe names a layer's operation and settings in a few words, such as "conv 3x3/2".
func Describe(n *arch.Node) string {
	switch {
	case n.ID < 0:
		return "image"
	case n.Op == arch.BatchNorm:
		return "norm"
	case n.Op == arch.Dropout:
		return fmt.Sprintf("dropout %.2g", n.Rate)
	case n.Groups > 1:
		return fmt.Sprintf("conv %dx%[1]d/%d in %d groups", n.Kernel, n.Stride, n.Groups)
	case n.Stride > 1:
		return fmt.Sprintf("%s %dx%[2]d/%[3]d", n.Op, n.Kernel, n.Stride)
	case n.Kernel > 0:
		return fmt.Sprintf("%s %dx%[2]d", n.Op, n.Kernel)
	default:
		return string(n.Op)
	}
}
