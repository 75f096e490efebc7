package main

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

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
		fmt.Fprintln(w, printable(line))
	}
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

// printable replaces the control characters with which users' text could steer a terminal or break a table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// writeTable writes rows in aligned columns.
func writeTable(w io.Writer, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, printable(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // a strings.Builder takes every write
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// writeCSV writes rows, with an apostrophe before any cell that a spreadsheet would run as a formula.
func writeCSV(w io.Writer, rows [][]string) error {
	out := csv.NewWriter(w)
	var safe []string
	for _, row := range rows {
		safe = safe[:0]
		for _, cell := range row {
			if isFormula(cell) {
				cell = "'" + cell
			}
			safe = append(safe, cell)
		}
		if err := out.Write(safe); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func isFormula(cell string) bool {
	if cell = strings.TrimLeft(cell, " "); cell == "" || !strings.ContainsAny(cell[:1], "=+-@\t\r\n") {
		return false
	}
	_, err := strconv.ParseFloat(cell, 64)
	return err != nil || strings.Trim(cell, "+-.0123456789eE") != ""
}

// percent writes a share from 0 to 1 as 97.25%.
func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

// count writes a large number to three figures, as 76.0M.
func count(n int64) string {
	value, unit := float64(n), 0
	for ; value >= 999.5; unit++ {
		value /= 1000
	}
	if unit == 0 {
		return strconv.FormatInt(n, 10)
	}
	return strings.TrimSuffix(fmt.Sprintf("%#.3g", value), ".") + " kMGTPE"[unit:unit+1]
}
