package pretrained

import (
	"cmp"
	"fmt"
	"strconv"
)

// readResNet works out a ResNet's design, and its images' channels, and checks it against its configuration.
func readResNet(state stateDict, c config) (Design, int, error) {
	design, channels := readDesign(state)
	if channels == 0 || len(design.Stages) == 0 {
		return design, 0, fmt.Errorf(`it lacks a ResNet's tensors "conv1.weight" and "layer1.0.conv1.weight"; %w`,
			ErrFamily)
	}
	// timm has ResNets that differ from these only in blurring or in normalisation.
	if timmOnly := len(design.Stem) > 1 || design.PooledShortcut; timmOnly && c.Architecture == "" {
		return design, 0, fmt.Errorf("it is not one of torchvision's ResNets, and its tensors do not tell which of "+
			"timm's; put the model's %s beside it", configFile)
	}
	depth := strconv.Itoa(design.depth())
	named := plainResNet.FindStringSubmatch(c.Architecture)
	if c.Architecture != "" && (named == nil || named[1] != depth) {
		return design, 0, fmt.Errorf("it holds a ResNet of %s layers, but %s describes a %s",
			depth, configFile, c.Architecture)
	}
	design.Name = cmp.Or(c.Architecture, "resnet"+depth)
	return design, channels, nil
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
