package report

import (
	"bytes"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/nasgpu/nasgpu/search/study"
)

// Handler serves the report of the study in dir, read anew for each request, and nothing else.
// The page keeps itself up to date, from before the study has started until after its budget is extended.
func Handler(dir string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if isDNSRebinding(r) {
			http.Error(w, "open this page as localhost or by its IP address", http.StatusForbidden)
			return
		}
		var page bytes.Buffer
		nonce := rand.Text()
		s, err := study.Read(dir)
		if err == nil {
			err = write(&page, s, nonce)
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if err != nil {
			waiting := notice{frame{"Waiting for a study", "waiting", nonce},
				"No search has started in " + dir + " yet."}
			if !errors.Is(err, study.ErrNotFound) {
				waiting.Text = err.Error()
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_ = execute(&page, "notice.html", waiting) // It holds only text.
		}
		_, _ = page.WriteTo(w) // fails only if the browser has gone
	})
	return mux
}

// A notice is a page that says why there is no study to show.
type notice struct {
	frame
	Text string
}

// isDNSRebinding reports whether a request reached a loopback address under some other
// site's name, which is how a foreign page would read the study and its pictures.
func isDNSRebinding(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	return ok && local.IP.IsLoopback() && host != "localhost" && net.ParseIP(host) == nil
}
