package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCSVKeepsFormulasAsText(t *testing.T) {
	var out strings.Builder
	err := writeCSV(&out,
		[][]string{{"=1+1", "@SUM(A1)", "+cmd|x", " -2+3", "\t=1", "-inf"}, {"-1.5e3", "+7", "cat", "a,b", ""}})
	if want := "'=1+1,'@SUM(A1),'+cmd|x,' -2+3,'\t=1,'-inf\n-1.5e3,+7,cat,\"a,b\",\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
}

func TestTablesAlignAndDropControlCharacters(t *testing.T) {
	var out strings.Builder
	writeTable(&out, [][]string{{"NAME", "N"}, {"a\tb\n\x1b[2J", ""}, {"é", "10"}})
	if want := "NAME      N\na b  [2J\né         10\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestCount(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", 1000: "1.00k", 273_770: "274k",
		999_600: "1.00M", 75_978_770: "76.0M", 1 << 62: "4.61E"} {
		if got := count(n); got != want {
			t.Errorf("count(%d) is %q, want %q", n, got, want)
		}
	}
}

// progressLines runs a task of ten seconds that reports every second.
func progressLines(t *testing.T, jsonLog bool) []string {
	var stderr bytes.Buffer
	synctest.Test(t, func(*testing.T) {
		ui := &console{err: &stderr}
		ui.configure(false, jsonLog)
		p := ui.progress("training")
		defer p.close()
		for done := 1.0; done <= 10; done++ {
			time.Sleep(time.Second)
			p.set(done, 20, "loss 0.3")
		}
	})
	return strings.Split(strings.TrimSpace(stderr.String()), "\n")
}

func TestProgressWithoutATerminalIsAFewLines(t *testing.T) {
	want := "training: 25%, 15s left, loss 0.3|training: 50%, 10s left, loss 0.3"
	if got := strings.Join(progressLines(t, false), "|"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var line struct {
		Task        string
		Done, Total int
	}
	if err := json.Unmarshal([]byte(progressLines(t, true)[1]), &line); err != nil ||
		line.Task != "training" || line.Done != 10 || line.Total != 20 {
		t.Errorf("got %+v, %v", line, err)
	}
}

func TestNotesSurviveBarsOnATerminal(t *testing.T) {
	var stderr bytes.Buffer
	ui := &console{err: &stderr, terminal: true}
	var tasks sync.WaitGroup
	for range 8 {
		tasks.Go(func() {
			p := ui.progress("task")
			p.set(1, 1, "")
			ui.note("a note")
			p.close()
			p.close()
		})
	}
	tasks.Wait()
	left := ui.progress("left open")
	ui.note("a note")
	ui.closeBars()
	left.set(1, 2, "")
	left.close()
	if got := strings.Count(stderr.String(), "a note\n"); got != 9 {
		t.Errorf("%d of 9 notes were written in %q", got, stderr.String())
	}
}
