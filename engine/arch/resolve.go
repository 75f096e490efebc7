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
	MaxWindow   = 1 << 16 // cells under a global maximum
	MaxPatch    = 1024    // values under a whitening filter
	MaxValues   = 1 << 28 // in one image's feature map
	MaxWeights  = 1 << 32 // in one layer
)

// A Node is a layer with its defaults filled in and its inputs and shape worked out.
type Node struct {
	Layer
	ID  int     // position in Network.Layers; -1 for the image
	In  []*Node // none for the image
	Out Shape
	// Learns says that this layer or one before it is trained, so that it takes part in the backward pass.
	Learns bool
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
		if err == nil {
			err = node.learn()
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
		return nil, last.fault(fmt.Errorf(`gives %v, not one value for each of %d classes; end with just {"op": "dense"}`,
			last.Out, n.Classes))
	}
	if !last.Learns {
		return nil, errors.New("the network has no layer with weights to train")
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

func (n *Node) shape(classes int) error {
	if err := n.checkSettings(classes); err != nil {
		return err
	}
	n.Out = n.In[0].Out
	switch {
	case n.Op == GlobalMax && n.Out.H*n.Out.W > MaxWindow:
		return fmt.Errorf("its input, %v, is past the limit of %d cells; pool it first", n.Out, MaxWindow)
	case n.Op == GlobalPool || n.Op == GlobalMax || n.Op == Dense:
		n.Out.H, n.Out.W = 1, 1
	case n.Padding != nil && min(n.Out.H, n.Out.W)+2**n.Padding < n.Kernel:
		return fmt.Errorf("its input, %v, is smaller than its kernel of %d with padding %d", n.Out, n.Kernel, *n.Padding)
	case n.Kernel > 0:
		n.Out.H, n.Out.W = n.slide(n.Out.H), n.slide(n.Out.W)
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

func (n *Node) learn() error {
	follows := slices.ContainsFunc(n.In, func(in *Node) bool { return in.Learns })
	if n.Frozen && follows {
		return errors.New("it is frozen, but a layer before it is trained; freeze that too")
	}
	n.Learns = follows || len(n.Tensors()) > 0 && !n.Frozen
	return nil
}
