package diagram

import (
	"encoding/xml"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
)

var input = arch.Shape{H: 8, W: 8, C: 3}

// titles returns the layer names that the drawing's boxes give as their tooltips.
func titles(t *testing.T, net *arch.Network) []string {
	t.Helper()
	svg, err := SVG(net)
	var parsed struct {
		Titles []string `xml:"g>title"`
	}
	if err == nil {
		err = xml.Unmarshal([]byte(svg), &parsed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.Join(parsed.Titles, ", "), ", ")
}

func TestNamesStayText(t *testing.T) {
	const name = `</title><script>alert("&")</script>`
	net := arch.New(name, input, 2)
	net.Append(arch.Layer{Op: arch.Dense, Name: name + "\x00"})
	if got := titles(t, net); !slices.Equal(got, []string{arch.Input, name}) {
		t.Errorf("got %q", got)
	}
}

func TestEveryLayerAndLinkIsDrawnWithoutOverlap(t *testing.T) {
	rng, uniform := rand.New(rand.NewPCG(1, 0)), pbil.NewVector()
	nets := []*arch.Network{arch.Baseline(input, 2, 1)}
	for range 30 {
		nets = append(nets, dna.Random(rng, 5+rng.IntN(44)).Network(input, 2, 1),
			pbil.Genome{Bits: uniform.Sample(rng)}.Network(input, 2, 1))
	}
	for _, net := range nets {
		nodes, err := net.Resolve()
		if got := titles(t, net); err != nil || len(got) != len(nodes) {
			t.Fatalf("%s: %d of %d layers are drawn: %v", net.Genome, len(got), len(nodes), err)
		}
		g := place(group(nodes))
		edges, _ := g.route()
		links := len(g.blocks) - len(nodes) // a link inside a box is not drawn
		for _, n := range nodes {
			links += len(n.In)
		}
		if len(edges) != links {
			t.Fatalf("%s: %d edges, want %d", net.Genome, len(edges), links)
		}
		for i, a := range g.blocks {
			if slices.ContainsFunc(g.blocks[:i], func(b *block) bool { return a.row == b.row && a.col == b.col }) {
				t.Fatalf("%s: %s lies on another box", net.Genome, a.nodes[0].Name)
			}
		}
		for _, e := range edges {
			throughBox := func(b *block) bool { return b.col == e.to.col && b.row > e.from.row && b.row < e.to.row }
			sharesLane := func(f edge) bool {
				return f.lane == e.lane && f.from != e.from && f.from.row <= e.to.row && e.from.row <= f.to.row
			}
			if e.from.row >= e.to.row || e.lane < 0 && slices.ContainsFunc(g.blocks, throughBox) ||
				e.lane >= 0 && slices.ContainsFunc(edges, sharesLane) {
				t.Fatalf("%s: the edge into %s runs upwards or over something", net.Genome, e.to.nodes[0].Name)
			}
		}
	}
}
