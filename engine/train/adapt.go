package train

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// Adapt fits a trained network, whose weights s holds and whose outputs are named by labels, to images
// of another shape and to another list of classes. It returns the new network and its starting point.
//
// A class that is among the labels keeps its weights, and a new one starts as the average of the old ones.
// Channels are matched as by WithChannels.
func (s *StartingPoint) Adapt(
	net *arch.Network, labels []string, input arch.Shape, classes []string,
) (*arch.Network, *StartingPoint, error) {
	if len(labels) != net.Classes {
		return nil, nil, fmt.Errorf("there are %d labels for %d classes", len(labels), net.Classes)
	}
	adapted, err := s.WithChannels(net, input.C)
	if err != nil {
		return nil, nil, err
	}
	fitted := net.Fit(input, len(classes), 1)
	if !slices.Equal(labels, classes) {
		nodes, _ := net.Resolve() // WithChannels has checked it.
		heads := nodes[len(nodes)-1:]
		if heads[0].Op == arch.Add { // as in a model that averages several
			heads = heads[0].In
		}
		for _, head := range heads {
			if head.Op != arch.Dense {
				return nil, nil, errors.New("only a network that ends in dense layers can change its classes")
			}
			fitted.Layers[head.ID].Channels = 0
			for _, t := range head.Tensors() {
				if adapted.has(t.Name) {
					adapted.Weights[t.Name] = matchClasses(adapted.Weights[t.Name], labels, classes)
				}
			}
		}
	}
	if err := adapted.check(fitted); err != nil {
		return nil, nil, fmt.Errorf("a network for %v images cannot take %v ones: %w", net.Input, input, err)
	}
	return fitted, adapted, nil
}

// matchClasses turns a tensor with a row for each label into one with a row for each class.
func matchClasses(tensor []float32, labels, classes []string) []float32 {
	size := len(tensor) / len(labels)
	rows, average := map[string][]float32{}, make([]float32, size)
	for i, label := range labels {
		rows[label] = tensor[i*size:][:size]
		for j, v := range rows[label] {
			average[j] += v / float32(len(labels))
		}
	}
	matched := make([]float32, 0, len(classes)*size)
	for _, class := range classes {
		row, known := rows[class]
		if !known {
			row = average
		}
		matched = append(matched, row...)
	}
	return matched
}

// WithChannels returns a copy of s, which holds weights of net, for images with another number of channels.
//
// The shorter list of channels is repeated along the longer one, and each old channel sees the average of the new
// ones that it meets. So a grey image is shown to red, green and blue alike, and a fourth channel shares red's filters.
func (s *StartingPoint) WithChannels(net *arch.Network, channels int) (*StartingPoint, error) {
	if err := s.check(net); err != nil {
		return nil, err
	}
	if channels < 1 || channels > arch.MaxChannels {
		return nil, fmt.Errorf("images need 1 to %d channels, not %d", arch.MaxChannels, channels)
	}
	adapted := &StartingPoint{Weights: maps.Clone(s.Weights), Mean: s.Mean, Std: s.Std}
	if channels == net.Input.C {
		return adapted, nil
	}
	nodes, _ := net.Resolve() // check has passed it.
	for _, n := range nodes {
		if !readsPixels(n) {
			continue
		}
		if n.Op != arch.Conv && n.Op != arch.Dense {
			return nil, fmt.Errorf("layer %q is tied to images of %d channels, not %d", n.Name, net.Input.C, channels)
		}
		if name := n.Tensors()[0].Name; s.has(name) {
			adapted.Weights[name] = matchChannels(s.Weights[name], net.Input.C, channels)
		}
	}
	if s.Mean != nil {
		adapted.Mean, adapted.Std = matchMoments(s.Mean, channels), matchMoments(s.Std, channels)
	}
	return adapted, nil
}

// readsPixels reports whether n has tensors, and its input has the image's own channels.
func readsPixels(n *arch.Node) bool {
	if len(n.Tensors()) == 0 {
		return false
	}
	from := n.In[0]
	for len(from.In) == 1 && len(from.Tensors()) == 0 {
		from = from.In[0]
	}
	return from.Name == arch.Input
}

// channelPairs returns how many channels of the other list channel c of a list of n meets.
func channelPairs(c, n, other int) float32 { return float32(ints.CeilDiv(max(n, other)-c, n)) }

// matchChannels turns weights (tap, from) into weights (tap, to).
func matchChannels(weights []float32, from, to int) []float32 {
	taps := len(weights) / from
	matched := make([]float32, taps*to)
	for tap := range taps {
		for i := range max(from, to) {
			matched[tap*to+i%to] += weights[tap*from+i%from] / channelPairs(i%from, from, to)
		}
	}
	return matched
}

// matchMoments gives each new channel the average value of the old ones that it meets.
func matchMoments(values []float32, to int) []float32 {
	from, matched := len(values), make([]float32, to)
	for i := range max(from, to) {
		matched[i%to] += values[i%from] / channelPairs(i%to, to, from)
	}
	return matched
}
