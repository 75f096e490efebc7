package study

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	commitInterval = time.Second           // the longest that a record waits, unless a reader is in the way
	briefWait      = 20 * time.Millisecond // for readers, before a commit is put off
)

// A record is a step of a transaction.
type record func(*sql.Tx) error

func statement(query string, args ...any) record {
	return func(tx *sql.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	}
}

// A queue commits records in order, several to a transaction, so that the database always holds a prefix of them.
//
// With a rollback journal a commit takes several syncs and must wait for every reader. So records
// gather here, and neither a slow disk nor a reader that lingers holds up training.
type queue struct {
	db         *sql.DB
	committing sync.Mutex

	mu        sync.Mutex
	records   []record
	clock     record      // ends each transaction
	obsolete  []string    // files to delete once the records are on disk
	timer     *time.Timer // set while a commit is due
	tentative bool        // nothing is committed until confirm
	failure   error       // of the first commit that failed
}

func (q *queue) connect(dir string) (err error) {
	if q.db, err = connectWriter(dir); err != nil {
		return err
	}
	_, err = q.db.Exec(`PRAGMA journal_mode = delete`) // A killed search of version 3 or earlier left it in WAL mode.
	return err
}

// add queues records. It returns the failure of any earlier commit.
func (q *queue) add(clock record, records ...record) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.records, q.clock = append(q.records, records...), clock
	q.schedule()
	return q.failure
}

// schedule needs q.mu.
func (q *queue) schedule() {
	if q.timer == nil && !q.tentative && len(q.records)+len(q.obsolete) > 0 {
		q.timer = time.AfterFunc(commitInterval, func() { _, _ = q.tryCommit() }) // add reports a failure.
	}
}

// hurry brings the next commit forward to now, and does not wait for it.
func (q *queue) hurry() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.timer != nil && q.timer.Stop() { // Otherwise none is due, or it is about to begin.
		q.timer.Reset(0)
	}
}

// deleteAfterCommit queues the deletion of a file.
func (q *queue) deleteAfterCommit(path string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.obsolete = append(q.obsolete, path)
	q.schedule()
}

func (q *queue) confirm() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tentative = false
	q.schedule()
}

func (q *queue) isTentative() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tentative
}

// tryCommit reports whether all records so far are on disk. That they have to wait is no error.
func (q *queue) tryCommit() (committed bool, err error) {
	if q.isTentative() {
		return false, nil
	}
	err = q.commit(briefWait)
	if errors.Is(err, ErrReader) {
		return false, nil
	}
	return err == nil, err
}

// commit waits so long for readers. If it fails, the records stay queued.
func (q *queue) commit(wait time.Duration) error {
	q.committing.Lock()
	defer q.committing.Unlock()
	records, clock, obsolete := q.take()
	err := q.store(records, clock, wait)
	if err == nil {
		for _, path := range obsolete {
			_ = os.Remove(path) // Prune tries again, and reports a failure.
		}
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.records = slices.Concat(records, q.records)
	q.obsolete = slices.Concat(obsolete, q.obsolete)
	if resultCode(err) == sqlite3.SQLITE_BUSY {
		q.schedule()
		return ErrReader
	}
	q.failure = cmp.Or(q.failure, err)
	return err
}

// take empties the queue.
func (q *queue) take() (records []record, clock record, obsolete []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.timer != nil {
		q.timer.Stop()
	}
	records, obsolete = q.records, q.obsolete
	q.records, q.obsolete, q.timer = nil, nil, nil
	return records, q.clock, obsolete
}

func (q *queue) store(records []record, clock record, wait time.Duration) error {
	if len(records) == 0 {
		return nil
	}
	if _, err := q.db.Exec(fmt.Sprint("PRAGMA busy_timeout = ", wait.Milliseconds())); err != nil {
		return err
	}
	return transact(q.db, append(records, clock)...)
}

// close drops whatever is still queued.
func (q *queue) close() error {
	q.committing.Lock()
	defer q.committing.Unlock()
	q.take()
	if q.db == nil {
		return nil
	}
	return q.db.Close()
}
