package data

import (
	"image"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data/internal/raster"
)

// A form is what all of a source's pictures are brought to.
type form struct {
	shape       Shape
	encoding    Encoding
	guessedGrey bool // as in fitter
	testOnly    bool // as in source
}

// imageTraits are what one picture of a sample tells about the form.
type imageTraits struct {
	size, stored image.Point // upright, and as the file has it
	bands        int         // 3 for grey too
	depth        raster.Depth
	white        float32
	grey, clear  bool
}

func traitsOf(r *raster.Raster) imageTraits {
	t := imageTraits{size: r.Full, stored: r.Full, bands: r.Bands(), depth: r.Depth, grey: r.Grey()}
	if r.Turned {
		t.stored = image.Pt(r.Full.Y, r.Full.X)
	}
	if t.grey {
		t.bands = 3
	}
	if r.Depth != raster.Bits8 {
		t.white = whiteOf(r.Depth, r.Values)
	}
	opaque := float32(math.MaxUint8)
	if r.Depth == raster.Bits16 {
		opaque = math.MaxUint16
	}
	for i := r.C - 1; i < len(r.Values) && !t.clear && r.C%2 == 0; i += r.C {
		t.clear = r.Values[i] != opaque
	}
	if t.bands == 4 && r.Depth == raster.Bits8 && !t.clear && !r.Paged { // RGBA that does not say so
		t.bands = 3
	}
	return t
}

// commonest returns the value that most of a sample has; the first, among equals.
func commonest[T comparable](sample []imageTraits, of func(imageTraits) T) (best T) {
	counts := map[T]int{}
	for _, t := range sample {
		counts[of(t)]++
		if counts[of(t)] > counts[best] {
			best = of(t)
		}
	}
	return best
}

func countIf[T any](values []T, is func(T) bool) (n int) {
	for _, v := range values {
		if is(v) {
			n++
		}
	}
	return n
}

// chooseForm fills what the options leave open, from a sample of the source's pictures.
// With mayBeGrey, colour pictures whose three channels are equal count as grey.
func (s *source) chooseForm(sample []imageTraits, mayBeGrey bool, o Options) form {
	f := form{shape: o.Shape, testOnly: s.testOnly}
	if f.shape.H == 0 {
		f.shape.H, f.shape.W = s.chooseSize(sample, o)
	}
	if o.encoding != nil {
		f.encoding = *o.encoding
		return f
	}
	f.encoding.Depth = commonest(sample, func(t imageTraits) raster.Depth { return t.depth })
	if f.encoding.deep() {
		deep := slices.DeleteFunc(slices.Clone(sample), func(t imageTraits) bool { return t.depth == raster.Bits8 })
		f.encoding.White = commonest(deep, func(t imageTraits) float32 { return t.white })
	}
	if f.shape.C != 0 {
		return f
	}
	if f.shape.C = commonest(sample, func(t imageTraits) int { return t.bands }); f.shape.C != 3 {
		return f
	}
	if mayBeGrey && !slices.ContainsFunc(sample, func(t imageTraits) bool { return t.bands == 3 && !t.grey }) {
		f.shape.C, f.guessedGrey = 1, true
	}
	const rare = 10 // One transparent picture in so many is not worth a channel.
	if countIf(sample, func(t imageTraits) bool { return t.bands == 3 && t.clear }) > len(sample)/rare {
		f.shape.C, f.encoding.Alpha = f.shape.C+1, true
	}
	return f
}

// chooseSize keeps the size of a sample that has only one, and otherwise takes the middling area.
// That is a square unless nearly all of the pictures are long the same way.
func (s *source) chooseSize(sample []imageTraits, o Options) (h, w int) {
	side, size := o.side(len(s.items)), sample[len(sample)-1].size
	varied := slices.ContainsFunc(sample, func(t imageTraits) bool {
		return t.stored != sample[0].stored || t.size != size && o.Version != 1
	})
	own := Shape{H: size.Y, W: size.X}
	if varied {
		var areas, aspects []float32
		for _, t := range sample {
			areas, aspects = append(areas, float32(t.size.X*t.size.Y)), append(aspects,
				float32(t.size.X)/float32(t.size.Y))
		}
		slices.Sort(areas)
		slices.Sort(aspects)
		const long = 2
		area, aspect := float64(areas[len(areas)/2]), 1.0
		if o.Version != 1 && (quantile(aspects, 0.1) >= long || quantile(aspects, 0.9) <= 1.0/long) {
			aspect = float64(quantile(aspects, 0.5))
		}
		own.H, own.W = int(math.Round(math.Sqrt(area/aspect))), int(math.Round(math.Sqrt(area*aspect)))
	}
	fitted := own.Within(side)
	if o.Version == 1 {
		fitted = shrunkVersion1(own, side)
	}
	if varied {
		s.note("the images vary in size and are resized to %dx%d", fitted.H, fitted.W)
	} else if fitted != own {
		s.note("the images are resized from %dx%d to %dx%d", own.H, own.W, fitted.H, fitted.W)
	}
	return fitted.H, fitted.W
}
