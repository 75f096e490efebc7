package simd

import "unsafe"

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
	table, src, dst := t.wholeTable(), 0, 0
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

// wholeTable returns Table with the upper frequencies that Radix2 implies.
func (t *Transform) wholeTable() []float32 {
	table := unsafe.Slice(t.Table, 2*t.In*t.Out)
	if !t.Radix2 {
		return table
	}
	samples, frequencies, sampleStep, frequencyStep := t.In, t.Out, t.Out, 1
	if t.synthesis {
		samples, frequencies, sampleStep, frequencyStep = t.Out, t.In, 1, t.Out
	}
	whole := make([]float32, len(table))
	for i := range samples {
		sign := float32(1 - (samples-1-i)%2*2)
		for u := range t.pairs {
			lower := 2 * (i*sampleStep + u*frequencyStep)
			upper := 2 * (i*sampleStep + (frequencies-1-u)*frequencyStep)
			cos, sin := table[lower], table[lower+1]
			whole[upper], whole[upper+1] = sign*cos, -sign*sin
			if t.synthesis && lower == upper {
				cos, sin = cos+whole[upper], sin+whole[upper+1]
			}
			whole[lower], whole[lower+1] = cos, sin
		}
	}
	return whole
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
