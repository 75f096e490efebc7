package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nasgpu/nasgpu/search/study"
)

// useBins is the number of steps in which a device's load is drawn.
const useBins = 120

// A deviceUse is the work that one device did.
type deviceUse struct {
	study.Device
	Runs int
	// Busy is the share of the study's time with at least one trial running, and Setup the share of trials' time before training.
	Busy, Setup float64
	Speed       float64 // training images a second while busy
	Load        string  // an SVG path in a box of useBins by 100: trials running, up to Slots
}

func deviceUses(s *study.Study) []deviceUse {
	var uses []deviceUse
	runs := map[string][]study.Run{}
	for _, d := range s.Devices {
		uses, runs[d.Name] = append(uses, deviceUse{Device: d}), nil
	}
	span := s.Seconds
	for _, t := range s.Trials {
		for _, r := range t.Runs {
			if _, known := runs[r.Device]; !known { // of an earlier start
				uses = append(uses, deviceUse{Device: study.Device{Name: r.Device}})
			}
			if r.Outcome == nil && t.State == study.Running {
				r.Ended = max(r.Ended, s.Seconds)
			}
			runs[r.Device], span = append(runs[r.Device], r), max(span, r.Ended)
		}
	}
	for i := range uses {
		if span > 0 {
			uses[i].measure(runs[uses[i].Name], span)
		}
	}
	return uses
}

func (u *deviceUse) measure(runs []study.Run, span float64) {
	slices.SortFunc(runs, func(a, b study.Run) int { return cmp.Compare(a.Started, b.Started) })
	var busy, until, seconds, setup, images float64
	load := make([]float64, useBins)
	for _, r := range runs {
		busy += max(0, r.Ended-max(r.Started, until))
		until = max(until, r.Ended)
		if o := r.Outcome; o != nil {
			seconds, setup, images = seconds+o.Seconds, setup+o.Setup, images+float64(o.Images)
		}
		from, to := max(0, r.Started)/span*useBins, r.Ended/span*useBins
		for bin := int(from); bin < useBins && float64(bin) < to; bin++ {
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
