package arch

import (
	"errors"
	"fmt"
	"slices"
)

// Limits on a network. They lie far above real use and keep every count inside an int64.
const (
	MaxLayers   = 10_000
	MaxSide     = 4096
	MaxChannels = 1 << 16
	MaxKernel   = 63
	MaxValues   = 1 << 28 // in one image's feature map
	MaxWeights  = 1 << 32 // in one layer
)

// A Node is a layer with its defaults filled in and its inputs and shape worked out.
type Node struct {
	Layer
	ID  int     // position in Network.Layers; -1 for the image
	In  []*Node // none for the image
	Out Shape
}

// Nodes are a network's layers in order, after the image at index 0.
type Nodes []*Node

// Resolve checks n and works out every layer's shape. An error names the layer at fault.
func (n *Network) Resolve() (Nodes, error) {
	switch in := n.Input; {
	case min(in.H, in.W, in.C) < 1 || max(in.H, in.W) > MaxSide || in.C > MaxChannels || in.Size() > MaxValues:
		return nil, fmt.Errorf("input %v: sides must be 1 to %d, with at most %d values in all", in, MaxSide, MaxValues)
	case n.Classes < 2 || n.Classes > MaxChannels:
		return nil, fmt.Errorf("a network needs 2 to %d classes, not %d", MaxChannels, n.Classes)
	case len(n.Layers) == 0 || len(n.Layers) > MaxLayers:
		return nil, fmt.Errorf("a network needs 1 to %d layers, not %d", MaxLayers, len(n.Layers))
	}
	nodes := Nodes{{Layer: Layer{Name: Input}, ID: -1, Out: n.Input}}
	named := map[string]*Node{Input: nodes[0]}
	used := map[*Node]bool{}
	for i, l := range n.Layers {
		node := &Node{Layer: l, ID: i}
		node.Name = l.name(i)
		err := node.connect(named, nodes[i])
		if err == nil {
			err = node.shape(n.Classes)
		}
		if err != nil {
			return nil, node.fault(err)
		}
		for _, in := range node.In {
			used[in] = true
		}
		named[node.Name] = node
		nodes = append(nodes, node)
	}
	last := nodes[len(nodes)-1]
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return !used[n] }); nodes[i] != last {
		return nil, nodes[i].fault(errors.New("no later layer uses its output"))
	}
	if last.Out != (Shape{1, 1, n.Classes}) {
		return nil, last.fault(fmt.Errorf(`gives %v, not one value for each of %d classes; end with just {"op": "dense"}`, last.Out, n.Classes))
	}
	if params, _ := nodes.Cost(); params == 0 {
		return nil, errors.New("the network has no layer with weights")
	}
	return nodes, nil
}

func (n *Node) fault(err error) error { return fmt.Errorf("layer %d (%q): %w", n.ID, n.Name, err) }

func (n *Node) connect(named map[string]*Node, previous *Node) error {
	if named[n.Name] != nil {
		return errors.New("that name is taken")
	}
	if len(n.From) == 0 {
		n.In = []*Node{previous}
	}
	for _, from := range n.From {
		if named[from] == nil {
			return fmt.Errorf("no earlier layer is named %q", from)
		}
		n.In = append(n.In, named[from])
	}
	if joins := n.Op == Add || n.Op == Concat; joins && len(n.In) < 2 {
		return errors.New(`needs two or more names in "from"`)
	} else if !joins && len(n.In) > 1 {
		return fmt.Errorf("takes one input, not %d", len(n.In))
	}
	return nil
}

// settings lists the fields that each op reads.
var settings = map[Op][]string{
	Conv: {"kernel", "stride", "channels"}, MaxPool: {"kernel", "stride"}, AvgPool: {"kernel", "stride"},
	Dense: {"channels"}, Dropout: {"rate"}, BatchNorm: {}, ReLU: {}, GlobalPool: {}, Add: {}, Concat: {},
}

// checkSettings fills in defaults, and refuses values out of range and fields that the op would ignore.
func (n *Node) checkSettings(classes int) error {
	reads, ok := settings[n.Op]
	if !ok {
		return fmt.Errorf("unknown op %q; use conv, batchnorm, relu, maxpool, avgpool, globalpool, add, concat, dropout or dense", n.Op)
	}
	if n.Stride == 0 && slices.Contains(reads, "stride") {
		n.Stride = 1
	}
	if n.Channels == 0 && n.Op == Dense {
		n.Channels = classes
	}
	for _, f := range []struct {
		name             string
		value, low, high float64
	}{
		{"kernel", float64(n.Kernel), 1, MaxKernel},
		{"stride", float64(n.Stride), 1, MaxSide},
		{"channels", float64(n.Channels), 1, MaxChannels},
		{"rate", n.Rate, 0, 0.99},
	} {
		if read := slices.Contains(reads, f.name); !read && f.value != 0 {
			return fmt.Errorf("%s has no %s", n.Op, f.name)
		} else if read && f.value == 0 {
			return fmt.Errorf("%s needs %q, above 0", n.Op, f.name)
		} else if within := f.value >= f.low && f.value <= f.high; read && !within {
			return fmt.Errorf("%s must be %g to %g, not %g", f.name, f.low, f.high, f.value)
		}
	}
	if n.Op == Conv && n.Kernel%2 == 0 {
		return fmt.Errorf("a convolution's kernel must be odd, not %d", n.Kernel)
	}
	return nil
}

func (n *Node) shape(classes int) error {
	if err := n.checkSettings(classes); err != nil {
		return err
	}
	n.Out = n.In[0].Out
	if n.Op == GlobalPool || n.Op == Dense {
		n.Out.H, n.Out.W = 1, 1
	} else if n.Stride > 1 {
		n.Out.H, n.Out.W = (n.Out.H-1)/n.Stride+1, (n.Out.W-1)/n.Stride+1
	}
	if n.Channels > 0 {
		n.Out.C = n.Channels
	}
	for _, in := range n.In[1:] {
		if in.Out.H != n.Out.H || in.Out.W != n.Out.W || n.Op == Add && in.Out.C != n.Out.C {
			return fmt.Errorf("%q is %v but %q is %v", n.In[0].Name, n.In[0].Out, in.Name, in.Out)
		}
		if n.Op == Concat {
			n.Out.C += in.Out.C
		}
	}
	if n.Out.C > MaxChannels || n.Out.Size() > MaxValues {
		return fmt.Errorf("its output, %v, is past the limit of %d channels or %d values", n.Out, MaxChannels, MaxValues)
	}
	if params, _ := n.Cost(); params > MaxWeights {
		return fmt.Errorf("its %d weights are past the limit of %d", params, int64(MaxWeights))
	}
	return nil
}

// A Window says which input cells each output cell of a convolution or pooling sees:
// output (y, x) covers KH rows from y*Stride-Top and KW columns from x*Stride-Left.
type Window struct{ KH, KW, Stride, Top, Left int }

// Window returns the window of a convolution or pooling. Pooling pads as little as its
// output size needs, with any odd cell at the bottom and right.
func (n *Node) Window() Window {
	in, k := n.In[0].Out, n.Kernel
	switch n.Op {
	case Conv:
		return Window{k, k, n.Stride, k / 2, k / 2}
	case MaxPool, AvgPool:
		pad := func(in, out int) int { return max((out-1)*n.Stride+k-in, 0) / 2 }
		return Window{k, k, n.Stride, pad(in.H, n.Out.H), pad(in.W, n.Out.W)}
	default:
		return Window{in.H, in.W, 1, 0, 0}
	}
}
