package pretrained

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// torchRoles are PyTorch's names for a layer's tensors.
var torchRoles = map[arch.Role]string{
	arch.Weight: "weight", arch.Gain: "weight", arch.Shift: "bias",
	arch.Mean: "running_mean", arch.Variance: "running_var",
}

// importResNet converts a state dict, and refuses it unless it holds a ResNet's tensors and no others.
func importResNet(state stateDict, c config) (*Backbone, error) {
	design, channels := readDesign(state)
	if channels == 0 || len(design.Stages) == 0 {
		return nil, fmt.Errorf(`it lacks a ResNet's tensors "conv1.weight" and "layer1.0.conv1.weight"; %w`, ErrFamily)
	}
	depth := strconv.Itoa(design.depth())
	if named := plainResNet.FindStringSubmatch(c.Architecture); named != nil && named[1] != depth {
		return nil, fmt.Errorf("it holds a ResNet of %s layers, but %s describes a %s",
			depth, configFile, c.Architecture)
	}
	design.Name = cmp.Or(c.Architecture, "resnet"+depth)
	b := &Backbone{Design: design, Weights: arch.Values{}}
	var err error
	if b.Mean, b.Std, err = c.normalisation(channels); err != nil {
		return nil, err
	}
	tensors, err := b.tensors()
	if err != nil {
		return nil, err
	}
	for _, t := range tensors {
		if b.Weights[t.Name], err = takeTensor(state, t); err != nil {
			return nil, err
		}
	}
	if b.Classifier, err = takeClassifier(state, design.Stages[len(design.Stages)-1].Channels); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(state)) {
		if !strings.HasPrefix(name, "fc.") && !strings.HasSuffix(name, ".num_batches_tracked") {
			return nil, fmt.Errorf("a plain ResNet has no tensor %q; %w", name, ErrFamily)
		}
	}
	return b, nil
}

// readDesign works out a ResNet's design, and its images' channels, from the shapes of its tensors.
func readDesign(state stateDict) (d Design, channels int) {
	filters := func(layer string) int { return state.dim(layer+".weight", 0) }
	d.Stem, channels = []int{filters("conv1")}, state.dim("conv1.weight", 1)
	if state.has("conv1.0.weight") {
		d.Stem = []int{filters("conv1.0"), filters("conv1.3"), filters("conv1.6")}
		channels = state.dim("conv1.0.weight", 1)
	}
	d.Bottleneck = state.has("layer1.0.conv3.weight")
	d.PooledShortcut = state.has("layer2.0.downsample.2.weight")
	lastConv := ".conv2"
	if d.Bottleneck {
		lastConv = ".conv3"
	}
	for stage := 1; filters(blockName(stage, 0)+".conv1") > 0; stage++ {
		s := Stage{Width: filters(blockName(stage, 0) + ".conv1"), Channels: filters(blockName(stage, 0) + lastConv)}
		for filters(blockName(stage, s.Blocks)+".conv1") > 0 {
			s.Blocks++
		}
		d.Stages = append(d.Stages, s)
	}
	return d, channels
}

// depth counts layers as ResNets' names do: the stem, the blocks' convolutions and the classifier.
func (d Design) depth() int {
	depth, perBlock := 2, 2
	if d.Bottleneck {
		perBlock = 3
	}
	for _, s := range d.Stages {
		depth += perBlock * s.Blocks
	}
	return depth
}

// takeTensor returns one of our tensors from its PyTorch counterpart.
func takeTensor(state stateDict, t arch.Tensor) ([]float32, error) {
	name := strings.TrimSuffix(t.Name, string(t.Role)) + torchRoles[t.Role]
	if t.Role != arch.Weight {
		values, err := state.take(name, t.Dims...)
		if err == nil && t.Role == arch.Variance && slices.Min(values) < 0 {
			return nil, fmt.Errorf("tensor %q holds negative variances", name)
		}
		return values, err
	}
	filters, taps, channels := t.Dims[0], t.Dims[1]*t.Dims[2], t.Dims[3]
	channelsFirst, err := state.take(name, filters, channels, t.Dims[1], t.Dims[2])
	if err != nil || taps == 1 {
		return channelsFirst, err
	}
	channelsLast := make([]float32, len(channelsFirst))
	for f := range filters {
		from, to := channelsFirst[f*channels*taps:], channelsLast[f*channels*taps:]
		for c := range channels {
			for tap := range taps {
				to[tap*channels+c] = from[c*taps+tap]
			}
		}
	}
	return channelsLast, nil
}

// takeClassifier returns the final dense layer, or nil if there is none.
func takeClassifier(state stateDict, features int) (head *Head, err error) {
	classes := state.dim("fc.bias", 0)
	if classes == 0 {
		return nil, nil
	}
	head = &Head{}
	if head.Weight, err = state.take("fc.weight", classes, features); err != nil {
		return nil, err
	}
	head.Bias, err = state.take("fc.bias", classes)
	return head, err
}
