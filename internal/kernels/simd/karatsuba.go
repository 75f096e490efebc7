package simd

import (
	"unsafe"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A Karatsuba is a Complex of bfloat16 that takes three real products in place of four:
//
//	(a + ib)(c - id) = ac + bd + i((a+b)(c-d) - ac + bd)
//
// Both operands are first split into three planes, which pays unless the matrices are thin. Each word of a plane
// pairs depth k with depth k + K/2, so K is even. A's rows or columns are contiguous, and a multiple of 16 long.
type Karatsuba struct {
	Complex
	// Adjoint says that B is stored as its conjugate transpose, with BStep between those rows.
	Adjoint bool
	Work    unsafe.Pointer // of KaratsubaBytes
}

const (
	panelColumns = 32 // of B, split at a time
	stripRows    = 16 // of a transposed A, split at a time
	stagedDepth  = 32 // of an adjoint B, transposed at a time from each half
	stagingBytes = 4 * 2 * stagedDepth * panelColumns
	blockBytes   = 192 << 10 // of A's planes, which stay in the second-level cache while B's go by
)

// planeBytes returns the size of the three planes of n complex numbers.
func planeBytes(n int) int { return 3 * 2 * n }

// blockRows returns how many rows of A are split at a time.
func blockRows(m, depth int) int {
	return min(m, max(1, blockBytes/planeBytes(depth*stripRows))*stripRows)
}

// KaratsubaBytes returns the working memory of a product of at most m rows.
func KaratsubaBytes(m, n, depth int) int {
	if blockRows(m, depth) == m {
		n = panelColumns
	}
	return planeBytes(depth*(blockRows(m, depth)+n)) + stagingBytes
}

// MultiplyKaratsuba computes c. Its K is at least 32 unless A is transposed.
func (k Kernels) MultiplyKaratsuba(c *Karatsuba) {
	block := blockRows(c.M, c.K)
	staging := c.Work
	firstPanel := unsafe.Add(staging, stagingBytes)
	panelStep, panels := 0, panelColumns // With one block of A, each panel is used once.
	if block < c.M {
		panelStep, panels = planeBytes(c.K), c.N
	}
	aPlanes := unsafe.Add(firstPanel, planeBytes(c.K*panels))

	p := planes{K: c.K / 2, CRow: c.CRow, Stream: c.Stream, Next: c.Next}
	p.Next.paceProduct(k, ints.CeilDiv(c.M, 4)*ints.CeilDiv(c.N, panelColumns), p.K)
	for m := 0; m < c.M; m += block {
		rows := min(block, c.M-m)
		strip := k.splitA(c, &p, aPlanes, m, rows)
		for n := 0; n < c.N; n += panelColumns {
			p.B, p.N = unsafe.Add(firstPanel, n*panelStep), min(panelColumns, c.N-n)
			if m == 0 {
				k.splitB(c, &p, staging, n)
			}
			for first := 0; first < rows; first += strip {
				p.A, p.M = unsafe.Add(aPlanes, planeBytes(first*c.K)), strip
				p.C = unsafe.Add(c.C, (m+first)*c.CRow+4*n)
				k.threeProducts(&p)
			}
		}
	}
}

// splitA writes the planes of some rows of A, and tells p their layout. It returns how many rows lie evenly spaced.
func (k Kernels) splitA(c *Karatsuba, p *planes, to unsafe.Pointer, first, rows int) (strip int) {
	from := unsafe.Add(c.A, first*c.ARow)
	if c.AStep == 4 {
		p.ARow, p.AStep, p.APlane = planeBytes(c.K), 4, 4*p.K
		k.split(&parts{
			From: Rows{from, c.ARow}, To: Rows{to, p.ARow}, Rows: rows, Columns: p.K,
			Mate: 4 * p.K, Plane: p.APlane, Sign: 1,
		})
		return rows
	}
	p.ARow, p.AStep, p.APlane = 4, planeBytes(2*stripRows), 4*stripRows
	for m := 0; m < rows; m += stripRows {
		k.split(&parts{
			From: Rows{unsafe.Add(from, 4*m), c.AStep}, To: Rows{unsafe.Add(to, planeBytes(m*c.K)), p.AStep},
			Rows: p.K, Columns: stripRows, Mate: p.K * c.AStep, Plane: p.APlane, Sign: 1,
		})
	}
	return stripRows
}

// splitB writes the planes of p's panel, which starts at a column of B.
func (k Kernels) splitB(c *Karatsuba, p *planes, staging unsafe.Pointer, column int) {
	s := parts{
		From: Rows{unsafe.Add(c.B, 4*column), c.BStep}, To: Rows{p.B, planeBytes(2 * p.N)},
		Rows: p.K, Columns: p.N, Plane: 4 * p.N, Sign: -1,
	}
	if !c.Adjoint {
		s.Mate = p.K * c.BStep
		k.split(&s)
		return
	}
	rows := Rows{c.B, c.BStep}.From(column)
	s.From, s.Mate, s.Negate = Rows{staging, 4 * p.N}, stagedDepth*4*p.N, 1<<31
	for first := 0; first < p.K; first += stagedDepth {
		s.Rows = min(stagedDepth, p.K-first)
		for half := range 2 {
			from := Rows{unsafe.Add(rows.At, 4*(first+half*p.K)), rows.Stride}
			k.Transpose(&Pack{From: from, To: s.From.From(half * stagedDepth), Rows: p.N, Columns: s.Rows})
		}
		k.split(&s)
		s.To = s.To.From(stagedDepth)
	}
}

// parts is the splitting of complex numbers, and of their mates, into three planes of words:
// real parts, imaginary parts, and real plus Sign times imaginary. Columns is at least Lanes.
type parts struct {
	From, To      Rows
	Rows, Columns int
	Mate, Plane   int
	Sign          float32
	Negate        uint32 // the sign bit, to conjugate the numbers first; or 0
}

func (k Kernels) splitGo(s *parts) {
	for r := range s.Rows {
		for c := range s.Columns {
			for half := range 2 {
				re, im := k.loadComplex(unsafe.Add(s.From.Row(r), half*s.Mate), 0, c)
				if s.Negate != 0 {
					im = -im
				}
				for plane, v := range [...]float32{re, im, re + s.Sign*im} {
					k.Store(unsafe.Add(s.To.Row(r), plane*s.Plane), 2*c+half, v)
				}
			}
		}
	}
}

// planes is a complex product from split operands, K words deep. B is (K, plane, N), with N one or two vectors.
type planes struct {
	A, B, C             unsafe.Pointer
	M, N, K             int
	ARow, AStep, APlane int
	CRow                int
	Stream              bool
	Next                Next
}

func (k Kernels) threeProductsGo(p *planes) {
	for m := range p.M {
		var sums [3][panelColumns]float32
		for i := range p.K {
			for plane := range sums {
				a := unsafe.Add(p.A, m*p.ARow+i*p.AStep+plane*p.APlane)
				k.addWords(sums[plane][:p.N], a, unsafe.Add(p.B, 4*p.N*(3*i+plane)))
			}
		}
		for n := range p.N {
			ac, bd, mixed := sums[0][n], sums[1][n], sums[2][n]
			k.storeComplex(unsafe.Add(p.C, m*p.CRow), 0, n, ac+bd, mixed-ac+bd)
		}
	}
}
