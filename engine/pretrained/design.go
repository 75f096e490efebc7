package pretrained

import (
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// HeadLayer is the name of the dense layer that ends a Design's networks. The other layers have PyTorch's names.
const HeadLayer = "head"

// A Design describes a ResNet or a MobileNetV2 without its weights.
type Design struct {
	Name string `json:"name"` // such as resnet18
	// Stem lists the channels of the first convolutions: one of 7x7, or three of 3x3 as in ResNet-D.
	Stem       []int   `json:"stem"`
	Stages     []Stage `json:"stages"`
	Bottleneck bool    `json:"bottleneck,omitempty"` // a block is 1x1, 3x3 and 1x1 convolutions, not two of 3x3
	// PooledShortcut says that a shortcut halves its map by average pooling, as in ResNet-D, not by a stride.
	PooledShortcut bool `json:"pooled_shortcut,omitempty"`
}

// A Stage is a run of residual blocks. Each stage but the first begins by halving the map.
type Stage struct {
	Blocks   int `json:"blocks"`
	Width    int `json:"width"`    // channels inside a block
	Channels int `json:"channels"` // that a block gives
	// Inverted lists a MobileNet's blocks, which differ from one another.
	Inverted []InvertedBlock `json:"inverted,omitempty"`
}

// A Transfer says how much of a backbone is used, and how much of that is trained.
type Transfer struct {
	Cut int `json:"cut"` // the stages that are kept, from 1
	// Frozen is how many of those keep their weights, along with the stem. With 0 the stem
	// is trained too, and with as many as Cut only what follows the cut is.
	Frozen int `json:"frozen"`
	// Skips is how many stages before the last one also pass their pooled outputs to the head.
	// Their features are less specific to the backbone's first task.
	Skips int `json:"skips,omitempty"`
}

// Network returns the backbone up to the cut, followed by global average pooling and a dense layer.
func (d Design) Network(input arch.Shape, classes int, t Transfer) (*arch.Network, error) {
	net, err := d.Trunk(input, classes, t)
	if err != nil {
		return nil, err
	}
	d.appendPools(net, t)
	net.Append(arch.Layer{Name: HeadLayer, Op: arch.Dense, Init: arch.Small})
	if _, err := net.Resolve(); err != nil {
		return nil, err
	}
	return net, nil
}

// appendPools ends a trunk with the averages of the maps that the head sees, side by side.
func (d Design) appendPools(net *arch.Network, t Transfer) {
	var pools []string
	for stage := t.Cut - t.Skips; stage <= t.Cut; stage++ {
		pool := arch.Layer{Name: fmt.Sprintf("pool%d", stage), Op: arch.GlobalPool}
		pools = append(pools, net.Append(pool, blockName(stage, d.Stages[stage-1].Blocks-1)))
	}
	if len(pools) > 1 {
		net.Append(arch.Layer{Name: "features", Op: arch.Concat}, pools...)
	}
}

// Trunk returns the backbone up to the cut, for the caller to append layers to.
func (d Design) Trunk(input arch.Shape, classes int, t Transfer) (*arch.Network, error) {
	switch {
	case len(d.Stem) != 1 && len(d.Stem) != 3:
		return nil, fmt.Errorf("a ResNet's stem has 1 or 3 convolutions, not %d", len(d.Stem))
	case t.Cut < 1 || t.Cut > len(d.Stages):
		return nil, fmt.Errorf("%s can be cut after stage 1 to %d, not %d", d.Name, len(d.Stages), t.Cut)
	case t.Frozen < 0 || t.Frozen > t.Cut:
		return nil, fmt.Errorf("0 to %d stages can be frozen before the cut, not %d", t.Cut, t.Frozen)
	case t.Skips < 0 || t.Skips >= t.Cut:
		return nil, fmt.Errorf("0 to %d earlier stages can skip to the head, not %d", t.Cut-1, t.Skips)
	}
	b := builder{Design: d, net: arch.New(d.Name, input, classes), frozen: t.Frozen > 0}
	if d.Stages[0].Inverted != nil {
		b.mobileNet(t)
		return b.net, nil
	}
	last, channels := b.stem(), d.Stem[len(d.Stem)-1]
	for i, stage := range d.Stages[:t.Cut] {
		if stage.Blocks < 1 || stage.Blocks > arch.MaxLayers {
			return nil, fmt.Errorf("stage %d of %s has %d blocks", i+1, d.Name, stage.Blocks)
		}
		b.frozen = i < t.Frozen
		for j := range stage.Blocks {
			stride := 1
			if i > 0 && j == 0 {
				stride = 2
			}
			last, channels = b.block(blockName(i+1, j), last, channels, stage, stride), stage.Channels
		}
	}
	return b.net, nil
}

// blockName returns PyTorch's name for a block, from 0, of a stage, from 1. Its output layer has that name.
func blockName(stage, block int) string { return fmt.Sprintf("layer%d.%d", stage, block) }

// A builder appends a design's layers to a network. Its methods return the name of the last one.
type builder struct {
	Design
	net    *arch.Network
	frozen bool
}

// convNorm appends a convolution and its batch norm.
func (b *builder) convNorm(conv, norm string, kernel, stride, channels int, from ...string) string {
	layer := arch.Layer{Name: conv, Op: arch.Conv, Kernel: kernel, Stride: stride, Channels: channels, Frozen: b.frozen}
	b.net.Append(layer, from...)
	return b.net.Append(arch.Layer{Name: norm, Op: arch.BatchNorm, Frozen: b.frozen})
}

func (b *builder) relu(name string) string {
	return b.net.Append(arch.Layer{Name: name, Op: arch.ReLU})
}

func (b *builder) stem() string {
	if len(b.Stem) == 1 {
		b.convNorm("conv1", "bn1", 7, 2, b.Stem[0])
	} else {
		b.convNorm("conv1.0", "conv1.1", 3, 2, b.Stem[0])
		b.relu("conv1.2")
		b.convNorm("conv1.3", "conv1.4", 3, 1, b.Stem[1])
		b.relu("conv1.5")
		b.convNorm("conv1.6", "bn1", 3, 1, b.Stem[2])
	}
	b.relu("act1")
	return b.net.Append(arch.Layer{Name: "maxpool", Op: arch.MaxPool, Kernel: 3, Stride: 2, Padding: new(1)})
}

// block appends a residual block that reads the last layer, which is called input and has so many channels.
func (b *builder) block(name, input string, channels int, s Stage, stride int) string {
	var body string
	if b.Bottleneck {
		b.convNorm(name+".conv1", name+".bn1", 1, 1, s.Width)
		b.relu(name + ".act1")
		b.convNorm(name+".conv2", name+".bn2", 3, stride, s.Width)
		b.relu(name + ".act2")
		body = b.convNorm(name+".conv3", name+".bn3", 1, 1, s.Channels)
	} else {
		b.convNorm(name+".conv1", name+".bn1", 3, stride, s.Width)
		b.relu(name + ".act1")
		body = b.convNorm(name+".conv2", name+".bn2", 3, 1, s.Channels)
	}
	shortcut := input
	if stride > 1 || channels != s.Channels {
		shortcut = b.projection(name+".downsample", input, stride, s.Channels)
	}
	b.net.Append(arch.Layer{Name: name + ".add", Op: arch.Add}, shortcut, body)
	return b.relu(name)
}

// projection appends the shortcut of a block that changes its map's shape.
func (b *builder) projection(name, input string, stride, channels int) string {
	if !b.PooledShortcut {
		return b.convNorm(name+".0", name+".1", 1, stride, channels, input)
	}
	if stride > 1 {
		input = b.net.Append(arch.Layer{Name: name + ".0", Op: arch.AvgPool, Kernel: 2, Stride: stride}, input)
	}
	return b.convNorm(name+".1", name+".2", 1, 1, channels, input)
}
