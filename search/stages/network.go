package stages

import (
	"fmt"
	"math"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/dna"
)

const (
	hiddenUnits = 256 // at width 1
	dropoutRate = 0.3
)

// A builder appends to a network.
type builder struct {
	*arch.Network
	Genome Genome
}

// Network decodes g.
func (g Genome) Network(input arch.Shape, classes int, width float64) *arch.Network {
	b := builder{arch.New(g.String(), input, classes), g}
	stem := arch.WhiteningStem(input, g.Stem == Coarse || g.Stem == BySize && arch.IsLarge(input))
	pools := arch.StagePools(input, stem)
	if g.Fit { // A stem that is wider than what follows would take much of a small allowance.
		stem.Channels = min(stem.Channels, max(g.channels(0, len(pools), classes, width)+4, 2*input.C))
	}
	if g.Cut < len(pools) {
		b.Append(stem)
		b.Append(arch.Layer{Op: arch.SiLU})
	}
	channels, kept := stem.Channels, max(len(pools)-g.Cut, 0)
	for i, pool := range pools[:kept] {
		place := max(places-(len(pools)-i), Early) // counted back from the last stage
		s, inChannels := g.Stages[place], channels
		channels = g.channels(i, len(pools), classes, width)
		if s.Kind != Inverted {
			b.stage(s, pool, channels)
			continue
		}
		b.inverted(s, inChannels, channels)
		if i == kept-1 { // The head needs more features than the narrow maps between blocks have.
			b.pointwise(g.roundChannels(float64(channels * min(s.Expand, 3))))
			b.normActivate()
		}
	}
	b.head(g, width)
	return b.Network
}

// channels returns those of one of so many stages.
func (g Genome) channels(stage, stages, classes int, width float64) int {
	const perTaper = 1.15 // from one stage to the next
	width *= math.Pow(perTaper, float64(g.Taper*(stage-stages+2)))
	if g.Fit {
		return g.roundChannels(float64(arch.StageChannels(stage, stages, classes, 1)) * width)
	}
	return arch.StageChannels(stage, stages, classes, width)
}

func (g Genome) roundChannels(channels float64) int {
	if g.Fit {
		step := 4.0
		for step > 1 && channels < 8*step {
			step /= 2
		}
		return max(int(step*math.Round(channels/step)), 2)
	}
	return arch.WholeVectors(int(channels))
}

func (b builder) pointwise(channels int) {
	b.Append(arch.Layer{Op: arch.Conv, Kernel: 1, Channels: channels})
}

// inverted appends the blocks of a stage. The first halves the map, and the others have skips.
func (b builder) inverted(s Stage, in, channels int) {
	skip := ""
	for block := range s.Depth {
		filter := arch.Layer{Op: arch.Depthwise, Kernel: s.Kernel}
		if block == 0 {
			filter.Stride = 2
		}
		if s.Expand > 1 {
			b.pointwise(b.Genome.roundChannels(float64(in * s.Expand)))
			b.normActivate()
		}
		b.Append(filter)
		b.normActivate()
		b.pointwise(channels)
		last := b.Append(arch.Layer{Op: arch.BatchNorm})
		if block > 0 {
			last = b.Append(arch.Layer{Op: arch.Add}, skip, last)
		}
		skip, in = last, channels
	}
}

// normActivate appends batch norm and SiLU, and returns the latter's name.
func (b builder) normActivate() string {
	b.Append(arch.Layer{Op: arch.BatchNorm, Init: arch.Steep})
	return b.Append(arch.Layer{Op: arch.SiLU})
}

func (b builder) convolve(kernel, channels int, from ...string) {
	b.Append(arch.Layer{Op: arch.Conv, Kernel: kernel, Channels: channels, Init: arch.Identity}, from...)
}

func (b builder) stage(s Stage, pool arch.Layer, channels int) {
	b.convolve(s.Kernel, channels)
	if b.Genome.Strided {
		b.Layers[len(b.Layers)-1].Stride = 2
	} else {
		b.Append(pool) // before batch norm, which then has a quarter of the work
	}
	last := b.normActivate()
	switch s.Kind {
	case Plain, Residual:
		skip := last
		for i := 2; i <= s.Depth; i++ {
			b.convolve(s.Kernel, channels)
			last = b.normActivate()
			if s.Kind == Residual && (i%2 == 1 || i == s.Depth) {
				skip = b.Append(arch.Layer{Op: arch.Add}, skip, last)
			}
		}
	case Chain:
		outputs := []string{last} // The stage's first convolution is the chain's layer 0.
		for _, l := range s.chainLayers() {
			b.convolve(l.Kernel, channels)
			last = b.normActivate()
			if l.Skip != dna.NoSkip {
				last = b.Append(arch.Layer{Op: arch.Add}, outputs[l.Skip], last)
			}
			outputs = append(outputs, last)
		}
	case Inception:
		const widest = 256 // filters, which the stage's own channels stand for
		module := s.Module.Decode()
		for i, filters := range module.Filters {
			module.Filters[i] = arch.WholeVectors(max(filters*channels/widest, 16))
		}
		module.Module(b.Network, fmt.Sprint("inception", len(b.Layers)), last)
	}
}

// chainLayers returns a chain's layers after the first. A stage has one pool, so any other is a 1x1 convolution.
func (s Stage) chainLayers() []dna.Layer {
	layers := s.Chain.Layers(1)[1:]
	for i := range layers {
		if layers[i].Pool {
			layers[i].Kernel = 1
		}
	}
	return layers
}

func (s Stage) chainSummary() string {
	var words []string
	for _, l := range s.chainLayers() {
		word := fmt.Sprint("k", l.Kernel)
		if l.Skip != dna.NoSkip {
			word += fmt.Sprint("+", l.Skip)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (b builder) head(g Genome, width float64) {
	dense := func(l arch.Layer) {
		if g.Dropout && len(b.Layers) > 0 {
			b.Append(arch.Layer{Op: arch.Dropout, Rate: dropoutRate})
		}
		l.Op = arch.Dense
		b.Append(l)
	}
	hidden := arch.Layer{Channels: arch.WholeVectors(arch.Scale(hiddenUnits, width))}
	if g.Fit {
		hidden.Channels = g.roundChannels(hiddenUnits * width)
	}
	switch {
	case len(b.Layers) == 0:
		for range 2 {
			dense(hidden)
			b.normActivate()
		}
	case g.Head == Max:
		b.Append(arch.Layer{Op: arch.GlobalMax})
	case g.Head == Mean:
		b.Append(arch.Layer{Op: arch.GlobalPool})
	case g.Head == Hidden:
		dense(hidden)
		b.normActivate()
	}
	dense(arch.Layer{Init: arch.Small})
}
