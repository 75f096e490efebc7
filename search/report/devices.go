package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/search/study"
)

// loadBins is the number of steps in which a device's load is drawn.
const loadBins = 120

// A deviceUsage is the work that one device did.
type deviceUsage struct {
	study.Device
	Runs  int
	Busy  float64 // the share of the study's time with at least one trial running
	Setup float64 // the share of trials' time before training
	Speed float64 // training images a second while busy
	Load  string  // an SVG path in a box of loadBins by 100: trials running, up to Slots
}

func deviceUsages(s *study.Study) []deviceUsage {
	var uses []deviceUsage
	runs := map[string][]study.Run{}
	for _, d := range s.Devices {
		uses = append(uses, deviceUsage{Device: d})
		runs[d.Name] = nil
	}
	span := s.Seconds
	for _, t := range s.Trials {
		for _, r := range t.Runs {
			if _, known := runs[r.Device]; !known { // of an earlier start
				uses = append(uses, deviceUsage{Device: study.Device{Name: r.Device}})
			}
			if r.Outcome == nil && t.State == study.Running {
				r.Ended = max(r.Ended, s.Seconds)
			}
			runs[r.Device] = append(runs[r.Device], r)
			span = max(span, r.Ended)
		}
	}
	for i := range uses {
		if span > 0 {
			uses[i].measure(runs[uses[i].Name], span)
		}
	}
	return uses
}

func (u *deviceUsage) measure(runs []study.Run, span float64) {
	slices.SortFunc(runs, func(a, b study.Run) int { return cmp.Compare(a.Started, b.Started) })
	var busy, until, seconds, setup, images float64
	load := make([]float64, loadBins)
	for _, r := range runs {
		busy += max(0, r.Ended-max(r.Started, until))
		until = max(until, r.Ended)
		if o := r.Outcome; o != nil {
			seconds += o.Seconds
			setup += o.Setup
			images += float64(o.Images)
		}
		from, to := max(0, r.Started)/span*loadBins, r.Ended/span*loadBins
		for bin := int(from); bin < loadBins && float64(bin) < to; bin++ {
			load[bin] += min(to, float64(bin+1)) - max(from, float64(bin))
		}
	}
	u.Runs, u.Busy = len(runs), busy/span
	if busy > 0 && seconds > 0 {
		u.Setup, u.Speed = setup/seconds, images/busy
	}
	var path strings.Builder
	full := max(1, float64(u.Slots), slices.Max(load))
	for _, trials := range load {
		fmt.Fprintf(&path, "V%.0fh1", math.Abs(100-100*trials/full))
	}
	u.Load = "M0 100" + path.String() + "V100z"
}
