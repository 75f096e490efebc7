package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	attempts       = 3
	firstWait      = 250 * time.Millisecond // before the second attempt; it doubles
	connectTimeout = 4 * time.Second
	answerTimeout  = 5 * time.Second
	stallTimeout   = 30 * time.Second
	maxRedirects   = 10
)

// A transient error is one that another attempt may not meet.
type transient struct{ error }

// A transfer is the download of one file.
type transfer struct {
	*Client
	repository
	endpoint *url.URL
	file     string
}

// download fetches a file into the cache, trying again if the hub is busy or the transfer breaks off.
func (c *Client) download(ctx context.Context, r repository, file string) (File, error) {
	endpoint, err := url.Parse(cmp.Or(c.Endpoint, DefaultEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return File{}, errors.New("HF_ENDPOINT must be an http:// or https:// address")
	}
	t := transfer{Client: c, repository: r, endpoint: endpoint, file: file}
	for attempt := 1; ; attempt++ {
		f, err := t.attempt(ctx)
		if ctx.Err() != nil {
			return File{}, ctx.Err()
		}
		failure, again := errors.AsType[transient](err)
		if !again {
			return f, err
		}
		if attempt == attempts {
			return File{}, t.offline(failure.error)
		}
		select {
		case <-ctx.Done():
		case <-time.After(firstWait << (attempt - 1)):
		}
	}
}

func (t transfer) offline(cause error) error {
	return &OfflineError{Model: t.model, Files: []string{t.file}, Cause: cause}
}

func (t transfer) attempt(ctx context.Context) (File, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(cmp.Or(t.AnswerTimeout, answerTimeout), func() {
		cancel(fmt.Errorf("%s does not answer", t.endpoint.Host))
	})
	defer watchdog.Stop()
	revision, sum, err := t.describe(ctx)
	if err != nil {
		return File{}, err
	}

	stall := cmp.Or(t.StallTimeout, stallTimeout)
	watchdog.Reset(stall)
	response, err := t.request(ctx, http.MethodGet, revision)
	if err != nil {
		return File{}, transient{err}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return File{}, t.refusal(response)
	}
	total := response.ContentLength
	body := &watchedReader{Reader: response.Body, report: func(done int64) {
		watchdog.Reset(stall)
		if t.Progress != nil {
			t.Progress(t.model, t.file, done, total)
		}
	}}
	body.report(0)
	f, err := t.store(revision, t.file, sum, body)
	if err != nil {
		return File{}, fmt.Errorf("downloading %s of %s: %w", t.file, t.model, err)
	}
	return f, nil
}

// describe asks the hub for the file's revision and checksum.
func (t transfer) describe(ctx context.Context) (revision, sum string, err error) {
	response, err := t.request(ctx, http.MethodHead, cmp.Or(t.revision(), "main"))
	if err != nil {
		return "", "", t.offline(err)
	}
	defer response.Body.Close()
	revision = commitHash.FindString(response.Header.Get("X-Repo-Commit"))
	if response.StatusCode == http.StatusNotFound && revision != "" {
		t.noteAbsent(revision, t.file)
		return "", "", t.lacks(t.file)
	}
	if response.StatusCode >= http.StatusBadRequest {
		return "", "", t.refusal(response)
	}
	etag := cmp.Or(response.Header.Get("X-Linked-Etag"), response.Header.Get("Etag"))
	sum = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)
	if revision == "" || !checksum.MatchString(sum) { // as from a network's login page
		return "", "", t.offline(fmt.Errorf("%s gives no revision and checksum, as a hub would", t.endpoint.Host))
	}
	return revision, sum, nil
}

// refusal returns the error of a response that does not give the file.
func (t transfer) refusal(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w (%s); check the name, and HF_TOKEN if the model is private",
			t.lacks(t.file), response.Status)
	default:
		return transient{fmt.Errorf("%s answers %s", t.endpoint.Host, response.Status)}
	}
}

// request asks for the file. Its errors name no address, since a redirect's may hold a signature.
func (t transfer) request(ctx context.Context, method, revision string) (*http.Response, error) {
	address := t.endpoint.JoinPath(t.model, "resolve", revision, t.file)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "nasgpu")
	if t.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(t.Token))
	}
	client := http.Client{CheckRedirect: t.redirect, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout, DisableKeepAlives: true, DisableCompression: true,
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	}
	return response, err
}

// redirect is an http.Client's CheckRedirect.
func (t transfer) redirect(next *http.Request, earlier []*http.Request) error {
	// The hub describes a large file in its redirect to the storage, which knows no checksum.
	if next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" {
		return http.ErrUseLastResponse
	}
	if len(earlier) > maxRedirects {
		return errors.New("too many redirects")
	}
	if next.URL.Scheme != t.endpoint.Scheme || next.URL.Host != t.endpoint.Host {
		next.Header.Del("Authorization") // net/http would keep it for a subdomain or another port.
	}
	return nil
}

// A watchedReader reports how many bytes have been read, and marks its errors as transient.
type watchedReader struct {
	io.Reader
	done   int64
	report func(done int64)
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if n > 0 {
		w.done += int64(n)
		w.report(w.done)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = transient{fmt.Errorf("the transfer broke off: %w", err)}
	}
	return n, err
}
