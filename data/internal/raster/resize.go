package raster

import (
	"image"
	"math"
	"unsafe"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A scan gives a picture row by row, so that a large one is never held as float32.
type scan struct {
	h, w, c int
	row     func(y int) []float32 // valid until the next call
	depth   Depth
	alpha   Alpha
}

// A filter gives the weight of a stored pixel at some distance from a place, both in stored pixels.
// One new pixel covers step stored ones.
type filter func(distance, step float64) float64

// bilinear widens with the step, so that it does not alias.
func bilinear(distance, step float64) float64 { return 1 - distance/max(step, 1) }

// box averages what a new pixel covers.
func box(distance, step float64) float64 { return min(step/2+0.5-distance, 1) }

// A tap is the weights of the stored pixels, from the first, that make one new pixel.
type tap struct {
	first   int
	weights []float32
}

// taps spreads n new pixels over the first extent of some stored ones.
func taps(n int, extent float64, stored int, weigh filter) []tap {
	step := extent / float64(n)
	reach := max(step, 1)
	all, weights := make([]tap, n), make([]float32, 0, n*(2*int(reach)+3))
	for i := range all {
		centre, start, sum := (float64(i)+0.5)*step-0.5, len(weights), float32(0)
		for j := max(int(centre-reach), 0); j <= min(int(centre+reach), stored-1); j++ {
			if w := float32(weigh(math.Abs(float64(j)-centre), step)); w > 0 {
				weights, sum = append(weights, w), sum+w
				all[i].first = j + 1 - (len(weights) - start)
			}
		}
		all[i].weights = weights[start:]
		for j := range all[i].weights {
			all[i].weights[j] /= sum
		}
	}
	return all
}

// resample filters the picture down its columns and then along its rows.
func (s scan) resample(down, across []tap) []float32 {
	out, line := make([]float32, len(down)*len(across)*s.c), make([]float32, s.w*s.c)
	for y, t := range down {
		clear(line)
		for i, w := range t.weights {
			gonum.Implementation{}.Saxpy(len(line), w, s.row(t.first+i), 1, line, 1)
		}
		resampleRow(out[y*len(across)*s.c:], line, across, s.c)
	}
	return out
}

func resampleRow(dst, line []float32, across []tap, channels int) {
	switch channels {
	case 1:
		resampleGrey(dst, line, across)
	case 3:
		resampleRGB(dst, line, across)
	default:
		for x, t := range across {
			for c := range channels {
				var sum float32
				for i, w := range t.weights {
					sum += w * line[(t.first+i)*channels+c]
				}
				dst[x*channels+c] = sum
			}
		}
	}
}

func resampleGrey(dst, line []float32, across []tap) {
	dst = dst[:len(across)]
	for x, t := range across {
		var sum float32
		for i, v := range line[t.first:][:len(t.weights)] {
			sum += t.weights[i] * v
		}
		dst[x] = sum
	}
}

// resampleRGB takes three sums at once, which takes little longer than one.
func resampleRGB(dst, line []float32, across []tap) {
	from, to := rgbPixels(line), rgbPixels(dst)[:len(across)]
	for x, t := range across {
		var r, g, b float32
		window := from[t.first:][:len(t.weights)]
		for i, w := range t.weights {
			p := &window[i]
			r, g, b = r+w*p[0], g+w*p[1], b+w*p[2]
		}
		to[x] = [3]float32{r, g, b}
	}
}

// rgbPixels views values in threes, so that a loop over them needs no bounds checks.
func rgbPixels(values []float32) [][3]float32 {
	return unsafe.Slice((*[3]float32)(values), len(values)/3)
}

// resize returns the whole picture at a size.
func (s scan) resize(h, w int, weigh filter) []float32 {
	if h != s.h || w != s.w {
		return s.resample(taps(h, float64(s.h), s.h, weigh), taps(w, float64(s.w), s.w, weigh))
	}
	values := make([]float32, 0, h*w*s.c)
	for y := range h {
		values = append(values, s.row(y)...)
	}
	return values
}

// Resize returns the values stretched to a size by an antialiased bilinear filter, as Pillow's is.
// At the raster's own size they are its Values, not a copy.
func (r *Raster) Resize(h, w int) []float32 {
	if h == r.H && w == r.W {
		return r.Values
	}
	return scan{h: r.H, w: r.W, c: r.C, row: rowsOf(r.Values, r.W*r.C)}.resize(h, w, bilinear)
}

func rowsOf[T any](values []T, length int) func(y int) []T {
	return func(y int) []T { return values[y*length:][:length] }
}

// reduced returns a size divided by the largest whole number that leaves it the area of a square
// of this side, and half that side each way. A side of 0 leaves it alone.
func reduced(h, w, side int) (int, int) {
	if side == 0 {
		return h, w
	}
	factor := max(min(int(math.Sqrt(float64(h*w)))/side, 2*min(h, w)/side), 1)
	return ints.CeilDiv(h, factor), ints.CeilDiv(w, factor)
}

// raster collects the rows, reduced towards a side.
func (s scan) raster(side int) *Raster {
	r := &Raster{C: s.c, Depth: s.depth, Alpha: s.alpha, Full: image.Pt(s.w, s.h)}
	r.H, r.W = reduced(s.h, s.w, side)
	if r.Reduced() && r.Alpha == Straight { // or hidden colours would bleed
		straight := s.row
		opaque := map[Depth]float32{Bits8: math.MaxUint8, Bits16: math.MaxUint16}[s.depth]
		r.Alpha, s.row = Premultiplied, func(y int) []float32 {
			row := straight(y)
			premultiply(row, s.c, opaque)
			return row
		}
	}
	r.Values = s.resize(r.H, r.W, box)
	if r.Reduced() && r.Depth == Bits8 {
		for i, v := range r.Values {
			r.Values[i] = float32(toByte(v))
		}
	}
	return r
}
