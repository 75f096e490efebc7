// Package graph turns a network into a Gorgonia graph of our own operators and has
// Gorgonia derive the backward pass. Package plan lowers that graph for devices.
// Each operator also computes plainly in float64, so that Gorgonia's tape machine
// is the reference that every device is tested against.
package graph

import (
	"fmt"
	"sync"

	G "gorgonia.org/gorgonia"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Options are the settings that change what a graph computes.
type Options struct {
	Batch    int
	Training bool   // batch statistics, dropout, loss and gradients
	Seed     uint32 // of the dropout masks
}

// A Graph is a network's computation on one batch. Every tensor in it has four dimensions.
type Graph struct {
	Options
	Expr    *G.ExprGraph
	Images  *G.Node                // normalised, (batch, height, width, channels)
	Tensors map[string]*G.Node     // by arch.Tensor.Name
	Outputs map[*arch.Node]*G.Node // of each layer
	Logits  *G.Node

	// The rest is set for training only.
	Targets   *G.Node // (batch, 1, 1, classes); an example's sum to its weight in the loss
	Loss      *G.Node
	Gradients map[string]*G.Node // of Loss, by arch.Tensor.Name

	ops uint32 // how many operators have been made
}

// Build makes the graph of a resolved network.
func Build(layers arch.Nodes, o Options) (*Graph, error) {
	g := &Graph{Options: o, Expr: G.NewGraph(), Tensors: map[string]*G.Node{}, Outputs: map[*arch.Node]*G.Node{}}
	g.Images = g.input("images", g.batchOf(layers[0].Out))
	g.Outputs[layers[0]] = g.Images
	var trained G.Nodes
	for _, layer := range layers[1:] {
		var operands G.Nodes
		for _, in := range layer.In {
			operands = append(operands, g.Outputs[in])
		}
		for _, t := range layer.Tensors() {
			node := g.input(t.Name, append([]int{1, 1, 1}[:4-len(t.Dims)], t.Dims...))
			g.Tensors[t.Name] = node
			operands = append(operands, node)
			if t.Trained {
				trained = append(trained, node)
			}
		}
		var err error
		if g.Logits, err = g.apply(&Op{Layer: layer, Of: Forward}, g.batchOf(layer.Out), operands); err != nil {
			return nil, fmt.Errorf("layer %q: %w", layer.Name, err)
		}
		g.Outputs[layer] = g.Logits
	}
	if !o.Training {
		return g, nil
	}
	if err := g.differentiate(trained); err != nil {
		return nil, fmt.Errorf("deriving the backward pass: %w", err)
	}
	return g, nil
}

// settleGrad makes gorgonia.Grad safe to call concurrently. Its first call
// caches a hash, without a lock, in a constant that all graphs share.
var settleGrad = sync.OnceValue(func() error {
	x := G.NewScalar(G.NewGraph(), G.Float64)
	_, err := G.Grad(G.Must(G.Neg(x)), x)
	return err
})

func (g *Graph) differentiate(trained G.Nodes) (err error) {
	if err := settleGrad(); err != nil {
		return err
	}
	g.Targets = g.input("targets", g.Logits.Shape())
	if g.Loss, err = g.apply(&Op{Of: Forward}, nil, G.Nodes{g.Logits, g.Targets}); err != nil {
		return err
	}
	gradients, err := G.Grad(g.Loss, trained...)
	g.Gradients = map[string]*G.Node{}
	for i, gradient := range gradients {
		g.Gradients[trained[i].Name()] = gradient
	}
	return err
}

func (g *Graph) batchOf(s arch.Shape) []int { return []int{g.Batch, s.H, s.W, s.C} }

func (g *Graph) input(name string, shape []int) *G.Node {
	return G.NewTensor(g.Expr, G.Float64, 4, G.WithShape(shape...), G.WithName(name))
}

// apply adds op to the graph. A nil shape makes its result a scalar.
func (g *Graph) apply(op *Op, shape []int, operands G.Nodes) (*G.Node, error) {
	g.ops++
	op.graph, op.id, op.shape, op.Operands = g, g.ops, shape, operands
	return G.ApplyOp(op, operands...)
}
