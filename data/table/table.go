// Package table reads delimited text as people save it.
//
// It finds the separator, the decimal mark, dates, any title and the header by itself,
// and says what it passed over. Where a file can be read in two ways, the error names the
// line and the [Options] that settle it. It also tells which column is likely the
// label, and which only name rows.
package table

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"
)

// Iris is the name of the built-in table: Fisher's 150 flowers (1936), from the UCI repository by way of Gorgonia.
const Iris = "iris"

//go:embed iris.csv
var iris string

// maxBytes bounds a file, as cells are found by 32-bit offsets.
const maxBytes = 1 << 31

// A Table is columns of equal length.
type Table struct {
	Columns []*Column
	Header  bool     // the file names its columns
	Notes   []string // what was passed over or assumed, a sentence each

	lines  []int32              // of each row in the file
	byName map[string][]*Column // by folded name

	dateOrder DateOrder // from the options
}

// A Column holds cells as text, without the space around them.
type Column struct {
	Name     string // "" if it has none
	Position int    // from 1

	table *Table
	text  string
	ends  []uint32 // of each cell in text, after a leading 0
	parsed
}

// Options settle what a file leaves open. The zero value detects everything.
type Options struct {
	Header  *bool    // whether the first full row names the columns
	Decimal byte     // '.' or ',': the decimal mark of numbers such as 1,234
	Names   []string // a row made mostly of these is a header
	// DateOrder is that of dates such as 01/02/2024. Only [Column.Numbers] and [Column.Dates] need it.
	DateOrder DateOrder
}

// Open reads the file at a path, or the built-in table [Iris] if no file has that name.
func Open(nameOrPath string, o Options) (*Table, error) {
	file, err := os.Open(nameOrPath)
	if strings.EqualFold(nameOrPath, Iris) && os.IsNotExist(err) {
		return ReadIris(o)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case info.IsDir() && strings.EqualFold(nameOrPath, Iris):
		return ReadIris(o)
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name the file of a table", nameOrPath)
	case info.Size() > maxBytes:
		return nil, fmt.Errorf("%s: %w", nameOrPath, errTooLarge)
	}
	t, err := Read(file, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOrPath, err)
	}
	return t, nil
}

// ReadIris reads the built-in table [Iris], whatever files exist.
func ReadIris(o Options) (*Table, error) { return Read(strings.NewReader(iris), o) }

// Read reads a table in UTF-8, or in UTF-16 with a byte-order mark.
func Read(r io.Reader, o Options) (*Table, error) {
	text, err := decode(r)
	if err != nil {
		return nil, err
	}
	l, err := detect(text, o)
	if err != nil {
		return nil, err
	}
	t, err := l.read(text)
	if err != nil {
		return nil, err
	}
	t.dateOrder = o.DateOrder
	t.parseNumbers(o.Decimal)
	return t, nil
}

// Len returns the number of rows, which is at least 1.
func (t *Table) Len() int { return len(t.lines) }

// Line returns the line of the file on which a row starts, from 1.
func (t *Table) Line(row int) int { return int(t.lines[row]) }

// Cell returns the text in a row, or "" if the value is missing.
func (c *Column) Cell(row int) string {
	if cell := c.text[c.ends[row]:c.ends[row+1]]; !missing(cell) {
		return cell
	}
	return ""
}

func missing(cell string) bool {
	switch cell {
	case "", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", `\N`:
		return true
	}
	return false
}

// String names the column for a message.
func (c *Column) String() string {
	if c.Name == "" {
		return fmt.Sprintf("column %d", c.Position)
	}
	return fmt.Sprintf("column %d (%q)", c.Position, c.Name)
}

// Counts returns how often each value occurs, missing ones apart.
func (c *Column) Counts() map[string]int {
	counts := map[string]int{}
	for row := range c.table.Len() {
		counts[c.Cell(row)]++
	}
	delete(counts, "")
	return counts
}
