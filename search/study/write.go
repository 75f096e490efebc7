package study

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrBusy means that another process is writing to a study.
	ErrBusy = errors.New("another search is running")
	// ErrWrite means that a record could not be stored, as on a full disk. Earlier records are whole.
	ErrWrite = errors.New("cannot write the study")
	// ErrReader means that records cannot be stored yet.
	ErrReader = errors.New("another program has a transaction open on " + DatabaseFile)
)

// A Writer records a search. Records reach the disk in order and within a second, or at once when a run starts,
// ends or saves a checkpoint. A reader's open transaction delays that, but not the caller. Recording a run never
// waits for the disk, so a failure to store one record is returned for a later one.
// Recording the same thing again is harmless, so a resumed search can retrace its steps.
// Its methods may be called from several goroutines.
type Writer struct {
	dir     string
	lock    *flock.Flock
	queue   queue
	start   time.Time // when the study's clock would have read zero
	resumed float64   // the clock at this start

	mu    sync.Mutex
	notes notes // including those that are still queued
}

// notes are JSON values by name.
type notes map[string][]byte

// Tentative reports whether the study was finished, and has since gained neither a checkpoint nor a successful run.
// Until it does, only Close and Flush store anything.
func (w *Writer) Tentative() bool { return w.queue.isTentative() }

// Flush stores all records now. After an error that wraps ErrReader, it can be tried again.
func (w *Writer) Flush() error {
	w.queue.confirm()
	return w.failed(w.queue.commit(commitInterval))
}

// Clock returns the seconds spent on the study so far.
func (w *Writer) Clock() float64 { return time.Since(w.start).Seconds() }

// Discount takes time that was spent waiting off the clock. No other call may overlap it.
func (w *Writer) Discount(waited time.Duration) { w.start = w.start.Add(waited) }

// Refund takes seconds of earlier starts off the clock, and off the unfinished runs that spent them side by side.
// It must come before this start's first run, and no other call may overlap it.
func (w *Writer) Refund(seconds float64) error {
	w.Discount(time.Duration(seconds * float64(time.Second)))
	w.resumed = w.Clock()
	justBefore := math.Nextafter(w.resumed, math.Inf(-1)) // so that Tick leaves them alone until they start again
	return w.exec(`UPDATE runs SET earlier = max(earlier + ended - started - ?1, 0), started = ?2, ended = ?2
		WHERE outcome IS NULL`, seconds, justBefore)
}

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

func (w *Writer) write(records ...record) error {
	return w.queue.add(w.newNote(clockNote, w.Clock()), records...)
}

func (w *Writer) exec(query string, args ...any) error {
	return w.failed(w.write(statement(query, args...)))
}

// newNote makes a note known to Note, and returns the record that stores it.
func (w *Writer) newNote(name string, value any) record {
	text, err := json.Marshal(value)
	if err != nil {
		return func(*sql.Tx) error { return err }
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notes[name] = text
	return statement(`REPLACE INTO notes VALUES (?, ?)`, name, string(text))
}

// SetNote stores value as JSON under a name of the caller's choice.
func (w *Writer) SetNote(name string, value any) error {
	return w.failed(w.write(w.newNote(name, value)))
}

// Note reads what SetNote stored, and reports whether there was anything.
func (w *Writer) Note(name string, value any) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text, found := w.notes[name]
	if !found {
		return false, nil
	}
	if err := json.Unmarshal(text, value); err != nil {
		return true, damaged(w.dir, err)
	}
	return true, nil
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
	const insert = `INSERT OR IGNORE INTO trials (id, role, genome, width, params, macs, round, detail)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`
	var rows []record
	for _, t := range trials {
		detail, _ := json.Marshal(t.Detail) // It holds only numbers and text.
		rows = append(rows,
			statement(insert, t.ID, t.Role, t.Genome, t.Width, t.Params, t.MACs, t.Round, string(detail)))
	}
	return w.failed(w.write(rows...))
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
	err := w.exec(`INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?4, NULL, 0) ON CONFLICT DO UPDATE
		SET device = ?3, earlier = earlier + ended - started, started = ?4, ended = ?4 WHERE outcome IS NULL`,
		trial, rung, device, w.Clock())
	w.queue.hurry()
	return err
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
	err = w.exec(`INSERT INTO runs VALUES (?1, ?2, ?3, max(0, ?4 - ?5), ?4, ?6, 0)
		ON CONFLICT DO UPDATE SET device = ?3, ended = ?4, outcome = ?6 WHERE outcome IS NULL`,
		trial, rung, device, w.Clock(), o.Seconds, string(text))
	if err != nil {
		return err
	}
	if !o.State.Failure() {
		w.queue.confirm()
	}
	w.queue.hurry()
	return nil
}

// Interrupted reports whether any run has had to start again.
func (w *Writer) Interrupted() (bool, error) {
	var found bool
	err := w.queue.db.QueryRow(`SELECT EXISTS (SELECT 1 FROM runs WHERE earlier > 0)`).Scan(&found)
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
