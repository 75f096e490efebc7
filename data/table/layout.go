package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The layout is judged by so many rows, or by fewer that have so many cells.
const sampleRows, sampleCells = 500, 200_000

// A layout says where the cells of a file are.
type layout struct {
	separator rune
	width     int      // cells in most rows
	used      int      // of those, the ones before any that are always empty
	header    []string // nil if there is none, else width names
	firstLine int      // of the rows
	rows      int      // at most
	notes     []string
}

func (l *layout) fits(r record) bool { return len(r.cells) >= l.used && r.used <= l.width }

func detect(text []byte, o Options) (*layout, error) {
	l, sample, best := &layout{}, []record(nil), -1.0
	// Commas come last because they may be decimal marks.
	for _, separator := range "\t;|," {
		var rows []record
		// A fault in the quotes only ends the sample. Reading the rows reports it.
		err := records(text, separator, func(r record) bool {
			r.cells = slices.Clone(r.cells)
			rows = append(rows, r)
			return len(rows) < sampleRows && (len(rows) < 20 || len(rows)*len(r.cells) < sampleCells)
		})
		width, share := commonWidth(rows)
		if width > 1 && share > best || separator == ',' && best < 0.5 {
			if len(rows) == 0 {
				return nil, cmp.Or(err, errors.New("it is empty"))
			}
			l.separator, l.width, sample, best = separator, width, rows, share
		}
	}
	for _, r := range sample {
		if len(r.cells) == l.width {
			l.used = max(l.used, r.used)
		}
	}
	l.rows = min(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte{byte(l.separator)})/max(l.used-1, 1)) + 1
	l.findStart(sample, o)
	return l, nil
}

// commonWidth returns the number of cells that most rows have, the greater in a tie, and the share of rows with it.
func commonWidth(rows []record) (width int, share float64) {
	counts := map[int]int{}
	for _, r := range rows {
		n := len(r.cells)
		counts[n]++
		if cmp.Or(cmp.Compare(counts[n], counts[width]), cmp.Compare(n, width)) > 0 {
			width = n
		}
	}
	return width, float64(counts[width]) / float64(max(len(rows), 1))
}

func (r record) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// findStart finds the title, the header and the first row.
func (l *layout) findStart(sample []record, o Options) {
	// A spreadsheet pads a title with separators, so a title may have the table's width.
	full := slices.IndexFunc(sample, func(r record) bool {
		return l.fits(r) && (r.cells[0] == "" || 2*r.filled() > l.used)
	})
	if full < 0 {
		full = slices.IndexFunc(sample, l.fits)
	}
	body := slices.DeleteFunc(slices.Clone(sample[full+1:]), func(r record) bool { return !l.fits(r) })
	title := full
	header, sure := isHeader(sample[full].cells[:l.used], body, o)
	if header {
		l.header = sample[full].cells
	} else if above := sample[max(full-1, 0)]; full > 0 && l.width > 2 &&
		len(above.cells) == l.width-1 && above.filled() == l.width-1 {
		// R leaves the column of row names out of the header.
		names := append([]string{""}, above.cells...)
		if header, sure = isHeader(names[:l.used], body, o); header && distinct(body, 0) == len(body) {
			l.header, title = names, full-1
		}
	}
	if l.header == nil {
		// Without a header, only a lone remark is safe to take for a title.
		title = max(0, slices.IndexFunc(sample[:full+1], func(r record) bool {
			lone := r.filled() == 1 && !isNumber(r.cells[0]) && (l.used > 2 || !l.fits(r))
			return !lone && !r.comment() || r.line == sample[full].line
		}))
	}
	l.firstLine = sample[title].line
	if title > 0 {
		l.notes = append(l.notes, fmt.Sprintf("the text above line %d is taken for a title", l.firstLine))
	}
	if l.header != nil {
		if !sure {
			l.notes = append(l.notes, fmt.Sprintf("line %d is taken for a header; if it is data, say --header no", l.firstLine))
		}
		l.header = append(l.header, make([]string, l.width)...)[:l.width]
		l.firstLine++
		if len(body) > 1 && isUnits(body[0].cells[:l.used], body[1:]) {
			l.firstLine = body[0].line + 1
			l.notes = append(l.notes, fmt.Sprintf("line %d is taken for units, and left out", body[0].line))
		}
	}
}

// isUnits reports whether a row has no numbers, but words above several columns of them.
func isUnits(row []string, body []record) bool {
	words := 0
	for i, cell := range row {
		if !missing(cell) && isQuantity(body[0].cells[i]) && isQuantity(body[len(body)-1].cells[i]) {
			words++
		}
	}
	return words > 1 && !slices.ContainsFunc(row, isQuantity)
}

func distinct(rows []record, column int) int {
	seen := map[string]bool{}
	for _, r := range rows {
		seen[r.cells[column]] = true
	}
	return len(seen)
}

// isHeader compares a row with those below it.
func isHeader(first []string, body []record, o Options) (header, sure bool) {
	if o.Header != nil {
		return *o.Header, true
	}
	// Joined files repeat their header, which must not make it look familiar.
	body = slices.DeleteFunc(slices.Clone(body), func(r record) bool { return slices.Equal(r.cells[:len(first)], first) })
	expected := map[string]bool{}
	for _, name := range o.Names {
		expected[fold(name)] = true
	}
	var known, named, strange, familiar, alike int
	var numbers []float64 // the cells of first that are
	for i, cell := range first {
		if cell != "" && expected[fold(cell)] {
			known++
		}
		numeric, dates, words, recurs := 0, 0, 0, false
		for _, r := range body {
			recurs = recurs || r.cells[i] == cell
			if isStamp(r.cells[i]) {
				dates++
			}
			if isQuantity(r.cells[i]) {
				numeric++
			} else if !missing(r.cells[i]) {
				words++
			}
		}
		n, isNumeric := parseNumber(cell)
		switch {
		case isNumeric && numeric >= words:
			numbers = append(numbers, n.value)
		case noNumber(cell):
		// a date may name a column of numbers
		case numeric > words && isQuantity(cell) && (dates > 0 || !isStamp(cell)):
			alike++
		case numeric > words:
			named++
		case recurs:
			familiar++
		case len(body) > 0 && 5*distinct(body, i) <= len(body):
			strange++
		}
	}
	switch {
	case len(o.Names) > 0 && 2*known > min(len(o.Names), len(first)) && (len(numbers) < known || counts(numbers)):
		return true, true
	case named > familiar:
		return true, true
	case familiar > 0:
		return false, true
	}
	return strange > 0 || counts(numbers) || len(numbers)+alike == 0 && len(o.Names) == 0, false
}

// counts reports whether numbers go up in ones, as those of numbered columns do.
func counts(numbers []float64) bool {
	for i, n := range numbers {
		if n != numbers[0]+float64(i) {
			return false
		}
	}
	return len(numbers) >= 4
}

// SameName reports whether two names are equal but for letter case and the marks between words.
func SameName(a, b string) bool { return a == b || fold(a) == fold(b) }

func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return strings.ContainsRune(" ._-\t\r\n\u00a0", r)
	}), " ")
}
