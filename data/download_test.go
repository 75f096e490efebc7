package data

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestDownload(t *testing.T) {
	content := gzipped(noise(1, 1000))
	set := publication{
		folders: []string{"publisher"}, // never asked, as a mirror is set
		files:   []remoteFile{{"f.gz", fmt.Sprintf("%x", md5.Sum(content)), int64(len(content))}},
	}
	for name, c := range map[string]struct {
		answers string // one letter for each request
		err     string
	}{
		"at once":            {answers: "k"},
		"after faults":       {answers: "5ck"},
		"from a flat mirror": {answers: "4k"},
		"wrong content":      {answers: "www4", err: "wrong checksum"},
		"absent":             {answers: "44", err: "404 Not Found). To work offline, copy f.gz from publisher/ into "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				n := int(requests.Add(1)) - 1
				if flat := strings.Contains(c.answers[:min(n, len(c.answers))],
					"4"); n == 0 && r.URL.Path != "/m/set/f.gz" ||
					flat && r.URL.Path != "/m/f.gz" {
					t.Errorf("request %d is for %s", n, r.URL.Path)
				}
				switch c.answers[n%len(c.answers)] {
				case 'k':
					w.Header().Set("Content-Encoding", "gzip") // as some servers label .gz files
					_, _ = w.Write(content)
				case 'c':
					w.Header().Set("Content-Length", fmt.Sprint(len(content)))
					_, _ = w.Write(content[:100])
				case 'w':
					_, _ = w.Write(noise(2, 5000))
				case '4':
					w.WriteHeader(http.StatusNotFound)
				case '5':
					w.WriteHeader(http.StatusBadGateway)
				}
			}))
			defer server.Close()
			var progress int64
			o := Options{
				Cache: t.TempDir(), Mirror: strings.Replace(server.URL, "//", "//user:secret@", 1) + "/m/",
				Progress: func(_ string, done, _ int64) { progress = done },
			}
			_, err := set.pull(t.Context(), "set", o, remoteFile.intact)
			if c.err != "" {
				left, _ := os.ReadDir(filepath.Join(o.Cache, "set"))
				if err == nil || !strings.Contains(err.Error(), c.err) || strings.Contains(err.Error(), "secret") ||
					len(left) > 0 {
					t.Errorf("got %v and files %v, want %q", err, left, c.err)
				}
				return
			}
			check(t, err)
			dir, err := set.pull(t.Context(), "set", o, remoteFile.intact)
			check(t, err)
			got, _ := os.ReadFile(filepath.Join(dir, "f.gz"))
			if !bytes.Equal(got, content) || int(requests.Load()) != len(c.answers) || progress != int64(len(content)) {
				t.Errorf("%d bytes after %d requests, with progress %d", len(got), requests.Load(), progress)
			}
		})
	}
}

func TestDownloadsGoOnAfterBreaks(t *testing.T) {
	content := noise(1, 1000)
	set := publication{
		folders: []string{"publisher"},
		files:   []remoteFile{{"f", fmt.Sprintf("%x", md5.Sum(content)), 1000}},
	}
	ctx, interrupt := context.WithCancel(t.Context())
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked = append(asked, r.Header.Get("Range")); len(asked) == 3 {
			interrupt()
			<-r.Context().Done()
			return
		}
		whole := httptest.NewRecorder()
		http.ServeContent(whole, r, "f", time.Time{}, bytes.NewReader(content))
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:200])
	}))
	defer server.Close()
	var waited time.Duration
	o := Options{Cache: t.TempDir(), Mirror: server.URL, Downloaded: func(took time.Duration) { waited += took }}
	if _, err := set.pull(ctx, "set", o, remoteFile.intact); !errors.Is(err, context.Canceled) {
		t.Fatalf("the interruption gave %v", err)
	}
	dir, err := set.pull(t.Context(), "set", o, remoteFile.intact)
	check(t, err)
	want := []string{"", "bytes=200-", "bytes=400-", "bytes=400-", "bytes=600-", "bytes=800-"}
	if !set.files[0].intact(dir) || !slices.Equal(asked, want) || waited == 0 {
		t.Errorf("it asked for %q and waited %v", asked, waited)
	}
}

func TestFilesPutInTheCacheServeOffline(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	f := files{}
	for name, content := range idxFiles() {
		f["fashion-mnist/"+name+".gz"] = gzipped(content)
	}
	o := Options{Cache: f.write(t), Mirror: server.URL}
	if set := open(t, "fashion-mnist", o); !slices.Equal(set.Classes, []string{"10", "Sandal", "T-shirt/top"}) {
		t.Errorf("classes %q", set.Classes)
	}
	if _, err := Pull(t.Context(), "fashion-mnist", o); err == nil {
		t.Error("Pull accepted files without the published checksums")
	}
	open(t, "fashion-mnist", o) // the failure has left them alone
}
