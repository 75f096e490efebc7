package arch

// ResidualName is the Genome of the network that Residual returns.
const ResidualName = "residual"

// Residual returns a small, conventional residual network. Version 1 studies and checkpoints call it the baseline.
// Large images are first halved by strided convolutions until their longer side is at most 48.
func Residual(input Shape, classes int, width float64) *Network {
	n := New(ResidualName, input, classes)
	block := func(channels, stride int) string {
		n.Append(Layer{Op: Conv, Kernel: 3, Stride: stride, Channels: Scale(channels, width)})
		n.Append(Layer{Op: BatchNorm})
		return n.Append(Layer{Op: ReLU})
	}
	for side := max(input.H, input.W); side > 48; side = (side + 1) / 2 {
		block(16, 2)
	}
	block(32, 1)
	for _, channels := range []int{64, 128} {
		n.Append(Layer{Op: MaxPool, Kernel: 2, Stride: 2})
		skip := block(channels, 1)
		block(channels, 1)
		n.Append(Layer{Op: Add}, skip, block(channels, 1))
	}
	n.Append(Layer{Op: GlobalPool})
	n.Append(Layer{Op: Dense})
	return n
}
