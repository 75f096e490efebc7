package pann

import "math"

// reference is the method as it is specified, in float64, with weights W[input][interval+1][output].
type reference struct {
	net *Network // for its settings, ranges and scales
	w   [][][]float64
}

func newReference(n *Network) *reference {
	r := &reference{net: n}
	r.w = r.filled(0)
	if n.Settings.Variant == Multiplicative {
		r.w = r.filled(1.5 / float64(len(n.Inputs)))
	}
	return r
}

func (r *reference) filled(v float64) (w [][][]float64) {
	for i, in := range r.net.Inputs {
		w = append(w, make([][]float64, in.Intervals+1))
		for d := range w[i] {
			for range r.net.Outputs {
				w[i][d] = append(w[i][d], v)
			}
		}
	}
	return w
}

type tap struct {
	input, slot int
	c           float64
}

func (r *reference) taps(x *Examples, row int) (taps []tap) {
	for i, in := range r.net.Inputs {
		v, count := x.value(row, i), float64(in.Intervals)
		p := min(max((v-in.Min)/(in.Max-in.Min)*count, 0), count)
		switch {
		case math.IsNaN(v):
			taps = append(taps, tap{i, 0, 1})
		case in.Text:
			taps = append(taps, tap{i, int(v) + 1, 1})
		case !r.net.Settings.Spread:
			taps = append(taps, tap{i, min(int(p), in.Intervals-1) + 1, 1})
		default:
			from, total := len(taps), 0.0
			for d := range in.Intervals {
				if z := float64(d) + 0.5 - p; math.Abs(z) <= 3 {
					taps = append(taps, tap{i, d + 1, math.Exp(-z * z / 2)})
					total += math.Exp(-z * z / 2)
				}
			}
			for k := from; k < len(taps); k++ {
				taps[k].c /= total
			}
		}
	}
	return taps
}

func (r *reference) target(x *Examples, row, o int) (v float64) {
	multiply := r.net.Settings.Variant == Multiplicative
	if x.Targets != nil {
		if multiply {
			v = 1.5
		}
		return v + (x.Targets[row*x.Outputs+o]-r.net.Scales[o].Mean)/r.net.Scales[o].Span
	}
	if multiply {
		v = 1
	}
	if int(x.Labels[row]) == o {
		v++
	}
	return v
}

func (r *reference) epoch(x *Examples) {
	s := r.net.Settings
	into, counts := r.w, r.filled(0)
	if s.Batch {
		into = r.filled(0)
	}
	for row := range x.Len() {
		taps := r.taps(x, row)
		for o := range x.Outputs {
			var sum, squares, weighted float64
			for _, t := range taps {
				sum += t.c * r.w[t.input][t.slot][o]
				squares += t.c * t.c
				weighted += t.c * t.c * r.w[t.input][t.slot][o]
			}
			residual := s.Rate * (r.target(x, row, o) - sum)
			for _, t := range taps {
				step := residual / float64(x.Inputs)
				if s.Variant == Multiplicative && math.Abs(weighted) >= 1e-12 {
					step = r.w[t.input][t.slot][o] * residual / weighted
				} else if s.Exact {
					step = residual / squares
				}
				into[t.input][t.slot][o] += t.c * step
				counts[t.input][t.slot][o]++
			}
		}
	}
	for i := range r.w {
		for d := range r.w[i] {
			for o := range r.w[i][d] {
				if s.Batch && counts[i][d][o] > 0 {
					r.w[i][d][o] += into[i][d][o] / counts[i][d][o]
				}
			}
		}
	}
}

// meanSquare returns what Network.Error should be.
func (r *reference) meanSquare(x *Examples) (total float64) {
	for row := range x.Len() {
		taps := r.taps(x, row)
		for o := range x.Outputs {
			residual := r.target(x, row, o)
			for _, t := range taps {
				residual -= t.c * r.w[t.input][t.slot][o]
			}
			total += residual * residual
		}
	}
	return total / float64(x.Len()*x.Outputs)
}
