package pann

import (
	"cmp"
	"context"
	"time"
)

// A Plan says how [Model.Learn] trains. The zero value tunes all that [Tune] can.
type Plan struct {
	Tuning // its Fixed settings are the ones to train with where nothing is tuned
	// Paper takes the paper's plain rule for whatever Fixed leaves open, and tunes nothing.
	Paper bool
}

// A Report says what [Model.Learn] did.
type Report struct {
	Trials   []Trial // the best first; nil without tuning
	Epochs   int
	TuneTime time.Duration
	FitTime  time.Duration
}

// Tunes reports whether Learn would cross-validate: for a new network, where the plan leaves a setting open.
func (m *Model) Tunes(x *Examples, p Plan) bool {
	open := p.Fixed.Intervals == 0 || p.Fixed.Rate == 0 || !p.Fixed.Spread && !p.NoSpread
	return m.Network == nil && !p.Paper && x.Len() > 1 && open
}

// Fits estimates the work of Learn for [WorthGPU].
func (m *Model) Fits(x *Examples, p Plan) int {
	const epochsPerFit = 4
	fits := max(p.Fixed.Epochs/epochsPerFit, 1)
	if m.Tunes(x, p) {
		fits *= len(tunedIntervals) * len(tunedRates)
	}
	return fits
}

// Learn tunes and fits the model's network on x or, if it has one, goes on training that with the plan's
// Fixed settings. On an error the model is unchanged.
func (m *Model) Learn(ctx context.Context, d Device, x *Examples, p Plan) (r Report, err error) {
	s := p.Fixed
	if m.Tunes(x, p) {
		start := time.Now()
		if r.Trials, err = Tune(ctx, d, x, p.Tuning); err != nil {
			return r, err
		}
		s, r.TuneTime = r.Trials[0].Settings, time.Since(start)
	} else if !p.Paper {
		s.Quantiles = cmp.Or(s.Quantiles, !p.NoQuantiles)
	}

	var n *Network
	start, before := time.Now(), 0
	if m.Network == nil {
		n, err = Fit(ctx, d, x, s)
	} else {
		n, before = new(*m.Network), m.Network.Epochs
		s.Quantiles = n.Settings.Quantiles
		n.Settings = s
		err = n.Train(ctx, d, x)
	}
	if err != nil {
		return r, err
	}
	m.Network, r.Epochs, r.FitTime = n, n.Epochs-before, time.Since(start)
	return r, nil
}
