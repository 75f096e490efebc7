package plan

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/graph"
)

// A lowering holds what a network's two programs share.
type lowering struct {
	layers   arch.Nodes
	layout   Layout
	channels map[*arch.Node]Channels
	params   map[*arch.Node][]*Param
}

// A program is one graph on its way to becoming steps. Nodes are lowered a layer at a
// time, forwards and then backwards, so the order of steps and of sums is always the same.
type program struct {
	*lowering
	*graph.Graph
	readers   map[*arch.Node][]*arch.Node
	gradients map[*arch.Node][]*G.Node // the needed gradients of each layer's operands; nil's are the loss's
	users     map[*G.Node][]*G.Node
	views     map[*G.Node]View // the nodes that have been computed
	joins     map[*arch.Node]View
	sums      map[*G.Node]*sum
	forward   map[*arch.Node]Step
	layer     *arch.Node // the one being lowered
	steps     []Step
}

func (l *lowering) lower(g *graph.Graph) ([]Step, error) {
	p := &program{
		lowering: l, Graph: g, readers: readers(l.layers), gradients: map[*arch.Node][]*G.Node{},
		users: map[*G.Node][]*G.Node{}, views: map[*G.Node]View{}, joins: map[*arch.Node]View{},
		sums: map[*G.Node]*sum{}, forward: map[*arch.Node]Step{},
	}
	p.survey(g.Logits)
	for _, t := range l.layers.Tensors() {
		if gradient := g.Gradients[t.Name]; gradient != nil {
			p.survey(gradient)
		}
	}
	for _, p.layer = range l.layers {
		if err := p.lowerForward(p.layer); err != nil {
			return nil, err
		}
	}
	output := &Output{X: p.whole(g.Logits), Classes: p.layer.Out.C}
	p.emit(output)
	if g.Training {
		output.DX = p.fresh(p.gradients[nil][0], p.layer)
		for _, p.layer = range slices.Backward(l.layers) {
			if len(p.gradients[p.layer]) > 0 {
				p.lowerBackward(p.layer)
			}
		}
	}
	return p.steps, nil
}

// survey records who uses node and all that it depends on. What it does not reach is never computed.
func (p *program) survey(node *G.Node) {
	if op, ok := node.Op().(*graph.Op); ok && op.Of != graph.Forward {
		p.gradients[op.Layer] = append(p.gradients[op.Layer], node)
	}
	for _, operand := range p.operands(node) {
		p.users[operand] = append(p.users[operand], node)
		if len(p.users[operand]) == 1 && operand != p.Logits {
			p.survey(operand)
		}
	}
}

func (p *program) emit(s Step) {
	s.Workspace().Layer = p.layer.Name
	p.steps = append(p.steps, s)
}

// newView returns a new buffer for a map like n's output.
func (p *program) newView(n *arch.Node) View {
	c := len(p.channels[n].Index)
	return p.like(View{N: p.Batch, H: n.Out.H, W: n.Out.W, C: c})
}

func (l *lowering) like(v View) View {
	v.Buffer, v.First, v.Stride = &Buffer{Bytes: v.Rows() * v.C * l.layout.ElementBytes}, 0, v.C
	return v
}

// fresh gives node, which is shaped like n's output, a buffer of its own.
func (p *program) fresh(node *G.Node, n *arch.Node) View {
	p.views[node] = p.newView(n)
	return p.views[node]
}

// whole returns node's value in a view that is no slice.
func (p *program) whole(node *G.Node) View { return p.unslice(p.value(node)) }

func (p *program) unslice(v View) View {
	if v.Stride == v.C {
		return v
	}
	copied := p.like(v)
	p.emit(&Pointwise{X: v, Y: copied})
	return copied
}

// part returns input i's slice of a map like the concatenation n.
func (p *program) part(v View, n *arch.Node, i int) View {
	for _, in := range n.In[:i] {
		v.First += len(p.channels[in].Index)
	}
	v.C = len(p.channels[n.In[i]].Index)
	return v
}

// joined returns the output of the concatenation n, which its parts may fill ahead of it.
func (p *program) joined(n *arch.Node) View {
	if !p.joins[n].Present() {
		p.joins[n] = p.newView(n)
	}
	return p.joins[n]
}

// onlyReader returns the layer that reads n, if there is just one and it has this op.
func (p *program) onlyReader(n *arch.Node, op arch.Op) *arch.Node {
	if r := p.readers[n]; len(r) == 1 && r[0].Op == op {
		return r[0]
	}
	return nil
}

// fused reports whether n is an activation that the batch norm before it applies.
func (p *program) fused(n *arch.Node) bool {
	return n.Op.Activates() && n.In[0].Op == arch.BatchNorm && len(p.readers[n.In[0]]) == 1
}

func flat(v View) View {
	size := v.H * v.W * v.C
	return View{Buffer: v.Buffer, N: v.N, H: 1, W: 1, C: size, Stride: size}
}

func (p *program) lowerForward(n *arch.Node) error {
	y, params, training := p.Outputs[n], p.params[n], p.Training && n.Learns
	if len(n.In) == 0 {
		p.emit(&Feed{Y: p.fresh(y, n)})
		return nil
	}
	x := p.Outputs[n.In[0]]
	var step Step
	//exhaustive:enforce
	switch n.Op {
	case arch.Conv, arch.Depthwise:
		s := &Conv{X: p.whole(x), W: params[0], Window: params[0].trim(n.Window()), Training: training}
		s.Depthwise = n.Op == arch.Depthwise
		s.Y, s.Add = p.result(y, n, false)
		step = s
	case arch.Dense:
		step = &Dense{X: flat(p.whole(x)), Y: p.fresh(y, n), W: params[0], Bias: params[1], Training: training}
	case arch.BatchNorm:
		step = p.norm(n, p.whole(x), training)
	case arch.MaxPool, arch.AvgPool, arch.GlobalPool, arch.GlobalMax:
		s := &Pool{X: p.whole(x), Window: n.Window(), Max: n.Op == arch.MaxPool || n.Op == arch.GlobalMax, Training: training}
		s.Y, s.Add = p.result(y, n, true)
		step = s
	case arch.ReLU, arch.ReLU6, arch.SiLU, arch.Dropout:
		if !p.fused(n) {
			p.mask(n, p.value(x), y)
		}
	case arch.Add:
		if !p.absorbed(y) {
			p.value(y)
		}
	case arch.Concat:
		for i, in := range n.In {
			if from, to := p.value(p.Outputs[in]), p.part(p.joined(n), n, i); from != to {
				p.emit(&Pointwise{X: from, Y: to})
			}
		}
		p.views[y] = p.joined(n)
	default:
		return fmt.Errorf("layer %q: the planner cannot lower %q", n.Name, n.Op)
	}
	if step != nil {
		p.forward[n] = step
		p.emit(step)
	}
	return nil
}

// norm takes in a following activation, and writes straight into a following concatenation.
func (p *program) norm(n *arch.Node, x View, training bool) *Norm {
	params := p.params[n]
	s := &Norm{X: x, Y: p.newView(n), Gain: params[0], Shift: params[1], Mean: params[2],
		Variance: params[3], Training: training}
	if readers := p.readers[n]; len(readers) > 0 && p.fused(readers[0]) {
		s.Activation, n = readers[0].Op, readers[0]
	}
	if concat := p.onlyReader(n, arch.Concat); concat != nil {
		s.Y = p.part(p.joined(concat), concat, slices.Index(concat.In, n))
	}
	p.views[p.Outputs[n]] = s.Y
	return s
}

// mask computes the node to as from under the mask of n, an activation or dropout. That serves both passes.
func (p *program) mask(n *arch.Node, from View, to *G.Node) {
	s := &Pointwise{X: from}
	switch {
	case n.Op.Activates() && !p.fused(n):
		s.Gate = p.value(p.Outputs[n.In[0]])
		s.Gating = map[arch.Op]Gating{arch.SiLU: SiLUSlope, arch.ReLU6: CappedSlope}[n.Op]
		if to == p.Outputs[n] {
			s.Gating = map[arch.Op]Gating{arch.SiLU: Sigmoid, arch.ReLU6: Capped}[n.Op]
		} else if output, kept := p.views[p.Outputs[n]]; kept && n.Op != arch.SiLU {
			s.Gate = output // It has the same slope, and the input need not be kept.
		}
	case n.Op == arch.Dropout && p.Training:
		s.Drop = &Drop{Layer: n.ID, Rate: n.Rate, Channels: p.channels[n]}
	default:
		p.views[to] = from
		return
	}
	s.Y, s.Add = p.result(to, n, true)
	p.emit(s)
}

// lowerBackward emits one step for all the gradients of n's operands.
func (p *program) lowerBackward(n *arch.Node) {
	var dx, dy *G.Node // dx stays nil if nothing before n is trained
	for _, node := range p.gradients[n] {
		op := node.Op().(*graph.Op)
		dy = op.Operands[len(op.Operands)-1]
		if n.Op == arch.Concat {
			p.views[node] = p.part(p.value(dy), n, op.Of)
		} else if op.Of == 0 {
			dx = node
		}
	}
	switch of := p.forward[n].(type) {
	case *Conv:
		s := &ConvGrad{Of: of, DY: p.whole(dy), input: of.X}
		s.DX, s.Add = p.result(dx, n.In[0], false)
		p.emit(s)
		if of.W.Groups > 1 {
			p.emit(&Mask{W: of.W})
		}
	case *Dense:
		s := &DenseGrad{Of: of, DY: p.whole(dy)}
		if dx != nil {
			s.DX = flat(p.fresh(dx, n.In[0]))
		}
		p.emit(s)
	case *Norm:
		s := &NormGrad{Of: of, DY: p.value(dy)}
		s.DX, s.Add = p.result(dx, n.In[0], true)
		p.emit(s)
	case *Pool:
		s := &PoolGrad{Of: of, DY: p.whole(dy)}
		if of.Max {
			s.input = of.X
		}
		s.DX, s.Add = p.result(dx, n.In[0], true)
		p.emit(s)
	default:
		if dx != nil {
			p.mask(n, p.value(dy), dx)
		}
	}
}
