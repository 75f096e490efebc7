package search

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	longestDemo = 100 // seconds, that the fixed work of a search without a budget may be expected to take
	shortDemo   = 90 * time.Second
)

// DemoBudget returns the budget with which the default search ends within two minutes on a local pool.
// That is 0 if its fixed amount of work takes no longer; otherwise note is told that the search will do less.
// A study that is already in dir keeps its own budget.
func DemoBudget(ctx context.Context, p pool.Pool, dir string, note func(string, ...any)) (time.Duration, error) {
	if dir != "" {
		old, err := study.Read(dir)
		if err == nil {
			return time.Duration(old.Budget * float64(time.Second)).Round(time.Millisecond), nil
		} else if !errors.Is(err, study.ErrNotFound) {
			return 0, err
		}
	}
	var benchmark study.Outcome
	err := p.Run(ctx, []pool.Job{{Name: "gauge", Gauge: true}}, nil, func(e pool.Event) error {
		if e.Outcome != nil {
			benchmark = *e.Outcome
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if benchmark.State.Failure() {
		return 0, fmt.Errorf("measuring the devices' speed: %s", benchmark.Error)
	}
	seconds := nominalSeconds * nominalSpeed / benchmark.Speed
	if seconds <= longestDemo {
		return 0, nil
	}
	note("the usual search would take about %v on this machine, so this one does less and ends after %v; "+
		"--budget gives it more time", duration(seconds), shortDemo)
	return shortDemo, nil
}
