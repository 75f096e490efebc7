package cpu

import (
	"math"
	"unsafe"

	"github.com/nasgpu/nasgpu/internal/ints"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// termBytes bounds what a tile holds between its two passes, to stay in the second-level cache.
const termBytes = 320 << 10

// A transform takes maps to their spectra, or back, a tile and a block of channels at a time.
//
// Its frequencies are the odd multiples of pi/period. Those come in conjugate pairs, so a
// real tile needs half as many complex numbers as a period has cells. Positions count from a
// tile's centre, which its input, output and kernel share.
type transform struct {
	*compiler
	format       simd.Kernels // of the maps
	maps, addend grid
	spectrum     spectrum
	y, x         axis

	h, w           int // of a tile with its halo
	yTable, xTable []float32
	block          int       // channels
	terms, staging simd.Rows // private memory: between the passes, and for a tile that crosses the map's edge
}

// table returns the weights of one axis's pass: (sample, frequency) for analysis, (frequency, sample) for synthesis.
func table(samples, period int, synthesis, radix2 bool) []float32 {
	pairs, frequencies := (samples+1)/2, (period+1)/2
	weights := make([]float32, 2*pairs*frequencies)
	for i := range pairs {
		for u := range frequencies {
			sin, cos := math.Sincos(math.Pi * float64((2*u+1)*(samples-1-2*i)) / float64(2*period))
			at, scale := i*frequencies+u, 1.0
			if synthesis {
				at, scale = u*pairs+i, math.Sqrt2/float64(period)
				if radix2 && 2*u+1 == frequencies { // the middle frequency is added to itself
					scale /= 2
				}
			} else if 2*i+1 == samples { // the middle sample is added to itself
				scale = 0.5
			}
			weights[2*at], weights[2*at+1] = float32(scale*cos), float32(scale*sin)
		}
	}
	return weights
}

// radix2 reports whether a pass can halve its work, as simd.Transform describes, and is long enough to gain.
func radix2(k simd.Kernels, samples, period int) bool {
	return k.ISA == simd.AVX512 && samples%2 == 1 && period%2 == 0 && samples >= 7
}

// setUp makes the tables and takes private memory. It returns how many blocks of channels there are.
func (t *transform) setUp(synthesis bool) (blocks int) {
	t.h, t.w = t.y.window(true), t.x.window(true)
	if t.arena != nil {
		t.yTable = table(t.h, t.y.period, synthesis, radix2(t.kernels, t.h, t.y.period))
		t.xTable = table(t.w, t.x.period, synthesis, radix2(t.kernels, t.w, t.x.period))
	}
	lanes := t.kernels.ISA.Lanes()
	vectors, vectorBytes := t.maps.c/lanes, t.x.frequencies()*t.termRow()
	blocks = ints.CeilDiv(vectors, max(1, termBytes/vectorBytes))
	t.block = ints.CeilDiv(vectors, blocks) * lanes
	t.terms = t.private(t.block / lanes * vectorBytes)
	if t.y.tiles*t.x.tiles > 1 {
		t.staging = t.private(t.h * t.w * t.block * t.format.ElementBytes())
	}
	return ints.CeilDiv(t.maps.c, t.block)
}

// termRow is the size of one vector's terms at one frequency of the first pass: (row, cosine and sine), and a gap.
func (t *transform) termRow() int { return (2*t.h + 1) * 4 * t.kernels.ISA.Lanes() }

// A tile is one task's piece of a map.
type tile struct {
	index, image, top, left int // its corner may lie outside the map
	channel, channels       int
	terms                   unsafe.Pointer
	staging                 grid
}

func (t *transform) tile(worker, index, block int) tile {
	tiles := t.y.tiles * t.x.tiles
	in := index % tiles
	p := tile{index: index, image: index / tiles, terms: t.terms.Row(worker)}
	p.top, p.left = in/t.x.tiles*t.y.tile-t.y.halo, in%t.x.tiles*t.x.tile-t.x.halo
	p.channel, p.channels = piece(t.maps.c, t.block, block)
	if p.top < 0 || p.left < 0 || p.top+t.h > t.maps.h || p.left+t.w > t.maps.w {
		pixel := p.channels * t.format.ElementBytes()
		p.staging = grid{at: t.staging.Row(worker), row: t.w * pixel, pixel: pixel}
	}
	return p
}

// window returns the part of g that starts at a tile's corner, or as near to it as lies inside.
func (t *transform) window(g grid, p *tile) grid {
	g.at = simd.Offset(g.cell(p.image, max(0, p.top), max(0, p.left)), p.channel*t.format.ElementBytes())
	g.relay = nil // The image has been found.
	return g
}

// inside returns the part of a tile's staging memory that lies inside the map.
func (t *transform) inside(p *tile) grid {
	g := p.staging
	g.at = g.cell(0, max(0, -p.top), max(0, -p.left))
	g.h, g.w = min(t.maps.h, p.top+t.h)-max(0, p.top), min(t.maps.w, p.left+t.w)-max(0, p.left)
	return g
}

// prefetch returns one half of a tile's part of g.
func (t *transform) prefetch(g grid, p *tile, half int) simd.Region {
	if g.relay.active() {
		return simd.Region{}
	}
	g = t.window(g, p)
	if t.x.tiles > 1 {
		first, end := share(t.h, 2, half)
		return simd.Rows{At: g.at, Stride: g.row}.Prefetch(first, end-first, t.w*g.pixel)
	}
	first, end := share(t.h*t.w, 2, half)
	return g.from(0, 0, 0).Prefetch(first, end-first, p.channels*t.format.ElementBytes())
}

func (t *transform) copy(to, from, add grid, h, w, channels int) {
	for y := range h {
		if add.at == nil && from.pixel == to.pixel {
			copy(slice[byte](to.cell(0, y, 0), w*to.pixel), slice[byte](from.cell(0, y, 0), w*to.pixel))
			continue
		}
		t.format.Pointwise(&simd.Pointwise{X: from.from(0, y, 0), Y: to.from(0, y, 0),
			Add: add.from(0, y, 0), Rows: w, Channels: channels})
	}
}

// passes returns the analysis of a tile whose samples are in g. The synthesis is the same backwards.
func (t *transform) passes(p *tile, g grid) (rows, columns simd.Transform) {
	lanes, s := t.kernels.ISA.Lanes(), t.spectrum
	v, row := 4*lanes, t.termRow()
	plane := t.x.frequencies() * row
	rows = simd.Transform{
		From: simd.Quads{At: g.at, Mate: (t.w - 1) * g.pixel, Twin: g.row, Step: g.pixel,
			MateStep: -g.pixel, Vector: lanes * t.format.ElementBytes(), Next: 2 * g.row},
		To:     simd.Quads{At: p.terms, Mate: v, Twin: 2 * v, Step: row, MateStep: row, Vector: plane, Next: 4 * v},
		Radix2: radix2(t.kernels, t.w, t.x.period),
		Table:  &t.xTable[0], In: (t.w + 1) / 2, Out: t.x.frequencies(), Count: t.h, Vectors: p.channels / lanes,
	}
	columns = simd.Transform{
		From: simd.Quads{At: p.terms, Mate: (t.h - 1) * 2 * v, Twin: v, Step: 2 * v,
			MateStep: -2 * v, Vector: plane, Next: row},
		To: simd.Quads{
			At: unsafe.Add(s.at, p.index*s.row+4*p.channel), Mate: s.frequency, Twin: s.imag,
			Step: 2 * s.frequency, MateStep: 2 * s.frequency, Vector: v, Next: 2 * t.y.frequencies() * s.frequency,
		},
		Radix2: radix2(t.kernels, t.h, t.y.period),
		Table:  &t.yTable[0], In: (t.h + 1) / 2, Out: t.y.frequencies(), Count: t.x.frequencies(),
		Vectors: rows.Vectors, Stream: s.stream,
	}
	return rows, columns
}

// analysis returns how many tasks each map takes, and their function.
func (t *transform) analysis() (int, task) {
	blocks := t.setUp(false)
	return t.y.tiles * t.x.tiles * blocks, func(worker, i int) {
		p := t.tile(worker, i/blocks, i%blocks)
		g := t.window(t.maps, &p)
		if p.staging.at != nil {
			inside := t.inside(&p)
			zero(p.staging.at, t.h*p.staging.row)
			t.copy(inside, g, grid{}, inside.h, inside.w, p.channels)
			g = p.staging
		}
		rows, columns := t.passes(&p, g)
		next := t.tile(worker, (i+1)/blocks, (i+1)%blocks)
		rows.Next[0], columns.Next[0] = t.prefetch(t.maps, &next, 0), t.prefetch(t.maps, &next, 1)
		t.format.AnalyseRows(&rows)
		t.kernels.AnalyseColumns(&columns)
	}
}

// synthesis adds tiles up where their halos overlap, so then one task does all of an image's.
func (t *transform) synthesis(after *epilogue) (int, task) {
	blocks, together, add := t.setUp(true), 1, t.addend
	if t.y.halo+t.x.halo > 0 {
		together, add = t.y.tiles*t.x.tiles, t.maps
	}
	return t.y.tiles * t.x.tiles / together * blocks, func(worker, i int) {
		for j := range together {
			p := t.tile(worker, i/blocks*together+j, i%blocks)
			next := t.tile(worker, (i+1)/blocks*together, (i+1)%blocks)
			if j+1 < together {
				next = t.tile(worker, p.index+1, i%blocks)
			}
			to, addend := t.window(t.maps, &p), t.window(t.addend, &p)
			if j == 0 && together > 1 {
				fill(t.format, to.from(0, 0, 0), addend.from(0, 0, 0), to.h*to.w, p.channels)
			}
			if p.staging.at == nil {
				t.synthesise(&p, &next, to, t.window(add, &p).at)
			} else {
				t.synthesise(&p, &next, p.staging, nil)
				inside := t.inside(&p)
				t.copy(to, inside, t.window(add, &p), inside.h, inside.w, p.channels)
			}
			if j == together-1 {
				t.finish(&p, together == t.y.tiles*t.x.tiles, after)
			}
		}
	}
}

// finish applies an epilogue to a tile's channels, in the tile or in its whole image.
func (t *transform) finish(p *tile, wholeImage bool, after *epilogue) {
	first, width := p.image*t.maps.h*t.maps.w, t.maps.w
	if wholeImage {
		after.apply(patch{first, t.maps.h * width, p.channel, p.channels})
		return
	}
	for y := p.top; y < min(p.top+t.h, t.maps.h); y++ {
		after.apply(patch{first + y*width + p.left, min(t.w, width-p.left), p.channel, p.channels})
	}
}

func (t *transform) synthesise(p, next *tile, to grid, add unsafe.Pointer) {
	rows, columns := t.passes(p, to)
	s, frequencies := t.spectrum, 2*t.y.frequencies()*t.x.frequencies()
	source := simd.Rows{At: unsafe.Add(s.at, next.index*s.row+4*next.channel), Stride: s.frequency}
	early := frequencies * t.y.period / (t.y.period + t.w) // in proportion to the first pass's work
	bytes := 4 * next.channels
	if !t.kernels.BF16 {
		bytes += s.imag
	}
	columns.Next = simd.Next{source.Prefetch(0, early, bytes), t.prefetch(t.maps, next, 0), t.prefetch(t.addend, next, 0)}
	rows.Next = simd.Next{source.Prefetch(early, frequencies-early, bytes),
		t.prefetch(t.maps, next, 1), t.prefetch(t.addend, next, 1)}
	columns.From, columns.To, columns.In, columns.Out = columns.To, columns.From, columns.Out, columns.In
	t.kernels.SynthesiseColumns(&columns)
	rows.From, rows.To, rows.In, rows.Out, rows.Add = rows.To, rows.From, rows.Out, rows.In, add
	t.format.SynthesiseRows(&rows)
}
