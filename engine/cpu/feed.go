package cpu

import (
	"math"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// feed samples each pick in float32, a band of rows at a time, and narrows that into the batch.
func (c *compiler) feed(s *plan.Feed) {
	out := c.grid(s.Y)
	band := min(out.h, ints.CeilDiv(taskValues/4, out.w*out.c))
	values, tables := c.private(4*band*out.w*out.c), c.private(4*(out.w+2*out.c))
	const leastTasks = 8
	bands := ints.CeilDiv(out.h, band)
	parts := min(bands, ints.CeilDiv(leastTasks, s.Y.N)) // of an image
	c.addPerImage("feed", parts, func(worker, i int) {
		n := i / parts
		from := c.sampler(&c.picks[n], out, floats(tables.Row(worker), out.w+2*out.c))
		first, end := share(bands, parts, i%parts)
		for top := first * band; top < end*band; top += band {
			rows := floats(values.Row(worker), min(band, out.h-top)*out.w*out.c)
			clear(rows)
			for y := range len(rows) / (out.w * out.c) {
				from.row(rows[y*out.w*out.c:][:out.w*out.c], top+y)
			}
			narrow(c.kernels, out.from(n, top, 0), rows)
		}
	})
}

// narrow stores any number of values as elements.
func narrow(k simd.Kernels, to simd.Rows, values []float32) {
	whole := len(values) &^ (k.ISA.Lanes() - 1)
	if whole > 0 {
		k.Narrow(&simd.Pack{From: simd.Rows{At: address(values)}, To: to, Rows: 1, Columns: whole})
	}
	for i := whole; i < len(values); i++ {
		k.Store(to.At, i, values[i])
	}
}

// A track gives one coordinate in the stored image for the example's pixel (y, x).
type track struct {
	start, perRow, perColumn float64
	size, stride             int // of the stored image along it, in pixels and in bytes
}

// newTrack converts one line of a warp, about the centre of h x w pixels, for a side that is side long in the example.
func newTrack(perRow, perColumn, shift float32, h, w, side, size, stride int) track {
	scale := float64(size) / float64(side)
	t := track{perRow: scale * float64(perRow), perColumn: scale * float64(perColumn), size: size, stride: stride}
	t.start = float64(size-1)/2 + scale*float64(shift) - t.perRow*float64(h-1)/2 - t.perColumn*float64(w-1)/2
	return t
}

// whole reports whether every place is a stored pixel.
func (t *track) whole() bool {
	return t.start == math.Floor(t.start) && t.perRow == math.Floor(t.perRow) && t.perColumn == math.Floor(t.perColumn)
}

// outside is an offset that stays negative when another is added to it.
const outside = -1 << 30

// offset returns where stored pixel i lies along the track.
func (t *track) offset(i int, reflect bool) int {
	switch {
	case uint(i) < uint(t.size):
		return i * t.stride
	case !reflect:
		return outside
	}
	period := max(2*t.size-2, 1)
	i = max(i, -i) % period
	return min(i, period-i) * t.stride
}

// A sampler makes the rows of one example.
type sampler struct {
	*engine.Pick
	pixels       []byte
	down, across track
	width, step  int       // of the example, in pixels; from pixel to pixel, in values
	scale, shift []float32 // take each channel from a byte to its value, less the brightness
	// If the example is only mirrored, turned and shifted by whole pixels, its rows follow
	// down alone, and columns holds the offsets along across.
	columns []int32
}

// sampler prepares a pick. It keeps its tables in scratch.
func (s *session) sampler(p *engine.Pick, out grid, scratch []float32) (from sampler) {
	stored := s.images.Shape
	from = sampler{
		Pick: p, pixels: s.images.Pixels[int(p.Index)*stored.Size():][:stored.Size()], width: out.w, step: out.c,
		down:   newTrack(1+p.YY, p.YX, p.DY, out.h, out.w, out.h, stored.H, stored.W*stored.C),
		across: newTrack(p.XY, 1+p.XX, p.DX, out.h, out.w, out.w, stored.W, stored.C),
		scale:  scratch[:stored.C], shift: scratch[out.c:][:stored.C],
	}
	for c := range stored.C {
		from.scale[c] = (1 + p.Contrast) / s.plan.Std[c]
		from.shift[c] = -s.plan.Mean[c] * from.scale[c]
	}
	if from.down.perColumn != 0 { // The two tracks are used alike, so a turned example swaps them.
		from.down, from.across = from.across, from.down
	}
	if from.down.perColumn == 0 && from.across.perRow == 0 && from.down.whole() && from.across.whole() {
		from.columns = slice[int32](address(scratch[2*out.c:]), out.w)
		for x := range from.columns {
			from.columns[x] = int32(from.across.offset(int(from.across.start+from.across.perColumn*float64(x)), p.Reflect))
		}
	}
	return from
}

// row writes the real channels of one row, which holds zeros.
func (s *sampler) row(to []float32, y int) {
	if s.columns != nil {
		s.copyRow(to, y)
	} else {
		s.interpolateRow(to, y)
	}
	if h := s.Hole; y >= int(h.Top) && y < int(h.Bottom) {
		left := min(max(int(h.Left), 0), s.width)
		right := min(max(int(h.Right), left), s.width)
		clear(to[left*s.step : right*s.step])
	}
}

func (s *sampler) copyRow(to []float32, y int) {
	row := s.down.offset(int(s.down.start+s.down.perRow*float64(y)), s.Reflect)
	pixels, step, brightness := s.pixels, s.step, s.Brightness
	if len(s.scale) == colours { // The usual case, a pixel at a time, is twice as fast.
		s.copyColourRow(to, row)
		return
	}
	for c, scale := range s.scale {
		shift := s.shift[c] + brightness
		for x, column := range s.columns {
			value := brightness
			if at := row + int(column); at >= 0 {
				value = float32(pixels[at+c])*scale + shift
			}
			to[x*step+c] = value
		}
	}
}

func (s *sampler) copyColourRow(to []float32, row int) {
	pixels, step, brightness := s.pixels, s.step, s.Brightness
	scaleR, scaleG, scaleB := s.scale[0], s.scale[1], s.scale[2]
	shiftR, shiftG, shiftB := s.shift[0]+brightness, s.shift[1]+brightness, s.shift[2]+brightness
	for x, column := range s.columns {
		out, at := (*[colours]float32)(to[x*step:]), row+int(column)
		if at < 0 {
			out[0], out[1], out[2] = brightness, brightness, brightness
			continue
		}
		in := (*[colours]byte)(pixels[at:])
		out[0], out[1], out[2] = float32(in[0])*scaleR+shiftR, float32(in[1])*scaleG+shiftG, float32(in[2])*scaleB+shiftB
	}
}

func (s *sampler) interpolateRow(to []float32, y int) {
	down, across, pixels := s.down, s.across, s.pixels
	for x := range s.width {
		u := down.start + down.perRow*float64(y) + down.perColumn*float64(x)
		v := across.start + across.perRow*float64(y) + across.perColumn*float64(x)
		floorU, floorV := math.Floor(u), math.Floor(v)
		i, j, farU, farV := int(floorU), int(floorV), float32(u-floorU), float32(v-floorV)
		w00, w01, w10, w11 := (1-farU)*(1-farV), (1-farU)*farV, farU*(1-farV), farU*farV
		u0, v0 := i*down.stride, j*across.stride
		u1, v1, cover := u0+down.stride, v0+across.stride, float32(1)
		if uint(i) >= uint(down.size-1) || uint(j) >= uint(across.size-1) { // at or past the border
			var inU, inV [2]float32
			u0, u1, inU = down.neighbours(i, farU, s.Reflect)
			v0, v1, inV = across.neighbours(j, farV, s.Reflect)
			w00, w01, w10, w11 = inU[0]*inV[0], inU[0]*inV[1], inU[1]*inV[0], inU[1]*inV[1]
			cover = w00 + w01 + w10 + w11
		}
		for c, scale := range s.scale {
			sum := w00*float32(pixels[u0+v0+c]) + w01*float32(pixels[u0+v1+c]) +
				w10*float32(pixels[u1+v0+c]) + w11*float32(pixels[u1+v1+c])
			to[x*s.step+c] = sum*scale + cover*s.shift[c] + s.Brightness
		}
	}
}

// neighbours returns the offsets of stored pixels i and i+1, and their weights at a place far of the way between them.
// One that lies outside has offset and weight 0.
func (t *track) neighbours(i int, far float32, reflect bool) (first, second int, weights [2]float32) {
	first, second = t.offset(i, reflect), t.offset(i+1, reflect)
	if first >= 0 {
		weights[0] = 1 - far
	}
	if second >= 0 {
		weights[1] = far
	}
	return max(first, 0), max(second, 0), weights
}
