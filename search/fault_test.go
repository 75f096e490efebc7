package search

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// failing returns a card on which some genomes fail.
func failing(name string, faults map[string]error) *fake {
	f := card(name)
	f.fault = func(p *plan.Plan) error { return faults[p.Network.Genome] }
	return f
}

func failures(s *study.Study) map[int]study.State {
	found := map[int]study.State{}
	for _, t := range s.Trials {
		if t.State.Failure() {
			found[t.ID] = t.State
		}
	}
	return found
}

func TestACandidateFailsAlone(t *testing.T) {
	for _, o := range tinySearches() {
		synctest.Test(t, func(t *testing.T) {
			clean := finish(t, small(t), o, laptop())
			s := finish(t, small(t), o, failing("cuda:0", map[string]error{
				clean.Trial(1).Genome: train.ErrDiverged,
				clean.Trial(2).Genome: engine.ErrNoMemory,
				clean.Trial(3).Genome: errors.New("odd"),
			}))
			got := failures(s)
			if len(got) != 3 || got[1] != study.Diverged || got[2] != study.TooLarge || got[3] != study.Failed ||
				s.Result.Best <= 3 || s.Trial(3).Error != "odd" {
				t.Errorf("failures %v, winner %d", got, s.Result.Best)
			}
		})
	}
}

func TestFailuresOfEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := laptop()
		f.fault = func(*plan.Plan) error { return train.ErrDiverged }
		_, err := try(t.Context(), t, small(t), tinySearches()[0], f)
		if err == nil || !strings.Contains(err.Error(), "no candidate could be trained; trial 1: training diverged") {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheRunnerUpReplacesAWinnerThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, f := tinySearches()[0], laptop()
		clean := finish(t, small(t), o, laptop())
		o.Progress = func(stage string, _ float64) {
			if stage == "final training" {
				f.fault = failing("", map[string]error{clean.Trial(clean.Result.Best).Genome: train.ErrDiverged}).fault
			}
		}
		s := finish(t, small(t), o, f)
		best := s.Trial(s.Result.Best)
		if failures(s)[13] != study.Diverged || s.Result.Delivered != 14 ||
			best.Genome != s.Trial(14).Genome || len(best.Runs) != 3 {
			t.Errorf("failures %v, result %+v", failures(s), s.Result)
		}
	})
}

func TestTrialsOutliveALostDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, dying := tinySearches()[0], card("cuda:0")
		want := finish(t, small(t), o, laptop())
		dying.lost.Store(true)
		same(t, finish(t, small(t), o, dying, card("cuda:1")), want)
	})
}

func TestOneCandidateCannotTakeEveryDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := tinySearches()[0]
		poison := map[string]error{finish(t, small(t), o, laptop()).Trial(2).Genome: engine.ErrDeviceLost}
		check := func(s *study.Study) {
			t.Helper()
			if got := failures(s); len(got) != 1 || got[2] != study.Failed {
				t.Errorf("failures: %v", got)
			}
		}
		check(finish(t, small(t), o, failing("cuda:0", poison), failing("cuda:1", poison), failing("cuda:2", poison)))

		// With one card it takes a new process each time.
		o.Dir = t.TempDir()
		for range 2 {
			if _, err := try(t.Context(), t, small(t), o, failing("cuda:0", poison)); !errors.Is(err, pool.ErrNoDevice) {
				t.Fatalf("got %v", err)
			}
		}
		check(finish(t, small(t), o, failing("cuda:0", poison)))
	})
}
