package arch

// A Window says which input cells each output cell of a convolution or pooling sees:
// output (y, x) covers KH rows from y*Stride-Top and KW columns from x*Stride-Left.
type Window struct{ KH, KW, Stride, Top, Left int }

// Centred reports whether each output lies under the middle of its window.
func (w Window) Centred() bool { return w.KH == 2*w.Top+1 && w.KW == 2*w.Left+1 }

// Window returns the window of a convolution or pooling. Without Padding, a convolution is centred,
// and pooling pads as little as its output size needs, with any odd cell at the bottom and right.
func (n *Node) Window() Window {
	in, k := n.In[0].Out, n.Kernel
	switch {
	case k == 0: // the layer sees the whole map
		return Window{in.H, in.W, 1, 0, 0}
	case n.Padding != nil:
		return Window{k, k, n.Stride, *n.Padding, *n.Padding}
	case n.Op.Convolves():
		return Window{k, k, n.Stride, k / 2, k / 2}
	default:
		pad := func(in, out int) int { return max((out-1)*n.Stride+k-in, 0) / 2 }
		return Window{k, k, n.Stride, pad(in.H, n.Out.H), pad(in.W, n.Out.W)}
	}
}

// slide returns the number of outputs along a side of the input.
func (n *Node) slide(side int) int {
	if n.Padding == nil {
		return (side-1)/n.Stride + 1
	}
	return (side+2**n.Padding-n.Kernel)/n.Stride + 1
}
