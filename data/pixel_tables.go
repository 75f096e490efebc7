package data

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
	"github.com/nasgpu/nasgpu/data/table"
)

// A pixelTable has an image in each row.
type pixelTable struct {
	name   string
	table  *table.Table
	pixels []*table.Column // one for each value, or one with all of them
}

// flatShape returns the grey or colour square with so many values, or the zero Shape.
func flatShape(values, leastSide int) Shape {
	for _, channels := range []int{1, 3} {
		if side := int(math.Sqrt(float64(values / channels))); side*side*channels == values && side >= leastSide {
			return Shape{H: side, W: side, C: channels}
		}
	}
	return Shape{}
}

var pixelName = regexp.MustCompile(`(?i)^\pL{0,8}[ ._-]?\d+([x,._]\d+)*$`)

// findPixels returns the columns of pixels, or nil if the table has none.
func findPixels(t *table.Table) []*table.Column {
	const leastSide = 8
	isImage := func(values int) bool { return flatShape(values, leastSide) != Shape{} }
	for _, c := range t.Columns {
		if isImage(len(strings.Fields(c.Cell(0)))) && strings.Trim(c.Cell(0), "0123456789. ") == "" {
			return []*table.Column{c}
		}
	}
	pixels := slices.DeleteFunc(slices.Clone(t.Columns), func(c *table.Column) bool {
		return !c.Numeric() || t.Header && !pixelName.MatchString(c.Name)
	})
	if isImage(len(pixels)) {
		return inNamedOrder(pixels)
	} else if !isImage(len(pixels) - 1) {
		return nil
	}
	// With no name to go by, the label is the first or the last. The other is a corner: constant, or with many values.
	first, last := pixels[0], pixels[len(pixels)-1]
	isLabel := func(c *table.Column) bool {
		counts, most := c.Counts(), 0
		for _, n := range counts {
			most = max(most, n)
		}
		return len(counts) > 1 && 10*most < 9*t.Len()
	}
	if isLabel(last) && (!isLabel(first) || len(last.Counts()) < len(first.Counts())) {
		return pixels[:len(pixels)-1]
	}
	return pixels[1:]
}

// inNamedOrder sorts columns that differ only in a number, since tools that sort names put pixel10 before pixel2.
func inNamedOrder(columns []*table.Column) []*table.Column {
	stem := strings.TrimRight(columns[0].Name, "0123456789")
	numbers := map[*table.Column]int{}
	for _, c := range columns {
		n, err := strconv.Atoi(strings.TrimPrefix(c.Name, stem))
		if err != nil {
			return columns
		}
		numbers[c] = n
	}
	slices.SortStableFunc(columns, func(a, b *table.Column) int { return cmp.Compare(numbers[a], numbers[b]) })
	return columns
}

// values returns the pixels, row after row, and how many each has.
func (p pixelTable) values() (values []float32, each int, err error) {
	if each = len(p.pixels); each > 1 {
		values = make([]float32, p.table.Len()*each)
		for i, c := range p.pixels {
			numbers, err := c.Numbers()
			if err != nil {
				return nil, 0, err
			}
			for row, v := range numbers {
				values[row*each+i] = raster.Measured(v)
			}
		}
		return values, each, nil
	}
	each = len(strings.Fields(p.pixels[0].Cell(0)))
	for row := range p.table.Len() {
		for field := range strings.FieldsSeq(p.pixels[0].Cell(row)) {
			if v, err := strconv.ParseFloat(field, 32); err == nil {
				values = append(values, raster.Measured(v))
			}
		}
		if len(values) != (row+1)*each {
			return nil, 0, fmt.Errorf("line %d does not have %d pixels, as the first does", p.table.Line(row), each)
		}
	}
	return values, each, nil
}

// rows returns the table as an array without its open, and the stored values of each image.
func (p pixelTable) rows() (a array, images [][]byte, err error) {
	values, each, err := p.values()
	if err != nil {
		return a, nil, fmt.Errorf("%s: %w", p.name, err)
	}
	a = array{name: p.name, shape: flatShape(each, 1), number: byteNumber}
	a.planar = a.shape.C == 3 && isPlanar(values, a.shape.W)
	stored := make([]byte, len(values))
	raster.ToBytes(stored, values)
	if !slices.EqualFunc(stored, values, func(b byte, v float32) bool { return float32(b) == v }) {
		a.number = raster.Number{Kind: 'f', Width: 4}
		stored, _ = binary.Append(nil, binary.LittleEndian, values) // Numbers have a fixed size.
	}
	return a, slices.Collect(slices.Chunk(stored, each*a.number.Width)), nil
}

// isPlanar tells colour planes from colour pixels, by how far on the value that lies below another seems to be.
func isPlanar(values []float32, side int) bool {
	const enough = 1 << 20
	var inPlanes, inPixels float64
	for i := range min(len(values)-3*side, enough) {
		inPlanes += math.Abs(float64(values[i+side] - values[i]))
		inPixels += math.Abs(float64(values[i+3*side] - values[i]))
	}
	return inPlanes < inPixels
}

// readPixelTables reads those of some tables that hold pixels.
func readPixelTables(ctx context.Context, files *store.Store, names []string, o Options) (*source, error) {
	var tables []pixelTable
	for _, name := range names {
		t, err := openTable(files, name)
		if err != nil {
			return nil, fmt.Errorf("it holds no image files, and %w", err)
		}
		if pixels := findPixels(t); pixels != nil {
			tables = append(tables, pixelTable{name, t, pixels})
		}
	}
	if len(tables) == 0 {
		return nil, errNoImages
	}
	return fromPixelTables(ctx, files, tables, o)
}

func fromPixelTables(ctx context.Context, dir *store.Store, tables []pixelTable, o Options) (*source, error) {
	var arrays [roles]array
	var images [roles][][]byte
	var groups [roles][]string
	var unlabelled []string
	for _, p := range tables {
		roleOf, splits := rowRoles(p.table)
		grouping := findGroups(p.table, o.Group)
		others := except(p.table.Columns, append(slices.Clip(p.pixels), splits, grouping)...)
		labels, err := findLabels(p.table, others, o.Label)
		r, _ := pathRole(p.name)
		if labels == nil && (err == nil || r == testRole) {
			unlabelled = append(unlabelled, p.name)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", p.name, err)
		}
		a, rows, err := p.rows()
		if err != nil {
			return nil, err
		}
		for row, stored := range rows {
			if roleOf != nil {
				r = roleOf(row)
			}
			if arrays[r].name == "" {
				arrays[r] = a
			} else if arrays[r].name != p.name {
				return nil, fmt.Errorf("%s and %s are both tables of pixels for %s; name one",
					arrays[r].name, p.name, r)
			}
			if labels.of(row) == "" {
				return nil, fmt.Errorf("%s: line %d has no label", p.name, p.table.Line(row))
			}
			arrays[r].classes, images[r] = append(arrays[r].classes, labels.of(row)), append(images[r], stored)
			arrays[r].parts = extend(arrays[r].parts, dir.Locate(p.name), row)
			groups[r] = append(groups[r], "")
			if grouping != nil {
				groups[r][len(groups[r])-1] = grouping.Cell(row)
			}
		}
	}
	if len(unlabelled) == len(tables) {
		return nil, fmt.Errorf("%s has pixels but no column of labels; say --label if it has one", unlabelled[0])
	}
	for r := range arrays {
		arrays[r].len, arrays[r].open = len(images[r]), inMemory(images[r]...)
	}
	s, err := fromArrays(ctx, arrays, o)
	if err != nil {
		return nil, err
	}
	for i, group := range slices.Concat(groups[:]...) {
		s.items[i].group = group
	}
	for _, name := range unlabelled {
		s.note("left out, as it has no labels: %s", name)
	}
	return s, nil
}
