package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDatesSurviveAnyForm(t *testing.T) {
	const day = 24 * time.Hour
	for layout, precision := range map[string]time.Duration{
		time.DateOnly: day, "2006/1/2": day, "2006.01.02": day, "02/01/2006": day, "1/2/2006": day, "1/2/06": day,
		"2.1.2006": day, "02-01-2006": day, "2-Jan-06": day, "2 January 2006": day, "Jan 2, 2006": day,
		"Monday, January 2, 2006": day, "2006-Jan-02": day, "1/2/2006 3:04 PM": time.Minute,
		"02.01.2006 15:04": time.Minute, time.DateTime: time.Second, time.RFC3339: time.Second,
		time.RFC1123Z: time.Second, "2006-01-02 15:04:05.000-07": time.Second,
	} {
		random, zone := rand.New(rand.NewPCG(1, 2)), time.UTC
		if strings.Contains(layout, "07") {
			zone = time.FixedZone("", -5*3600)
		}
		text, want := "when;n\nNaT;0\n", []float64{}
		for range 100 {
			moment := time.Unix(random.Int64N(2e9), 0).Truncate(precision)
			text += moment.In(zone).Format(layout) + ";1\n"
			want = append(want, float64(moment.Unix()))
		}
		c := read(t, text, Options{}).Columns[0]
		got, err := c.Numbers()
		if err != nil || c.Kind() != Date || !math.IsNaN(got[0]) || !slices.Equal(got[1:], want) {
			t.Errorf("%s: got %.3v, %v; want %.3v", layout, got, err, want)
		}
	}
}

func TestTimesAndLookalikes(t *testing.T) {
	for cells, want := range map[string]string{
		"0:30|12:00 AM|12:15 pm|23:59:59.5|36:00:00": "x=[1800 0 44100 86399.5 129600]",
		"1970-02|Jan 1970|January 2nd, 1970":         "x=[2.6784e+06 0 86400]",
		"01/01/1970|02/02/1970":                      "x=[0 2.7648e+06]",
		"1|inf|-Inf|+Infinity|−∞":                    "x=[1 +Inf -Inf +Inf -Inf]",
		"inf|sup|inf":                                "x=inf|sup|inf",
		"1.2.10|1.3.11":                              "x=1.2.10|1.3.11",
		"10-19|20-29":                                "x=10-19|20-29",
		"3:1|2:0":                                    "x=3:1|2:0",
		"May|June":                                   "x=May|June",
		"555-12-3456|555-11-2020":                    "x=555-12-3456|555-11-2020",
	} {
		text := "x;n\n" + strings.ReplaceAll(cells, "|", ";1\n") + ";1\n"
		if got := summary(read(t, text, Options{Header: new(true)})); !strings.HasPrefix(got, want+" ") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDateOrder(t *testing.T) {
	const doubtful = "a,b\n01/02/1970,x\n"
	for _, c := range []struct {
		text            string
		given, expected DateOrder
		want            string
	}{
		{text: doubtful, want: `line 2, column 1 ("a"): "01/02/1970" does not show which number is the day; ` +
			"say --date-order dmy or --date-order mdy"},
		{text: doubtful, given: MonthFirst, want: "day 1 mdy"},
		{text: doubtful, expected: DayFirst, want: "day 31 dmy"},
		{text: doubtful, given: MonthFirst, expected: DayFirst, want: "day 1 mdy"},
		{text: doubtful, given: "dym", want: "must be dmy, mdy or ymd"},
		{text: doubtful + "13/02/1970,y\n", want: "day 31 dmy"},
		{text: "a,b\n01/02/1970,12/31/1970\n", want: "day 1 mdy"},
		{text: "a,b\n70/01/02,x\n", want: "day 1 ymd"},
		{text: "a,b\n13/01/02,x\n", want: "say --date-order dmy or --date-order ymd"},
		{text: "a,b\n13/02/1970,y\n", expected: MonthFirst, want: "in the order mdy; mend it, or say --date-order dmy"},
		{text: doubtful + "13/02/1970,y\n02/13/1970,z\n", want: `another order than "13/02/1970" on line 3`},
		{text: "a,b\n" + strings.Repeat("1970-01-01,x\n", 20) + "1970-02-30,x\n", want: `"1970-02-30" is not a date`},
		{text: "a,b\n45000,x\n", want: `"45000" is not a date or time`},
	} {
		column := read(t, c.text, Options{DateOrder: c.given}).Columns[0]
		seconds, order, err := column.Dates(c.expected)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint("day ", seconds[0]/86400, " ", order)
		}
		if !strings.Contains(got, c.want) || !strings.HasPrefix(c.text, "a,b\n"+column.Cell(0)+",") {
			t.Errorf("%q: got %s and the cell %q, want %s", c.text, got, column.Cell(0), c.want)
		}
	}
}

func TestDatesAndInfinitiesAreNeitherHeadersNorUnits(t *testing.T) {
	for text, rows := range map[string]int{
		"2020-01-01,a\n2020-01-02,b\n2020-01-03,c\n": 3,
		"day,kind\n2020-01-02,b\n2020-01-03,c\n":     2,
		"2020-01-01,2020-02-01\n5,6\n7,8\n":          2,
		"inf,1\n2,3\n4,5\n":                          3,
		"a,b\ninf,-inf\n2,3\n4,5\n":                  3,
	} {
		if got := read(t, text, Options{}).Len(); got != rows {
			t.Errorf("%q has %d rows, want %d", text, got, rows)
		}
	}
}

func TestADateIsNeitherAnIDNorTheLabel(t *testing.T) {
	text := "from,x,kind,to\n"
	for i := range 28 {
		text += fmt.Sprintf("2020-01-%02d,%d.5,%d,2021-01-%02[1]d\n", i+1, i%7, i%2)
	}
	table := read(t, text, Options{})
	if label, err := table.Label(); err != nil || label.Name != "kind" || table.Columns[0].NamesRows() {
		t.Errorf("the label is %v (%v), and NamesRows is %v", label, err, table.Columns[0].NamesRows())
	}
}
