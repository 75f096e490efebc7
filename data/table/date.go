package table

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// A Kind says what the numbers of a column stand for.
type Kind string

// The kinds.
const (
	Plain Kind = ""     // numbers as such, or text
	Date  Kind = "date" // dates, perhaps with times, as seconds from the start of 1970 in UTC
	Time  Kind = "time" // times of day or durations, as seconds
)

// Kind tells a column of dates or times from the others.
func (c *Column) Kind() Kind { return c.kind }

// parseDates takes a column of text for dates or times, if it has a tenth as many other words at most.
func (c *Column) parseDates() {
	rows := c.table.Len()
	p := parsed{values: make([]float64, rows), orders: anyOrder}
	for row := range rows {
		cell := c.Cell(row)
		s, ok := parseStamp(cell)
		if ok && cmp.Or(p.kind, s.kind) == s.kind {
			p.kind, p.orders = s.kind, p.orders&s.valid
			p.values[row] = s.seconds[bits.TrailingZeros8(uint8(s.valid))]
			p.orderMatters = p.orderMatters || s.differs(anyOrder) || s.valid != anyOrder
			p.numbers++
			continue
		}
		p.values[row] = math.NaN()
		if !noNumber(cell) {
			p.addWord(row)
		}
		if 10*p.words > rows {
			return
		}
	}
	if p.numeric() {
		c.parsed = p
	}
}

// differs reports whether some of the orders give different moments.
func (s stamp) differs(orders orderSet) bool {
	orders &= s.valid
	for order, seconds := range s.seconds {
		if orders.has(order) && seconds != s.seconds[bits.TrailingZeros8(uint8(orders))] {
			return true
		}
	}
	return false
}

// Dates returns a column of dates or times as seconds, with NaN for missing ones, and their order if it is known.
// That is [Options.DateOrder], or else expected, or else the only order that fits the column or its table.
// If there is none and it matters, the error names a cell that can be read in two ways.
func (c *Column) Dates(expected DateOrder) (seconds []float64, order DateOrder, err error) {
	switch {
	case c.words > 0 && c.kind != Plain:
		return nil, "", c.fault(c.firstWord, fmt.Sprintf("is not a %s; mend it, or write NA if it is missing", c.kind))
	case c.kind == Plain && c.words+c.numbers > 0:
		return nil, "", c.fault(c.firstUndated(), "is not a date or time; write them as 2024-12-31 and 23:59")
	}
	order = cmp.Or(c.table.dateOrder, expected)
	if !c.orderMatters {
		return c.values, order, nil
	}
	orders := c.possibleOrders()
	if order != "" {
		at := slices.Index(dateOrders[:], order)
		if at < 0 {
			return nil, "", fmt.Errorf("the date order must be dmy, mdy or ymd, not %q", order)
		}
		orders = 1 << at
	}
	if orders == 0 {
		return nil, "", c.mixedOrders()
	}
	first := bits.TrailingZeros8(uint8(orders))
	seconds = slices.Clone(c.values)
	for row := range seconds {
		s, ok := parseStamp(c.Cell(row))
		switch {
		case !ok:
		case !s.valid.has(first):
			problem := fmt.Sprintf("is not a date in the order %s; mend it, or say %s", order, s.valid)
			return nil, "", c.fault(row, problem)
		case s.differs(orders):
			return nil, "", c.fault(row, fmt.Sprintf("does not show which number is the day; say %s", orders))
		default:
			seconds[row] = s.seconds[first]
		}
	}
	if orders == 1<<first {
		order = dateOrders[first]
	}
	return seconds, order, nil
}

// possibleOrders returns the orders that fit the column, narrowed by the table's other dates unless they disagree.
func (c *Column) possibleOrders() orderSet {
	shared := anyOrder
	for _, other := range c.table.Columns {
		if other.kind == Date {
			shared &= other.orders
		}
	}
	return cmp.Or(shared, c.orders)
}

// mixedOrders names two dates that no one order fits.
func (c *Column) mixedOrders() error {
	orders, narrowed, row := anyOrder, 0, 0
	for ; row < c.table.Len()-1; row++ {
		s, ok := parseStamp(c.Cell(row))
		if !ok || orders&s.valid == orders {
			continue
		}
		if orders &= s.valid; orders == 0 {
			break
		}
		narrowed = row
	}
	return c.fault(row, fmt.Sprintf("has its day and month in another order than %q on line %d; write all dates alike",
		c.Cell(narrowed), c.table.Line(narrowed)))
}

// firstUndated returns the first row that has something other than a date or time, or 0.
func (c *Column) firstUndated() int {
	for row := range c.table.Len() {
		if _, ok := parseStamp(c.Cell(row)); !ok && !noNumber(c.Cell(row)) {
			return row
		}
	}
	return 0
}

// String gives the flags that choose each order.
func (s orderSet) String() string {
	var flags []string
	for i, order := range dateOrders {
		if s.has(i) {
			flags = append(flags, "--date-order "+string(order))
		}
	}
	return strings.Join(flags, " or ")
}
