package study

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func openSQL(t *testing.T, dir string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(dir, DatabaseFile))
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func databaseOf(t *testing.T, dir string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, DatabaseFile))
	must(t, err)
	return content
}

// A copy of the folder is what a kill leaves.
func TestAStudyLeavesWALMode(t *testing.T) {
	live := t.TempDir()
	must(t, open(t, live).Close())
	_, err := openSQL(t, live).Exec(`PRAGMA journal_mode = wal; REPLACE INTO notes VALUES ('plan', '["kept"]')`)
	must(t, err)
	for dir, wantPlan := range map[string]int{copyOf(t, live): 1, t.TempDir(): 0} {
		w := open(t, dir)
		must(t, w.Tick(), w.Flush())
		s, _ := states(t, dir)
		const writeVersion, rollbackJournal = 18, 1 // https://sqlite.org/fileformat.html
		logs, _ := filepath.Glob(filepath.Join(dir, DatabaseFile+"-*"))
		if databaseOf(t, dir)[writeVersion] != rollbackJournal || len(logs) > 0 || len(s.Plan) != wantPlan {
			t.Errorf("a live study has the files %v and the plan %q", logs, s.Plan)
		}
		must(t, w.Close())
	}
}

func TestReadRollsBackAKilledCommit(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir)
	must(t, w.SetPlan([]string{"before"}), w.Close())
	before := databaseOf(t, dir)
	// With so small a cache, the transaction spills into the file before it ends.
	_, err := openSQL(t, dir).Exec(`PRAGMA cache_size = 1; BEGIN; DELETE FROM notes;
		INSERT INTO notes VALUES ('large', hex(zeroblob(200000)))`)
	must(t, err)
	killed := copyOf(t, dir)
	if bytes.Equal(databaseOf(t, killed), before) {
		t.Fatal("the transaction has not reached the file")
	}
	if s, _ := states(t, killed); len(s.Plan) != 1 {
		t.Errorf("the plan is %q", s.Plan)
	}
}

func TestALingeringReaderOnlyDelaysRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		w := open(t, dir)
		reader := openSQL(t, dir)
		_, err := reader.Exec(`BEGIN; SELECT count(*) FROM notes`)
		must(t, err)
		must(t, w.AddTrials(Trial{ID: 1}), w.Put("a", nil), w.EndRun(1, 0, "cpu", Outcome{State: Done}), w.Delete("a"))
		if _, err := w.Get("a"); err != nil {
			t.Errorf("a checkpoint went before its run's outcome was stored: %v", err)
		}
		if _, got := states(t, dir); len(got) != 0 {
			t.Errorf("states %v were stored under the reader", got)
		}

		_, err = reader.Exec(`COMMIT`)
		must(t, err)
		time.Sleep(2 * commitInterval)
		if _, got := states(t, dir); len(got) != 1 || got[0] != Done {
			t.Errorf("after the reader has gone, the states are %v", got)
		}
		if _, err := w.Get("a"); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("after the reader has gone, the checkpoint gives %v", err)
		}
		must(t, w.Close())
	})
}

// A coordinator records runs on the goroutine that renews leases.
func TestRecordingARunDoesNotWaitForTheDisk(t *testing.T) {
	w := open(t, t.TempDir())
	must(t, w.AddTrials(Trial{ID: 1}), w.Put("a", nil))
	w.queue.committing.Lock() // as a slow commit does
	recorded := make(chan error, 1)
	go func() {
		recorded <- errors.Join(w.StartRun(1, 0, "cpu"), w.EndRun(1, 0, "cpu", Outcome{State: Done}), w.Delete("a"))
	}()
	select {
	case err := <-recorded:
		must(t, err)
	case <-time.After(20 * time.Second):
		t.Error("recording waits for the commit")
	}
	w.queue.committing.Unlock()
	must(t, w.Close())
}

func TestARunIsStoredAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		w := open(t, dir)
		defer w.Close()
		expect := func(want State) {
			t.Helper()
			synctest.Wait() // No time passes.
			if _, got := states(t, dir); len(got) != 1 || got[0] != want {
				t.Errorf("the states are %v, not %v", got, want)
			}
		}
		must(t, w.AddTrials(Trial{ID: 1}), w.StartRun(1, 0, "cpu"))
		expect(Running)
		must(t, w.EndRun(1, 0, "cpu", Outcome{State: Done}))
		expect(Done)
	})
}

func TestACheckpointIsNeverAheadOfItsCurve(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir)
	defer w.Close()
	must(t, w.AddTrials(Trial{ID: 1}), w.AddPoint(1, Point{Epoch: 1}), w.Put("1-0.checkpoint", nil))
	if s, _ := states(t, dir); len(s.Trials) != 1 || len(s.Trial(1).Curve) != 1 {
		t.Errorf("the trials are %+v", s.Trials)
	}
}

func TestDamageIsExplained(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir)
	must(t, w.SetNote("decision", strings.Repeat("x", 9000)), w.PutModel(ModelFile, nil), w.Close())
	good := databaseOf(t, dir)
	zeroed := func(from, to int) []byte {
		bad := bytes.Clone(good)
		clear(bad[from:to])
		return bad
	}
	for name, bad := range map[string][]byte{
		"empty":         nil,
		"truncated":     good[:len(good)/2],
		"no header":     zeroed(0, 100),
		"a zeroed page": zeroed(4096, 8192),
		"zeroed text":   zeroed(len(good)-3000, len(good)-2000),
	} {
		must(t, os.WriteFile(filepath.Join(dir, DatabaseFile), bad, 0o666))
		_, reading := Read(dir)
		_, opening := Open(dir, time.Now(), nil)
		for _, err := range []error{reading, opening} {
			if err == nil || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "study.db is damaged") ||
				!strings.Contains(err.Error(), "works without it") {
				t.Errorf("%s: %v", name, err)
			}
		}
		if !bytes.Equal(databaseOf(t, dir), bad) {
			t.Errorf("%s: the file has been changed", name)
		}
	}
}
