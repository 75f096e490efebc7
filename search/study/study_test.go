package study

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Writer {
	t.Helper()
	w, err := Open(dir, time.Now(), func(*Study) (Info, error) { return Info{Method: "dna"}, nil })
	must(t, err)
	return w
}

func states(t *testing.T, dir string) (*Study, []State) {
	t.Helper()
	s, err := Read(dir)
	must(t, err)
	var all []State
	for _, trial := range s.Trials {
		all = append(all, trial.State)
	}
	return s, all
}

func TestReadersFollowALiveStudy(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd? #name%20")
	w := open(t, dir)
	for id := 1; id <= 5; id++ {
		must(t, w.AddTrials(Trial{ID: id, Role: Candidate, Genome: "g"}))
	}
	good := &Score{0.9, 0.3}
	must(t, w.StartRun(1, 0, "cpu"), w.AddPoint(1, Point{Epoch: 1, Val: good}),
		w.EndRun(1, 0, "cpu", Outcome{State: Done, Seconds: 2}),
		w.EndRun(1, 0, "late", Outcome{State: Failed}),
		w.EndRun(2, 0, "cpu", Outcome{State: Done}), w.Stop(2),
		w.AddPoint(3, Point{Epoch: 1, Val: good}), w.EndRun(3, 0, "cpu", Outcome{State: Diverged, Error: "NaN"}),
		w.StartRun(4, 0, "cpu"), w.AddPoint(4, Point{Epoch: 1}),
		w.AddPoint(4, Point{Epoch: 3}), w.AddPoint(4, Point{Epoch: 2}))
	must(t, w.Flush())

	s, got := states(t, dir)
	if want := []State{Done, Stopped, Diverged, Running, Waiting}; !s.Live || !reflect.DeepEqual(got, want) {
		t.Errorf("live %v with states %v, want %v", s.Live, got, want)
	}
	if first := s.Trial(1); *first.Val != *good || first.Seconds != 2 || first.Runs[0].Device != "cpu" {
		t.Errorf("the first outcome must count: %+v", first)
	}
	if s.Trial(3).Val != nil || s.Trial(3).Error != "NaN" {
		t.Errorf("a diverged trial keeps its score: %+v", s.Trial(3))
	}
	if curve := s.Trial(4).Curve; len(curve) != 2 || curve[1].Epoch != 2 {
		t.Errorf("the points of an interrupted attempt remain: %+v", curve)
	}
	if _, err := Open(dir, time.Now(), nil); !errors.Is(err, ErrBusy) {
		t.Errorf("a second writer got %v", err)
	}
	must(t, w.Close())
	if s, got = states(t, dir); s.Live || got[3] != Waiting {
		t.Errorf("after Close: live %v, states %v", s.Live, got)
	}
}

func TestClockGoesOn(t *testing.T) {
	dir := t.TempDir()
	w, err := Open(dir, time.Now().Add(-time.Hour), func(*Study) (Info, error) { return Info{}, nil })
	must(t, err, w.Close())
	w = open(t, dir)
	defer w.Close()
	if got := w.Clock(); got < 3600 || got > 3700 {
		t.Errorf("the clock reads %v s after an hour", got)
	}
}

func TestUnusableFoldersAreRefused(t *testing.T) {
	alter := func(statement string) func(string) {
		return func(dir string) {
			must(t, open(t, dir).Close())
			db, err := sql.Open("sqlite", filepath.Join(dir, DatabaseFile))
			must(t, err)
			_, err = db.Exec(statement)
			must(t, err, db.Close())
		}
	}
	file := func(name string) func(string) {
		return func(dir string) {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.Repeat("mine", 99)), 0o666))
		}
	}
	for want, prepare := range map[string]func(string){
		"install a newer":    alter(`PRAGMA user_version = 5`),
		"another program's":  alter(`PRAGMA application_id = 7`),
		"trial 9 is missing": alter(`INSERT INTO runs VALUES (9, 0, 'cpu', 0, 0, NULL, 0)`),
		"not a database":     file(DatabaseFile),
		"would replace":      file(ModelFile),
	} {
		dir := t.TempDir()
		prepare(dir)
		if _, err := Open(dir, time.Now(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Read(t.TempDir()); !errors.Is(err, ErrNotFound) {
		t.Errorf("an empty folder gave %v", err)
	}
}

func TestCheckpoints(t *testing.T) {
	w := open(t, t.TempDir())
	defer w.Close()
	must(t, w.Put("a", []byte("1")), w.Put("b", []byte("2")), w.Prune(func(name string) bool { return name == "b" }))
	if _, err := w.Get("a"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a pruned checkpoint gave %v", err)
	}
	if got, err := w.Get("b"); err != nil || string(got) != "2" {
		t.Errorf("a needed checkpoint gave %q, %v", got, err)
	}
	if w.Put("../"+DatabaseFile, nil) == nil {
		t.Error("a checkpoint was written outside its folder")
	}
}
