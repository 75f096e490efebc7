package search

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search/study"
)

// The study in testdata/version1 is never made again: every later nasgpu must read it and go on with it.
// Its worst mistakes are digits of MNIST (LeCun, Cortes and Burges; CC BY-SA 3.0).
func TestAVersion1StudyOpensAndGoesOn(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	old, err := study.Read(dir)
	must(t, err)
	best, r := old.Trial(old.Result.Best), old.Result
	if len(old.Trials) != 10 || len(old.Generations) != 50 || len(old.Plan) != 8 || r.Saved != 142 ||
		r.Test.Accuracy != 0.922 || r.Comparison.Searched.Accuracy != 0.918 || len(r.Mistakes[0].Pixels) != 64 ||
		old.Trial(r.Delivered).Role != study.Baseline || old.Trial(r.Delivered).Genome != "residual" ||
		best.ID != 2 || best.State != study.Done || len(best.Curve) != 2 ||
		best.Curve[0].Val.Accuracy != 0.448 {
		t.Errorf("the study reads as %+v\nwith the result %+v", old, r)
	}

	settings, err := SettingsOf(old)
	must(t, err)
	set, err := data.Open(t.Context(), data.Sample, data.Options{Shape: data.Shape{H: 8, W: 8}, Version: 1})
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		s := finish(t, set, Options{Settings: settings, Dir: dir, Budget: 4 * time.Second}, laptop())
		if len(s.Trials) != 11 || len(s.Generations) != 50 || s.Result.Best != 2 || len(failures(s)) != 0 ||
			s.Trial(s.Result.Delivered).Genome != "residual" || s.RankBy != study.ByLoss {
			t.Errorf("%d trials with the failures %v and the result %+v", len(s.Trials), failures(s), s.Result)
		}
	})
}

// An unfinished study is the finished one without its last trials, its result and its weights.
func TestAnUnfinishedVersion1StudyGoesOnToAModel(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	must(t, os.RemoveAll(filepath.Join(dir, "checkpoints")))
	db, err := sql.Open("sqlite", filepath.Join(dir, study.DatabaseFile))
	must(t, err)
	_, err = db.Exec(
		`DELETE FROM points WHERE trial > 8; DELETE FROM runs WHERE trial > 8; DELETE FROM trials WHERE id > 8;
		DELETE FROM notes WHERE name = 'result'; UPDATE notes SET value = '0.3' WHERE name = 'clock'`,
	)
	must(t, errors.Join(err, db.Close()))
	old, err := study.Read(dir)
	must(t, err)
	settings, err := SettingsOf(old)
	must(t, err)
	set, err := data.Open(t.Context(), data.Sample, data.Options{Shape: data.Shape{H: 8, W: 8}, Version: 1})
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		s := finish(t, set, Options{Settings: settings, Dir: dir, Budget: 4 * time.Second}, laptop())
		if !reflect.DeepEqual(s.Trials[:8], old.Trials) || !reflect.DeepEqual(s.Generations[:50], old.Generations) ||
			s.Result.Delivered <= 8 {
			t.Errorf("it has become %+v", s)
		}
	})
}
