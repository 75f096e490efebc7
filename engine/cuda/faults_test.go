//go:build gpu

package cuda

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
)

// Inject sets one of the stand-in's variables for the cards that are opened next.
func Inject(t *testing.T, variable, value string) {
	t.Helper()
	if !standIn(t) {
		t.Skip("needs the stand-in")
	}
	t.Setenv(variable, value)
}

func TestSessionsWaitForRoom(t *testing.T) {
	Inject(t, "STANDIN_MEMORY_MIB", "8")
	d := openCard(t, narrow, Options{})
	open := func(ctx context.Context, share float64) (engine.Session, error) {
		for batch := 64; ; batch += batch / 8 {
			if p, err := candidate(d, 0, batch); err != nil {
				return nil, err
			} else if float64(p.Bytes()) > share*float64(d.Info().Memory) {
				return d.Open(ctx, p)
			}
		}
	}
	if _, err := open(t.Context(), 1); !errors.Is(err, engine.ErrNoMemory) {
		t.Fatalf("a network larger than the card gave %v", err)
	}
	first, err := open(t.Context(), 0.6)
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := open(brief, 0.6); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second network that does not fit beside the first gave %v", err)
	}
	closed := make(chan error)
	time.AfterFunc(200*time.Millisecond, func() { closed <- first.Close() })
	second, err := open(t.Context(), 0.6)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(<-closed, second.Close()); err != nil {
		t.Error(err)
	}
	idle(t, d, 0)
}

// Whichever of a trial's allocations fails, the trial fails alone and gives everything back.
func TestOutOfMemoryAnywhere(t *testing.T) {
	for n, failed := 3, true; failed; n++ { // loading the images takes two
		failed = false
		t.Run(fmt.Sprint("allocation ", n), func(t *testing.T) {
			Inject(t, "STANDIN_NO_MEMORY", fmt.Sprintf("%d:%d", narrow, n))
			d := openCard(t, narrow, Options{ForceDFT: true})
			set := loadNoise(t, d)
			start := used(t, d)
			_, err := trial(t.Context(), d, set, 1, 1)
			if failed = errors.Is(err, engine.ErrNoMemory); !failed && (err != nil || n == 3) {
				t.Fatalf("got %v", err)
			}
			idle(t, d, start)
		})
	}
}

func TestOutOfMemoryInPlanningChoosesNoOtherEngine(t *testing.T) {
	Inject(t, "STANDIN_NO_PLAN_MEMORY", fmt.Sprintf("%d:1", narrow))
	d := openCard(t, narrow, Options{NoDFT: true})
	if _, err := candidate(d, 1, trialBatch); !errors.Is(err, engine.ErrNoMemory) {
		t.Errorf("the first attempt gave %v", err)
	}
	if _, err := trial(t.Context(), d, loadNoise(t, d), 1, 1); err != nil {
		t.Errorf("the second attempt gave %v", err)
	}
}

func TestLostCardSaysSo(t *testing.T) {
	for _, kernel := range []int{1, 12, 30} {
		t.Run(fmt.Sprint("kernel ", kernel), func(t *testing.T) {
			Inject(t, "STANDIN_LOSE", fmt.Sprintf("%d:%d", narrow, kernel))
			d, err := Open(narrow, Options{})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = d.Close() })
			set := loadNoise(t, d)
			for n := range 3 { // the trial that meets the fault, and later ones
				if _, err := trial(t.Context(), d, set, n, 4); !errors.Is(err, engine.ErrDeviceLost) {
					t.Errorf("trial %d gave %v", n, err)
				}
			}
		})
	}
}
