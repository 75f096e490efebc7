package plan

import (
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// Channels maps a map's stored channels to the network's.
type Channels struct {
	Index []int32 // the network's channel at each stored position, or -1 for padding
	Real  int     // how many are not padding
}

func padded(channels, multiple int) Channels {
	c := Channels{Index: slices.Repeat([]int32{-1}, ints.RoundUp(channels, multiple)), Real: channels}
	for i := range channels {
		c.Index[i] = int32(i)
	}
	return c
}

// extend appends d, with its padding, to c.
func (c *Channels) extend(d Channels) {
	for _, i := range d.Index {
		if i >= 0 {
			i += int32(c.Real)
		}
		c.Index = append(c.Index, i)
	}
	c.Real += d.Real
}

func mixesChannels(n *arch.Node) bool { return n.Op == arch.Conv || n.Op == arch.Dense }

// assignChannels decides where each layer's channels are stored. Layers that keep channels
// apart store them as their inputs do, which makes groups that must agree. A group's order is
// set by the image, the logits or a concatenation in it; convolutions can write any order.
func assignChannels(layers arch.Nodes, layout Layout) (map[*arch.Node]Channels, error) {
	leaders := map[*arch.Node]*arch.Node{}
	leader := func(n *arch.Node) *arch.Node {
		for leaders[n] != nil {
			n = leaders[n]
		}
		return n
	}
	for _, n := range layers {
		for _, in := range n.In {
			if !mixesChannels(n) && n.Op != arch.Concat && leader(n) != leader(in) {
				leaders[leader(n)] = leader(in)
			}
		}
	}
	groups := map[*arch.Node]Channels{}
	channelsOf := func(n *arch.Node) Channels {
		if _, ok := groups[leader(n)]; !ok {
			groups[leader(n)] = padded(n.Out.C, layout.Channels)
		}
		return groups[leader(n)]
	}
	if !slices.ContainsFunc(readers(layers)[layers[0]], func(n *arch.Node) bool { return !mixesChannels(n) }) {
		groups[layers[0]] = padded(layers[0].Out.C, layout.ImageChannels)
	}
	channelsOf(layers[0])
	channelsOf(layers[len(layers)-1])

	// A concatenation is wider than its parts, so in this order the parts are settled first.
	for _, n := range slices.SortedStableFunc(slices.Values(layers),
		func(a, b *arch.Node) int { return a.Out.C - b.Out.C }) {
		if n.Op != arch.Concat {
			continue
		}
		var joined Channels
		for _, in := range n.In {
			joined.extend(channelsOf(in))
		}
		if settled, ok := groups[leader(n)]; ok && !slices.Equal(settled.Index, joined.Index) {
			return nil, fmt.Errorf("layer %q: to be added to the image or to a different concatenation, or to give the logits, "+
				"each of its parts needs a multiple of %d channels; or put a 1x1 convolution after it", n.Name, layout.Channels)
		}
		groups[leader(n)] = joined
	}
	all := map[*arch.Node]Channels{}
	for _, n := range layers {
		all[n] = channelsOf(n)
	}
	return all, nil
}
