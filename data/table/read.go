package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

var errTooLarge = fmt.Errorf("it is larger than the limit of %d GiB for a table; train on parts of it in turn",
	maxBytes>>30)

// decode returns the text of r with lines that end in LF or CRLF.
func decode(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxBytes:
		return nil, errTooLarge
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("it is not a text file; unpack it, or save the sheet as CSV in UTF-8")
	}
	if bytes.IndexByte(text, '\n') < 0 {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if !utf8.Valid(text) {
		line := 1 + slices.IndexFunc(bytes.Split(text, []byte("\n")), func(l []byte) bool { return !utf8.Valid(l) })
		return nil, fmt.Errorf("line %d is not UTF-8; save the file as CSV in UTF-8", line)
	}
	return norm.NFC.Bytes(bytes.TrimSuffix(text, []byte{0x1a})), nil // 0x1a is DOS's end-of-file mark
}

// A record is a row that is not blank.
type record struct {
	line  int
	cells []string
	used  int // cells up to the last that is not empty
}

// records calls do with each record until it returns false. The cells are reused.
// A quote within a cell, as in 5", is text.
func records(text []byte, separator rune, do func(record) bool) error {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.LazyQuotes = true
	r.ReuseRecord = true
	r.TrimLeadingSpace = separator != '\t'
	for start := int64(0); ; start = r.InputOffset() {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		rec, broken := record{cells: cells}, false
		rec.line, _ = r.FieldPos(0)
		for i, cell := range cells {
			broken = broken || strings.IndexByte(cell, '\n') >= 0
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				rec.used = i + 1
			}
		}
		if broken { // a cell may hold several lines, but a stray quote must not swallow rows
			strict := csv.NewReader(bytes.NewReader(text[start:r.InputOffset()]))
			strict.Comma, strict.TrimLeadingSpace = separator, r.TrimLeadingSpace
			if _, err := strict.Read(); err != nil {
				return fmt.Errorf("line %d opens a quote that is not closed", rec.line)
			}
		}
		if rec.used > 0 && !do(rec) {
			return nil
		}
	}
}

// read collects the rows below the title and header.
func (l *layout) read(text []byte) (*Table, error) {
	t := &Table{Header: l.header != nil, Notes: l.notes, byName: map[string][]*Column{}}
	cells, ends := make([]strings.Builder, l.width), make([][]uint32, l.width)
	for i := range ends {
		ends[i] = append(make([]uint32, 0, l.rows+1), 0)
	}
	var ragged error
	err := records(text, l.separator, func(r record) bool {
		switch {
		case r.line < l.firstLine:
			return true
		case !l.fits(r) && r.comment():
			return true
		case !l.fits(r):
			ragged = fmt.Errorf("line %d has %d cells where the other rows have %d (separated by %q); mend or remove it",
				r.line, len(r.cells), l.width, l.separator)
			return false
		case t.Header && r.cells[0] == l.header[0] && slices.Equal(r.cells[:l.used], l.header[:l.used]):
			return true // files were joined, each with its header
		}
		t.lines = append(t.lines, int32(r.line))
		for i := range cells {
			if i < r.used {
				cells[i].WriteString(r.cells[i])
			}
			ends[i] = append(ends[i], uint32(cells[i].Len()))
		}
		return true
	})
	if err = errors.Join(err, ragged); err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return nil, errors.New("it has a header but no rows")
	}
	for i := range cells {
		c := &Column{Position: i + 1, table: t, text: cells[i].String(), ends: ends[i]}
		if t.Header {
			c.Name = l.header[i]
		}
		if c.Name != "" || c.text != "" || !t.Header && i < l.used {
			t.Columns, t.byName[fold(c.Name)] = append(t.Columns, c), append(t.byName[fold(c.Name)], c)
		}
	}
	return t, nil
}

func (r record) comment() bool { return strings.HasPrefix(r.cells[0], "#") }
