package train

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"
)

const (
	whiteningPatches = 20_000
	// whiteningFloor is added to each variance, so that a direction in which no patch varies is not blown up.
	whiteningFloor = 5e-4
)

// patchMoments returns the mean outer product of normalised patches (row, column, channel) of some examples.
// It draws the same places every time.
func (d *Data) patchMoments(examples []int32, kernel int) *mat.SymDense {
	s, rng := d.Images.Shape, rand.New(rand.NewPCG(1, 2))
	patches := mat.NewDense(whiteningPatches, kernel*kernel*s.C, nil)
	for i := range whiteningPatches {
		image := d.Images.Pixels[int(examples[i%len(examples)])*s.Size():]
		top, left := rng.IntN(max(s.H-kernel, 0)+1), rng.IntN(max(s.W-kernel, 0)+1)
		patch := patches.RawRowView(i)
		for j := range patch {
			y, x, c := min(top+j/s.C/kernel, s.H-1), min(left+j/s.C%kernel, s.W-1), j%s.C
			patch[j] = float64((float32(image[(y*s.W+x)*s.C+c]) - d.Mean[c]) / d.Std[c])
		}
	}
	var moments mat.SymDense
	moments.SymOuterK(1.0/whiteningPatches, patches.T())
	return &moments
}

// whiten overwrites pairs of filters with plus and minus the leading eigenvectors of the moments, each scaled to give
// outputs of variance 1. An activation then loses nothing of either sign. Any further filters stay as they are.
func whiten(weights []float32, moments *mat.SymDense) {
	var eigen mat.EigenSym
	if !eigen.Factorize(moments, true) {
		return // Random filters serve too, only less well.
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	size, variances := moments.SymmetricDim(), eigen.Values(nil) // in rising order
	for filter := range min(len(weights)/size, 2*size) {
		rank := size - 1 - filter/2
		factor := 1 / math.Sqrt(max(variances[rank], 0)+whiteningFloor)
		if filter%2 == 1 {
			factor = -factor
		}
		for j := range size {
			weights[filter*size+j] = float32(factor * vectors.At(j, rank))
		}
	}
}
