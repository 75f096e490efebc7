package near

import "math"

// Side is the height and width of the thumbnails that are compared.
const Side = 16

// A thumbnail is folded about both its middles into four parts: even or odd down, and even or odd across.
// Mirroring it only negates some parts, so four sums of products compare it in four orientations.
// A part holds a quarter of the brightness, and then of two colour differences at half the resolution.
const (
	parts      = 4
	lumaSide   = Side / 2
	chromaSide = Side / 4
	lumaLen    = lumaSide * lumaSide
	chromaLen  = chromaSide * chromaSide
	partLen    = lumaLen + 2*chromaLen
)

// A Sketch is a thumbnail without its brightness and contrast.
type Sketch struct {
	parts  [parts][partLen]int8
	length float32 // 0 for a flat picture
}

// NewSketch takes Side x Side pixels with any number of channels.
func NewSketch(thumbnail []float32) (s Sketch) {
	channels := len(thumbnail) / (Side * Side)
	var luma [Side * Side]float32
	var chroma [2][Side * Side / 4]float32
	for i := range luma {
		pixel := thumbnail[i*channels:][:channels]
		for _, v := range pixel {
			luma[i] += v
		}
		luma[i] /= float32(channels)
		cell := i/Side/2*(Side/2) + i%Side/2
		chroma[0][cell] += (pixel[0] - luma[i]) / 2
		chroma[1][cell] += (pixel[channels-1] - luma[i]) / 2
	}
	var folded [parts][partLen]float32
	level := fold(&folded, 0, luma[:], Side)
	fold(&folded, lumaLen, chroma[0][:], Side/2)
	fold(&folded, lumaLen+chromaLen, chroma[1][:], Side/2)
	var largest float32
	for p := range folded {
		for _, v := range &folded[p] {
			if v = abs(v); v > largest {
				largest = v
			}
		}
	}
	const rounding = 1e-5 // of the level; resizing leaves so much on a flat picture
	if largest <= rounding*abs(level) {
		return s
	}
	factor := math.MaxInt8 / float64(largest)
	for p := range folded {
		for i, v := range &folded[p] {
			s.parts[p][i] = int8(math.RoundToEven(float64(v) * factor))
		}
	}
	own := s.products(&s)
	s.length = float32(math.Sqrt(float64(own[0] + own[1] + own[2] + own[3])))
	return s
}

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }

// fold writes a square plane, less its mean, into each part from an offset. It returns the mean.
func fold(folded *[parts][partLen]float32, offset int, plane []float32, side int) (mean float32) {
	for _, v := range plane {
		mean += v
	}
	mean /= float32(len(plane))
	for y := range side / 2 {
		upper, lower := plane[y*side:], plane[(side-1-y)*side:]
		for x := range side / 2 {
			a, b, c, d := upper[x]-mean, upper[side-1-x]-mean, lower[x]-mean, lower[side-1-x]-mean
			at := offset + y*side/2 + x
			folded[0][at], folded[1][at], folded[2][at], folded[3][at] = a+b+c+d, a-b+c-d, a+b-c-d, a-b-c+d
		}
	}
	return mean
}

func (s *Sketch) products(other *Sketch) (sums [parts]int32) {
	var s0, s1, s2, s3 int32
	for i := range partLen {
		s0 += int32(s.parts[0][i]) * int32(other.parts[0][i])
		s1 += int32(s.parts[1][i]) * int32(other.parts[1][i])
		s2 += int32(s.parts[2][i]) * int32(other.parts[2][i])
		s3 += int32(s.parts[3][i]) * int32(other.parts[3][i])
	}
	return [parts]int32{s0, s1, s2, s3}
}

// transposed returns the sketch of the picture with its rows for columns.
func (s *Sketch) transposed() (t Sketch) {
	for p, from := range [parts]int{0, 2, 1, 3} {
		for _, plane := range [...]struct{ at, side int }{{0, lumaSide}, {lumaLen, chromaSide},
			{lumaLen + chromaLen, chromaSide}} {
			for y := range plane.side {
				for x := range plane.side {
					t.parts[p][plane.at+y*plane.side+x] = s.parts[from][plane.at+x*plane.side+y]
				}
			}
		}
	}
	t.length = s.length
	return t
}

// distance returns one less the correlation of two pictures, with one mirrored in the way that suits best.
func (s *Sketch) distance(other *Sketch) float32 {
	p := s.products(other)
	best := max(p[0]+p[1]+p[2]+p[3], p[0]-p[1]+p[2]-p[3], p[0]+p[1]-p[2]-p[3], p[0]-p[1]-p[2]+p[3])
	return 1 - float32(best)/(s.length*other.length)
}

// A key is a few numbers that no mirror or quarter turn changes, and that lie close for close pictures.
type key [parts * keyPart]float32

const keyPart = 6 // four blocks of brightness, and the two colours

func (s *Sketch) key() (k key) {
	var blocks [parts][keyPart]int32
	for p := range blocks {
		for i, v := range s.parts[p][:lumaLen] {
			blocks[p][i/(lumaLen/2)*2+i%lumaSide/(lumaSide/2)] += int32(v)
		}
		for i, v := range s.parts[p][lumaLen:] {
			blocks[p][4+i/chromaLen] += int32(v)
		}
	}
	for p, otherPart := range [parts]int{0, 2, 1, 3} {
		for i, otherBlock := range [keyPart]int{0, 2, 1, 3, 4, 5} {
			// A turn swaps this block with the other, so one keeps the larger and one the smaller.
			own, other := abs(float32(blocks[p][i])), abs(float32(blocks[otherPart][otherBlock]))
			if p*keyPart+i < otherPart*keyPart+otherBlock {
				k[p*keyPart+i] = max(own, other) / s.length
			} else {
				k[p*keyPart+i] = min(own, other) / s.length
			}
		}
	}
	return k
}

func (k *key) distance(other *key) float32 {
	var even, odd float32
	for i := 0; i < len(k); i += 2 {
		a, b := k[i]-other[i], k[i+1]-other[i+1]
		even, odd = even+float32(a*a), odd+float32(b*b) // The conversions forbid fusing, so all machines agree.
	}
	return even + odd
}
