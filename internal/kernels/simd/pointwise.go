package simd

// A Pointwise is Y = X, zeroed where Gate <= 0, then masked by dropout, plus Add.
type Pointwise struct {
	X, Y, Gate, Add Rows
	Rows, Channels  int
	// With Smooth, X is multiplied by the sigmoid of Gate instead or, with Slope too, by SiLU's slope there.
	Smooth, Slope bool
	// With Capped, the gated X is at most Cap or, with Slope too, is also zeroed where Gate >= Cap.
	Capped bool
	// If there is an Index, channel c of row r is multiplied by Scale when MurmurHash3's
	// finaliser of Key ^ (First + r*Span + Index[c]) is at least Threshold, and otherwise by 0.
	Index                       []int32
	Key, First, Span, Threshold uint32
	Scale                       float32
}

// Pointwise computes p. It is slow unless Channels is a multiple of Lanes.
func (k Kernels) Pointwise(p *Pointwise) { k.fitting(p.Channels).pointwise(p) }

func (k Kernels) pointwiseGo(p *Pointwise) {
	for r := range p.Rows {
		for c := range p.Channels {
			v := k.Load(p.X.Row(r), c)
			if p.Gate.At != nil {
				v = p.gated(v, k.Load(p.Gate.Row(r), c))
			}
			if p.Index != nil {
				v *= p.dropout(uint32(r)*p.Span + uint32(p.Index[c]))
			}
			k.storeSum(p.Y.Row(r), p.Add.From(r).At, c, v)
		}
	}
}

func (p *Pointwise) gated(v, gate float32) float32 {
	switch {
	case p.Smooth && p.Slope:
		return v * siluSlope(gate)
	case p.Smooth:
		return v * sigmoid(gate)
	case gate <= 0, p.Capped && p.Slope && gate >= Cap:
		return 0
	case p.Capped && !p.Slope:
		return min(v, Cap)
	default:
		return v
	}
}

func (p *Pointwise) dropout(index uint32) float32 {
	h := p.Key ^ (p.First + index)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	if h^h>>16 < p.Threshold {
		return 0
	}
	return p.Scale
}
