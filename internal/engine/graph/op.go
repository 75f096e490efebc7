package graph

import (
	"encoding/binary"
	"fmt"
	"hash"
	"slices"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Forward is the Of of an operator that computes a layer's output.
const Forward = -1

// An Op is a Gorgonia operator: a layer, the loss, or the gradient of one of their operands.
type Op struct {
	Layer *arch.Node // nil for the loss
	Of    int        // Forward, or the operand whose gradient this is
	// Operands are the layer's inputs and then its tensors, or the logits and the targets.
	// A gradient has one more: the gradient of the output.
	Operands G.Nodes

	graph *Graph
	id    uint32 // Gorgonia merges operators that hash alike, so each has its own
	shape tensor.Shape
}

var _ G.SDOp = (*Op)(nil)

// DiffWRT reports which operands have gradients.
func (op *Op) DiffWRT(operands int) []bool {
	if op.Layer == nil {
		return []bool{true, false}
	}
	has := slices.Repeat([]bool{true}, operands)
	for i, t := range op.Layer.Tensors() {
		has[len(op.Layer.In)+i] = t.Trained
	}
	return has
}

// SymDiff adds the operators that give each operand's gradient from the output's.
func (op *Op) SymDiff(operands G.Nodes, _, gradient *G.Node) (G.Nodes, error) {
	gradients := make(G.Nodes, len(operands))
	for i, has := range op.DiffWRT(len(operands)) {
		var err error
		if op.Layer != nil && op.Layer.Op == arch.Add {
			gradients[i] = gradient
		} else if has {
			gradients[i], err = op.graph.apply(&Op{Layer: op.Layer, Of: i}, operands[i].Shape(),
				append(slices.Clone(operands), gradient))
		}
		if err != nil {
			return nil, err
		}
	}
	return gradients, nil
}

// Type implements gorgonia.Op.
func (op *Op) Type() hm.Type {
	types := make([]hm.Type, 0, len(op.Operands)+1)
	for _, operand := range op.Operands {
		types = append(types, operand.Type())
	}
	if op.shape == nil {
		return hm.NewFnType(append(types, G.Float64)...)
	}
	return hm.NewFnType(append(types, G.TensorType{Dims: 4, Of: G.Float64})...)
}

// Arity implements gorgonia.Op.
func (op *Op) Arity() int { return len(op.Operands) }

// InferShape implements gorgonia.Op.
func (op *Op) InferShape(...G.DimSizer) (tensor.Shape, error) { return op.shape.Clone(), nil }

// ReturnsPtr implements gorgonia.Op.
func (*Op) ReturnsPtr() bool { return false }

// CallsExtern implements gorgonia.Op.
func (*Op) CallsExtern() bool { return false }

// OverwritesInput implements gorgonia.Op.
func (*Op) OverwritesInput() int { return -1 }

// WriteHash implements gorgonia.Op.
func (op *Op) WriteHash(h hash.Hash) { h.Write(binary.LittleEndian.AppendUint32(nil, op.id)) }

// Hashcode implements gorgonia.Op.
func (op *Op) Hashcode() uint32 { return op.id }

func (op *Op) String() string {
	name := "loss"
	if op.Layer != nil {
		name = op.Layer.Name
	}
	if op.Of == Forward {
		return name
	}
	return fmt.Sprintf("%s gradient %d", name, op.Of)
}
