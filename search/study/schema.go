package study

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	_ "modernc.org/sqlite" // the database/sql driver
)

// Version is the study format that this program writes, kept in SQLite's user_version.
const Version = 3

// applicationID marks an SQLite file as a study: "NASG".
const applicationID = 0x4e415347

// ErrNotFound means that a folder holds no study.
var ErrNotFound = errors.New("no study")

const schema = `
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
CREATE TABLE trials (
	id INTEGER PRIMARY KEY, role TEXT NOT NULL, genome TEXT NOT NULL, width REAL NOT NULL,
	params INTEGER NOT NULL, macs INTEGER NOT NULL, round INTEGER NOT NULL,
	stopped INTEGER NOT NULL DEFAULT 0, detail TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE TABLE runs (
	trial INTEGER NOT NULL REFERENCES trials, rung INTEGER NOT NULL,
	device TEXT NOT NULL, started REAL NOT NULL, ended REAL NOT NULL, outcome TEXT,
	earlier REAL NOT NULL DEFAULT 0,
	PRIMARY KEY (trial, rung)
) STRICT, WITHOUT ROWID;
CREATE TABLE points (
	trial INTEGER NOT NULL REFERENCES trials, epoch REAL NOT NULL, time REAL NOT NULL,
	train_accuracy REAL NOT NULL, train_loss REAL NOT NULL, val_accuracy REAL, val_loss REAL,
	PRIMARY KEY (trial, epoch)
) STRICT, WITHOUT ROWID;
CREATE TABLE generations (number INTEGER PRIMARY KEY, value TEXT NOT NULL) STRICT;
`

// The notes that Read understands. Others are the search's own.
const (
	infoNote   = "info"
	planNote   = "plan"
	clockNote  = "clock"
	resultNote = "result"
	stageNote  = "stage"

	InvarianceNote = "invariance"
)

// connect opens dir's database on one connection, in SQLite's mode ro or rwc.
func connect(dir, mode string) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(dir, DatabaseFile))
	if err != nil {
		return nil, err
	}
	query := url.Values{"mode": {mode}, "_pragma": {"busy_timeout(5000)", "synchronous(normal)", "temp_store(memory)"}}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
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

// transact runs f in one transaction.
func transact(db *sql.DB, f func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := f(tx); err != nil {
		_ = tx.Rollback() // SQLite has already rolled back after some errors, such as a full disk
		return err
	}
	return tx.Commit()
}
