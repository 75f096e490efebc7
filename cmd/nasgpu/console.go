package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

// A console writes results to standard output, and notes and progress to
// standard error. Notes and progress may come from several goroutines.
type console struct {
	downloading time.Duration // so far, which no budget is charged for
	out, err    io.Writer
	terminal    bool         // standard error can show bars
	json        bool         // results are JSON
	log         *slog.Logger // notes are JSON lines, if not nil

	mu   sync.Mutex
	bars *mpb.Progress // while any bar is open
	open []*mpb.Bar
}

func newConsole(out, err *os.File) *console {
	return &console{out: out, err: err, terminal: term.IsTerminal(int(err.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (ui *console) configure(jsonResults, jsonLog bool) {
	ui.json = jsonResults
	if jsonLog {
		ui.log, ui.terminal = slog.New(slog.NewJSONHandler(ui.err, nil)), false
	}
}

// note writes a line for the user to standard error.
func (ui *console) note(format string, args ...any) { ui.event(fmt.Sprintf(format, args...)) }

// event is a note whose JSON form also holds fields, given as alternating keys and values.
func (ui *console) event(text string, fields ...any) {
	if ui.log != nil {
		ui.log.Info(text, fields...)
		return
	}
	ui.mu.Lock()
	defer ui.mu.Unlock()
	w := ui.err
	if ui.bars != nil {
		w = ui.bars
	}
	for line := range strings.SplitSeq(text, "\n") {
		if ui.terminal { // Elsewhere a note stays one line, for programs to match.
			writeText(w, "", "  ", line)
		} else {
			fmt.Fprintln(w, printable(line))
		}
	}
}

// readerGone reports whether err only says that results were piped to a program that has had enough, such as head.
func readerGone(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Path == os.Stdout.Name() && errors.Is(err, syscall.EPIPE)
}

func (ui *console) fail(err error) {
	if ui.log != nil {
		ui.log.Error(err.Error())
		return
	}
	ui.note("nasgpu: %v", err)
}

// result prints a command's outcome: value with --json, otherwise what text writes.
func (ui *console) result(value any, text func(w io.Writer)) error {
	ui.closeBars()
	w := bufio.NewWriter(ui.out)
	if ui.json {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			return fmt.Errorf("writing the result as JSON: %w", err)
		}
	} else {
		text(w)
	}
	return w.Flush()
}
