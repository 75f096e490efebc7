package raster

import (
	"image"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A signalRange says how luma and chroma samples are stretched to 0 to 255.
type signalRange struct{ black, luma, chroma float32 }

var (
	jpegRange  = signalRange{0, 1, 1}
	videoRange = signalRange{16, 255.0 / 219, 255.0 / 224} // WebP's, though its decoder presents it as JPEG's
)

// chromaCell is the pixels that share a chroma sample.
var chromaCell = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2},
	image.YCbCrSubsampleRatio440: {1, 2}, image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
}

// A chroma holds Cb in its low 16 bits and Cr in its high ones, so that one product weighs both.
type chroma uint32

func newChroma(cb, cr byte) chroma { return chroma(cb) | chroma(cr)<<16 }

// fromYCbCr interpolates the chroma planes as libjpeg and libwebp do; package image would repeat their samples.
// A large picture's planes are reduced first, which spares converting most of its pixels.
func fromYCbCr(m *image.YCbCr, opacity *image.Gray, signal signalRange, side int) *Raster {
	full := m.Rect.Size()
	r := &Raster{C: 3, Full: full}
	r.H, r.W = reduced(full.Y, full.X, side)
	luma := scanPlane(full, m.Y, m.YStride)
	lumaRow, chromaRow := luma.row, upsampleChroma(m)
	if r.Reduced() {
		lumaRow, chromaRow = rowsOf(luma.resize(r.H, r.W, box), r.W), reduceChroma(m, r.H, r.W)
	}
	r.Values = make([]float32, r.H*r.W*3)
	for y := range r.H {
		signal.toRGB(rgbPixels(r.Values[y*r.W*3:]), lumaRow(y), chromaRow(y))
	}
	if opacity != nil {
		r.addOpacity(scanImage(opacity).resize(r.H, r.W, box))
	}
	return r
}

func scanPlane(size image.Point, samples []byte, stride int) scan {
	return scanPixels(size, stripes(samples, stride), 1, Bits8, NoAlpha)
}

// chromaSize returns the pixels that share a chroma sample, and the size of a chroma plane.
func chromaSize(m *image.YCbCr) (cell, stored image.Point) {
	cell = chromaCell[m.SubsampleRatio]
	return cell, image.Pt(ints.CeilDiv(m.Rect.Dx(), cell.X), ints.CeilDiv(m.Rect.Dy(), cell.Y))
}

// eighths is the whole of a chromaTap's weight. Cells of 1, 2 or 4 pixels need no finer ones.
const eighths = 8

// A chromaTap places a pixel between two chroma samples.
type chromaTap struct {
	before, after int
	weight        chroma // of the sample after, in eighths
}

// chromaTaps places n pixels among samples that each serve a cell of them. Beyond the ends, those samples repeat.
func chromaTaps(n, cell, samples int) []chromaTap {
	all, step := make([]chromaTap, n), eighths/cell
	for i := range all {
		place := i*step + (step+eighths)/2 // in eighths, from a sample before the first
		all[i] = chromaTap{max(place/eighths-1, 0), min(place/eighths, samples-1), chroma(place % eighths)}
	}
	return all
}

func (t chromaTap) blend(before, after chroma) chroma {
	return (eighths-t.weight)*before + t.weight*after
}

// upsampleChroma returns the chroma of each row of pixels, interpolated bilinearly. A row is valid until the next.
func upsampleChroma(m *image.YCbCr) func(y int) []chroma {
	cell, stored := chromaSize(m)
	down, across := chromaTaps(m.Rect.Dy(), cell.Y, stored.Y), chromaTaps(m.Rect.Dx(), cell.X, stored.X)
	line, row := make([]chroma, stored.X), make([]chroma, len(across))
	return func(y int) []chroma {
		blendRows(line, m, down[y])
		blendColumns(row, line, across)
		return row
	}
}

func blendRows(line []chroma, m *image.YCbCr, t chromaTap) {
	cbAbove, crAbove := m.Cb[t.before*m.CStride:][:len(line)], m.Cr[t.before*m.CStride:][:len(line)]
	cbBelow, crBelow := m.Cb[t.after*m.CStride:][:len(line)], m.Cr[t.after*m.CStride:][:len(line)]
	for x := range line {
		line[x] = t.blend(newChroma(cbAbove[x], crAbove[x]), newChroma(cbBelow[x], crBelow[x]))
	}
}

// blendColumns also rounds away the weights of both blends.
func blendColumns(row, line []chroma, across []chromaTap) {
	const whole = eighths * eighths
	for x, t := range across[:len(row)] {
		sum := t.blend(line[t.before], line[t.after]) + newChroma(whole/2, whole/2)
		row[x] = sum / whole & newChroma(255, 255)
	}
}

// reduceChroma returns the chroma of each row of a picture that is reduced to h x w.
func reduceChroma(m *image.YCbCr, h, w int) func(y int) []chroma {
	cell, stored := chromaSize(m)
	down := taps(h, float64(m.Rect.Dy())/float64(cell.Y), stored.Y, box)
	across := taps(w, float64(m.Rect.Dx())/float64(cell.X), stored.X, box)
	cb := scanPlane(stored, m.Cb, m.CStride).resample(down, across)
	cr := scanPlane(stored, m.Cr, m.CStride).resample(down, across)
	all := make([]chroma, h*w)
	for i := range all {
		all[i] = newChroma(toByte(cb[i]), toByte(cr[i]))
	}
	return rowsOf(all, w)
}

// toRGB converts a row by ITU-R BT.601.
func (s signalRange) toRGB(dst [][3]float32, luma []float32, chromas []chroma) {
	dst, chromas = dst[:len(luma)], chromas[:len(luma)]
	for x, y := range luma {
		y = (y - s.black) * s.luma
		cb := (byteValue[byte(chromas[x])] - 128) * s.chroma
		cr := (byteValue[byte(chromas[x]>>16)] - 128) * s.chroma
		p := &dst[x]
		p[0], p[1], p[2] = level(y+1.402*cr), level(y-0.344136*cb-0.714136*cr), level(y+1.772*cb)
	}
}

// level rounds a moderate number to the nearest of 0 to 255, without a branch.
func level(v float32) float32 { return byteValue[byte(min(max(int32(v+0.5), 0), 255))] }

// addOpacity gives an 8-bit RGB raster a fourth channel.
func (r *Raster) addOpacity(opacity []float32) {
	values := make([]float32, 0, 4*len(opacity))
	for i, p := range rgbPixels(r.Values) {
		values = append(values, p[0], p[1], p[2], level(opacity[i]))
	}
	r.C, r.Alpha, r.Values = 4, Straight, values
}
