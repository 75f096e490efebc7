package search

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/plan"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/study"
)

func tinySearches() []Options {
	return []Options{
		{Settings: Settings{Method: DNA, Seed: 3, Candidates: 12, Width: 0.1, FinalEpochs: 4}},
		// At this width so few networks differ that the cache has work to do.
		{Settings: Settings{Method: PBIL, Seed: 3, Generations: 4, Population: 8, Width: 0.01, FinalEpochs: 4}},
	}
}

// essence is all of a study that no device or interruption may change.
func essence(s *study.Study) []any {
	all := []any{s.Generations, s.Result, s.Plan}
	for _, t := range s.Trials {
		t.Seconds, t.Runs = 0, nil
		for i := range t.Curve {
			t.Curve[i].Time = 0
		}
		all = append(all, t)
	}
	return all
}

func same(t *testing.T, got, want *study.Study) {
	t.Helper()
	a, b := essence(got), essence(want)
	for i := range b {
		if len(a) != len(b) || !reflect.DeepEqual(a[i], b[i]) {
			t.Fatalf("%d trials for %d, and part %d is\n%+v\nnot\n%+v",
				len(got.Trials), len(want.Trials), i, a[min(i, len(a)-1)], b[i])
		}
	}
}

func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, d os.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			content, _ := os.ReadFile(path)
			found[d.Name()] = string(content)
		}
		return err
	}))
	return found
}

func TestHalvingFindsTheBest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := laptop()
		s := finish(t, small(t), tinySearches()[0], f)
		best, rungs := s.Trial(s.Result.Best), map[int]int{}
		for _, c := range s.Candidates() {
			rungs[len(c.Runs)]++
			if talent(c.Genome) > talent(best.Genome) || (c.State == study.Done) != (len(c.Runs) == 3) {
				t.Errorf("trial %d is %s after %d rungs with talent %v; the winner has %v",
					c.ID, c.State, len(c.Runs), talent(c.Genome), talent(best.Genome))
			}
		}
		if want := map[int]int{1: 9, 2: 1, 3: 2}; !reflect.DeepEqual(rungs, want) {
			t.Errorf("trials by rungs: %v, want %v", rungs, want)
		}
		if first := best.Runs[0].Outcome.Images / 16; f.oldest.Load() != (1+2+4)*first {
			t.Errorf("the winner's weights saw %d steps, with %d in the first rung", f.oldest.Load(), first)
		}
		if final := s.Trial(s.Result.Delivered); final.Genome != best.Genome || final.Val != nil || final.Epochs != 4 {
			t.Errorf("the final trial is %+v", final)
		}
		wrong := int(math.Round((1 - s.Result.Test.Accuracy) * float64(s.Data.Test)))
		if len(s.Result.Mistakes) != min(wrong, worstMistakes) {
			t.Errorf("%d mistakes are shown of %d", len(s.Result.Mistakes), wrong)
		}
		for _, m := range s.Result.Mistakes {
			if int(m.Pixels[0]) != m.Label || m.Predicted == m.Label {
				t.Errorf("a mistake has the wrong image: %+v", m)
			}
		}
		if left := files(t, s.Dir); len(left) != 3 {
			t.Errorf("%d files are left beside the study, its lock and the model", len(left)-3)
		}
	})
}

func TestDevicesAndInterruptionsChangeNothing(t *testing.T) {
	for _, o := range tinySearches() {
		synctest.Test(t, func(t *testing.T) {
			// Looking at the data keeps no checkpoint, and would outlast each start.
			o.Flip, o.Turns, o.Crop = new(true), 1, new(1)
			set, first := small(t), laptop()
			want := finish(t, set, o, first)
			a, b := card("cuda:0"), card("cuda:1")
			b.step *= 7
			same(t, finish(t, set, o, a, b), want)
			if a.most.Load() < 4 || b.most.Load() < 4 || a.most.Load() > 6 {
				t.Errorf("the cards ran %d and %d trials at once", a.most.Load(), b.most.Load())
			}

			o.Dir = t.TempDir()
			again, stops := laptop(), 0
			for ; ; stops++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(want.Seconds/9*float64(time.Second)))
				got, err := try(ctx, t, set, o, again)
				if cancel(); err == nil {
					same(t, got, want)
					break
				} else if !errors.Is(err, context.DeadlineExceeded) {
					t.Fatal(err)
				}
			}
			if stops < 5 || again.images.Load() != first.images.Load() {
				t.Errorf("with %d stops the search trained on %d images, not %d",
					stops, again.images.Load(), first.images.Load())
			}
		})
	}
}

func TestTheDataAndTheSettingsDecideTheAugmentation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := tinySearches()[0]
		o.Flip = new(false)
		s := finish(t, small(t), o, laptop()) // No change to an image affects a fake's answer.
		m, err := model.Load(filepath.Join(s.Dir, study.ModelFile))
		must(t, err)
		r := m.Training.Recipe
		if r.Flip || r.Turns != 4 || r.Crop == 0 || r.Optimizer.Rule != plan.Muon ||
			!slices.Contains(s.Plan, "in training, images are turned by quarters, shifted") {
			t.Errorf("the recipe is %+v, after the plan %q", r, s.Plan)
		}
	})
}

func TestPBILLearnsAndTrainsNothingTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := tinySearches()[1]
		s := finish(t, small(t), o, laptop())
		seen := map[string]bool{}
		for _, c := range s.Candidates() {
			g, err := pbil.Parse(c.Genome)
			must(t, err)
			seen[g.Key(c.Width)] = true
		}
		if n := len(s.Candidates()); len(seen) != n || s.Result.Saved == 0 || n+s.Result.Saved != 32 ||
			len(s.Generations) != 4 {
			t.Errorf("%d trials of %d architectures, %d saved, in %d generations",
				n, len(seen), s.Result.Saved, len(s.Generations))
		}
		even := pbil.NewVector()
		if !slices.Equal(s.Generations[0].Probabilities, even[:]) ||
			slices.Equal(s.Generations[1].Probabilities, even[:]) {
			t.Error("the vector must start even and then move")
		}
		o.Sampler = Random
		if control := finish(t, small(t), o, laptop()); !slices.Equal(control.Generations[3].Probabilities, even[:]) {
			t.Error("the control learns")
		}
	})
}

func TestPaperPresets(t *testing.T) {
	examples := func(n int) data.Examples { return data.Examples{Labels: make([]int32, n)} }
	mnist := &data.Set{
		Shape:   data.Shape{H: 28, W: 28, C: 1},
		Classes: strings.Split("0123456789", ""),
		Train:   examples(50_000),
		Val:     examples(10_000),
	}
	cifar := &data.Set{
		Shape:   data.Shape{H: 32, W: 32, C: 3},
		Classes: cifarClasses(),
		Train:   examples(45_000),
		Val:     examples(5000),
	}
	for _, c := range []struct {
		method string
		set    *data.Set
		want   string
	}{
		{PBIL, mnist, "200 candidates in generations of 10 with a stem of stride 1 at width 1; " +
			"each trains for 1 epoch on 10000 images and is scored on 10000; " +
			"the winner trains afresh for 10 epochs on 50000 images"},
		{DNA, mnist, "100 candidates of up to 24 layers at width 1; " +
			"each trains for 10 epochs on 50000 images and is scored on 10000; " +
			"the winner trains afresh for 10 epochs on 60000 images"},
		{DNA, cifar, "100 candidates of up to 48 layers at width 1; " +
			"each trains for 60 epochs on 45000 images and is scored on 5000; " +
			"a candidate stops if it is under 80% after epoch 10; a candidate stops if it is under 85% after epoch 20; " +
			"a candidate stops if it is under 90% after epoch 45; the winner trains afresh for 60 epochs on 50000 images"},
	} {
		s := &search{Options: Options{Settings: Settings{Method: c.method, Preset: Paper}}.withDefaults(), set: c.set}
		must(t, s.validate(t.Context()))
		first := s.firstJob(Candidate{})
		if got := strings.Join(s.describeProtocol(), "; "); got != c.want || first.Keep ||
			first.Recipe.Flip != (c.set == cifar) {
			t.Errorf("got  %s\nwant %s\n%+v", got, c.want, first)
		}
	}
}

func cifarClasses() []string {
	return strings.Fields("airplane automobile bird cat deer dog frog horse ship truck")
}

func TestGatesStopWeakCandidates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := noise(t, 500, data.Shape{H: 32, W: 32, C: 3}, cifarClasses()...)
		o := Options{Settings: Settings{Method: DNA, Preset: Paper, Candidates: 24, Depth: 6, Width: 0.05}}
		s := finish(t, set, o, card("cuda:0"))
		gates, reached := map[float64]float64{10: 0.80, 20: 0.85, 45: 0.90}, map[float64]bool{}
		for _, c := range s.Candidates() {
			reached[c.Epochs] = true
			for _, p := range c.Curve {
				if stopped := c.State == study.Stopped &&
					p.Epoch == c.Epochs; stopped != (p.Val.Accuracy < gates[p.Epoch]) {
					t.Errorf("trial %d has %v after epoch %v and is %s after %v",
						c.ID, p.Val.Accuracy, p.Epoch, c.State, c.Epochs)
				}
			}
		}
		if len(reached) != 4 || s.Trial(s.Result.Best).Epochs != 60 {
			t.Errorf("trials ended at %v and the winner at %v", reached, s.Trial(s.Result.Best).Epochs)
		}
	})
}

func TestCostLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, o := range tinySearches() {
			o.MaxParams, o.MaxMACs = 12_000, 400_000
			for _, c := range finish(t, small(t), o, laptop()).Trials {
				if c.Params > o.MaxParams || c.MACs > o.MaxMACs {
					t.Errorf("trial %d has %d parameters and %d multiply-adds", c.ID, c.Params, c.MACs)
				}
			}
		}
	})
}

func TestAnotherSearchLeavesAStudyAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, o := small(t), tinySearches()[0]
		o.Dir = t.TempDir()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, ctx := range []context.Context{ctx, t.Context()} { // unfinished, then finished
			_, _ = try(ctx, t, set, o, laptop())
			before := files(t, o.Dir)
			seed, budget := o, o
			seed.Seed, budget.Budget, budget.FinalEpochs = 4, time.Minute, 0
			for want, c := range map[string]struct {
				Options
				set *data.Set
			}{
				"seed 3, not 4":           {seed, set},
				"preset quick, not unset": {budget, set},
				"other images":            {o, noise(t, 501, set.Shape, set.Classes...)},
			} {
				if _, err := try(t.Context(), t, c.set, c.Options, laptop()); err == nil ||
					!strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
			if !reflect.DeepEqual(files(t, o.Dir), before) {
				t.Error("a refused search changed the study")
			}
		}
		idle, before := laptop(), files(t, o.Dir)
		if s := finish(t, set, o, idle); s.Result == nil || idle.most.Load() != 0 ||
			!reflect.DeepEqual(files(t, o.Dir), before) {
			t.Error("repeating a finished study did more than read it")
		}
	})
}

func TestMcNemarMatchesSciPy(t *testing.T) {
	for _, c := range []struct {
		searched, baseline int
		p                  float64 // scipy.stats.binomtest
		verdict            string
	}{
		{0, 0, 1, "noise ("},
		{5, 0, 0.0625, "could be noise"},
		{25, 10, 0.016673847800120715, "search beat"},
		{3, 17, 0.0025768280029296875, "baseline beat"},
	} {
		var a, b train.Evaluation
		var images data.Examples
		for i := range c.searched + c.baseline + 9 {
			a.Answers, b.Answers = append(a.Answers, train.Answer{}), append(b.Answers, train.Answer{})
			images.Pixels, images.Labels = append(images.Pixels, byte(i)), append(images.Labels, 0)
			if i < c.searched {
				b.Answers[i].Predicted = 1
			} else if i < c.searched+c.baseline {
				a.Answers[i].Predicted = 1
			}
		}
		if got := mcNemar(a, b, images); !(math.Abs(got.P-c.p) < 1e-9) || !strings.Contains(got.Verdict, c.verdict) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
