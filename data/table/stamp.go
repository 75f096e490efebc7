package table

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A DateOrder says which of the numbers in a date such as 01/02/03 is the day, the month and the year.
type DateOrder string

// The orders. The zero value leaves the order open.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

var dateOrders = [...]DateOrder{DayFirst, MonthFirst, YearFirst}

// An orderSet has a bit for each of dateOrders.
type orderSet uint8

const anyOrder orderSet = 1<<len(dateOrders) - 1

func (s orderSet) has(order int) bool { return s&(1<<order) != 0 }

// A stamp is a date, a time or both, read without knowing the file's date order.
type stamp struct {
	kind    Kind                     // Date or Time
	valid   orderSet                 // the orders in which it is in the calendar
	seconds [len(dateOrders)]float64 // in each of those
}

// parseStamp reads dates and times as ISO 8601 and spreadsheets write them. Months may have their English names.
func parseStamp(cell string) (s stamp, ok bool) {
	const longest = 64
	const shortest = len("0:00")
	if len(cell) < shortest || len(cell) > longest || !strings.ContainsAny(cell, digits) {
		return s, false
	}
	date, clock := cell, 0.0
	if colon := strings.IndexByte(cell, ':'); colon >= 0 {
		date = strings.TrimRight(cell[:colon], digits)
		if clock, ok = parseClock(cell[len(date):], date == ""); !ok {
			return s, false
		}
		if date == "" {
			return stamp{Time, anyOrder, [...]float64{clock, clock, clock}}, true
		}
		date = strings.TrimSuffix(strings.TrimSuffix(date, "T"), " at ")
	}
	s.kind = Date
	for order, d := range readings(date) {
		if midnight, ok := d.midnight(); ok {
			s.valid |= 1 << order
			s.seconds[order] = midnight + clock
		}
	}
	return s, s.valid != 0
}

func isStamp(cell string) bool {
	_, ok := parseStamp(cell)
	return ok
}

const digits = "0123456789"

var clockForm = regexp.MustCompile(`^(\d{1,3}):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?[ \x{a0}\x{202f}]?` +
	`(?:([AaPp])\.?[Mm]\.?)? ?(?:Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?)?$`)

// parseClock returns the seconds from midnight in UTC. A time alone may be a duration, such as 36:00:00.
func parseClock(text string, alone bool) (seconds float64, ok bool) {
	parts := clockForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	hour, minute, half := natural(parts[1]), natural(parts[2]), strings.ToLower(parts[4])
	duration := alone && parts[3] != ""
	if half != "" && hour > 12 || hour > 24 && !duration {
		return 0, false
	}
	switch half {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	zone := 60*natural(parts[6]) + natural(parts[7])
	if parts[5] == "-" {
		zone = -zone
	}
	if parts[3] != "" {
		seconds, _ = strconv.ParseFloat(strings.Replace(parts[3], ",", ".", 1), 64) // clockForm has checked it
	}
	return seconds + float64(60*(60*hour+minute-zone)), true
}

// natural returns the value of a few digits, or 0 for any other text.
func natural(text string) (n int) {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			return 0
		}
		n = 10*n + int(c-'0')
	}
	return n
}

// A calendarDate is one way to read a date, which may not exist.
type calendarDate struct {
	year       string
	month, day int
}

// centuryPivot is the first two-digit year that is taken for one of the 1900s.
const centuryPivot = 50

// midnight returns the seconds from the start of 1970 to that of the day.
func (d calendarDate) midnight() (seconds float64, ok bool) {
	year := natural(d.year)
	switch {
	case len(d.year) == 4 && year > 0:
	case len(d.year) != 2 || year == 0 && d.year != "00":
		return 0, false
	case year < centuryPivot:
		year += 2000
	default:
		year += 1900
	}
	t := time.Date(year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC)
	_, month, day := t.Date()
	return float64(t.Unix()), int(month) == d.month && day == d.day
}

// readings returns what a date would be in each of dateOrders. They are the same if its form shows the order.
func readings(date string) (all [len(dateOrders)]calendarDate) {
	only := func(year string, month, day int) [len(dateOrders)]calendarDate {
		d := calendarDate{year, month, day}
		return [...]calendarDate{d, d, d}
	}
	f := strings.FieldsFunc(strings.ToLower(date), func(r rune) bool { return strings.ContainsRune("-/., \u00a0", r) })
	if len(f) == 4 && weekdays[f[0]] {
		f = f[1:]
	}
	if len(f) == 2 { // a month stands for its first day
		switch {
		case len(f[1]) == 4 && months[f[0]] > 0:
			return only(f[1], months[f[0]], 1)
		case len(f[0]) == 4 && len(f[1]) == 2 && date == f[0]+"-"+f[1]:
			return only(f[0], natural(f[1]), 1)
		}
	}
	if len(f) != 3 {
		return all
	}
	a, b, c := natural(f[0]), natural(f[1]), natural(f[2])
	switch {
	case months[f[0]] > 0:
		return only(f[2], months[f[0]], ordinal(f[1]))
	case months[f[1]] > 0 && len(f[0]) == 4 && a > 0:
		return only(f[0], months[f[1]], c)
	case months[f[1]] > 0:
		return only(f[2], months[f[1]], ordinal(f[0]))
	case !strings.ContainsAny(date, "-/") && strings.Count(date, ".") < 2, len(f[1]) > 2:
		return all
	case len(f[0]) == 4:
		return only(f[0], b, c)
	case strings.Contains(date, ".") && len(f[0])+len(f[1])+len(f[2]) < 6: // a version, such as 1.2.10
		return all
	}
	return [...]calendarDate{{f[2], b, a}, {f[2], a, b}, {f[0], b, c}}
}

// ordinal returns the value of a day such as 5 or 5th.
func ordinal(day string) int {
	for _, suffix := range []string{"st", "nd", "rd", "th"} {
		day = strings.TrimSuffix(day, suffix)
	}
	return natural(day)
}

var months, weekdays = calendarNames()

func calendarNames() (months map[string]int, weekdays map[string]bool) {
	months, weekdays = map[string]int{"sept": 9}, map[string]bool{}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		months[name], months[name[:3]] = int(month), int(month)
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		name := strings.ToLower(day.String())
		weekdays[name], weekdays[name[:3]] = true, true
	}
	return months, weekdays
}
