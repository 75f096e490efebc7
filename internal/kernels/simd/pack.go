package simd

import "unsafe"

// A Pack rearranges Rows x Columns values into an operand of a Product.
type Pack struct {
	From, To      Rows
	Rows, Columns int
	Float         bool // for Words: From holds float32 rather than elements
	mate          int  // from a row to its neighbour in depth; 0 if it has none
}

// Narrow converts float32 to elements. It is slow unless Columns is a multiple of Lanes.
func (k Kernels) Narrow(p *Pack) { k.fitting(p.Columns).narrow(p) }

func (k Kernels) narrowGo(p *Pack) {
	for r := range p.Rows {
		for c := range p.Columns {
			k.Store(p.To.Row(r), c, k.Float().Load(p.From.Row(r), c))
		}
	}
}

// Words makes rows of words whose depth runs down the rows. With bfloat16 that
// interleaves each two rows, and an odd last one with zeros.
func (k Kernels) Words(p *Pack) {
	if !k.BF16 {
		k.words(p)
		return
	}
	q := *p
	q.From.Stride, q.Rows, q.mate = 2*p.From.Stride, p.Rows/2, p.From.Stride
	if q.Rows > 0 {
		k.words(&q)
	}
	if p.Rows%2 == 1 {
		q.From, q.To, q.Rows, q.mate = q.From.From(q.Rows), q.To.From(q.Rows), 1, 0
		k.words(&q)
	}
}

func (k Kernels) words(p *Pack) {
	whole, lanes := *p, k.ISA.Lanes()
	if p.Columns < lanes {
		k.ISA = Portable
	} else if whole.Columns &^= lanes - 1; whole.Columns < p.Columns {
		last, skip := *p, p.Columns-lanes // a last vector that overlaps the one before
		last.From.At, last.To.At = unsafe.Add(p.From.At, skip*k.format(p.Float).ElementBytes()), unsafe.Add(p.To.At, 4*skip)
		last.Columns = lanes
		k.words(&last)
	}
	if k.BF16 {
		k.pair(&whole)
	} else {
		k.narrow(&whole)
	}
}

func (k Kernels) pairGo(p *Pack) {
	from := k.format(p.Float)
	for r := range p.Rows {
		for c := range p.Columns {
			var mate float32
			if p.mate != 0 {
				mate = from.Load(unsafe.Add(p.From.Row(r), p.mate), c)
			}
			k.storeComplex(p.To.Row(r), 0, c, from.Load(p.From.Row(r), c), mate)
		}
	}
}

// Transpose turns rows of words into columns. It is slow unless Rows is a multiple of 8 and Columns of 4.
func (k Kernels) Transpose(p *Pack) {
	if p.Rows%8 != 0 || p.Columns%4 != 0 {
		k.ISA = Portable
	} else if k.ISA == AVX512 {
		k.ISA = AVX2
	}
	k.Float().transpose(p)
}

func (Kernels) transposeGo(p *Pack) {
	for r := range p.Rows {
		for c, word := range unsafe.Slice((*uint32)(p.From.Row(r)), p.Columns) {
			*(*uint32)(unsafe.Add(p.To.Row(c), 4*r)) = word
		}
	}
}
