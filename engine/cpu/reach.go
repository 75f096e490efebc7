package cpu

import (
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/internal/ints"
)

// A reach is the cells along one axis of a source map that one cell of a result depends on:
// count of them, starting at from, which meets the window at tap.
type reach struct{ from, count, tap int }

// A slide is a window moving along one axis.
type slide struct{ in, out, size, stride, pad int }

// forward returns the inputs that each output sees. Successive ones meet successive taps.
func (s slide) forward() []reach {
	reaches := make([]reach, s.out)
	for i := range reaches {
		start := i*s.stride - s.pad
		from := max(0, start)
		reaches[i] = reach{from, min(s.in, start+s.size) - from, from - start}
	}
	return reaches
}

// backward returns the outputs that see each input. Successive ones meet taps a stride lower.
func (s slide) backward() []reach {
	reaches := make([]reach, s.in)
	for i := range reaches {
		from, last := ints.CeilDiv(max(0, i+s.pad-s.size+1), s.stride), min(s.out-1, (i+s.pad)/s.stride)
		if from <= last {
			reaches[i] = reach{from, last - from + 1, i + s.pad - from*s.stride}
		}
	}
	return reaches
}

// A run is evenly spaced cells of a result that one call of a kernel can serve,
// because their reaches differ only in where they start.
type run struct {
	reach             // of the first cell
	first, cells      int
	period, fromShift int // between cells, in the result and in the source
}

// runsOf groups cells that lie period apart. Taps are compared only if they matter.
func runsOf(reaches []reach, period int, taps bool) (runs []run) {
	for start := range min(period, len(reaches)) {
		for i := start; i < len(reaches); {
			r := run{reach: reaches[i], first: i, cells: 1, period: period}
			for i += period; i < len(reaches); i += period {
				next := reaches[i]
				if next.count != r.count || taps && next.tap != r.tap || r.cells > 1 && next.from != r.from+r.cells*r.fromShift {
					break
				}
				r.fromShift = (next.from - r.from) / r.cells
				r.cells++
			}
			runs = append(runs, r)
		}
	}
	return runs
}

// slides returns the two axes of a window that maps x to y.
func slides(w arch.Window, x, y plan.View) (down, across slide) {
	return slide{x.H, y.H, w.KH, w.Stride, w.Top}, slide{x.W, y.W, w.KW, w.Stride, w.Left}
}
