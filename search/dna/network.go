package dna

import (
	"strconv"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// An output is the end of a decoded layer, after its skip.
type output struct {
	name  string
	shape arch.Shape
}

// Network decodes g. The parts of layer 3 are named skip3, norm3, relu3, conv3 or pool3, and add3.
func (g Genome) Network(input arch.Shape, classes int, width float64) *arch.Network {
	net := arch.New(g.String(), input, classes)
	last := output{arch.Input, input}
	var outputs []output
	convolved := false
	for i, l := range g.Layers(width) {
		number := strconv.Itoa(i)
		shape := arch.Shape{H: last.shape.H, W: last.shape.W, C: l.Channels}
		if l.Pool {
			shape = strided(last.shape, 2)
		}
		skip := ""
		if l.Skip != NoSkip {
			// First, so that the sum can become part of the layer's own operation.
			skip = project(net, "skip"+number, outputs[l.Skip], shape)
		}
		name := last.name
		if l.Pool {
			name = net.Append(arch.Layer{Name: "pool" + number, Op: arch.MaxPool, Kernel: l.Kernel, Stride: 2}, name)
		} else {
			if convolved {
				name = activate(net, number, name)
			}
			name = net.Append(arch.Layer{Name: "conv" + number, Op: arch.Conv, Kernel: l.Kernel, Channels: l.Channels}, name)
			convolved = true
		}
		if skip != "" {
			name = net.Append(arch.Layer{Name: "add" + number, Op: arch.Add}, name, skip)
		}
		last = output{name, shape}
		outputs = append(outputs, last)
	}
	activate(net, "", last.name)
	net.Append(arch.Layer{Name: "average", Op: arch.GlobalPool})
	net.Append(arch.Layer{Name: "logits", Op: arch.Dense})
	return net
}

func activate(net *arch.Network, number, from string) string {
	net.Append(arch.Layer{Name: "norm" + number, Op: arch.BatchNorm}, from)
	return net.Append(arch.Layer{Name: "relu" + number, Op: arch.ReLU})
}

// project returns the name of a layer that holds source in the given shape,
// adding a 1x1 convolution of the smallest power-of-two stride if the shapes differ.
func project(net *arch.Network, name string, source output, to arch.Shape) string {
	if source.shape == to {
		return source.name
	}
	stride := 1
	for s := source.shape; s.H != to.H || s.W != to.W; s = strided(s, 2) {
		stride *= 2
	}
	return net.Append(arch.Layer{Name: name, Op: arch.Conv, Kernel: 1, Stride: stride, Channels: to.C}, source.name)
}

func strided(s arch.Shape, stride int) arch.Shape {
	return arch.Shape{H: (s.H-1)/stride + 1, W: (s.W-1)/stride + 1, C: s.C}
}
