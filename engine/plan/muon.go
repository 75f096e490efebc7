package plan

import (
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
)

// Muon (Jordan and others, 2024) treats a convolution's filters as the rows of a matrix, and steps along
// the nearest orthogonal matrix to its momentum. Here it is a Momentum, some Products and Blends, and a Descend.
// A matrix is a View with a row for each of N, and H and W of 1.

// Muon's constants.
const (
	MuonMomentum = 0.6
	MuonEpsilon  = 1e-12 // added to a norm before dividing by it

	// Each Newton-Schulz iteration takes a singular value s to linear*s + cubic*s^3 + quintic*s^5.
	newtonSchulzIterations = 3
	linear, cubic, quintic = 3.4445, -4.7750, 2.0315

	// maxGram bounds the side of the Gram matrix, whose products grow with its cube.
	maxGram = 1024
)

// Momentum sets m = MuonMomentum*m + gradient, and writes Nesterov's direction, gradient + MuonMomentum*m,
// to Y at a Frobenius norm of 1. It measures the norm of W for Descend.
type Momentum struct {
	Work
	W *Param
	Y View
}

// A Form says which operand of a Product is transposed.
type Form int

// The forms.
const (
	AB  Form = iota
	ABt      // A times the transpose of B
	AtB      // the transpose of A times B
)

// Product is a matrix product.
type Product struct {
	Work
	Form    Form
	A, B, Y View
}

// Depth returns the number of terms in each sum.
func (s *Product) Depth() int {
	if s.Form == AtB {
		return s.A.N
	}
	return s.A.C
}

// Blend is Y = ScaleA*A + ScaleB*B + Diagonal*I, for square matrices.
type Blend struct {
	Work
	A, B, Y                  View
	ScaleA, ScaleB, Diagonal float32
}

// Descend scales Of.W to the norm sqrt(filters), and subtracts X times the step's rate.
type Descend struct {
	Work
	Of *Momentum
	X  View
}

// Operands implements Step.
func (s *Momentum) Operands() (reads, writes []View) { return nil, []View{s.Y} }

// Operands implements Step.
func (s *Product) Operands() (reads, writes []View) { return []View{s.A, s.B}, []View{s.Y} }

// Operands implements Step.
func (s *Blend) Operands() (reads, writes []View) { return []View{s.A, s.B}, []View{s.Y} }

// Operands implements Step.
func (s *Descend) Operands() (reads, writes []View) { return []View{s.X}, nil }

// suitsMuon reports whether n is a convolution of a feature map whose scale a batch norm takes out again.
// Muon fixes that scale, which any other layer must be free to learn.
func suitsMuon(n *arch.Node, read map[*arch.Node][]*arch.Node) bool {
	if n.Op != arch.Conv || n.Groups > 1 || n.In[0].ID < 0 {
		return false
	}
	if min(n.Out.C, n.Kernel*n.Kernel*n.In[0].Out.C) > maxGram {
		return false
	}
	// A map is normalised if no way from it reaches the logits without passing a batch norm.
	seen, pending := map[*arch.Node]bool{}, []*arch.Node{n}
	for ; len(pending) > 0; pending = pending[1:] {
		if len(read[pending[0]]) == 0 {
			return false
		}
		for _, reader := range read[pending[0]] {
			if reader.Op != arch.BatchNorm && !seen[reader] {
				seen[reader], pending = true, append(pending, reader)
			}
		}
	}
	return true
}

// muon returns the steps for some filter banks. A few banks at a time take
// turns, so that their buffers stay apart and a GPU can run them side by side.
func (l *lowering) muon(banks []*Param) (steps []Step) {
	for some := range slices.Chunk(banks, 1+2*l.layout.Overlap) {
		var chains [][]Step
		for _, w := range some {
			chains = append(chains, l.orthogonalStep(w))
		}
		for i := range chains[0] {
			for _, chain := range chains {
				steps = append(steps, chain[i])
			}
		}
	}
	return steps
}

// orthogonalStep returns Muon's steps for one filter bank.
//
// An iteration multiplies X by a polynomial of its Gram matrix. All such factors commute, so
// they are gathered on the small Gram matrix, and only two products have the size of X.
func (l *lowering) orthogonalStep(w *Param) []Step {
	rows := len(w.Out.Index)
	x := l.matrix(rows, w.Len()/rows)
	momentum := &Momentum{W: w, Y: x}
	steps := []Step{momentum}
	multiply := func(form Form, a, b View) View {
		size := map[Form][2]int{AB: {a.N, b.C}, ABt: {a.N, b.N}, AtB: {a.C, b.C}}[form]
		y := l.matrix(size[0], size[1])
		steps = append(steps, &Product{Form: form, A: a, B: b, Y: y})
		return y
	}
	factorOf := func(gram View) View {
		square, y := multiply(AB, gram, gram), l.like(gram)
		steps = append(steps, &Blend{A: gram, B: square, Y: y, ScaleA: cubic, ScaleB: quintic, Diagonal: linear})
		return y
	}

	wide, gramForm := x.N <= x.C, AtB
	if wide {
		gramForm = ABt
	}
	gram := multiply(gramForm, x, x)
	factor := factorOf(gram)
	all := factor
	for range newtonSchulzIterations - 1 {
		gram = multiply(AB, factor, multiply(AB, gram, factor))
		factor = factorOf(gram)
		all = multiply(AB, factor, all)
	}
	left, right := all, x
	if !wide {
		left, right = x, all
	}
	direction := multiply(AB, left, right)
	steps = append(steps, &Descend{Of: momentum, X: direction})
	for _, s := range steps {
		s.Workspace().Layer = w.Tensor.Name
	}
	return steps
}

func (l *lowering) matrix(rows, columns int) View {
	return l.like(View{N: rows, H: 1, W: 1, C: columns})
}
