package pann

import (
	"math"
	"slices"
	"sync"

	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// MaxIntervals is the most intervals that an input may have. With the slot for a missing value they fill a byte.
const MaxIntervals = 255

// An Input is the paper's distributor: it sends a value to one of Intervals equal parts of [Min, Max].
// Values outside the range go to the nearest end. A text input's value is the index of its interval.
type Input struct {
	Min       float64 `json:"min"`
	Max       float64 `json:"max"`
	Intervals int     `json:"intervals"`
	Text      bool    `json:"text,omitempty"`
}

// locate returns the slot of x, which is 0 for a missing value and else its interval plus 1,
// and x's distance from the middle of that interval, in intervals.
// internal/kernels/cuda/pann.cu does the same arithmetic, so that every device picks the same slot.
func (in *Input) locate(x float64) (slot int, offset float32) {
	position := x
	if !in.Text {
		// The conversion forbids a fused multiply-add.
		position = float64((x - in.Min) / (in.Max - in.Min) * float64(in.Intervals))
	}
	switch {
	case math.IsNaN(x):
		return 0, 0
	case position >= float64(in.Intervals):
		return in.Intervals, 0.5
	case position >= 0:
		interval := int(position)
		return interval + 1, float32(position - float64(interval) - 0.5)
	}
	return 1, -0.5
}

// reach is how many intervals a value spreads to on each side: the Gaussian is cut at 3 sigma.
const reach = 3

// taps is the most intervals that a value selects.
const taps = 2*reach + 1

// A gaussian is the slots that a value selects, from first on, with their coefficients.
type gaussian struct {
	coefficients [taps]float32
	first, count uint8
}

// spread sets b for x.
// The coefficients follow a Gaussian of one interval's width at the intervals' midpoints, and sum to 1.
func (in *Input) spread(x float64, b *gaussian) {
	slot, f := in.locate(x)
	if slot == 0 || in.Text {
		b.coefficients[0], b.first, b.count = 1, uint8(slot), 1
		return
	}
	// exp(-(j-f)²/2) is proportional to exp(-j²/2)·exp(f)^j, and as |f| <= 1/2 a short series gives exp(±f).
	f2 := f * f
	cosh := 1 + f2*(1./2+f2*(1./24+f2*(1./720)))
	sinh := f * (1 + f2*(1./6+f2*(1./120+f2*(1./5040))))
	up, down := cosh+sinh, cosh-sinh
	const g1, g2, g3 = 0.60653066, 0.13533528, 0.011108997
	all := [taps]float32{g3 * down * down * down, g2 * down * down, g1 * down, 1, g1 * up, g2 * up * up, g3 * up * up * up}

	below, above := reach, reach
	if f > 0 {
		below--
	}
	if f < 0 {
		above--
	}
	below, above = min(below, slot-1), min(above, in.Intervals-slot)
	kept := all[reach-below : reach+above+1]
	var total float32
	for _, c := range kept {
		total += c
	}
	scale := 1 / total
	for j, c := range kept {
		b.coefficients[j] = c * scale
	}
	b.first, b.count = uint8(slot-below), uint8(len(kept))
}

// lookupTables returns for each input what fill makes of every byte.
// Inputs with the same range share a table, to spare the cache.
func lookupTables[T any](inputs []Input, fill func(in *Input, x float64, entry *T)) []*[256]T {
	tables, made := make([]*[256]T, len(inputs)), map[Input]*[256]T{}
	for i, in := range inputs {
		tables[i] = made[in]
		if tables[i] == nil {
			tables[i] = new([256]T)
			for v := range 256 {
				fill(&inputs[i], float64(v), &tables[i][v])
			}
			made[in] = tables[i]
		}
	}
	return tables
}

// worthLookupTables reports whether x is bytes, and more rows than a table has entries.
func (x *Examples) worthLookupTables() bool { return x.Bytes != nil && x.Len() > 256 }

// ranges returns each input's range over the rows of x. The intervals of numeric inputs are left at 0.
func ranges(x *Examples) []Input {
	inputs := make([]Input, x.Inputs)
	low, high := extremes(x.Values, x.Inputs, math.Inf(1), math.Inf(-1), widen)
	if x.Bytes != nil {
		lowBytes, highBytes := extremes(x.Bytes, x.Inputs, 255, 0, simd.Best().PANNWiden)
		for i := range inputs {
			low[i], high[i] = float64(lowBytes[i]), float64(highBytes[i])
		}
	}
	for i := range inputs {
		switch {
		case x.Categories != nil && x.Categories[i] > 0:
			inputs[i] = Input{Intervals: x.Categories[i], Text: true}
		case low[i] < high[i]:
			inputs[i] = Input{Min: low[i], Max: high[i]}
		default:
			inputs[i] = Input{Max: 1, Intervals: 1}
		}
	}
	return inputs
}

// widen makes each range include that value of row, if it is finite.
func widen(low, high, row []float64) {
	for i, v := range row {
		if (v < low[i] || v > high[i]) && finite(v) {
			low[i], high[i] = min(low[i], v), max(high[i], v)
		}
	}
}

// extremes returns the least and greatest value in each column, starting from top and bottom.
func extremes[T byte | float64](
	values []T, columns int, top, bottom T, widen func(low, high, row []T),
) (low, high []T) {
	low, high = slices.Repeat([]T{top}, columns), slices.Repeat([]T{bottom}, columns)
	var mu sync.Mutex
	parallelChunks(len(values)/columns, columns, func(from, to int) {
		mu.Lock()
		lo, hi := slices.Clone(low), slices.Clone(high)
		mu.Unlock()
		for row := from; row < to; row++ {
			widen(lo, hi, values[row*columns:][:columns])
		}
		mu.Lock()
		defer mu.Unlock()
		for i := range low {
			low[i], high[i] = min(low[i], lo[i]), max(high[i], hi[i])
		}
	})
	return low, high
}

// encode looks up the slot of every value of x.
func encode(x *Examples, inputs []Input) []byte {
	n := x.Inputs
	slots := make([]byte, x.Len()*n)
	if !x.worthLookupTables() {
		parallelChunks(x.Len(), n, func(from, to int) {
			for row := from; row < to; row++ {
				for i := range inputs {
					slot, _ := inputs[i].locate(x.value(row, i))
					slots[row*n+i] = byte(slot)
				}
			}
		})
		return slots
	}
	tables := lookupTables(inputs, func(in *Input, x float64, entry *byte) {
		slot, _ := in.locate(x)
		*entry = byte(slot)
	})
	parallelChunks(x.Len(), n, func(from, to int) {
		for row := from; row < to; row++ {
			src, dst := x.Bytes[row*n:][:len(tables)], slots[row*n:][:len(tables)]
			for i := range tables {
				dst[i] = tables[i][src[i]]
			}
		}
	})
	return slots
}
