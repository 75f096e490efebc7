package enginetest

import "github.com/nasgpu/nasgpu/engine/arch"

// A design is a network to test, and its batch.
type design struct {
	name           string
	input          arch.Shape
	classes, batch int
	build          func(b builder, image string) (logits string)
}

func (d design) network() *arch.Network {
	b := builder{arch.New(d.name, d.input, d.classes)}
	d.build(b, arch.Input)
	return b.Network
}

func shape(h, w, c int) arch.Shape { return arch.Shape{H: h, W: w, C: c} }

// A builder's methods each append layers that read the named ones, and return the last one's name.
type builder struct{ *arch.Network }

func (b builder) conv(x string, kernel, stride, channels int) string {
	return b.Append(arch.Layer{Op: arch.Conv, Kernel: kernel, Stride: stride, Channels: channels}, x)
}

func (b builder) padded(op arch.Op, x string, kernel, stride, padding, channels int) string {
	return b.Append(arch.Layer{Op: op, Kernel: kernel, Stride: stride, Padding: &padding, Channels: channels}, x)
}

func (b builder) depthwise(x string, kernel, stride int) string {
	return b.Append(arch.Layer{Op: arch.Depthwise, Kernel: kernel, Stride: stride}, x)
}

func (b builder) grouped(x string, kernel, stride, channels, groups int) string {
	return b.Append(arch.Layer{Op: arch.Conv, Kernel: kernel, Stride: stride, Channels: channels, Groups: groups}, x)
}

func (b builder) relu6(x string) string { return b.Append(arch.Layer{Op: arch.ReLU6}, x) }

// freeze freezes every layer so far, and returns x.
func (b builder) freeze(x string) string {
	for i, l := range b.Layers {
		b.Layers[i].Frozen = l.Op.Convolves() || l.Op == arch.Dense || l.Op == arch.BatchNorm
	}
	return x
}

func (b builder) pool(op arch.Op, x string, kernel, stride int) string {
	return b.Append(arch.Layer{Op: op, Kernel: kernel, Stride: stride}, x)
}

func (b builder) dense(x string, channels int) string {
	return b.Append(arch.Layer{Op: arch.Dense, Channels: channels}, x)
}

func (b builder) dropout(x string, rate float64) string {
	return b.Append(arch.Layer{Op: arch.Dropout, Rate: rate}, x)
}

func (b builder) maxPool(x string, kernel, stride int) string {
	return b.pool(arch.MaxPool, x, kernel, stride)
}
func (b builder) avgPool(x string, kernel, stride int) string {
	return b.pool(arch.AvgPool, x, kernel, stride)
}
func (b builder) global(x string) string     { return b.Append(arch.Layer{Op: arch.GlobalPool}, x) }
func (b builder) globalMax(x string) string  { return b.Append(arch.Layer{Op: arch.GlobalMax}, x) }
func (b builder) silu(x string) string       { return b.Append(arch.Layer{Op: arch.SiLU}, x) }
func (b builder) norm(x string) string       { return b.Append(arch.Layer{Op: arch.BatchNorm}, x) }
func (b builder) relu(x string) string       { return b.Append(arch.Layer{Op: arch.ReLU}, x) }
func (b builder) add(xs ...string) string    { return b.Append(arch.Layer{Op: arch.Add}, xs...) }
func (b builder) concat(xs ...string) string { return b.Append(arch.Layer{Op: arch.Concat}, xs...) }

// unit is a convolution, batch norm and ReLU.
func (b builder) unit(x string, kernel, channels int) string {
	return b.relu(b.norm(b.conv(x, kernel, 1, channels)))
}

// heads gives each map its own dense layer, and adds their logits.
func (b builder) heads(xs ...string) string {
	for i, x := range xs {
		xs[i] = b.dense(x, 0)
	}
	return b.add(xs...)
}
