package main

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	barSteps     = 1000
	lineInterval = 5 * time.Second // between lines of progress where there is no terminal
)

// A progress shows how far a task has come and the time left: as a bar on
// a terminal, otherwise as a line every few seconds. The caller closes it.
type progress struct {
	ui    *console
	label string
	start time.Time
	bar   *mpb.Bar

	mu       sync.Mutex
	share    float64
	status   string
	lastLine time.Time
}

func (ui *console) progress(label string) *progress {
	p := &progress{ui: ui, label: printable(label), start: time.Now(), lastLine: time.Now()}
	if !ui.terminal {
		return p
	}
	ui.mu.Lock()
	defer ui.mu.Unlock()
	if ui.bars == nil {
		ui.bars = mpb.New(mpb.WithOutput(ui.err), mpb.WithWidth(24), mpb.WithAutoRefresh())
	}
	const total = barSteps + 1 // never reached, so that only close ends the bar
	bar, err := ui.bars.Add(total, mpb.BarStyle().Build(),
		mpb.PrependDecorators(decor.Name(p.label)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return p.describe() })))
	if err == nil { // or the terminal has gone
		p.bar, ui.open = bar, append(ui.open, bar)
	}
	return p
}

// set records that done of total units are finished, with a few words on the present state.
func (p *progress) set(done, total float64, status string) {
	share := 0.0
	if total > 0 {
		share = min(max(done/total, 0), 1)
	}
	p.mu.Lock()
	p.share, p.status = share, printable(status)
	due := time.Since(p.lastLine) >= lineInterval
	if due {
		p.lastLine = time.Now()
	}
	p.mu.Unlock()
	if p.bar != nil {
		p.bar.SetCurrent(int64(share * barSteps))
	} else if due {
		p.ui.event(p.label+": "+p.describe(), "task", p.label, "done", done, "total", total)
	}
}

func (p *progress) describe() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := fmt.Sprintf("%.0f%%", math.Floor(100*p.share))
	if p.share > 0.001 {
		left := time.Duration(float64(time.Since(p.start)) * (1 - p.share) / p.share)
		text += fmt.Sprintf(", %v left", left.Round(time.Second))
	}
	if p.status != "" {
		text += ", " + p.status
	}
	return text
}

// close removes the bar. Calling it again does nothing.
func (p *progress) close() { p.ui.removeBars(func(bar *mpb.Bar) bool { return bar == p.bar }) }

// closeBars removes any bars that are still open.
func (ui *console) closeBars() { ui.removeBars(func(*mpb.Bar) bool { return true }) }

func (ui *console) removeBars(remove func(*mpb.Bar) bool) {
	ui.mu.Lock()
	defer ui.mu.Unlock()
	for _, bar := range ui.open {
		if remove(bar) {
			bar.Abort(true)
		}
	}
	if ui.open = slices.DeleteFunc(ui.open, remove); len(ui.open) == 0 && ui.bars != nil {
		ui.bars.Wait() // for the last frame, which writes any notes still held
		ui.bars = nil
	}
}
