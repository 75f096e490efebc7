package pann

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nasgpu/nasgpu/internal/ints"
)

// A Variant is one of the paper's two ways to correct weights.
type Variant int

// The variants, numbered as in the paper.
const (
	Additive       Variant = 1 // add (target - sum) / inputs to each selected weight
	Multiplicative Variant = 2 // multiply each selected weight by target / sum
)

// Settings say how to build and train a network. The zero value is the paper's plain rule.
type Settings struct {
	Intervals int         `json:"intervals"`           // of each numeric input; 0 means 10
	PerInput  map[int]int `json:"per_input,omitempty"` // replaces Intervals for the inputs with these indices
	// Quantiles gives a [Transform] to each input with long tails or sentinel values, so that its intervals
	// follow its quantiles. [Fit] clears it if there is no such input.
	Quantiles bool    `json:"quantiles,omitempty"`
	Variant   Variant `json:"variant"` // 0 means Additive
	Rate      float64 `json:"rate"`    // the share of each error that is corrected; 0 means 1
	// Spread shares each value among neighbouring intervals, which smooths the model.
	Spread bool `json:"spread"`
	// Exact sizes the additive step with Spread so that rate 1 cancels the error. The paper's step is smaller.
	Exact bool `json:"exact,omitempty"`
	// Batch replaces the paper's sequential rule: once per epoch, each weight
	// takes the mean of the corrections of the examples that selected it.
	Batch bool `json:"batch,omitempty"`
	// Epochs is the most passes over the examples. 0 means 10, falling to 3 between 20,000 and 100,000 rows;
	// with an ErrorTarget, 100.
	Epochs int `json:"epochs"`
	// ErrorTarget, if above 0, ends training after the first epoch whose [Network.Error] is no more than it.
	ErrorTarget float64 `json:"error_target,omitempty"`
	Seed        uint64  `json:"seed"`               // of the order of examples
	InOrder     bool    `json:"in_order,omitempty"` // do not shuffle the examples before each epoch
}

// withDefaults fills in the defaults for training on so many rows.
func (s Settings) withDefaults(rows int) Settings {
	s.Intervals = cmp.Or(s.Intervals, 10)
	s.Variant = cmp.Or(s.Variant, Additive)
	s.Rate = cmp.Or(s.Rate, 1)
	s.Exact = s.Exact && s.Variant == Additive // variant 2's step is exact as it is
	if s.ErrorTarget > 0 {
		s.Epochs = cmp.Or(s.Epochs, 100)
	}
	const updates, minEpochs, maxEpochs = 200_000, 3, 10
	needed := ints.CeilDiv(updates, rows)
	s.Epochs = cmp.Or(s.Epochs, min(max(needed, minEpochs), maxEpochs))
	return s
}

// Check reports a setting that is out of range.
func (s Settings) Check() error {
	switch {
	case s.Intervals < 0 || s.Intervals > MaxIntervals:
		return fmt.Errorf("intervals must be 1 to %d, not %d", MaxIntervals, s.Intervals)
	case s.Variant < 0 || s.Variant > Multiplicative:
		return fmt.Errorf("the variant must be 1 or 2, not %d", s.Variant)
	case !(s.Rate >= 0 && s.Rate < 2):
		return fmt.Errorf("the rate must be above 0 and below 2, not %v", s.Rate)
	case s.Epochs < 0:
		return fmt.Errorf("epochs must be at least 1, not %d", s.Epochs)
	case !(s.ErrorTarget >= 0 && finite(s.ErrorTarget)):
		return fmt.Errorf("the error target must be a number from 0 up, not %v", s.ErrorTarget)
	}
	for _, n := range s.PerInput {
		if n < 1 || n > MaxIntervals {
			return fmt.Errorf("intervals must be 1 to %d, not %d", MaxIntervals, n)
		}
	}
	return nil
}

// String names the settings that shape the rule.
func (s Settings) String() string {
	s = s.withDefaults(1)
	parts := []string{fmt.Sprintf("%d intervals, rate %g", s.Intervals, s.Rate)}
	if s.Quantiles {
		parts = append(parts, "quantiles")
	}
	if s.Spread {
		parts = append(parts, "spread")
	}
	if s.Spread && s.Exact {
		parts = append(parts, "exact step")
	}
	if s.Variant == Multiplicative {
		parts = append(parts, "variant 2")
	}
	if s.Batch {
		parts = append(parts, "batch form")
	}
	return strings.Join(parts, ", ")
}

// plain reports whether the rule is sequential and additive with one weight per input,
// which each device has a faster kernel for.
func (s Settings) plain() bool { return s.Variant == Additive && !s.Spread && !s.Batch }
