package search

import (
	"context"
	"flag"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/search/study"
)

var stretch = flag.Int("stretch", 1, "multiplies the budgets of the simulated searches")

// raced checks that a study ended on time, and that its last two trials trained on equal terms.
func raced(t *testing.T, s *study.Study, budget time.Duration) (final, baseline study.Trial) {
	t.Helper()
	final, baseline = s.Trial(len(s.Trials)-1), s.Trial(len(s.Trials))
	if final.Role == study.Baseline {
		final, baseline = baseline, final
	}
	if used := s.Seconds / budget.Seconds(); used < 0.9 || used > 1.03 {
		t.Errorf("the search took %.1f s of %v", s.Seconds, budget)
	}
	if final.Role != study.Final || baseline.Role != study.Baseline || math.Abs(final.Seconds/baseline.Seconds-1) > 0.1 {
		t.Errorf("the %s trained for %.1f s and the %s for %.1f s", final.Role, final.Seconds, baseline.Role, baseline.Seconds)
	}
	if chosen := s.Trial(s.Result.Delivered); chosen.Val.Accuracy < max(final.Val.Accuracy, baseline.Val.Accuracy) || s.Result.Comparison == nil {
		t.Errorf("trial %d was delivered, with the comparison %v", chosen.ID, s.Result.Comparison)
	}
	t.Logf("%d trials in %.1f s:\n%s", len(s.Trials), s.Seconds, strings.Join(s.Plan, "\n"))
	return final, baseline
}

func TestABudgetScalesWithTheDevices(t *testing.T) {
	set := noise(t, 20_000, data.Shape{H: 28, W: 28, C: 1}, "a", "b")
	for _, method := range []string{DNA, PBIL} {
		synctest.Test(t, func(t *testing.T) {
			o := Options{Settings: Settings{Method: method, MaxParams: int64(*stretch) * 2e6}, Budget: time.Duration(*stretch) * 40 * time.Second}
			slow, fast := finish(t, set, o, laptop()), finish(t, set, o, card("cuda:0"))
			_, narrow := raced(t, slow, o.Budget)
			_, wide := raced(t, fast, o.Budget)
			if wide.Width <= 2*narrow.Width || len(fast.Trials) <= len(slow.Trials) || wide.Params > o.MaxParams {
				t.Errorf("a laptop gets %d trials and width %v; a card %d and %v", len(slow.Trials), narrow.Width, len(fast.Trials), wide.Width)
			}
		})
	}
}

func TestABudgetHoldsWhenMeasurementsMislead(t *testing.T) {
	for _, later := range []time.Duration{2 * time.Millisecond, 40 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			f, start := laptop(), time.Now()
			f.step = 10 * time.Millisecond
			f.fault = func(*plan.Plan) error {
				if time.Since(start) > 2*time.Second {
					f.step = later
				}
				return nil
			}
			o := Options{Settings: Settings{Method: DNA}, Budget: time.Minute, Started: start.Add(-5 * time.Second)}
			final, _ := raced(t, finish(t, small(t), o, f), o.Budget)
			if final.Seconds < 13 || time.Since(start) > 56*time.Second {
				t.Errorf("the winner trained for %.1f s, and the search ended after %v", final.Seconds, time.Since(start))
			}
		})
	}
}

func TestABudgetCountsTimeSpentAndCanGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := small(t)
		o := Options{Settings: Settings{Method: DNA, MaxParams: 1e5}, Budget: 30 * time.Second, Dir: t.TempDir()}
		var first *study.Study
		var worked time.Duration
		for first == nil {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			start := time.Now()
			first, _ = try(ctx, t, set, o, laptop())
			cancel()
			if worked += time.Since(start); worked > 31*time.Second {
				t.Fatalf("the search has worked for %v", worked)
			}
			time.Sleep(time.Hour)
		}
		before, _ := raced(t, first, o.Budget)

		o.Budget = 45 * time.Second
		f := laptop()
		longer := finish(t, set, o, f)
		after, _ := raced(t, longer, o.Budget)
		steps := (before.Runs[0].Outcome.Images + after.Runs[0].Outcome.Images) / 16
		if len(longer.Trials) != len(first.Trials)+2 || f.oldest.Load() < steps {
			t.Errorf("%d trials after %d; the weights saw %d of %d steps", len(longer.Trials), len(first.Trials), f.oldest.Load(), steps)
		}
	})
}

func TestAWinnerIsNotThrownAwayWhenTimeRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, stalled := laptop(), false
		o := Options{Settings: Settings{Method: DNA}, Budget: 20 * time.Second}
		o.Log = func(text string, _ ...any) {
			if !stalled && strings.HasPrefix(text, "candidate") {
				stalled = true
				time.Sleep(18 * time.Second)
			}
		}
		s := finish(t, small(t), o, f)
		best, final := s.Trial(s.Result.Best), s.Trial(len(s.Trials)-1)
		steps := (best.Runs[0].Outcome.Images + final.Runs[0].Outcome.Images) / 16
		if len(best.Runs) != 1 || final.Width != best.Width || f.oldest.Load() != steps {
			t.Errorf("the winner had %d rungs, and its weights saw %d of %d steps", len(best.Runs), f.oldest.Load(), steps)
		}
	})
}
