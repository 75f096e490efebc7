package plan

import "cmp"

// shareInPlace finds the outputs that can take over an operand's memory. It returns the
// buffer that hosts each, whose lifetime it extends. Of several operands, the one written last is taken.
func shareInPlace(steps []Step, lifetimes map[*Buffer]*lifetime) map[*Buffer]*lifetime {
	hosts := map[*Buffer]*lifetime{}
	for i, s := range steps {
		switch s.(type) {
		case *Pointwise, *Norm, *NormGrad:
		default:
			continue
		}
		reads, writes := s.Operands()
		out := writes[0]
		if !out.Present() || out.Stride != out.C || lifetimes[out.Buffer].first != i {
			continue
		}
		var newest *lifetime
		for _, v := range reads {
			operand := lifetimes[v.Buffer]
			if v.Present() && v.Stride == v.C && operand.last == i && (newest == nil || operand.first > newest.first) {
				newest = operand
			}
		}
		if newest != nil {
			host := cmp.Or(hosts[newest.Buffer], newest)
			hosts[out.Buffer], host.last = host, lifetimes[out.Buffer].last
		}
	}
	return hosts
}

// markRelays finds the maps that only pass from a convolution to its pooling, or back between their gradients.
// What the first of the two steps uses stays alive through the second.
func markRelays(steps []Step, lifetimes map[*Buffer]*lifetime) {
	for i := range len(steps) - 1 {
		relayed := lifetimes[passed(steps[i], steps[i+1])]
		if relayed == nil || relayed.first != i || relayed.last != i+1 {
			continue
		}
		relayed.Relayed = true
		for _, b := range lifetimes {
			if b.last == i {
				b.last++
			}
		}
	}
}

// passed returns the output of first if the two steps are of the kinds that relay a map, and otherwise nil.
func passed(first, second Step) *Buffer {
	switch first := first.(type) {
	case *Conv:
		if pool, ok := second.(*Pool); ok && pool.X == first.Y {
			return first.Y.Buffer
		}
	case *PoolGrad:
		if conv, ok := second.(*ConvGrad); ok && conv.DY == first.DX {
			return first.DX.Buffer
		}
	}
	return nil
}
