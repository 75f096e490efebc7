package pbil

import (
	"fmt"

	"github.com/nasgpu/nasgpu/engine/arch"
)

const (
	stemChannels = 32
	hiddenUnits  = 128
	dropoutRate  = 0.5
)

// Network decodes g. The second layer of the third branch of the first module is named m1_b3_l2.
func (g Genome) Network(input arch.Shape, classes int, width float64) *arch.Network {
	net := arch.New(g.String(), input, classes)
	stem := arch.Layer{Name: "stem", Kernel: 3, Channels: arch.Scale(stemChannels, width)}
	if g.Form.Stride > 1 {
		stem.Stride = 2
	}
	last := convolve(net, stem, arch.Input)
	for i := 2; 1<<i <= g.Form.Stride; i++ {
		stem.Name = fmt.Sprint("stem", i)
		last = convolve(net, stem, last)
	}
	s := g.Settings(width)
	for m := range s.Modules {
		last = s.Module(net, fmt.Sprint("m", m+1), last)
	}
	if g.Form.Global {
		net.Append(arch.Layer{Name: "average", Op: arch.GlobalPool})
	} else {
		net.Append(arch.Layer{Name: "dropout1", Op: arch.Dropout, Rate: dropoutRate})
		net.Append(arch.Layer{Name: "hidden", Op: arch.Dense, Channels: hiddenUnits})
		net.Append(arch.Layer{Name: "hidden_relu", Op: arch.ReLU})
		net.Append(arch.Layer{Name: "dropout2", Op: arch.Dropout, Rate: dropoutRate})
	}
	net.Append(arch.Layer{Name: "logits", Op: arch.Dense})
	return net
}

// Module appends one Inception module, which reads the layer in, and returns its name.
func (s Settings) Module(net *arch.Network, name, in string) string {
	conv := func(place string, kernel, channels int, from string) string {
		return convolve(net, arch.Layer{Name: name + "_" + place, Kernel: kernel, Channels: channels}, from)
	}
	f, k := s.Filters, s.Kernels
	b1 := conv("b1_l2", 1, f[0], net.Append(arch.Layer{Name: name + "_b1_l1", Op: arch.AvgPool, Kernel: s.Pool}, in))
	b2 := conv("b2_l1", k[0], f[1], in)
	b3 := conv("b3_l2", k[1], f[3], conv("b3_l1", 1, f[2], in))
	b4 := conv("b4_l3", k[2], f[6], conv("b4_l2", k[2], f[5], conv("b4_l1", 1, f[4], in)))
	return net.Append(arch.Layer{Name: name, Op: arch.Concat}, b1, b2, b3, b4)
}

// convolve appends l as a convolution followed by batch norm and ReLU.
func convolve(net *arch.Network, l arch.Layer, from string) string {
	l.Op = arch.Conv
	net.Append(l, from)
	net.Append(arch.Layer{Name: l.Name + "_norm", Op: arch.BatchNorm})
	return net.Append(arch.Layer{Name: l.Name + "_relu", Op: arch.ReLU})
}
