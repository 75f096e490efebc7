package simd

import "unsafe"

// Quads addresses a sequence of four vectors: a low one, its mate, and the twin of each.
type Quads struct {
	At             unsafe.Pointer
	Mate, Twin     int // from the first low vector to its mate, and from any vector to its twin
	Step, MateStep int // along the sequence
	Vector, Next   int // to the next vector of channels, and to the next sequence
}

// A Transform is one pass of a two-dimensional real Fourier transform, over Count sequences of
// Vectors vectors of channels. It maps In quads to Out quads: each low vector is a sum of low
// vectors weighted by cosines, and each mate a sum of mates weighted by sines.
//
// Samples are paired with their mirror images, which halves the work: the cosines need only
// their sums and the sines their differences. A middle sample is its own mate.
type Transform struct {
	From, To       Quads
	Add            unsafe.Pointer // for the syntheses: laid out like To.At; may be nil, or To.At
	Table          *float32       // (In, Out, cosine and sine)
	In, Out        int
	Count, Vectors int
	Stream         bool // for AnalyseColumns, as in Complex
	Next           Next
	tableRow       int
}

// forKernel returns t as the kernels want it, with the gap after a sequence's last vector for each Next.
func (t *Transform) forKernel(count int) Transform {
	u := *t
	u.Count, u.tableRow = count, 8*t.Out
	u.From.Next -= t.Vectors * t.From.Vector
	u.To.Next -= t.Vectors * t.To.Vector
	u.Next.pace(count*t.Vectors, t.In*t.Out)
	return u
}

// lastRow returns the pass over an odd last row, as its own twin.
func (t *Transform) lastRow() Transform {
	u, pairs := t.forKernel(1), t.Count/2
	u.From.At, u.To.At = unsafe.Add(t.From.At, pairs*t.From.Next), unsafe.Add(t.To.At, pairs*t.To.Next)
	u.Add, u.From.Twin, u.To.Twin, u.Next = Offset(t.Add, pairs*t.To.Next), 0, 0, Next{}
	return u
}

// AnalyseRows maps mirrored elements to float32 cosine and sine terms.
// A sequence is two rows, the second the twin of the first, and Count is of rows.
func (k Kernels) AnalyseRows(t *Transform) {
	if t.Count > 1 {
		u := t.forKernel(t.Count / 2)
		k.analyseRows(&u)
	}
	if t.Count%2 == 1 {
		u := t.lastRow()
		k.analyseRows(&u)
	}
}

// AnalyseColumns maps those terms, mirrored, with each sine term the twin of its cosine term, to the
// complex numbers of frequencies (u, v) and, as mates, (u, -v). Twins are then the imaginary parts.
func (k Kernels) AnalyseColumns(t *Transform) {
	u := t.forKernel(t.Count)
	k.analyseColumns(&u)
}

// SynthesiseColumns is the transpose of AnalyseColumns.
func (k Kernels) SynthesiseColumns(t *Transform) {
	u := t.forKernel(t.Count)
	k.synthesiseColumns(&u)
}

// SynthesiseRows is the transpose of AnalyseRows.
func (k Kernels) SynthesiseRows(t *Transform) {
	if t.Count > 1 {
		u := t.forKernel(t.Count / 2)
		k.synthesiseRows(&u)
	}
	if t.Count%2 == 1 {
		u := t.lastRow()
		k.synthesiseRows(&u)
	}
}

// A form is how the quads at one end of a pass are stored.
type form int

const (
	terms    form = iota // as they are
	mirrored             // as their sum and difference
	spectrum
)

func (k Kernels) analyseRowsGo(t *Transform)       { t.pass(k, mirrored, k.Float(), terms) }
func (k Kernels) analyseColumnsGo(t *Transform)    { t.pass(k.Float(), mirrored, k, spectrum) }
func (k Kernels) synthesiseColumnsGo(t *Transform) { t.pass(k, spectrum, k.Float(), mirrored) }
func (k Kernels) synthesiseRowsGo(t *Transform)    { t.pass(k.Float(), terms, k, mirrored) }

// A quad is one channel's low value, its mate, and their twins.
type quad [4]float32

func (t *Transform) pass(reader Kernels, from form, writer Kernels, to form) {
	const chunk = 16
	table, src, dst := unsafe.Slice(t.Table, 2*t.In*t.Out), 0, 0
	for range t.Count {
		for range t.Vectors {
			for c := range reader.ISA.Lanes() {
				for first := 0; first < t.Out; first += chunk {
					var all [chunk]quad
					sums := all[:min(chunk, t.Out-first)]
					for i := range t.In {
						q, weights := reader.read(from, t.From.cells(src, i), c), table[2*(i*t.Out+first):]
						for o := range sums {
							cos, sin, s := weights[2*o], weights[2*o+1], &sums[o]
							s[0], s[1], s[2], s[3] = s[0]+cos*q[0], s[1]+sin*q[1], s[2]+cos*q[2], s[3]+sin*q[3]
						}
					}
					for o, q := range sums {
						writer.write(to, t.To.cells(dst, first+o), t.Add, c, q)
					}
				}
			}
			src, dst = src+t.From.Vector, dst+t.To.Vector
		}
		src, dst = src+t.From.Next, dst+t.To.Next
	}
}

// cells is where a quad lies.
type cells struct {
	base    unsafe.Pointer
	offsets [4]int
	twin    int
}

func (q *Quads) cells(start, i int) cells {
	low, mate := start+i*q.Step, start+q.Mate+i*q.MateStep
	return cells{q.At, [4]int{low, mate, low + q.Twin, mate + q.Twin}, q.Twin}
}

func (c *cells) at(i int) unsafe.Pointer { return unsafe.Add(c.base, c.offsets[i]) }

func (q quad) butterflies() quad { return quad{q[0] + q[1], q[0] - q[1], q[2] + q[3], q[2] - q[3]} }

func (k Kernels) read(f form, from cells, c int) (q quad) {
	if f == spectrum {
		re, im := k.loadComplex(from.at(0), from.twin, c)
		mateRe, mateIm := k.loadComplex(from.at(1), from.twin, c)
		return quad{re + mateRe, im - mateIm, im + mateIm, mateRe - re}
	}
	for i := range q {
		q[i] = k.Load(from.at(i), c)
	}
	if f == mirrored {
		return q.butterflies()
	}
	return q
}

func (k Kernels) write(f form, to cells, add unsafe.Pointer, c int, q quad) {
	if f == spectrum {
		k.storeComplex(to.at(0), to.twin, c, q[0]-q[3], q[2]+q[1])
		k.storeComplex(to.at(1), to.twin, c, q[0]+q[3], q[2]-q[1])
		return
	}
	if f == mirrored {
		q = q.butterflies()
		for i := 0; add != nil && i < len(q); i++ {
			q[i] += k.Load(unsafe.Add(add, to.offsets[i]), c)
		}
	}
	for i, v := range q {
		k.Store(to.at(i), c, v)
	}
}
