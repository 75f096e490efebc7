package study

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrBusy means that another process is writing to a study.
	ErrBusy = errors.New("another search is running")
	// ErrWrite means that a record could not be stored, as on a full disk. Earlier records are whole.
	ErrWrite = errors.New("cannot write the study")
)

// A Writer records a search. Each call is one transaction, which outlives the process as soon as
// the call returns. Recording the same thing again is harmless, so a resumed search can retrace its steps.
// Its methods may be called from several goroutines.
type Writer struct {
	dir   string
	lock  *flock.Flock
	db    *sql.DB
	start time.Time // when the study's clock would have read zero
	// resumed is the clock at the end of earlier starts.
	resumed float64
}

// Open starts a study in dir, or goes on with the one there. The clock counts from since.
//
// Holding the lock and before it changes anything, Open calls describe with the study as it
// stands, or with nil for a new one. It stores the Info that describe returns, or fails with its error.
// The study is then unfinished until SetResult.
func Open(dir string, since time.Time, describe func(old *Study) (Info, error)) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("making the study's folder: %w", err)
	}
	w := &Writer{dir: dir, start: since, lock: flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o666))}
	// Read takes the lock for an instant to see whether the study is live.
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	if _, err := w.lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w in %s; wait for it, or choose another folder", ErrBusy, dir)
	} else if err != nil {
		return nil, fmt.Errorf("locking the study: %w", err)
	}
	if err := w.open(describe); err != nil {
		if w.db != nil {
			_ = w.db.Close()
		}
		return nil, errors.Join(err, w.lock.Close())
	}
	return w, nil
}

func (w *Writer) open(describe func(*Study) (Info, error)) error {
	old, err := Read(w.dir)
	if errors.Is(err, ErrNotFound) {
		err = checkUnused(w.dir)
	}
	if err != nil {
		return err
	}
	info, err := describe(old)
	if err != nil {
		return err
	}
	if old != nil {
		w.start, w.resumed = w.start.Add(-time.Duration(old.Seconds*float64(time.Second))), old.Seconds
	}
	if w.db, err = connect(w.dir, "rwc"); err != nil {
		return w.failed(err)
	}
	if _, err := w.db.Exec(`PRAGMA journal_mode = wal`); err != nil {
		return w.failed(err)
	}
	return w.write(func(tx *sql.Tx) error {
		var err error
		if old == nil {
			_, err = tx.Exec(schema)
		} else {
			err = migrate(tx, old)
		}
		if err == nil {
			_, err = tx.Exec(
				fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, Version),
			)
		}
		if err != nil {
			return err
		}
		return errors.Join(setNote(tx, infoNote, info), setNote(tx, resultNote, nil))
	})
}

// checkUnused refuses a folder in which a new study would replace or delete someone's files.
func checkUnused(dir string) error {
	for _, name := range []string{ModelFile, ReportFile, frontDir, checkpointDir} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s holds no study but has a %s, which a search would replace; choose another folder",
				dir, name)
		}
	}
	return nil
}

// Close stores the clock and releases the study.
func (w *Writer) Close() error {
	err := w.Tick()
	// Without a log the study is one file that opens on read-only media. A reader at this
	// very moment makes the change fail, which leaves a study that is just as whole.
	_, _ = w.db.Exec(`PRAGMA busy_timeout = 200; PRAGMA journal_mode = delete`)
	return errors.Join(err, w.db.Close(), w.lock.Close())
}

// Clock returns the seconds spent on the study so far.
func (w *Writer) Clock() float64 { return time.Since(w.start).Seconds() }

// Discount takes time that was spent waiting off the clock. No other call may overlap it.
func (w *Writer) Discount(waited time.Duration) { w.start = w.start.Add(waited) }

// Tick stores the clock, as every other record does, and counts it towards the runs under way.
func (w *Writer) Tick() error {
	return w.exec(`UPDATE runs SET ended = ? WHERE outcome IS NULL AND started >= ?`, w.Clock(), w.resumed)
}

func (w *Writer) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w in %s: %w", ErrWrite, w.dir, err)
}

func (w *Writer) write(f func(*sql.Tx) error) error {
	return w.failed(transact(w.db, func(tx *sql.Tx) error {
		if err := f(tx); err != nil {
			return err
		}
		return setNote(tx, clockNote, w.Clock())
	}))
}

func (w *Writer) exec(query string, args ...any) error {
	return w.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	})
}

func setNote(tx *sql.Tx, name string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = tx.Exec(`REPLACE INTO notes VALUES (?, ?)`, name, string(text))
	}
	return err
}

// SetNote stores value as JSON under a name of the caller's choice.
func (w *Writer) SetNote(name string, value any) error {
	return w.write(func(tx *sql.Tx) error { return setNote(tx, name, value) })
}

// Note reads what SetNote stored, and reports whether there was anything.
func (w *Writer) Note(name string, value any) (bool, error) {
	var text []byte
	err := w.db.QueryRow(`SELECT value FROM notes WHERE name = ?`, name).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	} else if err == nil {
		err = json.Unmarshal(text, value)
	}
	return true, w.failed(err)
}

// SetInfo replaces what Open stored.
func (w *Writer) SetInfo(info Info) error { return w.SetNote(infoNote, info) }

// SetPlan stores the plan, as sentences for the user.
func (w *Writer) SetPlan(lines []string) error { return w.SetNote(planNote, lines) }

// SetStage stores how far the search has come.
func (w *Writer) SetStage(stage Stage) error { return w.SetNote(stageNote, stage) }

// SetResult marks the study as finished.
func (w *Writer) SetResult(r *Result) error { return w.SetNote(resultNote, r) }

// AddTrials records the fields of each trial from ID to Detail.
func (w *Writer) AddTrials(trials ...Trial) error {
	return w.write(func(tx *sql.Tx) error {
		for _, t := range trials {
			detail, _ := json.Marshal(t.Detail) // It holds only numbers and text.
			_, err := tx.Exec(`INSERT OR IGNORE INTO trials (id, role, genome, width, params, macs, round, detail)
				VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, t.ID, t.Role, t.Genome, t.Width, t.Params, t.MACs, t.Round, string(detail))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Stop records that the search has dropped some trials.
func (w *Writer) Stop(trials ...int) error {
	ids, err := json.Marshal(trials)
	if err != nil {
		return err
	}
	return w.exec(`UPDATE trials SET stopped = 1 WHERE id IN (SELECT value FROM json_each(?))`, string(ids))
}

// StartRun records that a device has taken up a run, in place of any unfinished attempt.
func (w *Writer) StartRun(trial, rung int, device string) error {
	return w.exec(`INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?4, NULL, 0) ON CONFLICT DO UPDATE
		SET device = ?3, earlier = earlier + ended - started, started = ?4, ended = ?4 WHERE outcome IS NULL`, trial, rung, device, w.Clock())
}

// AddPoint extends a trial's curve at the present time. It replaces any points from
// that epoch on, which an interrupted attempt has left.
func (w *Writer) AddPoint(trial int, p Point) error {
	var accuracy, loss any
	if p.Val != nil {
		accuracy, loss = p.Val.Accuracy, p.Val.Loss
	}
	return w.exec(`DELETE FROM points WHERE trial = ?1 AND epoch >= ?2;
		INSERT INTO points VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)`,
		trial, p.Epoch, w.Clock(), p.Train.Accuracy, p.Train.Loss, accuracy, loss)
}

// EndRun records a run's outcome. The first one counts.
func (w *Writer) EndRun(trial, rung int, device string, o Outcome) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return w.exec(`INSERT INTO runs VALUES (?1, ?2, ?3, max(0, ?4 - ?5), ?4, ?6, 0)
		ON CONFLICT DO UPDATE SET device = ?3, ended = ?4, outcome = ?6 WHERE outcome IS NULL`,
		trial, rung, device, w.Clock(), o.Seconds, string(text))
}

// Interrupted reports whether any run has had to start again.
func (w *Writer) Interrupted() (bool, error) {
	var found bool
	err := w.db.QueryRow(`SELECT EXISTS (SELECT 1 FROM runs WHERE earlier > 0)`).Scan(&found)
	return found, w.failed(err)
}

// SetGeneration records a generation, counted from 0.
func (w *Writer) SetGeneration(number int, g Generation) error {
	text, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return w.exec(`REPLACE INTO generations VALUES (?, ?)`, number, string(text))
}
