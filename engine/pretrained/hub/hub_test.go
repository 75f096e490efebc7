package hub_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine/pretrained/hub"
)

const (
	model    = "owner/net"
	revision = "0123456789abcdef0123456789abcdef01234567"
	token    = "hf_secret"
	small    = "hello\n"
	smallSum = "ce013625030ba8dba906f756967f9e9ca394464a" // from git hash-object
	large    = "these bytes stand for the weights"
)

var largeSum = fmt.Sprintf("%x", sha256.Sum256([]byte(large)))

// A fakeHub serves config.json itself and redirects to another server for model.safetensors, as the hub does.
type fakeHub struct {
	client           *hub.Client
	requests, stores atomic.Int32
}

// serve starts a hub. storage writes the nth answer of the other server, from 1; nil gives the right bytes.
func serve(t *testing.T, storage func(w http.ResponseWriter, r *http.Request, n int32)) *fakeHub {
	h := &fakeHub{}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to the storage")
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(large)))
		if n := h.stores.Add(1); storage != nil {
			storage(w, r, n)
		} else {
			fmt.Fprint(w, large)
		}
	}))
	t.Cleanup(store.Close)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		if r.Header.Get("Authorization") != "Bearer "+token || !strings.HasPrefix(r.URL.Path, "/"+model+"/resolve/") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("X-Repo-Commit", revision)
		switch path.Base(r.URL.Path) {
		case "config.json":
			w.Header().Set("Etag", `W/"`+smallSum+`"`)
			fmt.Fprint(w, small)
		case "model.safetensors":
			w.Header().Set("X-Linked-Etag", `"`+largeSum+`"`)
			http.Redirect(w, r, store.URL+"/blob?signature=secret", http.StatusFound)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	h.client = &hub.Client{Endpoint: server.URL, Cache: t.TempDir(), Token: token}
	return h
}

func (h *fakeHub) path(parts ...string) string {
	return filepath.Join(h.client.Cache, "models--owner--net", filepath.Join(parts...))
}

// fetch fails the test unless the file arrives with these contents.
func (h *fakeHub) fetch(t *testing.T, file, want string) {
	t.Helper()
	f, err := h.client.Fetch(t.Context(), model, file)
	if err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(f.Path)
	if string(got) != want || f != (hub.File{Path: h.path("snapshots", revision, file), Revision: revision}) {
		t.Fatalf("%+v holds %q", f, got)
	}
}

func TestFilesAreCachedAsPythonCachesThem(t *testing.T) {
	h := serve(t, nil)
	var progress []int64
	h.client.Progress = func(_, _ string, done, total int64) { progress = append(progress, total-done) }
	for range 2 {
		h.fetch(t, "model.safetensors", large)
		h.fetch(t, "config.json", small)
		if _, err := h.client.Fetch(t.Context(), model, "README.md"); !errors.Is(err, hub.ErrNotFound) {
			t.Errorf("a missing file gives %v", err)
		}
	}
	if n := h.requests.Load(); n != 5 {
		t.Errorf("the hub had %d requests, want two for each file and one for the missing one", n)
	}
	if progress[0] != int64(len(large)) || progress[len(progress)-1] != 0 {
		t.Errorf("the bytes left were %v", progress)
	}
	link, _ := os.Readlink(h.path("snapshots", revision, "model.safetensors"))
	ref, _ := os.ReadFile(h.path("refs", "main"))
	if link != "../../blobs/"+largeSum || string(ref) != revision {
		t.Errorf("the link is %q and the main branch %q", link, ref)
	}
	if !h.client.Has(model, "config.json") || h.client.Has(model, "README.md") {
		t.Error("Has disagrees with the cache")
	}
}

func TestWrongBytesAreNotCached(t *testing.T) {
	h := serve(t, func(w http.ResponseWriter, _ *http.Request, _ int32) { fmt.Fprint(w, strings.ToUpper(large)) })
	if _, err := h.client.Fetch(t.Context(), model, "model.safetensors"); !errors.Is(err, hub.ErrChecksum) {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(h.path("blobs")); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestDamagedCacheIsRepaired(t *testing.T) {
	h := serve(t, nil)
	h.fetch(t, "model.safetensors", large)
	if err := os.Truncate(h.path("blobs", largeSum), 3); err != nil {
		t.Fatal(err)
	}
	h.client.Offline = true
	if _, err := h.client.Fetch(t.Context(), model, "model.safetensors"); !errors.Is(err, hub.ErrChecksum) {
		t.Errorf("offline, got %v", err)
	}
	h.client.Offline = false
	h.fetch(t, "model.safetensors", large)
}

func TestBrokenAndStalledTransfersAreTriedAgain(t *testing.T) {
	h := serve(t, func(w http.ResponseWriter, r *http.Request, n int32) {
		fmt.Fprint(w, large[:5])
		switch n {
		case 1: // It breaks off.
		case 2:
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			fmt.Fprint(w, large[5:])
		}
	})
	h.client.StallTimeout = time.Second
	h.fetch(t, "model.safetensors", large)
}

func TestOfflineNamesTheFileToCopy(t *testing.T) {
	endpoint := func(handler http.HandlerFunc) *httptest.Server {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server
	}
	silent := endpoint(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	busy := endpoint(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	portal := endpoint(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Please log in") })
	unasked := endpoint(func(http.ResponseWriter, *http.Request) { t.Error("an offline client asked the hub") })
	closed := endpoint(nil)
	closed.Close()
	for cause, client := range map[string]hub.Client{
		"HF_HUB_OFFLINE":  {Endpoint: unasked.URL, Offline: true},
		"refused":         {Endpoint: closed.URL},
		"does not answer": {Endpoint: silent.URL, AnswerTimeout: 50 * time.Millisecond},
		"502":             {Endpoint: busy.URL},
		"no revision":     {Endpoint: portal.URL},
	} {
		client.Cache = t.TempDir()
		_, err := client.Fetch(t.Context(), model, "config.json")
		_, offline := errors.AsType[*hub.OfflineError](err)
		if !offline || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "copy config.json") {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func TestCancellingIsNotBeingOffline(t *testing.T) {
	h := serve(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := h.client.Fetch(ctx, model, "config.json")
	if _, offline := errors.AsType[*hub.OfflineError](err); offline || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	h := serve(t, func(http.ResponseWriter, *http.Request, int32) { panic(http.ErrAbortHandler) })
	_, broken := h.client.Fetch(t.Context(), model, "model.safetensors")
	_, unknown := h.client.Fetch(t.Context(), "owner/other", "config.json")
	if broken == nil || !errors.Is(unknown, hub.ErrNotFound) {
		t.Fatalf("got %v and %v", broken, unknown)
	}
	encoded, _ := json.Marshal(struct{ Token hub.Token }{token})
	text := fmt.Sprintf("%v %v %+v %#v %s", broken, unknown, h.client, h.client, encoded)
	if strings.Contains(text, "secret") {
		t.Error(text)
	}
}

func TestNamesStayInsideTheCache(t *testing.T) {
	h := serve(t, nil)
	for _, c := range [][2]string{{"net", "a"}, {"../net", "a"}, {"a/b/c", "a"}, {"a--b/c", "a"}, {model, "../a"}} {
		if _, err := h.client.Fetch(t.Context(), c[0], c[1]); err == nil || h.requests.Load() > 0 {
			t.Errorf("%v was accepted", c)
		}
	}
}

func TestEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HUGGINGFACE_HUB_CACHE", "")
	t.Setenv("HOME", home)
	if err := os.WriteFile(filepath.Join(home, "token"), []byte("stored\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		variable, value string
		holds           func(*hub.Client) bool
	}{
		{"HF_HUB_OFFLINE", "0", func(c *hub.Client) bool { return !c.Offline && c.Token == "" }},
		{"HF_HUB_OFFLINE", "true", func(c *hub.Client) bool { return c.Offline }},
		{"HF_HOME", "", func(c *hub.Client) bool { return c.Cache == home+"/.cache/huggingface/hub" }},
		{"HF_HOME", home, func(c *hub.Client) bool { return c.Cache == home+"/hub" && c.Token == "stored" }},
		{"HF_HUB_CACHE", "~/models", func(c *hub.Client) bool { return c.Cache == home+"/models" }},
		{"HF_TOKEN", "given", func(c *hub.Client) bool { return c.Token == "given" }},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", func(c *hub.Client) bool { return c.Token == "" }},
		{"HF_ENDPOINT", "https://hub.test", func(c *hub.Client) bool { return c.Endpoint == "https://hub.test" }},
		{"HF_HUB_ETAG_TIMEOUT", "20", func(c *hub.Client) bool { return c.AnswerTimeout == 20*time.Second }},
	} {
		t.Setenv(step.variable, step.value)
		if c := hub.FromEnvironment(); !step.holds(c) {
			t.Errorf("%s=%s gives %+v", step.variable, step.value, c)
		}
	}
}
