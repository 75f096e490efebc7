package search

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/search/study"
)

// damages are what can become of a file.
func damages() map[string]func(path string) error {
	return map[string]func(string) error{
		"missing":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 1000) },
		"zeroed": func(path string) error {
			content, err := os.ReadFile(path)
			clear(content[len(content)/2:])
			content[len(content)-1] = 1 // since most of a fake's weights are zero anyway
			return errors.Join(err, os.WriteFile(path, content, 0o666))
		},
	}
}

func damageCheckpoints(t *testing.T, dir string, damage func(string) error) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "checkpoints", "*"))
	if len(paths) == 0 {
		t.Fatal("there is no checkpoint to damage")
	}
	for _, path := range paths {
		must(t, damage(path))
	}
}

// stopIn runs a search until it is half way through a stage.
func stopIn(t *testing.T, stage string, o Options) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Progress = func(name string, share float64) {
		if name == stage && share >= 0.5 {
			cancel()
		}
	}
	if _, err := try(ctx, t, small(t), o, laptop()); !errors.Is(err, context.Canceled) {
		t.Fatalf("the search did not stop in %q: %v", stage, err)
	}
}

func TestBadCheckpointsChangeNoResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := tinySearches()[0]
		want := finish(t, small(t), o, laptop())
		// By the last rung, the weights of the first have been pruned, and must be made again too.
		for stage, kind := range map[string]string{"candidates": "zeroed", "best 3": "truncated", "best 2": "missing"} {
			o.Dir = t.TempDir()
			stopIn(t, stage, o)
			damageCheckpoints(t, o.Dir, damages()[kind])
			same(t, finish(t, small(t), o, laptop()), want)
			if files(t, o.Dir)[study.ModelFile] != files(t, want.Dir)[study.ModelFile] {
				t.Errorf("%s checkpoints in %q changed the model", kind, stage)
			}
		}
	})
}

func budgeted() Options {
	return Options{Settings: Settings{Candidates: 1, Width: 0.1}, Budget: 2 * time.Second}
}

// extended returns the options that go on with a copy of a study, for twice its budget.
func extended(t *testing.T, s *study.Study) Options {
	t.Helper()
	o := budgeted()
	o.Dir, o.Budget = t.TempDir(), 2*o.Budget
	must(t, os.CopyFS(o.Dir, os.DirFS(s.Dir)))
	return o
}

func TestAnExtensionRebuildsTheFinalWeights(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := noise(t, 5000, data.Shape{H: 8, W: 8, C: 1}, "a", "b", "c") // enough to be scored without folds
		first, unbroken := finish(t, set, budgeted(), laptop()), laptop()
		want := finish(t, set, extended(t, first), unbroken)
		for _, withModel := range []bool{true, false} {
			o, device := extended(t, first), laptop()
			damageCheckpoints(t, o.Dir, damages()["zeroed"])
			if !withModel {
				must(t, os.Remove(filepath.Join(o.Dir, study.ModelFile)))
			}
			same(t, finish(t, set, o, device), want)
			retrained := device.images.Load() > unbroken.images.Load()
			if device.oldest.Load() != unbroken.oldest.Load() || retrained == withModel {
				t.Errorf("with the model: %v, retrained: %v; the weights saw %d steps, not %d",
					withModel, retrained, device.oldest.Load(), unbroken.oldest.Load())
			}
		}
	})
}

func TestAFailedExtensionChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := finish(t, small(t), budgeted(), laptop())
		for _, fault := range []error{engine.ErrDeviceLost, engine.ErrNoMemory} {
			o, device := extended(t, first), laptop()
			device.fault = func(*plan.Plan) error { return fault }
			_, err := try(t.Context(), t, small(t), o, device)
			if !errors.Is(err, ErrUnchanged) || !maps.Equal(files(t, o.Dir), files(t, first.Dir)) {
				t.Errorf("%v gave %v, and may have changed the study", fault, err)
			}
		}
	})
}

func TestAStoppedExtensionKeepsTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := finish(t, small(t), budgeted(), laptop())
		o := extended(t, first)
		stopIn(t, "final training", o)
		s, err := study.Read(o.Dir)
		must(t, err)
		if !s.Extending() || s.Result.Delivered != first.Result.Delivered || !budgeted().Finished(s) || o.Finished(s) {
			t.Fatalf("the budget is %v and the result %+v", s.Budget, s.Result)
		}
		if s = finish(t, small(t), o, laptop()); s.Extending() || s.Result.Delivered == first.Result.Delivered {
			t.Errorf("the result has become %+v", s.Result)
		}
	})
}

func TestAnExtensionIsStoredBeforeItReplacesTheModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := finish(t, small(t), budgeted(), laptop())
		o := extended(t, first)
		db, err := sql.Open("sqlite", filepath.Join(o.Dir, study.DatabaseFile))
		must(t, err)
		defer db.Close()
		reader, err := db.Begin()
		must(t, err)
		must(t, reader.QueryRow(`SELECT count(*) FROM notes`).Scan(new(int)))
		modelIn := func(dir string) string {
			content, err := os.ReadFile(filepath.Join(dir, study.ModelFile))
			must(t, err)
			return string(content)
		}
		var whileWaiting string
		o.Log = func(text string, _ ...any) {
			if strings.HasPrefix(text, "waiting to store") {
				whileWaiting = modelIn(o.Dir)
				must(t, reader.Rollback())
			}
		}
		finish(t, small(t), o, laptop())
		if old := modelIn(first.Dir); whileWaiting != old || modelIn(o.Dir) == old {
			t.Errorf("the old model was there under the reader: %v; and after it: %v",
				whileWaiting == old, modelIn(o.Dir) == old)
		}
	})
}

func TestTheBudgetDoesNotPayForALostCheckpoint(t *testing.T) {
	for kind, devices := range map[string]int{"missing": 1, "truncated": 2} {
		synctest.Test(t, func(t *testing.T) {
			set := large(t)
			o := Options{Settings: fixed(Settings{Candidates: 1, Width: 0.1}), Budget: 4 * time.Second}
			said := 0
			o.Log = func(text string, _ ...any) { said += strings.Count(text, "so its run starts again") }
			laptops := func() []*fake { return []*fake{laptop(), laptop()}[:devices] }
			want := finish(t, set, o, laptops()...)

			o.Dir = t.TempDir()
			stopAt := func(finalShare float64) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				o := o
				o.Progress = func(stage string, share float64) {
					if stage == "final training" && share >= finalShare {
						cancel()
					}
				}
				if _, err := try(ctx, t, set, o, laptops()...); !errors.Is(err, context.Canceled) {
					t.Fatalf("the search did not stop: %v", err)
				}
			}
			for range 2 {
				stopAt(0.6)
				paths, _ := filepath.Glob(filepath.Join(o.Dir, "checkpoints", "*.checkpoint"))
				for _, path := range paths {
					must(t, damages()[kind](path))
				}
				stopAt(0) // It finds the loss, and must not count it again.
			}
			got := finish(t, set, o, laptops()...)
			if math.Abs(got.Seconds/want.Seconds-1) > 0.05 {
				t.Errorf("%s: the clock reads %.3g s, not %.3g s", kind, got.Seconds, want.Seconds)
			}
			epochs, unbroken := got.Trial(got.Result.Delivered).Epochs, want.Trial(want.Result.Delivered).Epochs
			if math.Abs(epochs/unbroken-1) > 0.05 || said != 2*devices {
				t.Errorf("%s: %.3g epochs for %.3g, and %d losses were reported", kind, epochs, unbroken, said)
			}
		})
	}
}
