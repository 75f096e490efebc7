package report

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// probe shows the report at the width of a desktop and of a phone, and writes down what the browser made of each.
const probe = `<iframe src="/report" width="1240"></iframe><iframe src="/report" width="390"></iframe><pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
	const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
	return {
		Title: page.title,
		Classes: all(".confusion tbody th").map(e => e.textContent),
		Command: page.querySelector("#reproduce pre").textContent,
		Injected: all("script, [onerror], marquee").length,
		Pictures: all("img").filter(e => e.naturalWidth > 0).length,
		Drawings: all(".chart, .drawing svg").filter(e => e.getBoundingClientRect().height > 50).length,
		Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
		Fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
	};
}));
</script>`

func TestInChromium(t *testing.T) {
	chromium := os.Getenv("NASGPU_TEST_CHROMIUM")
	if chromium == "" {
		t.Skip("NASGPU_TEST_CHROMIUM is not set")
	}
	const markup = `"></title></pre><script>document.title=1</script><img src=x onerror=1><marquee>`
	classes := []string{markup, "a & b", "猫", "=1+1", strings.Repeat("long", 50)}
	s := madeUp("pbil", 30, classes...)
	s.Data.Name, s.Command, s.Plan, s.Devices[0].Hardware = markup, markup, []string{markup}, markup
	s.Trials[6].Error, s.Trials[0].Genome, s.Trials[0].Runs[0].Device = markup, markup, markup
	s.Result.Network.Layers[len(s.Result.Network.Layers)-1].Name = markup
	pages := map[string]string{"/": probe, "/report": render(t, s)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, pages[r.URL.Path])
	}))
	defer server.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, append(args, server.URL)...).Output()
	found := regexp.MustCompile(`<pre>(.*?)</pre>`).FindSubmatch(dom)
	if err != nil || found == nil {
		t.Fatalf("%v: %s", err, dom)
	}
	var views []struct {
		Title, Command                                  string
		Classes                                         []string
		Injected, Pictures, Drawings, Overflow, Fetched int
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &views); err != nil || len(views) != 2 {
		t.Fatalf("%v: %s", err, dom)
	}
	for _, v := range views {
		if v.Title != "PBIL search on "+markup || v.Command != markup || !slices.Equal(v.Classes, classes) || v.Injected != 0 {
			t.Errorf("names did not stay text: %+v", v)
		}
		if v.Pictures != len(classes)+1 || v.Drawings != 6 || v.Overflow != 0 || v.Fetched != 0 {
			t.Errorf("want %d pictures and 6 drawings, within the window and with nothing fetched: %+v", len(classes)+1, v)
		}
	}
}
