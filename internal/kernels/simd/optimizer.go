package simd

import (
	"math"
	"unsafe"
)

// An Update is an optimiser's step over weights W with gradients G and moments M and V.
// The slices have one length, a positive multiple of Lanes.
type Update struct {
	W, G, M, V            []float32
	Rate, Momentum, Decay float32
	// Adam only. Fresh1 and Fresh2 are 1-Momentum and 1-Beta2; Rate includes the first moment's correction.
	Beta2, Fresh1, Fresh2, Unbias2, Epsilon float32
}

// SGD takes a step of gradient descent with momentum.
func (k Kernels) SGD(u *Update) { k.Float().sgd(u) }

func (Kernels) sgdGo(u *Update) {
	for i, w := range u.W {
		u.M[i] = u.Momentum*u.M[i] + (u.G[i] + u.Decay*w)
		u.W[i] -= u.Rate * u.M[i]
	}
}

// Adam takes a step of Adam.
func (k Kernels) Adam(u *Update) { k.Float().adam(u) }

func (Kernels) adamGo(u *Update) {
	for i, w := range u.W {
		g := u.G[i] + u.Decay*w
		u.M[i] = u.Momentum*u.M[i] + u.Fresh1*g
		u.V[i] = u.Beta2*u.V[i] + u.Fresh2*g*g
		u.W[i] -= u.Rate * (u.M[i] / (float32(math.Sqrt(float64(u.V[i]*u.Unbias2))) + u.Epsilon))
	}
}

// A Blend is Y = ScaleA*A + ScaleB*B over Count values, a positive multiple of Lanes.
type Blend struct {
	A, B, Y        unsafe.Pointer
	Count          int
	ScaleA, ScaleB float32
	Float          bool // A and Y hold float32; B always holds elements
}

// Blend computes b.
func (k Kernels) Blend(b *Blend) { k.blend(b) }

func (k Kernels) blendGo(b *Blend) {
	format := k.format(b.Float)
	for i := range b.Count {
		format.Store(b.Y, i, b.ScaleA*format.Load(b.A, i)+b.ScaleB*k.Load(b.B, i))
	}
}
