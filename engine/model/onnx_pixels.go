package model

import (
	"fmt"
	"math"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// onnxPixels is the metadata "pixels": what a program must know to prepare a file as predict does.
type onnxPixels struct {
	Depth string  `json:"depth"`
	White float32 `json:"white"` // what an 8-bit file's 255 becomes; 0 if such files are refused
	Alpha bool    `json:"alpha"` // the last channel is opacity
	Light float32 `json:"light"` // without that, content brighter than this share of white is laid over black
}

func (m *Model) onnxPixels() onnxPixels {
	e := m.Origin.Encoding
	p := onnxPixels{Depth: string(e.Depth), White: e.White, Alpha: e.Alpha, Light: data.LightContent}
	if e.Depth == "" {
		p.Depth, p.White = "8-bit", math.MaxUint8
	}
	if m.Origin.Version == 1 { // Everything is laid over white.
		p.Light = 2
	}
	return p
}

// scaleValues takes deeper values to whole numbers from 0 to 255, as data.Scale defines it.
func (g onnxGraph) scaleValues(images string, scales []data.Scale, in arch.Shape) string {
	if len(scales) == 0 {
		return images
	}
	var channels []string
	for c, s := range scales {
		name := fmt.Sprint("scale", c)
		apply := func(op, step, to string, operand float32) string {
			return g.node(op, name+"."+step, []string{to, g.constant(name+"."+step+".by", []float32{operand})})
		}
		v := g.node("Gather", name, []string{images, g.integers(name+".channel", c)}, onnxInt("axis", 1))
		v = apply("Sub", "centred", v, s.Centre)
		if s.Pull != 0 {
			v = g.node("Sub", name+".pulled", []string{v, apply("Mul", "pull", g.level(name+".level", v, in), s.Pull)})
		}
		if s.Knee != 0 {
			v = g.node("Asinh", name+".bent", []string{apply("Div", "knee", v, s.Knee)})
		}
		channels = append(channels, apply("Mul", "gain", apply("Sub", "raised", v, s.Low), s.Gain()))
	}
	all := g.node("Concat", "scaled", channels, onnxInt("axis", 1))
	black, white := g.constant("black", []float32{0}), g.constant("white", []float32{math.MaxUint8})
	clipped := g.node("Clip", "clipped", []string{all, black, white})
	return g.node("Floor", "rounded",
		[]string{g.node("Add", "halfUp", []string{clipped, g.constant("half", []float32{0.5})})})
}

// level returns the median of one channel on data.LevelGrid, as N x 1 x 1 x 1.
func (g onnxGraph) level(name, channel string, in arch.Shape) string {
	down, across := data.LevelGrid(in)
	grid := g.node("Slice", name+".grid", []string{
		channel, g.integers(name+".from", 0, 0), g.integers(name+".to", in.H, in.W),
		g.integers(name+".axes", 2, 3), g.integers(name+".steps", down, across),
	})
	points := ints.CeilDiv(in.H, down) * ints.CeilDiv(in.W, across)
	row := g.node("Reshape", name+".row", []string{grid, g.integers(name+".shape", -1, 1, 1, points)})
	lower := g.node("TopK", name+".lower", []string{row, g.integers(name+".half", (points+1)/2)}, onnxInt("largest", 0))
	topK := g.Node[len(g.Node)-1]
	topK.Output = append(topK.Output, name+".places")
	return g.node("ReduceMax", name, []string{lower}, onnxInts("axes", 3))
}
