//go:build gpu

package cudnn

// #include "table.h"
import "C"

import "fmt"

// A Pass is one of the three directions of a convolution.
type Pass int

// The passes. Each overwrites the tensor that it computes.
const (
	Forward Pass = iota // y from x and w
	Data                // the gradient of x, from w and that of y
	Weights             // the gradient of w, from x and that of y
)

// A Problem is a convolution of x (N, H, W, C) with w (K, KH, KW, C) into y (N, OH, OW, K).
// The tensors are packed, and sums are float32.
type Problem struct {
	Pass                          Pass
	N, H, W, C, K, KH, KW, Stride int
	Top, Left                     int  // the padding, on both sides
	BF16                          bool // all three tensors; otherwise float32, never rounded to TF32
	Deterministic                 bool
}

func (p Problem) String() string {
	format := "fp32"
	if p.BF16 {
		format = "bf16"
	}
	return fmt.Sprintf("%s pass of a %dx%d convolution of stride %d from %dx%dx%dx%d to %d channels in %s",
		[...]string{"forward", "data", "weights"}[p.Pass], p.KH, p.KW, p.Stride, p.N, p.H, p.W, p.C, p.K, format)
}

// alignment is what every tensor's address is a multiple of. Tensor cores need 16.
const alignment = 16

// The tensors' identities, by which a plan is given their addresses.
const (
	idX = 'x'
	idW = 'w'
	idY = 'y'
)

// operation describes the problem to cuDNN. It needs no card.
func (s *scope) operation(p Problem) descriptor {
	format := int32(dataFloat)
	if p.BF16 {
		format = dataBFloat16
	}
	// cuDNN lists dimensions as (n, c, h, w) whatever the layout; the strides put channels last.
	tensor := func(id, n, h, w, c int) descriptor {
		return s.build(kindTensor,
			attr(tensorType, typeDataType, format),
			ints(tensorDimensions, n, c, h, w),
			ints(tensorStrides, h*w*c, 1, w*c, c),
			ints(tensorID, id),
			ints(tensorAlignment, alignment))
	}
	out := func(size, kernel, pad int) int { return (size+2*pad-kernel)/p.Stride + 1 }
	x := tensor(idX, p.N, p.H, p.W, p.C)
	w := tensor(idW, p.K, p.KH, p.KW, p.C)
	y := tensor(idY, p.N, out(p.H, p.KH, p.Top), out(p.W, p.KW, p.Left), p.K)
	conv := s.build(kindConvolution,
		attr(convComputeType, typeDataType, int32(dataFloat)),
		attr(convMode, typeConvMode, int32(crossCorrelation)),
		ints(convDimensions, 2),
		ints(convPadBefore, p.Top, p.Left),
		ints(convPadAfter, p.Top, p.Left),
		ints(convDilations, 1, 1),
		ints(convStrides, p.Stride, p.Stride))
	names := [...]struct{ kind, x, w, y, conv, alpha, beta C.int }{
		Forward: {kindForward, forwardX, forwardW, forwardY, forwardConv, forwardAlpha, forwardBeta},
		Data:    {kindData, dataDX, dataW, dataDY, dataConv, dataAlpha, dataBeta},
		Weights: {kindWeights, weightsX, weightsDW, weightsDY, weightsConv, weightsAlpha, weightsBeta},
	}[p.Pass]
	return s.build(names.kind,
		attr(names.x, typeDescriptor, x),
		attr(names.w, typeDescriptor, w),
		attr(names.y, typeDescriptor, y),
		attr(names.conv, typeDescriptor, conv),
		attr(names.alpha, typeFloat, float32(1)),
		attr(names.beta, typeFloat, float32(0)))
}

// allows reports whether an engine with this numerical note computes what p asks for.
func (p Problem) allows(note int32) bool {
	switch note {
	case noteDownConverts, noteReducedSums, noteLargeWinograd:
		return false
	case noteTensorCore: // TF32, if the tensors are float32
		return p.BF16
	case noteNondeterministic:
		return !p.Deterministic
	}
	return true
}

// hidesWinograd reports whether an engine that wants this workspace may be a 5x5 Winograd, which loses three of
// float32's digits. cuDNN 9.14 and 9.19 wrap one in a change of layout that drops its numerical notes.
// It gives itself away by wanting more than a copy of the tensors.
func (p Problem) hidesWinograd(workspace int) bool {
	return !p.BF16 && p.KH == 5 && p.KW == 5 && workspace > 4*p.values()+16<<10
}

// values bounds the number of values in the three tensors.
func (p Problem) values() int { return p.N*p.H*p.W*(p.C+p.K) + p.K*p.KH*p.KW*p.C }

// modestWorkspace is the most bytes that an engine may ask for unless there is no other.
// Those that use Fourier transforms can ask for gigabytes.
func (p Problem) modestWorkspace() int { return 128<<20 + 16*p.values() }
