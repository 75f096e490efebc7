//go:build gpu

package cuda

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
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

// harmful skips a test that others on a real card would notice, unless it is asked for.
func harmful(t *testing.T) {
	t.Helper()
	if !standIn(t) && os.Getenv("NASGPU_TEST_FAULTS") == "" {
		t.Skip("set NASGPU_TEST_FAULTS, and run this test alone")
	}
}

// The memory goes after the device has counted on it, as it does when another program starts.
func TestFullCard(t *testing.T) {
	harmful(t)
	t.Setenv("STANDIN_MEMORY_MIB", "8")
	d := openCard(t, narrow, Options{Deterministic: true})
	set := loadNoise(t, d)
	start := used(t, d)
	want, err := trial(t.Context(), d, set, 0, 2)
	must(t, err)
	must(t, d.card.Do(func() error {
		other, err := d.card.NewStream()
		must(t, err)
		var taken []driver.Ptr
		for bytes := int(d.card.CardInfo.Memory); bytes >= 256; {
			if p, err := other.Alloc(bytes); err == nil {
				taken = append(taken, p)
			} else {
				bytes /= 2
			}
		}
		for n := range 2 { // with cuDNN's plans cached, and without
			if _, err := trial(t.Context(), d, set, n, 2); !errors.Is(err, engine.ErrNoMemory) {
				t.Errorf("trial %d on a full card gave %v", n, err)
			}
		}
		for _, p := range taken {
			err = errors.Join(err, other.Free(p))
		}
		return errors.Join(err, other.Sync(), other.Close())
	}))
	if got, err := trial(t.Context(), d, set, 0, 2); err != nil || !slices.Equal(got, want) {
		t.Errorf("afterwards it gives %v (%v), not %v", got, err, want)
	}
	idle(t, d, start)
}

// No later test can use a real card.
func TestIllegalAddress(t *testing.T) {
	harmful(t)
	t.Setenv("STANDIN_LOSE", "0:1")
	d, err := Open(0, Options{})
	must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	set := loadNoise(t, d)
	err = d.withStream(func(l *pooledStream) error {
		const nowhere = driver.Ptr(0)
		return errors.Join(l.stream.Launch(d.kernels["round_weights"], driver.Dim{X: 1},
			driver.Dim{X: 32}, 0, nowhere, nowhere, 8), l.stream.Sync())
	})
	if !errors.Is(err, engine.ErrDeviceLost) {
		t.Errorf("the fault gave %v", err)
	}
	if _, err := trial(t.Context(), d, set, 0, 1); !errors.Is(err, engine.ErrDeviceLost) {
		t.Errorf("a later trial gave %v", err)
	}
}
