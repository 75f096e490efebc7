package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/nasgpu/nasgpu/internal/parallel"
)

// A number is a cell read without knowing the file's decimal mark.
type number struct {
	value float64
	mark  byte // the decimal mark that value was read with; 0 if it has none
	// ambiguous is set for the like of 1,234 or 1.234, which is a thousand times more if the mark groups digits.
	ambiguous bool
}

var (
	grouped = map[byte]*regexp.Regexp{ // by decimal mark
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d\d)*(,\d{3})+(\.\d*)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`),
	}
	spaced = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([ '’\x{a0}\x{202f}]\d{3})+([.,]\d*)?$`)
)

// parsePlain reads a number as programs write it, with a point or comma.
func parsePlain(cell string) (n number, ok bool) {
	at, digits := 0, false
	for i := range len(cell) {
		switch c := cell[i]; {
		case c >= '0' && c <= '9':
			digits = true
		case (c == '.' || c == ',') && n.mark == 0:
			n.mark, at = c, i
		case c != '-' && c != '+' && c != 'e' && c != 'E':
			return n, false
		}
	}
	if !digits {
		return n, false
	}
	whole := strings.TrimLeft(cell[:at], "+-")
	if len(cell)-at == 4 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' {
		n.ambiguous = !strings.ContainsAny(cell[at:], "eE")
	}
	if n.mark == ',' {
		cell = cell[:at] + "." + cell[at+1:]
	}
	var err error
	n.value, err = strconv.ParseFloat(cell, 64)
	return n, err == nil
}

// parseNumber also reads what spreadsheets show: grouped digits, currency, percent, and brackets for minus.
func parseNumber(cell string) (number, bool) {
	if n, ok := parsePlain(cell); ok || !strings.ContainsAny(cell, "0123456789") {
		return n, ok
	}
	factor := 1.0
	if inner, ok := strings.CutPrefix(cell, "("); ok && strings.HasSuffix(inner, ")") {
		cell, factor = inner[:len(inner)-1], -1
	}
	if rest, ok := strings.CutPrefix(strings.Replace(cell, "−", "-", 1), "-"); ok {
		cell, factor = rest, -factor
	}
	if rest, ok := strings.CutSuffix(cell, "%"); ok {
		cell, factor = rest, factor/100
	}
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
	if spaced.MatchString(cell) {
		groupsDigits := func(r rune) bool { return unicode.IsSpace(r) || r == '\'' || r == '’' }
		cell = strings.Join(strings.FieldsFunc(cell, groupsDigits), "")
	}
	n, ok := parsePlain(cell)
	for mark, group := range map[byte]string{'.': ",", ',': "."} {
		if !ok && grouped[mark].MatchString(cell) {
			n, ok = parsePlain(strings.ReplaceAll(cell, group, ""))
			n.mark = mark
		}
	}
	n.value *= factor
	return n, ok
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

// parseInfinity reads an infinity as Python, R, Java and others write it.
func parseInfinity(cell string) (v float64, ok bool) {
	sign, word := 1, strings.TrimPrefix(cell, "+")
	if rest, ok := strings.CutPrefix(strings.Replace(cell, "−", "-", 1), "-"); ok {
		sign, word = -1, rest
	}
	ok = strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity") || word == "∞" || word == "1.#INF"
	return math.Inf(sign), ok
}

// isQuantity reports whether a cell is a number, an infinity, a date or a time.
func isQuantity(cell string) bool {
	_, infinite := parseInfinity(cell)
	return infinite || isNumber(cell) || isStamp(cell)
}

// noNumber reports whether a cell stands for a missing number or date. Among text, a dash or None is a value.
func noNumber(cell string) bool {
	switch cell {
	case "-", "–", "—", ".", "NaT", "0000-00-00", "0000-00-00 00:00:00":
		return true
	}
	return missing(cell) || strings.EqualFold(cell, "none")
}

// marks records which decimal marks some cells certainly use.
type marks struct{ point, comma bool }

// parsed is a column's cells as numbers.
type parsed struct {
	values         []float64 // NaN where a cell is not a number
	numbers, words int       // how many cells are numbers, and how many text
	firstWord      int       // its row
	marks          marks
	unsure         marks // the marks in its ambiguous numbers
	doubt          error // about those

	kind         Kind
	orders       orderSet // that fit all of its dates
	orderMatters bool     // some date is not the same in every order, so values are provisional
}

func (p *parsed) addWord(row int) {
	p.words++
	if p.words == 1 {
		p.firstWord = row
	}
}

func (p *parsed) numeric() bool { return p.numbers > 0 && 10*p.words <= p.numbers }

func (t *Table) parseNumbers(decimal byte) {
	parallel.For(len(t.Columns), func(i int) { t.Columns[i].parse() })
	var all marks
	for _, c := range t.Columns {
		if c.Numeric() {
			all = marks{all.point || c.marks.point, all.comma || c.marks.comma}
		}
	}
	for _, c := range t.Columns {
		known := c.marks
		switch {
		case decimal != 0:
			known = marks{decimal == '.', decimal == ','}
		case known == marks{}:
			known = all
		}
		if c.unsure.comma || c.unsure.point && known.comma {
			c.settle(known)
		}
	}
}

func (m *marks) add(mark byte) { *m = marks{m.point || mark == '.', m.comma || mark == ','} }

func (c *Column) parse() {
	c.values = make([]float64, c.table.Len())
	for row := range c.values {
		cell := c.Cell(row)
		n, ok := parseNumber(cell)
		switch {
		case ok && n.ambiguous:
			c.unsure.add(n.mark)
		case ok:
			c.marks.add(n.mark)
		}
		if ok {
			c.values[row] = n.value
			c.numbers++
		} else if v, infinite := parseInfinity(cell); infinite {
			c.values[row] = v // but not counted, as among text "inf" is a word
		} else {
			c.values[row] = math.NaN()
			if !noNumber(cell) {
				c.addWord(row)
			}
		}
	}
	if c.words > c.numbers {
		c.parseDates()
	}
}

// settle reads the ambiguous numbers by the decimal mark that is known, if just one is.
func (c *Column) settle(known marks) {
	for row := range c.values {
		n, ok := parseNumber(c.Cell(row))
		switch {
		case !ok || !n.ambiguous:
		case known.point == known.comma:
			c.doubt = fmt.Errorf("line %d, %v: %q may have three decimals or be in the thousands; "+
				"say --decimal comma or --decimal point",
				c.table.Line(row), c, c.Cell(row))
			return
		case known.point != (n.mark == '.'):
			c.values[row] = math.Round(n.value*1e6) / 1e3
		}
	}
}

// Numeric reports whether the column is meant as numbers, dates or times:
// it has some, and a tenth as many words at most.
func (c *Column) Numeric() bool { return c.numeric() }

// Numbers returns the column's values, with NaN for missing ones, and dates and times as [Column.Dates] gives them.
// They may be infinite. The error names a cell that is not a number, or can be read in two ways.
func (c *Column) Numbers() ([]float64, error) {
	if c.kind != Plain {
		seconds, _, err := c.Dates("")
		return seconds, err
	}
	if c.words > 0 {
		return nil, c.fault(c.firstWord, "is not a number; mend it, or write NA if the value is missing")
	}
	return c.values, c.doubt
}

// fault returns an error that names a cell and says what is wrong with it.
func (c *Column) fault(row int, problem string) error {
	return fmt.Errorf("line %d, %v: %q %s", c.table.Line(row), c, c.Cell(row), problem)
}
