package search

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/method"
	"github.com/nasgpu/nasgpu/search/stages"
	"github.com/nasgpu/nasgpu/search/study"
)

func withRole(s *study.Study, role study.Role) []study.Trial {
	return slices.DeleteFunc(slices.Clone(s.Trials), func(t study.Trial) bool { return t.Role != role })
}

// onTime checks that a study ended on time, and returns the seconds of its final trials.
func onTime(t *testing.T, s *study.Study, budget time.Duration) (final float64) {
	t.Helper()
	if used := s.Seconds / budget.Seconds(); used < 0.9 || used > 1.03 {
		t.Errorf("the search took %.1f s of %v:\n%s", s.Seconds, budget, strings.Join(s.Plan, "\n"))
	}
	for _, trial := range withRole(s, study.Final) {
		final += trial.Seconds
	}
	return final
}

func large(t *testing.T) *data.Set { return noise(t, 8000, data.Shape{H: 28, W: 28, C: 1}, "a", "b") }

// fixed are settings that spare a search its look at the data.
func fixed(s Settings) Settings {
	s.Flip, s.Turns, s.Crop = new(false), 1, new(1)
	return s
}

func TestABudgetScalesWithTheDevices(t *testing.T) {
	set := large(t)
	for _, name := range []string{"", DNA, PBIL} {
		synctest.Test(t, func(t *testing.T) {
			o := Options{Settings: fixed(Settings{Method: name, MaxParams: 2e6}), Budget: 40 * time.Second}
			slow, fast := finish(t, set, o, laptop()), finish(t, set, o, card("cuda:0"))
			onTime(t, fast, o.Budget)
			if final := onTime(t, slow, o.Budget); final < 20 || slow.Trial(1).Genome != "baseline" {
				t.Errorf("%q starts with %s, and gives its final training %.1f s", name, slow.Trial(1).Genome, final)
			}
			narrow, wide := slow.Trial(slow.Result.Delivered), fast.Trial(fast.Result.Delivered)
			if wide.Width <= narrow.Width || name == "" && len(fast.Trials) <= len(slow.Trials) ||
				wide.Params > o.MaxParams {
				t.Errorf("%q: a laptop gets %d trials and width %v; a card %d and %v",
					name, len(slow.Trials), narrow.Width, len(fast.Trials), wide.Width)
			}
			images, all := narrow.Runs[0].Outcome.Images, set.Train.Len()+set.Val.Len()
			if math.Abs(narrow.Epochs*float64(all)/float64(images)-1) > 0.02 {
				t.Errorf("%d images in %g epochs are not training and validation together", images, narrow.Epochs)
			}
		})
	}
}

func TestSaturatedDataIsExploredMoreAndAveraged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Settings: fixed(Settings{}), Budget: time.Minute}
		quick := laptop()
		quick.step = 100 * time.Microsecond
		much, little := finish(t, large(t), o, laptop()), finish(t, small(t), o, quick)
		if a, b := onTime(t, much, o.Budget), onTime(t, little, o.Budget); a < 42 || b > a-8 {
			t.Errorf("the final trainings get %.1f s with much data and %.1f s with little", a, b)
		}
		if much.Result.Members != 1 || little.Result.Members < 2 {
			t.Errorf("the models average %d and %d networks", much.Result.Members, little.Result.Members)
		}
		if scored := little.Trial(1).Runs[0].Outcome.Scored; scored != little.Data.Train+little.Data.Val {
			t.Errorf("folds score %d images of %+v", scored, little.Data)
		}
	})
}

func TestNoDeviceIdlesInTheFinalTraining(t *testing.T) {
	for _, limit := range []int64{0, 1e6} {
		synctest.Test(t, func(t *testing.T) {
			o := Options{Settings: fixed(Settings{MaxParams: limit}), Budget: 30 * time.Second}
			s, busy := finish(t, large(t), o, card("cuda:0"), card("cuda:1"), card("cuda:2")), map[string]float64{}
			for _, final := range withRole(s, study.Final) {
				busy[final.Runs[0].Device] += final.Seconds
			}
			params, _ := s.Result.Cost()
			if min(busy["cuda:0"], busy["cuda:1"], busy["cuda:2"]) < 10 || (s.Result.Members == 1) != (limit > 0) ||
				limit > 0 && params > limit {
				t.Errorf("the devices train for %v; the model has %d members and %d parameters\n%q",
					busy, s.Result.Members, params, s.Plan)
			}
		})
	}
}

// gifted returns a laptop on which a genome's accuracy after so many steps is given.
func gifted(accuracy func(genome string, steps float64) float64) *fake {
	f := laptop()
	f.accuracy = accuracy
	return f
}

func TestTheBaselineIsReplacedOnlyOnEvidence(t *testing.T) {
	set, short := large(t), 0.0
	for name, c := range map[string]struct {
		challenger   func(steps float64) float64
		want, saying string
	}{
		"better": {func(float64) float64 { return 0.9 }, "head=mean",
			"a head that averages helped (trial 4 against 1: accuracy 89."},
		"within noise": {func(float64) float64 { return 0.802 }, "baseline", "No clear difference"},
		"a fast start": {func(steps float64) float64 {
			short = cmp.Or(short, steps)
			return 0.82 + 0.08*math.Floor(short/steps)
		}, "baseline", "lasted"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := finish(
				t,
				set,
				Options{Settings: fixed(Settings{}), Budget: 2 * time.Minute},
				gifted(func(genome string, steps float64) float64 {
					if strings.Contains(genome, "head=mean") {
						return c.challenger(steps)
					}
					return 0.8
				}),
			)
			got, said := s.Trial(s.Result.Delivered).Genome, strings.Join(s.Result.Findings, " ")
			if !strings.Contains(got, c.want) || !strings.Contains(said, c.saying) {
				t.Errorf("%s: it delivers %s and says %s", name, got, said)
			}
		})
	}
}

func TestOwnNetworksCompeteAndOutliveTheirFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "mine.json")
		must(
			t,
			os.WriteFile(path,
				[]byte(`{"version": 2, "layers": [{"op": "conv", "kernel": 3, "channels": 64}, {"op": "dense"}]}`),
				0o600),
		)
		o := Options{
			Settings: fixed(Settings{Arch: []string{"residual", path}}),
			Budget:   20 * time.Second,
			Dir:      t.TempDir(),
		}
		mine := func(genome string, _ float64) float64 {
			return map[bool]float64{true: 0.95, false: 0.7}[genome == path]
		}
		finish(t, small(t), o, gifted(mine))
		must(t, os.Remove(path))
		o.Budget = 30 * time.Second
		if s := finish(t, small(t), o, gifted(mine)); s.Trial(2).Genome != "residual" || s.Result.Best != 3 {
			t.Errorf("trial 2 is %s, and the result %+v", s.Trial(2).Genome, s.Result)
		}
	})
}

// endless is a method of one's own, which tries ever lower rates.
type endless struct{ asked, told int }

func (e *endless) Start(Problem) (Plan, error) {
	*e = endless{}
	return Plan{}, nil
}

func (e *endless) Tell(results []Result) { e.told += len(results) }

func (e *endless) Ask(int) []Candidate {
	e.asked++
	return []Candidate{{Genome: stages.Baseline(), Recipe: method.Recipe{Rate: 1 / float64(1+e.asked)}}}
}

func TestAMethodOfOnesOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := new(endless)
		s := finish(t, small(t), Options{Own: own, Settings: fixed(Settings{Method: "mine"}), Budget: 20 * time.Second},
			laptop())
		if onTime(t, s, 20*time.Second); own.told != own.asked+1 || len(s.Candidates()) != own.told ||
			s.Trial(2).Recipe.Rate != 0.5 {
			t.Errorf("it was asked %d times and told %d results; trial 2 is %+v", own.asked, own.told, s.Trial(2))
		}
	})
}

func TestWithoutABudgetTheDefaultSearchRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Settings: fixed(Settings{Seed: 5})}
		want := finish(t, small(t), o, laptop())
		same(t, finish(t, small(t), o, card("cuda:0"), card("cuda:1")), want)
		o.Dir = t.TempDir()
		for {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(want.Seconds/5*float64(time.Second)))
			got, err := try(ctx, t, small(t), o, laptop())
			if cancel(); err == nil {
				same(t, got, want)
				return
			}
		}
	})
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
			o := Options{Settings: fixed(Settings{}), Budget: time.Minute, Started: start.Add(-5 * time.Second)}
			if final := onTime(t, finish(t, small(t), o, f), o.Budget); final < 15 ||
				time.Since(start) > 56*time.Second {
				t.Errorf("the winner trained for %.1f s, and the search ended after %v", final, time.Since(start))
			}
		})
	}
}

func TestABudgetCountsTimeSpentAndCanGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := small(t)
		o := Options{Settings: fixed(Settings{Method: DNA, MaxParams: 1e5}), Budget: 30 * time.Second, Dir: t.TempDir()}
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
		onTime(t, first, o.Budget)

		o.Budget = 45 * time.Second
		f := laptop()
		longer := finish(t, set, o, f)
		onTime(t, longer, o.Budget)
		before, after := first.Trial(first.Result.Delivered), longer.Trial(longer.Result.Delivered)
		steps := (before.Runs[0].Outcome.Images + after.Runs[0].Outcome.Images) / 16
		if len(longer.Trials) != len(first.Trials)+1 || f.oldest.Load() < steps {
			t.Errorf("%d trials after %d; the weights saw %d of %d steps",
				len(longer.Trials), len(first.Trials), f.oldest.Load(), steps)
		}
	})
}

func TestAStallIsReportedAndThrowsNothingAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := false
		o := Options{Settings: fixed(Settings{Control: true}), Budget: 20 * time.Second}
		o.Log = func(text string, _ ...any) {
			if !stalled && strings.HasPrefix(text, "candidate") {
				stalled = true
				time.Sleep(19 * time.Second)
			}
		}
		s := finish(t, large(t), o, laptop())
		m, err := model.Load(filepath.Join(s.Dir, study.ModelFile))
		must(t, err)
		usual := train.Course{Input: arch.Shape{H: 28, W: 28, C: 1}, Examples: 100}.Recipe().Rate
		if r := s.Result; len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "resume DIR --budget 40s") ||
			m.Training.Recipe.Rate >= usual*2 {
			t.Errorf("the warnings are %q, after training at the rate %g", r.Warnings, m.Training.Recipe.Rate)
		}
		if c := s.Result.Comparison; !c.Withheld || c.P != 1 {
			t.Errorf("the comparison is %+v", c)
		}
	})
}

func TestTheControlGetsAWholeBudgetAndAFairVerdict(t *testing.T) {
	better := func(genome string, _ float64) float64 {
		return map[bool]float64{true: 0.7, false: 0.9}[genome == "baseline"]
	}
	set := large(t)
	synctest.Test(t, func(t *testing.T) {
		o := Options{Settings: fixed(Settings{Control: true}), Budget: 30 * time.Second}
		s := finish(t, set, o, gifted(better))
		onTime(t, s, o.Budget)
		control := withRole(s, study.Baseline)[0]
		if c := s.Result.Comparison; control.Seconds < 27 || control.Seconds > 30 ||
			!strings.Contains(c.Verdict, "search beat") {
			t.Errorf("after a control of %.1f s: %+v", control.Seconds, c)
		}

		longer := o
		longer.Dir, longer.Budget = s.Dir, 40*time.Second
		if c := finish(t, set, longer, gifted(better)).Result.Comparison; !strings.Contains(c.Verdict, "extended") {
			t.Errorf("after an extension: %+v", c)
		}

		o.Dir = t.TempDir()
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
		defer cancel()
		_, _ = try(ctx, t, set, o, gifted(better))
		if c := finish(t, set, o, gifted(better)).Result.Comparison; !c.Withheld ||
			!strings.Contains(c.Verdict, "interrupted") {
			t.Errorf("after an interruption: %+v", c)
		}
		o.Dir, o.Budget = "", time.Second
		if c := finish(t, set, o, gifted(better)).Result.Comparison; !c.Withheld {
			t.Errorf("with a second: %+v", c)
		}
	})
	allWrong := train.Evaluation{Answers: slices.Repeat([]train.Answer{{Predicted: 1}}, 5)}
	got := misclassified(allWrong, data.Examples{Pixels: []byte{1, 2, 1, 1, 3}, Labels: make([]int32, 5)})
	if !slices.Equal(got, []int{0, 1, 4}) {
		t.Errorf("the distinct images are %v", got)
	}
}

func TestOfflineTheSearchGoesOnFromScratch(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	for side, want := range map[int]int{28: 0, 64: 1} { // Tiny images are not worth a download.
		synctest.Test(t, func(t *testing.T) {
			said := 0
			o := Options{
				Settings: fixed(Settings{From: Auto}),
				Budget:   40 * time.Second,
				Log: func(text string, _ ...any) {
					said += strings.Count(text, "going on without the pretrained")
				},
			}
			if onTime(t, finish(t, noise(t, 300, data.Shape{H: side, W: side, C: 1}, "a", "b"), o, laptop()),
				o.Budget); said != want {
				t.Errorf("with images of %d it said so %d times", side, said)
			}
		})
	}
}

func TestALimitThatNothingMeetsIsRefusedAtOnce(t *testing.T) {
	o := Options{Settings: Settings{MaxParams: 100}, Dir: filepath.Join(t.TempDir(), "study")}
	_, err := try(t.Context(), t, small(t), o, laptop())
	if _, claimed := os.Stat(o.Dir); err == nil || !strings.Contains(err.Error(), "the least is") || claimed == nil {
		t.Errorf("got %v, and the folder gives %v", err, claimed)
	}
}

func TestALimitIsFilledAndNeverPassed(t *testing.T) {
	for _, limits := range []Settings{
		{MaxParams: 3000}, {MaxParams: 20_000, Views: 2}, {MaxMACs: 100_000}, {MaxMACs: 300_000, Views: 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := finish(t, large(t), Options{Settings: fixed(limits), Budget: time.Minute}, laptop())
			params, macs := s.Result.Cost()
			used := float64(params) / float64(limits.MaxParams)
			if limits.MaxMACs > 0 {
				used = float64(macs) / float64(limits.MaxMACs)
			}
			if front := s.Result.Front; used > 1 || used < 0.7 || len(front) != 1 || front[0].MACs != macs {
				t.Errorf("%+v: the model has %d parameters and %d multiply-adds, and the front is %+v",
					limits, params, macs, front)
			}
		})
	}
}

func TestAFrontIsTrainedEquallyAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := Options{Settings: fixed(Settings{Front: 3}), Dir: t.TempDir()}
		for _, o.Budget = range []time.Duration{time.Minute, 2 * time.Minute} {
			s := finish(t, large(t), o, laptop())
			front := s.FrontPaths()
			if len(front) != 3 || s.Seconds < 0.85*o.Budget.Seconds() || s.Seconds > 1.05*o.Budget.Seconds() {
				t.Fatalf("after %.0f s, the front is %+v", s.Seconds, front)
			}
			for i, entry := range front {
				m, err := model.Load(entry.Model)
				if err != nil {
					t.Fatal(err)
				}
				params, _ := m.Cost()
				epochs := s.Trial(entry.ID).Epochs / s.Trial(front[0].ID).Epochs
				if params != entry.Params || entry.ValAccuracy == nil || math.Abs(epochs-1) > 0.02 ||
					i > 0 && entry.MACs < 3*front[i-1].MACs {
					t.Errorf("model %d has %d parameters and %.2f times the first's epochs: %+v", i,
						params, epochs, entry)
				}
			}
		}
	})
}
