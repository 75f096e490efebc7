package report

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/search/diagram"
	"github.com/nasgpu/nasgpu/search/study"
)

func render(t *testing.T, s *study.Study) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, s); err != nil {
		t.Fatal(err)
	}
	garbled := regexp.MustCompile(`.{0,40}(["M ,V]NaN[",. ]\d|"NaN"|Inf"|%!|ZgotmplZ).{0,40}`)
	if bad := garbled.FindString(page.String()); bad != "" {
		t.Errorf("a value was not rendered: %s", bad)
	}
	return page.String()
}

func sections(page string) string {
	var ids []string
	for _, m := range regexp.MustCompile(`<section id="(\w+)"`).FindAllStringSubmatch(page, -1) {
		ids = append(ids, m[1])
	}
	return strings.Join(ids, " ")
}

func TestEveryStageOfAStudy(t *testing.T) {
	const (
		scores   = "leaderboard progress cost curves "
		finished = "model time classes confusion mistakes " + scores + "final "
		rest     = "network devices failures reproduce"
	)
	unfinished := func(s *study.Study) { s.Result, s.Trials = nil, s.Trials[:len(s.Trials)-1] }
	for name, c := range map[string]struct {
		method         string
		change         func(*study.Study)
		sections, says string
	}{
		"DNA":  {"dna", func(*study.Study) {}, finished + rest, "of 300 images; 95% interval 94.4-98.4%"},
		"PBIL": {"pbil", func(*study.Study) {}, finished + "generations probabilities " + rest, "did not clearly improve"},
		"running": {"dna", func(s *study.Study) { unfinished(s); s.Live, s.Stage.Name = true, "play-off" },
			"time " + scores + rest, "Under way: <b>play-off"},
		"one score": {"dna", func(s *study.Study) { unfinished(s); s.Trials = s.Trials[:1] },
			"time " + scores + rest, "nasgpu resume &#39;my run&#39;"},
		"all failed": {"pbil", func(s *study.Study) {
			unfinished(s)
			for i := range s.Trials {
				s.Trials[i].State, s.Trials[i].Error, s.Trials[i].Val, s.Trials[i].Curve = study.TooLarge, "needs 9 GiB", nil, nil
				s.Trials[i].Runs[0].Outcome.Val = nil
			}
		}, "time probabilities devices failures reproduce", "1, 2, 3, 4, 5, 6, 7, 8 and 22 more"},
		"empty": {"dna", func(s *study.Study) { *s = study.Study{} }, "failures reproduce", "none has a score"},
		"baseline wins": {"dna", func(s *study.Study) {
			s.Trials[30].Role = study.Baseline
			s.Result.Comparison = &study.Comparison{Verdict: "The baseline is better.", P: 0.012}
		}, finished + rest, "The baseline is better."},
	} {
		t.Run(name, func(t *testing.T) {
			s := madeUp(c.method, 30, "a", "b", "c")
			c.change(s)
			page := render(t, s)
			if got := sections(page); got != c.sections {
				t.Errorf("sections are\n%s, want\n%s", got, c.sections)
			}
			if !strings.Contains(page, c.says) {
				t.Errorf("the page does not say %q", c.says)
			}
		})
	}
}

func manyClasses(n int) (names []string) {
	for i := range n {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

func TestLargeStudiesStaySmall(t *testing.T) {
	for _, method := range []string{"dna", "pbil"} {
		if size := len(render(t, madeUp(method, 10000, manyClasses(10000)...))); size > 1<<20 {
			t.Errorf("%s: %d bytes for 10,000 trials and classes", method, size)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	s := madeUp("pbil", 10000, manyClasses(10)...)
	for b.Loop() {
		if err := Write(io.Discard, s); err != nil {
			b.Fatal(err)
		}
	}
}

func TestTheWinnerLeadsTheBoard(t *testing.T) {
	s := madeUp("dna", 30, "a", "b")
	before := rank(s)
	s.Result.Best = before[2].ID
	if got, want := rank(s)[:4], []study.Trial{before[2], before[0], before[1], before[3]}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGenerationsAreComparedOnEqualTraining(t *testing.T) {
	s := madeUp("pbil", 30, "a", "b")
	want := newEvolution(s)
	finalist := &s.Trials[0]
	finalist.Val = &study.Score{Accuracy: 1, Loss: 1e-3}
	outcome := &study.Outcome{State: study.Done, Val: finalist.Val}
	finalist.Runs = append(finalist.Runs, study.Run{Rung: 1, Outcome: outcome})
	if got := newEvolution(s); !reflect.DeepEqual(got, want) {
		t.Errorf("a finalist's later score changed H from %v to %v, or the boxes", want.Overall, got.Overall)
	}
}

func TestParetoFrontIsTheUnbeaten(t *testing.T) {
	ranked := rank(madeUp("dna", 300, "a", "b"))
	front := paretoFront(ranked)
	for _, a := range ranked {
		beaten := slices.ContainsFunc(ranked, func(b study.Trial) bool {
			return b.ID != a.ID && b.MACs <= a.MACs && b.Val.Accuracy >= a.Val.Accuracy
		})
		if on := slices.ContainsFunc(front, func(f study.Trial) bool { return f.ID == a.ID }); on == beaten {
			t.Errorf("trial %d: on the front %v, beaten %v", a.ID, on, beaten)
		}
	}
}

func TestDeviceUseCountsOverlapOnce(t *testing.T) {
	run := func(from, to float64) study.Trial {
		outcome := &study.Outcome{Images: 100, Seconds: to - from, Setup: 1}
		return study.Trial{Runs: []study.Run{{Device: "cuda:0", Started: from, Ended: to, Outcome: outcome}}}
	}
	got := deviceUsages(&study.Study{Seconds: 10, Trials: []study.Trial{run(2, 5), run(0, 4), run(9, 10)}})[0]
	if want := []float64{0.6, 3.0 / 8, 50}; !reflect.DeepEqual([]float64{got.Busy, got.Setup, got.Speed}, want) {
		t.Errorf("busy, set-up and speed of %+v, want %v", got, want)
	}
}

func TestQuartilesMatchNumPy(t *testing.T) {
	for q, want := range map[float64]float64{0.25: 1.75, 0.5: 3, 0.75: 5, 1: 8} {
		if got := quantile([]float64{1, 2, 4, 8}, q); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}

func TestAxesCanBeRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 10000).Draw(t, "images")
		low := rapid.IntRange(0, n).Draw(t, "low")
		high := rapid.IntRange(low, n).Draw(t, "high")
		from, to := float64(low)/float64(n), float64(high)/float64(n)
		for _, a := range []axis{
			accuracyAxis("", from, to, n), logAxis("", from, to, tickLabel), linearAxis("", from, to, tickLabel),
		} {
			if len(a.ticks) < 2 || !finite(a.at(from)) || low < high && a.at(from) >= a.at(to) {
				t.Fatalf("%v to %v lie at %v and %v, with ticks %v", from, to, a.at(from), a.at(to), a.ticks)
			}
		}
	})
}

func TestHandlerFollowsAStudy(t *testing.T) {
	dir := t.TempDir()
	server := httptest.NewServer(Handler(dir))
	defer server.Close()
	get := func(path, host string, status int, says string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		request.Host = host
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		refreshes := strings.Contains(string(body), "setTimeout(follow")
		if response.StatusCode != status || !strings.Contains(string(body), says) || refreshes != (status == http.StatusOK) {
			t.Errorf("%s%s gave %s, refreshing %v; want %d with %q", host, path, response.Status, refreshes, status, says)
		}
	}
	get("/", "", http.StatusOK, "No search has started")
	w, err := study.Open(dir, time.Now(), func(*study.Study) (study.Info, error) {
		return madeUp("dna", 1, "a", "b").Info, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	get("/", "", http.StatusOK, "none has a score")
	epoch := study.Point{Epoch: 1, Val: &study.Score{Accuracy: 0.8125}}
	trial := study.Trial{ID: 1, Role: study.Candidate}
	if err := errors.Join(w.AddTrials(trial), w.AddPoint(1, epoch), w.Flush()); err != nil {
		t.Fatal(err)
	}
	get("/", "localhost:80", http.StatusOK, "81.25%")
	get("/"+study.DatabaseFile, "", http.StatusNotFound, "")
	get("/", "other.example", http.StatusForbidden, "localhost")
}

func TestTheFirstScreenIsOfTheDeliveredModel(t *testing.T) {
	s := madeUp("dna", 30, "good", "cracked")
	s.Trials[30].Role = study.Baseline // as when it beat the winner in a version 1 study
	s.Result.Network = arch.Residual(s.Data.Shape, 2, 0.25)
	s.Result.Confusion = metrics.FromMatrix([][]int{{90, 0}, {10, 0}})
	params, _ := s.Result.Cost()
	drawing, _ := diagram.SVG(s.Result.Network)
	page := render(t, s)
	for _, next := range []string{
		"never predicts &#34;cracked&#34;", "Trial 31: ", "nasgpu predict &#39;my run/model.safetensors&#39; IMAGES",
		"Balanced accuracy</span><b>50.00%", "<b>" + compact(params) + "</b>",
		`<tbody id="trial-31" class="highlighted">`, "nasgpu train --arch &#39;my run:31&#39;", drawing,
	} {
		var found bool
		if _, page, found = strings.Cut(page, next); !found {
			t.Fatalf("the page does not go on to %.100s", next)
		}
	}
}

func TestTimeAddsUp(t *testing.T) {
	trial := func(role study.Role, runs ...study.Run) study.Trial { return study.Trial{Role: role, Runs: runs} }
	s := &study.Study{Seconds: 20, Trials: []study.Trial{
		trial(study.Candidate, study.Run{Started: 2, Ended: 5}, study.Run{Rung: 1, Started: 6, Ended: 8}),
		trial(study.Candidate, study.Run{Started: 3, Ended: 6}),
		trial(study.Final, study.Run{Started: 9, Ended: 18}),
	}}
	var got []float64
	for _, p := range timeBreakdown(s) {
		got = append(got, p.Seconds)
	}
	if want := []float64{2, 4, 2, 9, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTrend(t *testing.T) {
	low, high := sample{losses: []float64{1, 2, 3, 4, 5}}, sample{losses: []float64{6, 7, 8, 9, 10}}
	for want, samples := range map[string][]sample{
		"generations improved: the median loss went from 8 in the first 1 to 3": {high, high, low},
		"got worse": {low, high}, "did not clearly": {low, high, low},
	} {
		if got := trend(samples); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestComparedStudiesAreJudgedOnlyOnTheSameImages(t *testing.T) {
	a, b := madeUp("dna", 3, "x", "y"), madeUp("dna", 3, "x", "y")
	other, running := madeUp("dna", 3, "x", "y"), madeUp("dna", 3, "x", "y")
	a.Dir, a.Result.Wrong = "a", []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
	b.Dir, b.Result.Wrong = "b", []int{9}
	other.Dir, other.Settings, running.Result = "other", []byte(`{"data": {"hash": "1"}}`), nil
	var page strings.Builder
	if err := Compare(&page, a, b, other, running); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"b beats a by more than noise: only the first is right on 8 test images, " +
			"and only the second on 0 (McNemar p = 0.0078)",
		"a and other were not tested on the same images", "until both have delivered",
	} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page does not say %q", want)
		}
	}
}
