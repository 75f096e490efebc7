package report

import (
	"math"
	"slices"
	"strconv"
)

// An axis places values along one side of a chart.
type axis struct {
	title     string
	transform func(float64) float64
	low, high float64 // after the transform
	ticks     []float64
	label     func(float64) string
}

// at returns the place of v, from 0 to 1.
func (a axis) at(v float64) float64 { return min(max((a.transform(v)-a.low)/(a.high-a.low), 0), 1) }

// newAxis spans low to high with a little room at each end. It takes each of the
// candidate ticks in turn that is inside and not crowded by an earlier one.
func newAxis(
	title string, transform func(float64) float64, low, high float64, candidates []float64, label func(float64) string,
) axis {
	const room, gap = 0.04, 0.125
	low, high = transform(low), transform(high)
	a := axis{title: title, transform: transform, low: low - room*(high-low), high: high + room*(high-low), label: label}
	for _, v := range candidates {
		crowded := slices.ContainsFunc(a.ticks, func(t float64) bool { return math.Abs(a.at(t)-a.at(v)) < gap })
		if w := transform(v); w >= a.low && w <= a.high && !crowded {
			a.ticks = append(a.ticks, v)
		}
	}
	return a
}

// tickLabel writes a tick without floating-point noise.
func tickLabel(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }

func linearAxis(title string, low, high float64, label func(float64) string) axis {
	if high-low <= 1e-9*math.Abs(high) {
		half := math.Abs(high) / 100
		low, high = low-half, high+half
		if half == 0 {
			high = 1
		}
	}
	step := math.Pow(10, math.Floor(math.Log10((high-low)/7)))
	for i := 0; (high-low)/step > 7; i++ {
		step *= [...]float64{2, 2.5, 2}[i%3]
	}
	var ticks []float64
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		ticks = append(ticks, i*step)
	}
	return newAxis(title, func(v float64) float64 { return v }, low, high, ticks, label)
}

// logAxis is logarithmic where the values span enough for that to help.
func logAxis(title string, low, high float64, label func(float64) string) axis {
	if low <= 0 || high < 8*low {
		return linearAxis(title, low, high, label)
	}
	var ticks []float64
	for _, lead := range []float64{1, 5, 2} {
		for power := math.Floor(math.Log10(low)); power <= math.Ceil(math.Log10(high)); power++ {
			ticks = append(ticks, lead*math.Pow(10, power))
		}
	}
	return newAxis(title+" (log scale)", math.Log, low, high, ticks, label)
}

// accuracyAxis is logarithmic in the error rate where that spreads out the best scores, of n images each.
func accuracyAxis(title string, low, high float64, n int) axis {
	label := func(v float64) string { return tickLabel(100*v) + "%" }
	least := 0.5 / float64(max(n, 1)) // where a perfect score lies
	var a axis
	worstError, bestError := 1-low, max(1-high, least)
	if worstError < 6*bestError {
		a = linearAxis(title, low, high, label)
	} else {
		ticks := []float64{0.9, 0.99, 0.999, 0.5, 0.8, 0.95, 0.98, 0.995, 0.998, 0.7, 0.97, 0.85, 0.2, 0}
		ticks = append([]float64{1}, slices.DeleteFunc(ticks, func(v float64) bool { return 1-v <= least })...)
		logError := func(v float64) float64 { return -math.Log(max(1-v, least)) }
		a = newAxis(title+" (log error)", logError, low, high, ticks, label)
	}
	a.ticks = slices.DeleteFunc(a.ticks, func(v float64) bool { return v > 1+1e-9 })
	return a
}

func timeAxis(seconds float64) axis {
	unit, name := 1.0, "seconds"
	if seconds > 3*3600 {
		unit, name = 3600, "hours"
	} else if seconds > 180 {
		unit, name = 60, "minutes"
	}
	a := linearAxis(name, 0, seconds/unit, func(v float64) string { return tickLabel(v / unit) })
	a.transform = func(v float64) float64 { return v / unit }
	for i := range a.ticks {
		a.ticks[i] *= unit
	}
	return a
}

func costAxis(low, high float64) axis {
	return logAxis("multiply-adds an image", low, high, func(v float64) string { return compact(int64(v + 0.5)) })
}
