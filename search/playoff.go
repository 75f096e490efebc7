package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// playOff returns the trials that may be trained in full, the winner first, and says why it won.
//
// The best of many is flattered by chance, and a short trial flatters what learns fast. So the leaders train again, for
// longer and from another seed, and one replaces the baseline only if a lead would be left were it to go on shrinking.
func (c *selection) playOff(ctx context.Context) (ranked []*trial, verdict string, err error) {
	if c.baseline == nil {
		return c.leaders, "", nil
	}
	// Among near equals, a faster network is the more promising: it will be trained longer or wider.
	const costExponent = 0.05
	costAdjustedLoss := func(t *trial) float64 {
		return t.last().CalibratedLoss() * math.Pow(c.work(t.candidate), costExponent)
	}
	first := map[*trial]advantage{}
	var challengers []*trial
	for _, t := range c.leaders {
		first[t] = advantageOf(t.last(), c.baseline.last())
		if costAdjustedLoss(t) < costAdjustedLoss(c.baseline) && c.worthPlayOff(first[t]) {
			challengers = append(challengers, t)
		}
	}
	slices.SortStableFunc(challengers, func(a, b *trial) int {
		return cmp.Compare(costAdjustedLoss(a), costAdjustedLoss(b))
	})
	if c.pretrained != nil { // A probe only hints at what fine-tuning will do, so it always gets its chance.
		challengers = slices.Insert(challengers, 0, c.pretrained)
		first[c.pretrained] = advantageOf(c.pretrained.last(), c.baseline.last())
	}
	others := slices.DeleteFunc(slices.Clone(c.leaders), func(t *trial) bool { return t == c.baseline })
	if len(challengers) == 0 {
		verdict = "No candidate led the baseline by enough to outlast a short trial, so that was kept."
		return append([]*trial{c.baseline}, others...), verdict, nil
	}
	n, err := decideOnce(c.search, "size of the play-off",
		func() (int, error) { return c.playOffSize(challengers, first), nil })
	if err != nil {
		return nil, "", err
	}
	if n == 0 { // There is no time to make sure.
		if best := challengers[0]; first[best].exceeds(2 * significant) {
			return []*trial{best, c.baseline}, "", nil
		}
		const verdict = "No candidate was shown to beat the baseline, so that was kept."
		return []*trial{c.baseline, challengers[0]}, verdict, nil
	}
	contenders := append(challengers[:n:n], c.baseline)
	if p := c.pretrained; p != nil {
		defer func(probe string) { p.from = probe }(p.from)
	}
	err = c.train(ctx, stage{"play-off", 0, 1}, contenders, c.limitedJobs(len(contenders), c.playOffLength()))
	c.advanceNominalClock(contenders, c.playOffLength())
	if err != nil {
		return nil, "", err
	}
	ranked = c.rank(contenders)
	if c.baseline.failed() || len(ranked) == 1 {
		return ranked, "", nil
	}
	best := ranked[slices.IndexFunc(ranked, func(t *trial) bool { return t != c.baseline })]
	f := newFinding("", best.ID, c.baseline.ID, best.last(), c.baseline.last())
	const shrinking = 0.5 // of what the lead lost since the first trial, it is expected to lose again
	lost := max(first[best].gain-f.gain, 0)
	extrapolated := advantage{f.gain - shrinking*lost, f.stdErr}
	if extrapolated.exceeds(1) {
		verdict = fmt.Sprintf("The winner kept its lead over the baseline in a longer trial (%s).", f.evidence)
		return []*trial{best, c.baseline}, verdict, nil
	}
	verdict = fmt.Sprintf("No lead over the baseline lasted in a longer trial (%s), so that was kept.", f.evidence)
	return []*trial{c.baseline, best}, verdict, nil
}

// worthPlayOff reports whether a lead in a first trial is worth a play-off.
// Within the first epoch, whatever learns fast is a little ahead, and the final training needs the time more.
func (c *selection) worthPlayOff(lead advantage) bool {
	const headStart = 0.1
	wholeEpoch := c.timing.Images >= float64(c.set.Train.Len())
	return wholeEpoch || advantage{lead.gain - headStart, lead.stdErr}.exceeds(1)
}

// playOffLength returns how many times as long as a first trial the play-off's are. Short ones have more to correct.
func (c *selection) playOffLength() float64 {
	const settledEpochs = 10
	if c.timing.Images > float64(settledEpochs*c.set.Train.Len()) {
		return 2
	}
	return 3
}

// playOffSize returns how many challengers there is time for.
// One with a real lead gets its chance even if that overruns
// the comparison, and one that may only be lucky gets it while the comparison has time left.
func (c *selection) playOffSize(challengers []*trial, first map[*trial]advantage) (n int) {
	seconds := func(t *trial) float64 {
		_, each := c.trialJob(t.candidate, 1)
		if c.Budget > 0 && t != c.pretrained {
			each = t.last().Seconds
		}
		return c.playOffLength() * each / float64(c.timing.Slots)
	}
	left, own := c.comparisonEnd()-c.clock(), seconds(c.baseline)
	for spent := own; n < len(challengers); n++ {
		t := challengers[n]
		spent += seconds(t)
		allowed := left
		leads := first[t].exceeds(1) || t == c.pretrained
		if n == 0 && (leads || left > 0) {
			allowed = math.Inf(1)
		} else if leads { // Quick ones cost little beside the baseline's own trial.
			allowed = max(left, 2*own)
		}
		if spent > min(allowed, (c.budget()-c.clock())/2) {
			break
		}
	}
	return n
}
