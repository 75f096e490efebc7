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
	// Radix2 halves the work again, for an odd number of samples, at least 3, and an even period. There, frequency u
	// from the top has the cosines of u from the bottom, and its sines negated, but both are negated once more at samples
	// an odd distance from the middle. So the kernels sum the even and the odd samples apart, and read only the lower
	// frequencies of Table. In synthesis a middle frequency counts twice. Only AVX512 has the registers for it.
	Radix2 bool
	Next   Next

	tableRow   int
	synthesis  bool
	even, odd  samples
	pairs, top int // of frequencies; from the first to the last
}

// samples are those of one parity, counted from the middle. The others are distances to the first of them.
type samples struct{ count, low, mate, table int }

// splitSamples prepares the fields of the radix-2 kernels.
func (t *Transform) splitSamples(sampled, spectral Quads, count, frequencies, tableStep int) {
	for i, class := range [...]*samples{&t.even, &t.odd} {
		first := (count - 1 + i) % 2
		*class = samples{(count - first + 1) / 2, first * sampled.Step, sampled.Mate + first*sampled.MateStep,
			first * tableStep}
	}
	t.pairs, t.top = (frequencies+1)/2, (frequencies-1)*spectral.Step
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
func (k Kernels) AnalyseRows(t *Transform) { k.rowsPass(t, analyseRows) }

// AnalyseColumns maps those terms, mirrored, with each sine term the twin of its cosine term, to the
// complex numbers of frequencies (u, v) and, as mates, (u, -v). Twins are then the imaginary parts.
func (k Kernels) AnalyseColumns(t *Transform) { k.run(t.forKernel(t.Count), analyseColumns) }

// SynthesiseColumns is the transpose of AnalyseColumns.
func (k Kernels) SynthesiseColumns(t *Transform) { k.run(t.forKernel(t.Count), synthesiseColumns) }

// SynthesiseRows is the transpose of AnalyseRows.
func (k Kernels) SynthesiseRows(t *Transform) { k.rowsPass(t, synthesiseRows) }

type pass int

const (
	analyseRows pass = iota
	analyseColumns
	synthesiseColumns
	synthesiseRows
)

func (k Kernels) rowsPass(t *Transform, p pass) {
	if t.Count > 1 {
		k.run(t.forKernel(t.Count/2), p)
	}
	if t.Count%2 == 1 {
		k.run(t.lastRow(), p)
	}
}

func (k Kernels) run(t Transform, p pass) {
	t.synthesis = p >= synthesiseColumns
	if t.Radix2 && t.synthesis {
		t.splitSamples(t.To, t.From, t.Out, t.In, 8)
	} else if t.Radix2 {
		t.splitSamples(t.From, t.To, t.In, t.Out, t.tableRow)
	}
	switch p {
	case analyseRows:
		k.analyseRows(&t)
	case analyseColumns:
		k.analyseColumns(&t)
	case synthesiseColumns:
		k.synthesiseColumns(&t)
	case synthesiseRows:
		k.synthesiseRows(&t)
	}
}
