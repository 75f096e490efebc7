package simd

import "unsafe"

// A Product is C (M, N) = A (M, depth) times B (depth, N), plus Add.
//
// A and B hold words: a float32, or two bfloat16 that are neighbours in depth. The depth is Segments
// runs of K words, so that one product can cover several rows of a convolution's window.
type Product struct {
	A, B, C           unsafe.Pointer
	Add               unsafe.Pointer // laid out like C; may be nil, or C
	M, N, K, Segments int
	ARow, CRow        int
	AStep, BStep      int  // from word to word in a segment
	ASegment          int  // from segment to segment
	BSegment          int  //
	Float             bool // C and Add hold float32 rather than elements
	Next              Next
}

// PanelColumns returns how many columns of a Product a kernel takes at a time.
func (k Kernels) PanelColumns() int { return (2 + k.ISA.Lanes()/8) * k.ISA.Lanes() }

// Multiply computes p. It is slow unless N is a multiple of Lanes.
func (k Kernels) Multiply(p *Product) {
	k, panel := k.fitting(p.N), *p
	if p.K == 0 {
		panel.Segments = 0
	}
	// The kernels want the gap from the end of a segment to the start of the next.
	panel.ASegment -= p.K * p.AStep
	panel.BSegment -= p.K * p.BStep
	lanes, size := k.ISA.Lanes(), k.format(p.Float).ElementBytes()
	panel.Next.paceProduct(k, (p.M*p.N/(24*lanes)+1)*max(p.Segments, 1), p.K)
	for n := 0; n < p.N; n += panel.N {
		panel.N = min(p.N-n, k.PanelColumns())
		if p.N-n-panel.N == lanes { // a panel of one vector is short of work
			panel.N -= lanes
		}
		panel.B, panel.C, panel.Add = unsafe.Add(p.B, 4*n), unsafe.Add(p.C, size*n), Offset(p.Add, size*n)
		k.product(&panel)
	}
}

func (k Kernels) productGo(p *Product) {
	for m := range p.M {
		var all [24]float32
		sums := all[:p.N]
		a, b := m*p.ARow, 0
		for range p.Segments {
			for range p.K {
				k.addWords(sums, unsafe.Add(p.A, a), unsafe.Add(p.B, b))
				a, b = a+p.AStep, b+p.BStep
			}
			a, b = a+p.ASegment, b+p.BSegment
		}
		for n, sum := range sums {
			k.format(p.Float).storeSum(unsafe.Add(p.C, m*p.CRow), Offset(p.Add, m*p.CRow), n, sum)
		}
	}
}

// addWords adds to each sum the product of the word at a and its own word at b.
func (k Kernels) addWords(sums []float32, a, b unsafe.Pointer) {
	x := k.Load(a, 0)
	if k.BF16 {
		for n := range sums {
			sums[n] += x*k.Load(b, 2*n) + k.Load(a, 1)*k.Load(b, 2*n+1)
		}
		return
	}
	for n, y := range unsafe.Slice((*float32)(b), len(sums)) {
		sums[n] += x * y
	}
}
