package data

import (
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

	"github.com/google/renameio/v2"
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

// matches copies r to w, and checks that it is this file.
func (f remoteFile) matches(w io.Writer, r io.Reader) error {
	sum := md5.New()
	n, err := io.Copy(io.MultiWriter(w, sum), io.LimitReader(r, f.size+1))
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
	return f.matches(io.Discard, file) == nil
}

// download puts the file in dir from the first of the folders that has it. It leaves nothing behind on failure.
func (f remoteFile) download(ctx context.Context, folders []string, dir string, o Options) error {
	var first error
	for _, folder := range folders {
		address, err := url.Parse(folder)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("the mirror must be an http:// or https:// address")
		}
		address = address.JoinPath(f.name)
		for attempt := range attempts {
			if attempt > 0 {
				select {
				case <-ctx.Done():
				case <-time.After(firstWait << (attempt - 1)):
				}
			}
			if err = f.fetch(ctx, address, dir, o); err == nil || ctx.Err() != nil {
				return ctx.Err()
			}
			if errors.Is(err, errRefused) {
				break
			}
		}
		if first == nil || errors.Is(first, errRefused) {
			first = fmt.Errorf("%s: %w", address.Redacted(), err)
		}
	}
	return first
}

func (f remoteFile) fetch(ctx context.Context, address *url.URL, dir string, o Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTime, func() { cancel(fmt.Errorf("no answer for %v", stallTime)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "identity") // or a .gz file might arrive unzipped
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the address
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code >= 500 || code == http.StatusTooManyRequests:
		return errors.New(response.Status)
	case code != http.StatusOK:
		return fmt.Errorf("%w: %s", errRefused, response.Status)
	}
	pending, err := renameio.NewPendingFile(filepath.Join(dir, f.name), renameio.WithTempDir(dir), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // nothing more can be done about a stray temporary file
	var done int64
	watch := writerFunc(func(p []byte) {
		stall.Reset(stallTime)
		done += int64(len(p))
		o.progress("downloading "+f.name, done, f.size)
	})
	if err := f.matches(io.MultiWriter(pending, watch), response.Body); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}
