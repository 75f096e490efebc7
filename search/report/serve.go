package report

import (
	"bytes"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/nasgpu/nasgpu/search/study"
)

// refreshSeconds is how often a browser asks again for an unfinished study.
const refreshSeconds = "5"

// Handler serves the report of the study in dir, read anew for each request, and nothing else.
// Browsers reload the page until the search has finished.
func Handler(dir string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if rebound(r) {
			http.Error(w, "open this page as localhost or by its IP address", http.StatusForbidden)
			return
		}
		var page bytes.Buffer
		s, err := study.Read(dir)
		if err == nil {
			err = Write(&page, s)
		}
		w.Header().Set("Cache-Control", "no-store")
		if err != nil || s.Result == nil {
			w.Header().Set("Refresh", refreshSeconds)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = page.WriteTo(w) // fails only if the browser has gone
	})
	return mux
}

// rebound reports whether a request reached a loopback address under some other
// site's name, which is how a foreign page would read the study and its pictures.
func rebound(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	return ok && local.IP.IsLoopback() && host != "localhost" && net.ParseIP(host) == nil
}
