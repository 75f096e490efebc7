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

	"github.com/gofrs/flock"
)

// Read returns the study in dir as it stands. It changes no record, and does not hold up a running search.
func Read(dir string) (*Study, error) {
	s := &Study{Dir: dir, Live: locked(dir)}
	err := s.read()
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w in %s; give the folder that `nasgpu search` wrote", err, dir)
	} else if err != nil {
		return nil, fmt.Errorf("reading the study in %s: %w", dir, err)
	}
	s.completeInfo()
	return s, nil
}

func locked(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (s *Study) read() error {
	if _, err := os.Stat(filepath.Join(s.Dir, DatabaseFile)); errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, syscall.ENOTDIR) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	db, err := connect(s.Dir, "ro")
	if err != nil {
		return err
	}
	defer db.Close()
	return transact(db, func(tx *sql.Tx) error {
		for _, part := range []func(*sql.Tx) error{s.readFormat, s.readNotes, s.readTrials,
			s.readPoints, s.readRuns, s.readGenerations} {
			if err := part(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// each scans every row of a query into columns and then calls visit.
func each(tx *sql.Tx, query string, columns []any, visit func() error) error {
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
	return each(tx, `SELECT name, value FROM notes`, []any{&name, &value}, func() error {
		if known[name] == nil {
			return nil
		}
		return json.Unmarshal(value, known[name])
	})
}

func (s *Study) readTrials(tx *sql.Tx) error {
	var t Trial
	var stopped bool
	var text []byte
	genome, detail := trialColumns(s.Version)
	return each(
		tx,
		`SELECT id, role, `+genome+`, width, params, macs, round, stopped, `+detail+` FROM trials ORDER BY id`,
		[]any{&t.ID, &t.Role, &t.Genome, &t.Width, &t.Params, &t.MACs, &t.Round, &stopped, &text},
		func() error {
			t.Detail = Detail{}
			if err := json.Unmarshal(text, &t.Detail); err != nil {
				return err
			}
			if t.State = Waiting; stopped {
				t.State = Stopped
			}
			s.Trials = append(s.Trials, t)
			if t.ID != len(s.Trials) {
				return missing(len(s.Trials))
			}
			return nil
		},
	)
}

func missing(trial int) error { return fmt.Errorf("trial %d is missing from its table", trial) }

func (s *Study) has(ids ...int) error {
	for _, id := range ids {
		if id < 1 || id > len(s.Trials) {
			return missing(id)
		}
	}
	return nil
}

func (s *Study) readPoints(tx *sql.Tx) error {
	var id int
	var p Point
	var accuracy, loss sql.NullFloat64
	return each(
		tx,
		`SELECT trial, epoch, time, train_accuracy, train_loss, val_accuracy, val_loss FROM points ORDER BY trial, epoch`,
		[]any{&id, &p.Epoch, &p.Time, &p.Train.Accuracy, &p.Train.Loss, &accuracy, &loss},
		func() error {
			if err := s.has(id); err != nil {
				return err
			}
			if p.Val = nil; accuracy.Valid {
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
	err := each(
		tx,
		`SELECT trial, rung, device, started, ended, earlier, coalesce(outcome, 'null') FROM runs ORDER BY trial, rung`,
		[]any{&id, &r.Rung, &r.Device, &r.Started, &r.Ended, &r.Earlier, &outcome},
		func() error {
			r.Outcome = nil
			if err := errors.Join(s.has(id), json.Unmarshal(outcome, &r.Outcome)); err != nil {
				return err
			}
			s.Trials[id-1].Runs = append(s.Trials[id-1].Runs, r)
			return nil
		},
	)
	for i := range s.Trials {
		s.Trials[i].sumUp(s.Live)
	}
	return err
}

// sumUp derives a trial's state and time from its runs.
func (t *Trial) sumUp(live bool) {
	if len(t.Runs) == 0 {
		return
	}
	for _, r := range t.Runs {
		if t.Seconds += r.Earlier; r.Outcome == nil {
			t.Seconds += r.Ended - r.Started
		} else {
			t.Seconds += r.Outcome.Seconds
		}
	}
	switch last := t.Runs[len(t.Runs)-1].Outcome; {
	case last == nil && live && t.State != Stopped:
		t.State = Running
	case last == nil:
	case last.State.Failure():
		t.State, t.Error, t.Val = last.State, last.Error, nil
	case t.State != Stopped:
		t.State = last.State
	}
}

func (s *Study) readGenerations(tx *sql.Tx) error {
	if s.Result != nil {
		if err := s.has(s.Result.Best, s.Result.Delivered); err != nil {
			return err
		}
		if s.Result.Confusion.Classes > len(s.Data.Classes) {
			return errors.New("its result counts more classes than its data has")
		}
	}
	var value []byte
	return each(tx, `SELECT value FROM generations ORDER BY number`, []any{&value}, func() error {
		var g Generation
		err := json.Unmarshal(value, &g)
		s.Generations = append(s.Generations, g)
		return errors.Join(err, s.has(g.Trials...))
	})
}
