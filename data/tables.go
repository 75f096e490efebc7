package data

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/data/table"
)

var (
	// ErrPlainTable means that a table was given that neither holds images nor names any.
	ErrPlainTable = errors.New("its rows are not pixels, and it names no image file in its folder")
	// ErrImageTable is wrapped by the error of a table that was given and does name images.
	ErrImageTable = errors.New("as a table of images")
)

var isTable = hasExtension(".csv", ".tsv", ".jsonl", ".txt")

// findTables returns the files that may hold labels, those nearest the top first.
func findTables(paths []string) []string {
	const most = 64 // More are notes on single images.
	tables := only(paths, func(name string) bool {
		base := strings.ToLower(path.Base(name))
		if !isTable(base) || strings.Contains(base, "submission") {
			return false
		}
		_, isSplit := nameRole(base)
		return path.Ext(base) != ".txt" || isSplit || strings.HasPrefix(base, "label")
	})
	slices.SortStableFunc(tables, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return tables[:min(len(tables), most)]
}

func openTable(files *store.Store, name string) (t *table.Table, err error) {
	err = files.With(name, func(f *store.File) error {
		const growth = 8 // from text to cells and numbers
		if err := checkMemory("its rows", growth*f.Size); err != nil {
			return err
		}
		text := io.Reader(f)
		if hasExtension(".jsonl")(name) {
			if text, err = jsonLinesAsCSV(f); err != nil {
				return err
			}
		}
		t, err = table.Read(text, table.Options{})
		return err
	})
	return t, err
}

// jsonLinesAsCSV makes a column of each field that the first line has.
func jsonLinesAsCSV(r io.Reader) (io.Reader, error) {
	var text bytes.Buffer
	var names []string
	lines, rows := json.NewDecoder(r), csv.NewWriter(&text)
	for lines.UseNumber(); lines.More(); {
		var line map[string]any
		if err := lines.Decode(&line); err != nil {
			return nil, err
		}
		if names == nil {
			names = slices.Sorted(maps.Keys(line))
			_ = rows.Write(names) // A buffer takes everything.
		}
		row := make([]string, len(names))
		for i, name := range names {
			if value := line[name]; value != nil {
				row[i] = fmt.Sprint(value)
			}
		}
		_ = rows.Write(row)
	}
	rows.Flush()
	return &text, nil
}

// readTableFile reads a table that the user has named: of pixels, or of the images in its folder.
func readTableFile(ctx context.Context, alone *store.Store, name string, o Options) (*source, error) {
	t, err := openTable(alone, name)
	if err != nil {
		return nil, err
	}
	if pixels := findPixels(t); pixels != nil {
		return fromPixelTables(ctx, alone, []pixelTable{{name, t, pixels}}, o)
	}
	// A plain table may lie in a large folder, which is not worth listing unless a column could name files.
	if !slices.ContainsFunc(t.Columns, (*table.Column).NamesRows) && t.Len() >= 10 {
		return nil, ErrPlainTable
	}
	files, err := store.Folder(alone.Name)
	if err != nil {
		return nil, err
	}
	files.Paths = only(files.Paths, func(p string) bool { return p == name || isImage(p) })
	if len(files.Paths) < 2 || newImageIndex("", only(files.Paths, isImage), true).fileColumn(t) == nil {
		return nil, ErrPlainTable
	}
	s, err := readImages(ctx, files, files, []string{name}, o)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrImageTable, err)
	}
	return s, nil
}

// Names of columns, as columnNamed folds them.
var (
	labelNames = [][]string{
		{"label", "labels", "target"},
		{"class", "class name", "classname", "label name", "category", "class id", "label id", "category id"},
	}
	splitNames = []string{"split", "set", "subset", "partition", "usage", "data set", "dataset", "phase"}
	groupNames = []string{
		"patient",
		"patient id",
		"patientid",
		"subject",
		"subject id",
		"lesion id",
		"video id",
		"group id",
	}
)

// columnNamed returns the first column with the first of some names that the table has, or nil.
func columnNamed(t *table.Table, names ...string) *table.Column {
	for _, name := range names {
		if found := t.Named(name); len(found) > 0 {
			return found[0]
		}
	}
	return nil
}

// rowRoles returns each row's split, if a column says it.
func rowRoles(t *table.Table) (roleOf func(row int) role, column *table.Column) {
	if column = columnNamed(t, splitNames...); column == nil {
		return nil, nil
	}
	known := map[string]role{
		"":            trainRole,
		"PublicTest":  valRole,
		"PrivateTest": testRole,
	} // the last two are FER-2013's
	for value := range column.Counts() {
		if r, ok := nameRole(value); ok {
			known[value] = r
		} else if _, ok := known[value]; !ok {
			return nil, nil
		}
	}
	return func(row int) role { return known[column.Cell(row)] }, column
}

// A labelling gives each row's class, or "".
type labelling struct {
	of      func(row int) string
	name    string // for a note
	guessed bool   // neither the user nor its name says that it is the label
}

// findLabels chooses among some of a table's columns. It returns nil if none of them could be a label.
func findLabels(t *table.Table, columns []*table.Column, wanted string) (*labelling, error) {
	of := func(c *table.Column, guessed bool) (*labelling, error) {
		return &labelling{classNames(c), c.String(), guessed}, nil
	}
	if wanted != "" {
		c, err := t.Find(wanted)
		if err != nil {
			return nil, fmt.Errorf("--label: %w", err)
		}
		return of(c, false)
	}
	for _, names := range labelNames {
		if c := columnNamed(t, names...); slices.Contains(columns, c) {
			return of(c, false)
		}
	}
	if hot := oneHot(t, columns); hot != nil {
		return hot, nil
	}
	var candidates []string
	var last *table.Column
	for _, c := range columns {
		// Classes repeat. A lone column of whole numbers may have any number of them.
		repeats := len(c.Counts()) > 1 && 2*len(c.Counts()) <= max(t.Len(), 4)
		whole := func() bool { return !strings.Contains(strings.Join(slices.Collect(maps.Keys(c.Counts())), ""), ".") }
		if repeats && (c.Categorical() || len(columns) == 1 && whole()) {
			candidates, last = append(candidates, c.String()), c
		}
	}
	if len(candidates) > 1 {
		return nil, fmt.Errorf("%w; say --label with one of: %s", table.ErrWhichLabel, strings.Join(candidates, ", "))
	} else if last == nil {
		return nil, nil
	}
	return of(last, true)
}

// classNames gives a column's classes one spelling each: of those that differ only in letter case or a closing
// full stop, the commonest. In the shortest names case may be the meaning, as with "a" and "A".
func classNames(c *table.Column) func(row int) string {
	const leastWord = 3 // letters
	key := func(value string) string {
		if utf8.RuneCountInString(value) < leastWord {
			return value
		}
		return strings.TrimSuffix(foldClass(value), ".")
	}
	counts := c.Counts()
	commonest, spelling := map[string]string{}, map[string]string{}
	for _, value := range slices.Sorted(maps.Keys(counts)) {
		if counts[value] > counts[commonest[key(value)]] {
			commonest[key(value)] = value
		}
	}
	for value := range counts {
		spelling[value] = commonest[key(value)]
		if c.Numeric() {
			spelling[value] = plainNumber(value)
		}
	}
	return func(row int) string { return spelling[c.Cell(row)] }
}

// plainNumber writes a whole number without fraction or exponent. Pandas writes 1.0 for 1 once a column has a gap,
// and NumPy 1.000e+00. Leading zeros stay.
func plainNumber(value string) string {
	n, err := strconv.ParseFloat(strings.TrimSuffix(value, ",0"), 64)
	if err != nil || n != math.Trunc(n) || !strings.ContainsAny(value, ".,eE") {
		return value
	}
	return strconv.FormatFloat(n, 'f', 0, 64)
}

// oneHot recognises a column of zeros and ones for each class, with at most one 1 in a row and one in most rows.
func oneHot(t *table.Table, columns []*table.Column) *labelling {
	classes, flags, marked := make([]string, t.Len()), 0, 0
	for _, c := range columns {
		values, err := c.Numbers()
		if !c.Numeric() || err != nil || c.Name == "" ||
			slices.ContainsFunc(values, func(v float64) bool { return v != 0 && v != 1 }) {
			continue
		}
		flags++
		for row, v := range values {
			if v == 1 && classes[row] != "" {
				return nil
			} else if v == 1 {
				classes[row] = c.Name
				marked++
			}
		}
	}
	if flags < 2 || 10*marked < 9*t.Len() {
		return nil
	}
	return &labelling{of: func(row int) string { return classes[row] }, name: "a column for each class"}
}

// findGroups returns the column that says which rows belong together, or nil.
func findGroups(t *table.Table, wanted string) *table.Column {
	if wanted == "" {
		return columnNamed(t, groupNames...)
	}
	c, _ := t.Find(wanted) // If it is no column, it is a pattern.
	return c
}

func except(columns []*table.Column, used ...*table.Column) []*table.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *table.Column) bool { return slices.Contains(used, c) })
}
