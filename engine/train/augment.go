package train

import (
	"math"
	"math/rand/v2"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/internal/engine/random"
)

// Augment alters picks, which have only their Index, as the recipe says.
//
// From epoch to epoch each image goes through its symmetries in turn, starting where key puts it. That shows the
// network more distinct images than a coin would (Jordan, "94% on CIFAR-10 in 3.29 Seconds on a Single GPU", 2024).
func (r Recipe) Augment(picks []engine.Pick, input arch.Shape, rng *rand.Rand, key uint32, epoch int) {
	symmetries := r.symmetries(input)
	within := func(most float64) float64 { return most * (2*rng.Float64() - 1) }
	for i := range picks {
		p := &picks[i]
		view := symmetries[(random.Mix(key^uint32(p.Index))+uint32(epoch))%uint32(len(symmetries))]
		if r.Crop > 0 {
			view.DY, view.DX = rng.IntN(2*r.Crop+1)-r.Crop, rng.IntN(2*r.Crop+1)-r.Crop
		}
		p.Warp, p.Reflect = view.Warp(), r.Reflect
		if r.Distort > 0 && rng.IntN(2) == 0 { // Interpolation blurs, so half of the images stay as sharp as those to come.
			scaleY, scaleX := math.Exp(within(r.Distort)), math.Exp(within(r.Distort))
			p.Warp = distorted(p.Warp, scaleY, scaleX, within(r.Distort), within(r.Distort))
		}
		if r.Jitter > 0 {
			p.Contrast, p.Brightness = float32(within(r.Jitter)), float32(within(r.Jitter))
		}
		if r.Cutout > 0 {
			top, left := rng.IntN(input.H)-r.Cutout/2, rng.IntN(input.W)-r.Cutout/2
			bottom, right := top+r.Cutout, left+r.Cutout
			p.Hole = engine.Hole{Top: int16(top), Left: int16(left), Bottom: int16(bottom), Right: int16(right)}
		}
	}
}

// distorted returns w after the linear map with these scales on its diagonal and these shears beside it.
func distorted(w engine.Warp, scaleY, scaleX, shearY, shearX float64) engine.Warp {
	yy, yx, xy, xx := float64(1+w.YY), float64(w.YX), float64(w.XY), float64(1+w.XX)
	w.YY, w.YX = float32(yy*scaleY+yx*shearX-1), float32(yy*shearY+yx*scaleX)
	w.XY, w.XX = float32(xy*scaleY+xx*shearX), float32(xy*shearY+xx*scaleX-1)
	return w
}
