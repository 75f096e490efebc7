package pann

import (
	"math"
	"slices"
)

const (
	// quantileRows is how many rows show an input's distribution.
	quantileRows = 2000
	// An input is stretched if its range is more than maxStretch times the narrowest that holds half of its values.
	// That ratio is about 5 for a few thousand normal values, and 7 for a million.
	maxStretch = 10
	// An input's knots are the quantiles at knotCount even steps of a normal distribution, within ±knotSigmas.
	// Against even shares, that leaves more intervals to the tails.
	knotCount, knotSigmas = 33, 2.5
	// A sentinel lies more than sentinelGap interquartile ranges beyond the other values. For a spike, such as 0
	// among blood pressures, spikeGap is enough: that is the last of many values, in one of spikeRarity rows or more.
	sentinelGap, spikeGap, spikeRarity = 4, 0.5, 200
)

// A Transform keeps an input's extreme values from crowding the rest into a few intervals.
// It is applied before a device sees the examples, so devices only know intervals of equal width.
type Transform struct {
	Input int `json:"input"` // its index
	// Sentinels, such as -9999, count as missing. The greatest float64 stands for infinity, which JSON lacks.
	Sentinels []float64 `json:"sentinels,omitempty"`
	// Knots are ascending quantiles. If there are any, a value is replaced by its position among them.
	Knots []float64 `json:"knots,omitempty"`
}

func (t *Transform) validFor(inputs []Input) bool {
	return t.Input >= 0 && t.Input < len(inputs) && !inputs[t.Input].Text && slices.IsSorted(t.Knots)
}

// clampFinite replaces an infinity by the nearest finite value.
func clampFinite(v float64) float64 { return max(-math.MaxFloat64, min(v, math.MaxFloat64)) }

func (t *Transform) apply(v float64) float64 {
	v = clampFinite(v)
	if math.IsNaN(v) || slices.Contains(t.Sentinels, v) {
		return math.NaN()
	}
	if len(t.Knots) == 0 {
		if math.Abs(v) == math.MaxFloat64 {
			return math.Inf(int(math.Copysign(1, v))) // which takes no part in the range
		}
		return v
	}
	above, _ := slices.BinarySearch(t.Knots, v)
	past := above
	for past < len(t.Knots) && t.Knots[past] == v {
		past++
	}
	if past > above || above == 0 || above == len(t.Knots) {
		return float64(above+past-1) / 2 // the middle of the knots that equal v, or just outside them all
	}
	low, high := t.Knots[above-1]/2, t.Knots[above]/2 // halved, so that their difference is finite
	return float64(above-1) + (v/2-low)/(high-low)
}

// transformed returns a copy of x with the transforms applied, or x itself if there are none.
func transformed(x *Examples, transforms []Transform) *Examples {
	if len(transforms) == 0 {
		return x
	}
	y := *x
	y.Values, y.Bytes = make([]float64, x.Len()*x.Inputs), nil
	copy(y.Values, x.Values)
	for i, b := range x.Bytes {
		y.Values[i] = float64(b)
	}
	parallelChunks(y.Len(), y.Inputs, func(from, to int) {
		for row := range slices.Chunk(y.Values[from*y.Inputs:to*y.Inputs], y.Inputs) {
			for i := range transforms {
				t := &transforms[i]
				row[t.Input] = t.apply(row[t.Input])
			}
		}
	})
	return &y
}

// fitTransforms returns a transform for each numeric input of x that has sentinels or is stretched.
// Bytes get none, as their range is narrow.
func fitTransforms(x *Examples) []Transform {
	if x.Bytes != nil {
		return nil
	}
	// The sample has a seed of its own, so that the same rows always give the same transforms.
	rows, random := rowRange(min(x.Len(), quantileRows)), stream(0, forQuantiles, 0)
	for i := range rows {
		from, to := i*x.Len()/len(rows), (i+1)*x.Len()/len(rows)
		rows[i] = int32(from + random.IntN(to-from))
	}
	inputs, all := ranges(x), make([]Transform, x.Inputs)
	parallelFor(x.Inputs, len(rows)*x.Inputs, func(i int) {
		if !inputs[i].Text {
			all[i] = fitTransform(x, rows, i, inputs[i])
		}
	})
	return slices.DeleteFunc(all, func(t Transform) bool { return t.Sentinels == nil && t.Knots == nil })
}

// fitTransform judges an input, whose range over all of x is in, by a sample of rows.
func fitTransform(x *Examples, rows []int32, input int, in Input) Transform {
	sorted := make([]float64, 0, len(rows))
	for _, row := range rows {
		if v := x.value(int(row), input); !math.IsNaN(v) {
			sorted = append(sorted, clampFinite(v))
		}
	}
	slices.Sort(sorted)
	t := Transform{Input: input, Sentinels: sentinels(sorted)}
	if t.Sentinels != nil {
		sorted = slices.DeleteFunc(sorted, func(v float64) bool { return slices.Contains(t.Sentinels, v) })
		in.Min, in.Max = math.Inf(1), math.Inf(-1)
		for row := range x.Len() {
			if v := t.apply(x.value(row, input)); finite(v) {
				in.Min, in.Max = min(in.Min, v), max(in.Max, v)
			}
		}
	}
	distinct := slices.Compact(slices.Clone(sorted))
	if in.Max-in.Min <= knotCount*minStep(distinct) { // equal widths tell such values apart, as on a rating scale
		return t
	}
	// Counting each value once shows a crowded middle even where most rows have one extreme value.
	for _, values := range [][]float64{sorted, distinct} {
		if half := shortestHalf(values); half > 0 && in.Max-in.Min > maxStretch*half {
			t.Knots = knots(sorted)
		}
	}
	return t
}

// minStep returns the least difference between ascending values.
func minStep(distinct []float64) float64 {
	step := math.Inf(1)
	for i := 1; i < len(distinct); i++ {
		step = min(step, distinct[i]-distinct[i-1])
	}
	return step
}

// shortestHalf returns the width of the narrowest range that holds more than half of the sorted values.
func shortestHalf(sorted []float64) float64 {
	width, half := math.Inf(1), len(sorted)/2
	for i, v := range sorted[half:] {
		width = min(width, v-sorted[i])
	}
	return width
}

func knots(sorted []float64) []float64 {
	all := make([]float64, knotCount)
	for i := range all {
		z := knotSigmas * (2*float64(i)/(knotCount-1) - 1)
		share := (1 + math.Erf(z/math.Sqrt2)) / 2
		all[i] = sorted[int(share*float64(len(sorted)))]
	}
	return all
}

// sentinels returns the values that recur far outside all the others, as codes for "no reading" do.
func sentinels(sorted []float64) (found []float64) {
	const (
		minDistinct  = 8 // among fewer values, far ones may be levels such as 1, 10 and 100
		manyDistinct = 50
		minCount     = 3
	)
	distinct := slices.Compact(slices.Clone(sorted))
	if len(distinct) < minDistinct {
		return nil
	}
	low, high := len(distinct)/4, len(distinct)-1-len(distinct)/4
	below := slices.Clone(distinct[:low+1])
	slices.Reverse(below)
	for _, outwards := range [][]float64{below, distinct[high:]} {
		edge := outwards[0]
		for i, v := range outwards {
			count, gap := occurrences(sorted, v), math.Abs(v-edge)/(distinct[high]-distinct[low])
			outermost := i == len(outwards)-1 && len(distinct) >= manyDistinct
			frequent := count*spikeRarity >= len(sorted)
			// Where whole rows repeat, every value recurs, so a spike must also stand above its neighbour.
			spike := outermost && frequent && count >= minCount*occurrences(sorted, edge)
			if count >= minCount && (gap > sentinelGap || spike && gap > spikeGap) {
				found = append(found, v)
			} else {
				edge = v
			}
		}
	}
	slices.Sort(found)
	return found
}

func occurrences(sorted []float64, v float64) (n int) {
	first, _ := slices.BinarySearch(sorted, v)
	for first+n < len(sorted) && sorted[first+n] == v {
		n++
	}
	return n
}
