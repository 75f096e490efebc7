package data

import (
	"cmp"
	"context"
	"crypto/md5" // the sums that the publishers give
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/nasgpu/nasgpu/internal/filelock"
)

const (
	attempts  = 3
	firstWait = 250 * time.Millisecond // before the second attempt; it doubles
	stallTime = 30 * time.Second       // without a byte, after which an attempt has failed
)

// errRefused marks an answer that trying again will not change.
var errRefused = errors.New("the server refused")

// A remoteFile is one file of a published data set.
type remoteFile struct {
	name, md5 string
	size      int64
}

// matches checks that r is this file.
func (f remoteFile) matches(r io.Reader) error {
	sum := md5.New()
	n, err := io.Copy(sum, io.LimitReader(r, f.size+1))
	if got := fmt.Sprintf("%x", sum.Sum(nil)); err == nil && got != f.md5 {
		return fmt.Errorf("wrong checksum: got %d bytes with MD5 %s, not %d with %s", n, got, f.size, f.md5)
	}
	return err
}

func (f remoteFile) intact(dir string) bool {
	file, err := os.Open(filepath.Join(dir, f.name))
	if err != nil {
		return false
	}
	defer file.Close()
	return f.matches(file) == nil
}

// download puts the file in dir from the first of the folders that has it.
// What has arrived waits in a hidden file, from which the next attempt or command goes on.
func (f remoteFile) download(ctx context.Context, folders []string, dir string, o Options) error {
	part := filepath.Join(dir, "."+f.name+".part")
	lock := filelock.New(part + ".lock")
	if _, err := lock.TryLockContext(ctx, firstWait); err != nil { // It waits for any other process's download.
		return err
	}
	defer lock.Close()
	defer func() {
		if info, err := os.Stat(part); err == nil && info.Size() == 0 {
			_ = os.Remove(part) // It only wastes a name.
		}
		_ = os.Remove(lock.Path()) // A process that waits opens it afresh for each try.
	}()
	if f.intact(dir) { // Another process has just fetched it.
		return nil
	}
	var first error
	for _, folder := range folders {
		address, err := url.Parse(folder)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("the mirror must be an http:// or https:// address")
		}
		address = address.JoinPath(f.name)
		if err = f.retry(ctx, address, part, o); err == nil {
			return os.Rename(part, filepath.Join(dir, f.name))
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		if first == nil || errors.Is(first, errRefused) {
			first = fmt.Errorf("%s: %w", address.Redacted(), err)
		}
	}
	return first
}

// retry fetches until several attempts in a row have got no further.
func (f remoteFile) retry(ctx context.Context, address *url.URL, part string, o Options) (err error) {
	var furthest, got int64
	for failed := 0; failed < attempts; failed++ {
		if got, err = f.fetch(ctx, address, part, o); err == nil || errors.Is(err, errRefused) {
			return err
		}
		if got > furthest {
			furthest, failed = got, 0
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(firstWait << failed):
		}
	}
	return err
}

// fetch completes and checks the part. It returns how long that is afterwards.
func (f remoteFile) fetch(ctx context.Context, address *url.URL, part string, o Options) (got int64, err error) {
	file, err := os.OpenFile(part, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if got, err = file.Seek(0, io.SeekEnd); err == nil && got < f.size {
		got, err = f.fetchRest(ctx, address, file, got, o)
	}
	if err != nil {
		return got, err
	}
	if err := f.matches(io.NewSectionReader(file, 0, got)); err != nil {
		return 0, errors.Join(err, file.Truncate(0))
	}
	return got, file.Sync()
}

func (f remoteFile) fetchRest(
	ctx context.Context,
	address *url.URL,
	file *os.File,
	got int64,
	o Options,
) (int64, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTime, func() { cancel(fmt.Errorf("no answer for %v", stallTime)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return got, err
	}
	request.Header.Set("Accept-Encoding", "identity") // or a .gz file might arrive unzipped
	if got > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", got))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return got, errors.Unwrap(err) // without the address
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code >= 500 || code == http.StatusTooManyRequests:
		return got, errors.New(response.Status)
	case code == http.StatusOK || code == http.StatusRequestedRangeNotSatisfiable: // It must start over.
		got, err = 0, file.Truncate(0)
		if err != nil || code != http.StatusOK {
			return 0, cmp.Or(err, errors.New(response.Status))
		}
	case code != http.StatusPartialContent:
		return got, fmt.Errorf("%w: %s", errRefused, response.Status)
	}
	watch := writerFunc(func(p []byte) {
		stall.Reset(stallTime)
		got += int64(len(p))
		o.progress("downloading "+f.name, got, f.size)
	})
	_, err = io.Copy(io.MultiWriter(file, watch), io.LimitReader(response.Body, f.size+1-got))
	return got, err
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}
