package study

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/nasgpu/nasgpu/internal/filelock"
)

// Read returns the study in dir as it stands. It changes no record, and does not hold up a running search.
func Read(dir string) (*Study, error) {
	live := filelock.Held(filepath.Join(dir, lockFile))
	s, err := read(dir)
	if err != nil {
		return nil, err
	}
	if live {
		s.markLive()
	}
	return s, nil
}

// markLive shows what a search is working on.
func (s *Study) markLive() {
	s.Live = true
	if s.Extending() {
		s.Result = nil
	}
	for i, t := range s.Trials {
		if t.State == Waiting && len(t.Runs) > 0 { // Its last run has no outcome.
			s.Trials[i].State = Running
		}
	}
}

func read(dir string) (*Study, error) {
	s := &Study{Dir: dir, notes: notes{}}
	if err := s.readDatabase(); err != nil {
		return nil, explain(dir, err)
	}
	s.completeInfo()
	return s, nil
}

func (s *Study) readDatabase() error {
	_, err := os.Stat(filepath.Join(s.Dir, DatabaseFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	db, err := connectReader(s.Dir)
	if err != nil {
		return err
	}
	defer db.Close()
	return transact(db, s.readFormat, s.readTables)
}

// readFormat returns ErrNotFound for a database that is still empty.
func (s *Study) readFormat(tx *sql.Tx) error {
	var id, tables int
	err := tx.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &s.Version, &tables)
	switch {
	case err != nil:
		return err
	case tables == 0:
		return ErrNotFound
	case id != applicationID:
		return fmt.Errorf("%s is another program's database", DatabaseFile)
	case s.Version > Version:
		return fmt.Errorf("its format is version %d and this nasgpu reads up to %d; install a newer nasgpu",
			s.Version, Version)
	}
	return nil
}

func (s *Study) readTables(tx *sql.Tx) error {
	for _, table := range []record{s.readNotes, s.readTrials, s.readPoints, s.readRuns, s.readGenerations} {
		if err := table(tx); err != nil && resultCode(err) == 0 {
			return contentError{err}
		} else if err != nil {
			return err
		}
	}
	if err := s.checkResult(); err != nil {
		return contentError{err}
	}
	return nil
}

// forEachRow scans every row of a query into columns and then calls visit.
func forEachRow(tx *sql.Tx, query string, columns []any, visit func() error) error {
	rows, err := tx.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *Study) readNotes(tx *sql.Tx) error {
	known := map[string]any{
		infoNote: &s.Info, planNote: &s.Plan, clockNote: &s.Seconds, resultNote: &s.Result,
		stageNote: &s.Stage, InvarianceNote: &s.Invariance,
	}
	var name string
	var value []byte
	return forEachRow(tx, `SELECT name, value FROM notes`, []any{&name, &value}, func() error {
		s.notes[name] = value
		if known[name] == nil {
			return json.Unmarshal(value, new(json.RawMessage))
		}
		return json.Unmarshal(value, known[name])
	})
}

func (s *Study) readTrials(tx *sql.Tx) error {
	var t Trial
	var stopped bool
	var text []byte
	genome, detail := trialColumns(s.Version)
	return forEachRow(
		tx,
		`SELECT id, role, `+genome+`, width, params, macs, round, stopped, `+detail+` FROM trials ORDER BY id`,
		[]any{&t.ID, &t.Role, &t.Genome, &t.Width, &t.Params, &t.MACs, &t.Round, &stopped, &text},
		func() error {
			t.Detail = Detail{}
			if err := json.Unmarshal(text, &t.Detail); err != nil {
				return err
			}
			t.State = Waiting
			if stopped {
				t.State = Stopped
			}
			s.Trials = append(s.Trials, t)
			if t.ID != len(s.Trials) {
				return missingTrial(len(s.Trials))
			}
			return nil
		},
	)
}

func missingTrial(trial int) error { return fmt.Errorf("trial %d is missing from its table", trial) }

func (s *Study) checkTrialIDs(ids ...int) error {
	for _, id := range ids {
		if id < 1 || id > len(s.Trials) {
			return missingTrial(id)
		}
	}
	return nil
}

func (s *Study) readPoints(tx *sql.Tx) error {
	var id int
	var p Point
	var accuracy, loss sql.NullFloat64
	return forEachRow(
		tx,
		`SELECT trial, epoch, time, train_accuracy, train_loss, val_accuracy, val_loss FROM points ORDER BY trial, epoch`,
		[]any{&id, &p.Epoch, &p.Time, &p.Train.Accuracy, &p.Train.Loss, &accuracy, &loss},
		func() error {
			if err := s.checkTrialIDs(id); err != nil {
				return err
			}
			p.Val = nil
			if accuracy.Valid {
				p.Val = &Score{accuracy.Float64, loss.Float64}
			}
			t := &s.Trials[id-1]
			t.Curve, t.Epochs, t.Val = append(t.Curve, p), p.Epoch, p.Val
			return nil
		},
	)
}

func (s *Study) readRuns(tx *sql.Tx) error {
	var id int
	var r Run
	var outcome []byte
	err := forEachRow(
		tx,
		`SELECT trial, rung, device, started, ended, earlier, coalesce(outcome, 'null') FROM runs ORDER BY trial, rung`,
		[]any{&id, &r.Rung, &r.Device, &r.Started, &r.Ended, &r.Earlier, &outcome},
		func() error {
			r.Outcome = nil
			if err := errors.Join(s.checkTrialIDs(id), json.Unmarshal(outcome, &r.Outcome)); err != nil {
				return err
			}
			s.Trials[id-1].Runs = append(s.Trials[id-1].Runs, r)
			return nil
		},
	)
	for i := range s.Trials {
		s.Trials[i].summarize()
	}
	return err
}

// summarize derives a trial's state and time from its runs.
func (t *Trial) summarize() {
	if len(t.Runs) == 0 {
		return
	}
	for _, r := range t.Runs {
		t.Seconds += r.Earlier
		if r.Outcome == nil {
			t.Seconds += r.Ended - r.Started
		} else {
			t.Seconds += r.Outcome.Seconds
		}
	}
	switch last := t.Runs[len(t.Runs)-1].Outcome; {
	case last == nil:
	case last.State.Failure():
		t.State, t.Error, t.Val = last.State, last.Error, nil
	case t.State != Stopped:
		t.State = last.State
	}
}

func (s *Study) checkResult() error {
	if s.Result == nil {
		return nil
	}
	if s.Result.Confusion.Classes > len(s.Data.Classes) {
		return errors.New("its result counts more classes than its data has")
	}
	return s.checkTrialIDs(s.Result.Best, s.Result.Delivered)
}

func (s *Study) readGenerations(tx *sql.Tx) error {
	var value []byte
	return forEachRow(tx, `SELECT value FROM generations ORDER BY number`, []any{&value}, func() error {
		var g Generation
		err := json.Unmarshal(value, &g)
		s.Generations = append(s.Generations, g)
		return errors.Join(err, s.checkTrialIDs(g.Trials...))
	})
}
