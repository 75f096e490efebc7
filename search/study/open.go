package study

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nasgpu/nasgpu/internal/filelock"
)

// Open starts a study in dir, or goes on with the one there. The clock counts from since.
//
// Holding the lock and before it changes anything, Open calls describe with the study as it
// stands, or with nil for a new one. It stores the Info that describe returns, or fails with its error.
// A finished study keeps its result until SetResult replaces it, and its Writer starts out Tentative.
func Open(dir string, since time.Time, describe func(old *Study) (Info, error)) (*Writer, error) {
	if name := firstOutput(dir); name != "" && !exists(dir, DatabaseFile) && !exists(dir, lockFile) {
		return nil, fmt.Errorf("%s holds no study but has a %s, which a search would replace; choose another folder",
			dir, name)
	}
	w := &Writer{dir: dir, start: since, lock: filelock.New(filepath.Join(dir, lockFile)), notes: notes{}}
	if err := w.takeLock(); err != nil {
		return nil, err
	}
	old, err := read(dir)
	if errors.Is(err, ErrNotFound) {
		err = w.create(describe)
	} else if err == nil {
		err = w.resume(old, describe)
	}
	if err != nil {
		return nil, errors.Join(err, w.release())
	}
	return w, nil
}

func (w *Writer) takeLock() error {
	if err := os.MkdirAll(w.dir, 0o777); err != nil {
		return fmt.Errorf("making the study's folder: %w; make room, or choose another folder", err)
	}
	// Read takes the lock for an instant to see whether the study is live.
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	_, err := w.lock.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w in %s; wait for it, or choose another folder", ErrBusy, w.dir)
	} else if err != nil {
		return fmt.Errorf("locking the study in %s: %w; it needs a folder that can be written, "+
			"on a file system with room and with file locks", w.dir, err)
	}
	return nil
}

// create starts a study, or leaves no trace of one.
func (w *Writer) create(describe func(*Study) (Info, error)) (err error) {
	defer func() {
		if err != nil {
			_ = os.Remove(w.lock.Path())
		}
	}()
	info, err := describe(nil)
	if err != nil {
		return err
	}
	if err := w.begin(info, statement(schema)); err != nil {
		_ = os.Remove(filepath.Join(w.dir, DatabaseFile))
		return fmt.Errorf("cannot start a study in %s: %w; nothing was saved, "+
			"so make room or choose another folder, and repeat the command", w.dir, err)
	}
	return nil
}

// firstOutput returns the name of something in dir that a search would write, or "".
func firstOutput(dir string) string {
	for _, name := range []string{ModelFile, ReportFile, frontDir, checkpointDir} {
		if exists(dir, name) {
			return name
		}
	}
	return ""
}

func (w *Writer) resume(old *Study, describe func(*Study) (Info, error)) error {
	info, err := describe(old)
	if err != nil {
		return err
	}
	w.start = w.start.Add(-time.Duration(old.Seconds * float64(time.Second)))
	w.resumed = w.Clock()
	w.notes, w.queue.tentative = old.notes, old.Result != nil
	return w.failed(w.begin(info, w.migration(old)...))
}

// begin connects to the database, and stores the tables that prepare makes with this version's mark and the info.
func (w *Writer) begin(info Info, prepare ...record) error {
	if err := w.queue.connect(w.dir); err != nil {
		return err
	}
	mark := statement(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, Version))
	if err := w.write(append(prepare, mark, w.newNote(infoNote, info))...); err != nil {
		return err
	}
	_, err := w.queue.tryCommit()
	return err
}

// Close stores the clock and all that is still queued, and releases the study.
func (w *Writer) Close() error {
	const readerWait = 5 * time.Second
	_ = w.Tick() // The commit meets any failure again.
	w.queue.confirm()
	return errors.Join(w.failed(w.queue.commit(readerWait)), w.release())
}

// Abandon is Close after a failure. If the Writer is still Tentative, the study stays as Open found it.
func (w *Writer) Abandon() error {
	if w.Tentative() {
		return w.release()
	}
	return w.Close()
}

func (w *Writer) release() error { return errors.Join(w.queue.close(), w.lock.Close()) }
