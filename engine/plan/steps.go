package plan

import "github.com/nasgpu/nasgpu/engine/arch"

// A Buffer is a range of the arena.
type Buffer struct {
	Offset, Bytes int // Offset is a multiple of Alignment
	// Relayed says that only the step after its writer reads it, and that the two may run at the same time.
	Relayed bool
}

// A View is a batch of feature maps, channels last. Value (n, y, x, c) is element
// ((n*H+y)*W+x)*Stride + First + c of its buffer. The zero View is an absent operand.
//
// C counts padding channels. Those hold zeros, and stay zero if a step treats
// them like any other, because their weights, scales and shifts are zero.
//
// Stride equals C and First is 0 except in the operands of Pointwise, in Norm.Y
// and in NormGrad.DY, which may be slices of a concatenation.
type View struct {
	Buffer        *Buffer
	N, H, W, C    int
	First, Stride int
}

// Present reports whether the step has this operand.
func (v View) Present() bool { return v.Buffer != nil }

// Rows returns the number of pixels in the batch.
func (v View) Rows() int { return v.N * v.H * v.W }

// A Step is one of the pointer types in this file, an Update, or one of Muon's. Each overwrites its outputs, gradients
// of parameters included. Where it has an Add operand, that is added to its map output;
// Add may be the very same view as that output, except in Conv, ConvGrad, Dense and DenseGrad.
type Step interface {
	// Operands returns the maps that the step reads and writes. Some may be absent.
	Operands() (reads, writes []View)
	// Workspace returns the memory that the target asked for.
	Workspace() *Work
}

// Work is the memory that a step has beside its operands. A buffer of no bytes is nil.
type Work struct {
	Layer   string  // the layer's name, for profiles and errors
	Scratch *Buffer // for this step alone
	Keep    *Buffer // untouched from this step until its gradient step has run
	Fixed   *Buffer // untouched by the rest of this program, but not by the plan's other program
}

// Workspace implements Step.
func (w *Work) Workspace() *Work { return w }

// Feed writes the batch's picks, normalised as (pixel - Options.Mean[c]) / Options.Std[c].
type Feed struct {
	Work
	Y View
}

// Conv is Y = X correlated with W (Y.C, KH, KW, X.C), plus Add. The padding is Top and Left on both
// sides. A centred window leaves out taps that would only ever see padding, so KH and KW can differ.
type Conv struct {
	Work
	arch.Window
	X, Y, Add View
	W         *Param
	Training  bool // a ConvGrad follows
	Depthwise bool // W is (1, KH, KW, X.C), and each channel is correlated with its own kernel
}

// ConvGrad writes the gradient of Of.W and, if present, DX plus Add.
type ConvGrad struct {
	Work
	Of          *Conv
	input       View
	DY, DX, Add View
}

// Mask multiplies the gradient of a grouped convolution's W by W.Mask(), so that the zeros between its groups stay.
type Mask struct {
	Work
	W *Param
}

// Operands implements Step.
func (*Mask) Operands() (reads, writes []View) { return nil, nil }

// Dense is Y (N, out) = X (N, in) times the transpose of W (out, in), plus Bias.
// X is given flat: its H and W are 1.
type Dense struct {
	Work
	X, Y     View
	W, Bias  *Param
	Training bool // a DenseGrad follows
}

// DenseGrad writes the gradients of Of.W and Of.Bias and, if present, DX (flat).
type DenseGrad struct {
	Work
	Of     *Dense
	DY, DX View
}

// Norm is batch normalisation, then an activation if asked. In training it uses the batch's
// mean and biased variance, and moves Mean and Variance by arch.NormMomentum towards
// the batch's mean and unbiased variance. Otherwise it uses Mean and Variance.
// Here and in Pointwise, ReLU lets NaN through.
type Norm struct {
	Work
	X, Y                        View
	Gain, Shift, Mean, Variance *Param
	Activation                  arch.Op // or none
	Training                    bool
}

// NormGrad writes the gradients of Of.Gain and Of.Shift and, if present, DX plus Add.
// It finds the activation's slope from Of.X, because Of.Y may be gone.
type NormGrad struct {
	Work
	Of          *Norm
	DY, DX, Add View
}

// Pool is the maximum or mean of each window's cells inside X, plus Add.
type Pool struct {
	Work
	arch.Window
	X, Y, Add     View
	Max, Training bool
}

// PoolGrad writes DX plus Add. A maximum's gradient goes to the first such cell in row order.
// Of.X is still there only for a maximum.
type PoolGrad struct {
	Work
	Of          *Pool
	input       View
	DY, DX, Add View
}

// Pointwise is Y = X times a function of Gate, then masked by Drop, plus Add.
// It serves for copies, sums, activations, dropout and their gradients.
type Pointwise struct {
	Work
	X, Y, Gate, Add View
	Gating          Gating
	Drop            *Drop
}

// A Gating is the function of Pointwise.Gate.
type Gating int

// The gatings. The kernels of both devices number them alike.
const (
	Positive    Gating = iota // 0 where Gate <= 0, else 1: ReLU and its gradient
	Sigmoid                   // SiLU
	SiLUSlope                 // its gradient
	Capped                    // as Positive, but the result is at most 6: ReLU6
	CappedSlope               // its gradient: as Positive, but also 0 where Gate >= 6
)

// Drop multiplies channel c of pixel p by 1/(1-Rate) if random.Keep holds for the key
// random.Key(step seed, Layer) and the index p*Channels.Real + Channels.Index[c], else by 0.
type Drop struct {
	Layer    int
	Rate     float64
	Channels Channels
}

// Output ends a program. X holds logits, of which the first Classes channels are real.
// In prediction the device hands them out. In training DX is present: the device adds
// to the score the softmax cross-entropy against targets smoothed by Options.Smoothing, times the
// label's class weight (the first largest logit counts as the answer), and writes the gradient of its
// mean over the batch.
type Output struct {
	Work
	X, DX   View
	Classes int
}

// Operands implements Step.
func (s *Feed) Operands() (reads, writes []View) { return nil, []View{s.Y} }

// Operands implements Step.
func (s *Conv) Operands() (reads, writes []View) { return []View{s.X, s.Add}, []View{s.Y} }

// Operands implements Step. Of.X is read too, unless the target's Needs.Replaces says otherwise.
func (s *ConvGrad) Operands() (reads, writes []View) {
	return []View{s.DY, s.Add, s.input}, []View{s.DX}
}

// Operands implements Step.
func (s *Dense) Operands() (reads, writes []View) { return []View{s.X}, []View{s.Y} }

// Operands implements Step.
func (s *DenseGrad) Operands() (reads, writes []View) { return []View{s.DY, s.Of.X}, []View{s.DX} }

// Operands implements Step.
func (s *Norm) Operands() (reads, writes []View) { return []View{s.X}, []View{s.Y} }

// Operands implements Step.
func (s *NormGrad) Operands() (reads, writes []View) {
	return []View{s.DY, s.Add, s.Of.X}, []View{s.DX}
}

// Operands implements Step.
func (s *Pool) Operands() (reads, writes []View) { return []View{s.X, s.Add}, []View{s.Y} }

// Operands implements Step. Of.X is read too for a maximum, unless the target's Needs.Replaces says otherwise.
func (s *PoolGrad) Operands() (reads, writes []View) {
	return []View{s.DY, s.Add, s.input}, []View{s.DX}
}

// Operands implements Step.
func (s *Pointwise) Operands() (reads, writes []View) {
	return []View{s.X, s.Gate, s.Add}, []View{s.Y}
}

// Operands implements Step.
func (s *Output) Operands() (reads, writes []View) { return []View{s.X}, []View{s.DX} }
