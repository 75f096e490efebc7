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
	"sync/atomic"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/search/study"
)

// browse shows a report in Chromium, in frames as wide as a desktop and a phone.
// The probe is a JavaScript function of a frame's window, and the results are what it returns for each.
func browse[T any](t *testing.T, report http.HandlerFunc, probe string, flags ...string) (results []T) {
	chromium := os.Getenv("NASGPU_TEST_CHROMIUM")
	if chromium == "" {
		t.Skip("NASGPU_TEST_CHROMIUM is not set")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if r.URL.Path != "/" {
			report(w, r)
			return
		}
		fmt.Fprintf(w, `<iframe src="/desktop" width="1240" height="800"></iframe>
			<iframe src="/phone" width="390" height="800"></iframe>
			<pre></pre><script>onload = async () => {
				const results = [];
				for (const frame of [frames[0], frames[1]]) results.push(await (%s)(frame));
				document.querySelector("pre").textContent = JSON.stringify(results);
			}</script>`, probe)
	}))
	defer server.Close()
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+t.TempDir(), "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, append(flags, server.URL)...).Output()
	found := regexp.MustCompile(`<pre>(.*?)</pre>`).FindSubmatch(dom)
	if err != nil || found == nil {
		t.Fatalf("%v: %s", err, dom)
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &results); err != nil || len(results) != 2 {
		t.Fatalf("%v: %s", err, dom)
	}
	return results
}

func TestInChromium(t *testing.T) {
	const markup = `"></title></pre><script>document.title=1</script><img src=x onerror=1><marquee>`
	classes := []string{markup, "a & b", "猫", "=1+1", strings.Repeat("long", 50)}
	s := madeUp("pbil", 30, classes...)
	s.Dir, s.Data.Name, s.Command, s.Plan, s.Devices[0].Hardware = markup, markup, markup, []string{markup}, markup
	s.Trials[6].Error, s.Trials[1].Genome, s.Trials[0].Runs[0].Device = markup, markup, markup
	s.Result.Network.Layers[len(s.Result.Network.Layers)-1].Name, s.Result.Mistakes[0].Input = markup, markup
	page := render(t, s)
	views := browse[struct {
		Title, Command, Background                           string
		Classes                                              []string
		Injected, Pictures, Drawings, Overflow, Cut, Fetched int
		SmallestText                                         float64
	}](t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) }, `window => {
		const page = window.document, all = selector => [...page.querySelectorAll(selector)];
		return {
			Title: page.title,
			Classes: all(".confusion tbody th span").map(e => e.textContent),
			Command: page.querySelector("#reproduce pre").textContent,
			Background: window.getComputedStyle(page.body).backgroundColor,
			Injected: all("script, [onerror], marquee").length,
			Pictures: all("img").filter(e => e.naturalWidth > 0).length,
			Drawings: all(".chart, .drawing svg").filter(e => e.getBoundingClientRect().height > 50).length,
			Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
			Cut: all(".name, figcaption *").filter(e => e.scrollWidth > e.clientWidth + 1).length,
			SmallestText: Math.min(...all("svg text").map(
				e => parseFloat(window.getComputedStyle(e).fontSize) * e.getScreenCTM().a)),
			Fetched: window.performance.getEntriesByType("resource").length,
		};
	}`, "--blink-settings=preferredColorScheme=0") // dark
	for _, v := range views {
		literal := v.Title == "PBIL search on "+markup && v.Command == markup && slices.Equal(v.Classes, classes)
		if !literal || v.Injected != 0 {
			t.Errorf("names did not stay text: %+v", v)
		}
		if v.Pictures != len(classes)+1 || v.Drawings != 6 || v.Overflow != 0 || v.Cut != 0 || v.Fetched != 0 {
			t.Errorf("want %d pictures and 6 drawings, whole, within the window and with nothing fetched: %+v",
				len(classes)+1, v)
		}
		if v.SmallestText < 11 || v.Background != "rgb(11, 17, 32)" {
			t.Errorf("want text of 11 pixels or more on a dark page: %+v", v)
		}
	}
}

func TestAServedPageUpdatesInPlace(t *testing.T) {
	var finished [2]atomic.Bool // for each frame
	serve := func(w http.ResponseWriter, r *http.Request) {
		s, done := madeUp("dna", 30, "a", "b"), &finished[strings.Count(r.URL.Path, "phone")]
		if r.Method == http.MethodPost {
			done.Store(true)
		} else if !done.Load() {
			s.Live, s.Result, s.Trials, s.Stage = true, nil, s.Trials[:20], study.Stage{Name: "candidates"}
		}
		if err := write(w, s, "nonce"); err != nil {
			t.Error(err)
		}
	}
	views := browse[struct {
		Moved, Scrolled float64
		Open            bool
		Selected        string
	}](t, serve, `async window => {
		const find = selector => window.document.querySelector(selector);
		const top = () => find("#cost").getBoundingClientRect().top;
		find("#leaderboard details").open = true;
		window.getSelection().selectAllChildren(find("#reproduce pre"));
		window.scrollBy(0, top() + 30);
		const before = top(), scrolled = window.scrollY;
		await fetch(window.location.href, {method: "POST"});
		while (!find("#model")) await new Promise(wake => setTimeout(wake, 100));
		return {
			Moved: top() - before, Scrolled: window.scrollY - scrolled,
			Open: find("#leaderboard details").open, Selected: window.getSelection().toString().trim(),
		};
	}`, "--virtual-time-budget=20000")
	for _, v := range views {
		if v.Moved < -1 || v.Moved > 1 || v.Scrolled < 100 || !v.Open || v.Selected != "nasgpu search dna" {
			t.Errorf("want the page to grow above a view that stays as it was: %+v", v)
		}
	}
}
