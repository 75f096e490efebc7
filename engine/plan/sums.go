package plan

import (
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// A sum is a skip's add, or the adds that Gorgonia puts where a value fans out. It is rarely
// a step of its own: the step that makes each term adds the total so far as it writes.
type sum struct {
	terms []*G.Node // not yet in total
	total View
	owned bool // nothing else reads total, so it may be updated in place
}

// isSum relies on addition being the only operator of Gorgonia's own that has operands.
func isSum(node *G.Node) bool {
	if op, ok := node.Op().(*graph.Op); ok {
		return op.Layer != nil && op.Layer.Op == arch.Add
	}
	return node.Op() != nil && node.Op().Arity() == 2
}

func (p *program) operands(node *G.Node) G.Nodes {
	if op, ok := node.Op().(*graph.Op); ok {
		return op.Operands
	}
	var operands G.Nodes
	for children := p.Expr.From(node.ID()); children.Next(); {
		operands = append(operands, children.Node().(*G.Node))
	}
	return operands
}

// absorbed reports whether node's only use is as a term of a sum.
func (p *program) absorbed(node *G.Node) bool {
	return len(p.users[node]) == 1 && isSum(p.users[node][0])
}

// sumOf returns the outermost sum that node is or is absorbed in.
func (p *program) sumOf(node *G.Node) *sum {
	for p.absorbed(node) {
		node = p.users[node][0]
	}
	if p.sums[node] == nil {
		p.sums[node] = &sum{terms: p.terms(node)}
	}
	return p.sums[node]
}

func (p *program) terms(sum *G.Node) (terms []*G.Node) {
	for _, operand := range p.operands(sum) {
		if isSum(operand) && p.absorbed(operand) {
			terms = append(terms, p.terms(operand)...)
		} else {
			terms = append(terms, operand)
		}
	}
	return terms
}

// gather adds to s's total the terms that have been computed.
func (p *program) gather(s *sum) {
	s.terms = slices.DeleteFunc(s.terms, func(term *G.Node) bool {
		v, ready := p.views[term]
		if ready && s.total.Present() {
			step := &Pointwise{X: v, Add: s.total, Y: s.total}
			if !s.owned {
				step.Y = p.like(v)
			}
			p.emit(step)
			s.total, s.owned = step.Y, true
		} else if ready {
			s.total = v
		}
		return ready
	})
}

// value returns where node's result is. A sum is finished when first asked for.
func (p *program) value(node *G.Node) View {
	if _, ok := p.views[node]; !ok {
		s := p.sumOf(node)
		for _, term := range s.terms {
			p.value(term)
		}
		p.gather(s)
		p.views[node] = s.total
	}
	return p.views[node]
}

// result returns the output and the Add operand for the step that computes node, which is
// shaped like n's output. Both are absent if node is nil.
func (p *program) result(node *G.Node, n *arch.Node, inPlace bool) (out, add View) {
	if node == nil {
		return View{}, View{}
	}
	if !p.absorbed(node) {
		return p.fresh(node, n), View{}
	}
	s := p.sumOf(node)
	s.terms = slices.DeleteFunc(s.terms, func(term *G.Node) bool { return term == node })
	p.gather(s)
	add = p.unslice(s.total)
	if !s.owned || !inPlace {
		s.total, s.owned = p.newView(n), true
	}
	return s.total, add
}
