package train

import (
	"context"
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// A View is an image with its pixels rearranged. The zero View is the image itself.
// Pixel (y, x) of the view is found by swapping y and x if Transpose is set, counting each from the far side
// if Upend or Flip is, and adding DY and DX. Past its borders the image is reflected.
type View struct {
	Flip      bool `json:"flip,omitempty"`  // left and right
	Upend     bool `json:"upend,omitempty"` // top and bottom
	Transpose bool `json:"transpose,omitempty"`
	DY        int  `json:"dy,omitempty"`
	DX        int  `json:"dx,omitempty"`
}

// MaxViews is the most views that a prediction may average.
const MaxViews = 24

// Fits reports whether the view can be taken of images of this shape.
func (v View) Fits(s arch.Shape) bool {
	return (!v.Transpose || s.H == s.W) && -s.H < v.DY && v.DY < s.H && -s.W < v.DX && v.DX < s.W
}

// Warp returns the view as a device takes it.
func (v View) Warp() engine.Warp {
	down, across := float32(1), float32(1)
	if v.Upend {
		down = -1
	}
	if v.Flip {
		across = -1
	}
	w := engine.Warp{YY: down - 1, XX: across - 1, DY: float32(v.DY), DX: float32(v.DX)}
	if v.Transpose {
		w.YY, w.YX, w.XY, w.XX = -1, down, across, -1
	}
	return w
}

// symmetries lists the mirrorings and turns that the recipe trains on, from the image itself on.
func (r Recipe) symmetries(input arch.Shape) []View {
	turns := []View{{}}
	if r.Turns >= 2 {
		turns = append(turns, View{Flip: true, Upend: true})
	}
	if r.Turns == 4 && input.H == input.W {
		turns = append(turns, View{Flip: true, Transpose: true}, View{Upend: true, Transpose: true})
	}
	var all []View
	for _, v := range turns {
		all = append(all, v)
		if r.Flip {
			v.Flip = !v.Flip
			all = append(all, v)
		}
	}
	return all
}

// Views returns up to n views like those that the recipe trains on: its symmetries, and then
// those shifted by a little along each diagonal. There are fewer if the recipe alters images less.
func (r Recipe) Views(input arch.Shape, n int) []View {
	shifts := [][2]int{{0, 0}}
	if step := (r.Crop + 3) / 4; step > 0 && step < min(input.H, input.W) {
		shifts = append(shifts, [][2]int{{-step, -step}, {step, step}, {-step, step}, {step, -step}}...)
	}
	var views []View
	for _, shift := range shifts {
		for _, v := range r.symmetries(input) {
			v.DY, v.DX = shift[0], shift[1]
			views = append(views, v)
		}
	}
	return views[:min(max(n, 0), len(views), MaxViews)]
}

// ViewCounts lists the numbers of views, up to most, that are worth comparing:
// whole sets of symmetries, and balanced shifts.
func (r Recipe) ViewCounts(input arch.Shape, most int) []int {
	counts, symmetries := []int{1}, len(r.symmetries(input))
	for _, n := range []int{min(symmetries, 2), symmetries, 3 * symmetries, 5 * symmetries} {
		if n > counts[len(counts)-1] && n <= len(r.Views(input, most)) {
			counts = append(counts, n)
		}
	}
	return counts
}

// viewGain is the share by which more views must lower the validation loss, to be worth their cost.
const viewGain = 0.001

// ChooseViews returns the number of views, at most so many, with which the network does best on the job's
// validation images.
func (r *Run) ChooseViews(ctx context.Context, most int) (int, error) {
	recipe, input := r.job.Recipe, r.job.Network.Input
	counts := recipe.ViewCounts(input, most)
	if len(counts) == 1 || len(r.job.Val) == 0 {
		return 1, nil
	}
	best, least := 1, math.Inf(1)
	for _, n := range counts {
		e, err := r.Evaluate(ctx, r.job.Val, recipe.Views(input, n)...)
		if err != nil {
			return 0, err
		}
		if e.Loss < (1-viewGain)*least {
			best, least = n, e.Loss
		}
	}
	return best, nil
}
