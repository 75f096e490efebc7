package study

import (
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"

	"modernc.org/sqlite"
)

// Version is the study format that this program writes, kept in SQLite's user_version.
const Version = 4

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

// The database uses SQLite's rollback journal. A write-ahead log needs memory that all
// its users share, so it is not safe on a network volume: https://sqlite.org/wal.html.

func connectWriter(dir string) (*sql.DB, error) {
	return connect(dir, url.Values{"mode": {"rwc"}, "_txlock": {"exclusive"}, "_pragma": {"synchronous(full)"}})
}

// connectReader opens the file for writing if it may, as it must roll back a commit that a kill has cut short.
func connectReader(dir string) (*sql.DB, error) {
	return connect(dir, url.Values{"mode": {"rw"}, "_pragma": {"query_only(true)"}})
}

// connect opens dir's database on one connection.
func connect(dir string, query url.Values) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(dir, DatabaseFile))
	if err != nil {
		return nil, err
	}
	query["_pragma"] = append(query["_pragma"], "busy_timeout(5000)", "temp_store(memory)")
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// resultCode returns SQLite's primary result code, or 0 if err comes from elsewhere.
func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// transact runs steps in one transaction.
func transact(db *sql.DB, steps ...record) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(tx); err != nil {
			_ = tx.Rollback() // SQLite has already rolled back after some errors, such as a full disk
			return err
		}
	}
	return tx.Commit()
}
