package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
	"github.com/mitchellh/go-wordwrap"
)

// printable replaces the control characters with which users' text could steer a terminal or break a table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// columns is the width of all text for people. Only a word that is longer, such as a path, goes past it.
const columns = 80

// wrap breaks text into lines of some width.
func wrap(text string, width int) []string {
	return strings.Split(wordwrap.WrapString(printable(text), uint(width)), "\n")
}

// writeText writes a paragraph, with one prefix on its first line and another on the rest.
func writeText(w io.Writer, first, rest, text string) {
	const narrowest = 16
	prefix := first
	for _, line := range wrap(text, max(columns-max(runewidth.StringWidth(first), len(rest)), narrowest)) {
		fmt.Fprintln(w, strings.TrimRight(prefix+line, " "))
		prefix = rest
	}
}

// say writes a paragraph.
func say(w io.Writer, format string, args ...any) { writeText(w, "", "", fmt.Sprintf(format, args...)) }

const gutter = 2 // between the columns of a table

// columnWidths returns the width of each of a table's columns, and of the whole.
func columnWidths(rows [][]string) (widths []int, total int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], runewidth.StringWidth(printable(cell)))
		}
	}
	for _, width := range widths {
		total += width + gutter
	}
	return widths, total - gutter
}

// writeTable writes rows in aligned columns. If they are too wide, the cells of the widest column wrap.
func writeTable(w io.Writer, rows [][]string) {
	const narrowest = 12
	widths, total := columnWidths(rows)
	widest := slices.Index(widths, slices.Max(widths))
	if total > columns {
		widths[widest] = max(widths[widest]-(total-columns), narrowest)
	}
	for _, row := range rows {
		var line string
		var more []string // of the cell that wraps
		indent := 0
		for i, cell := range row {
			cell = printable(cell)
			if i == widest {
				lines := wrap(cell, widths[i])
				cell, more, indent = lines[0], lines[1:], runewidth.StringWidth(line)
			}
			line += runewidth.FillRight(cell, widths[i]) + strings.Repeat(" ", gutter)
		}
		fmt.Fprintln(w, strings.TrimRight(line, " "))
		for _, text := range more {
			fmt.Fprintln(w, strings.Repeat(" ", indent)+text)
		}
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
