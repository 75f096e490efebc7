package bench

import (
	"math"
	"slices"
	"time"
)

// A Clock says how long to measure one thing.
type Clock struct {
	Time    time.Duration // spent on samples, at least
	Samples int           // taken, at least
}

// A Rate is the median of several samples, in units a second.
type Rate struct {
	Median float64
	Spread float64 // half the range between the quartiles, as a share of the median
}

// Measure times work, which does n calls' worth of so many units and returns when they are finished.
// It raises n until a sample fills its share of the time; shorter samples only warm up.
func (c Clock) Measure(units int, work func(n int) error) (Rate, error) {
	return c.measure(units, func(n int) (time.Duration, error) { return timed(func() error { return work(n) }) })
}

func (c Clock) measure(units int, work func(n int) (time.Duration, error)) (Rate, error) {
	samples := max(c.Samples, 1)
	share := c.Time / time.Duration(max(samples, 5))
	var rates []float64
	for n, spent := 1, time.Duration(0); len(rates) < samples || spent < c.Time; {
		took, err := work(n)
		if err != nil {
			return Rate{}, err
		}
		if took = max(took, 1); len(rates) == 0 && took < share/2 {
			n = int(math.Ceil(float64(n) * min(float64(share)/float64(took), 20)))
			continue
		}
		rates, spent = append(rates, float64(n*units)/took.Seconds()), spent+took
	}
	return summarise(rates), nil
}

// summarise returns the median and spread of at least one sample.
func summarise(samples []float64) Rate {
	sorted := slices.Sorted(slices.Values(samples))
	quantile := func(q float64) float64 {
		i, part := math.Modf(q * float64(len(sorted)-1))
		return (1-part)*sorted[int(i)] + part*sorted[min(int(i)+1, len(sorted)-1)]
	}
	return Rate{quantile(0.5), (quantile(0.75) - quantile(0.25)) / 2 / quantile(0.5)}
}

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}
