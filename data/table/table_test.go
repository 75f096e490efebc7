package table

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func read(t *testing.T, text string, o Options) *Table {
	t.Helper()
	table, err := Read(strings.NewReader(text), o)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return table
}

// summary gives each column's name and values.
func summary(t *Table) string {
	var parts []string
	for _, c := range t.Columns {
		var values any
		if numbers, err := c.Numbers(); c.Numeric() && err != nil {
			return err.Error()
		} else if values = numbers; !c.Numeric() {
			var cells []string
			for row := range t.Len() {
				cells = append(cells, c.Cell(row))
			}
			values = strings.Join(cells, "|")
		}
		parts = append(parts, fmt.Sprint(c.Name, "=", values))
	}
	return strings.Join(parts, " ")
}

const clean = "len,mass,kind\n1.5,1200,a\n-2,,b\n0.25,30,a\n"

func TestFormsOfOneTable(t *testing.T) {
	const want = "len=[1.5 -2 0.25] mass=[1200 NaN 30] kind=a|b|a"
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(",", "\t"))
	for name, text := range map[string]string{
		"clean":              clean,
		"semicolons":         replace(",", ";"),
		"decimal commas":     replace(",", ";", ".", ","),
		"quoted commas":      replace("1.5", `"1,5"`, "0.25", `"0,25"`),
		"tabs":               replace(",", "\t"),
		"bars":               replace(",", " | "),
		"byte-order mark":    "\ufeff" + clean,
		"UTF-16":             utf16,
		"CRLF":               replace("\n", "\r\n"),
		"CR":                 replace("\n", "\r"),
		"no last line end":   strings.TrimSpace(clean),
		"blank rows":         "\n" + replace("\n", "\n\n,,\n  \n"),
		"title":              "Lengths\n\n" + clean,
		"title with commas":  "Lengths, 2024\nby us, them, you, and others\n" + clean,
		"padded title":       "Lengths,,\n,,\n" + clean,
		"Excel's separator":  "sep=;\n" + replace(",", ";"),
		"comments":           "# a, b\n" + replace("b\n", "b\n# checked\n"),
		"units":              replace("kind\n", "kind\n(mm),(g),\n"),
		"no units":           replace("kind\n", "kind\n-,-,-\n"),
		"trailing separator": replace("\n", ",\n"),
		"the same on rows":   replace("a\n", "a,\n", "b\n", "b,\n"),
		"spaces and quotes":  replace(",a", `, "a"`, "1.5", " 1.5 "),
		"joined files":       replace("b\n", "b\nlen,mass,kind\n"),
		"NA":                 replace(",,", ",NA,"),
		"question mark":      replace(",,", ",?,"),
		"dash":               replace(",,", ",-,"),
		"thousands":          replace("1200", `"1,200"`),
		"German thousands":   replace(",", ";", ".", ",", "1200", "1.200"),
		"spaced thousands":   replace("1200", "1\u00a0200"),
		"accounting":         replace("1200", `"$1,200.00"`, "-2", "(2)", "0.25", "25%"),
		"typographic minus":  replace("-2", "−2", "1200", "1.2E+03"),
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(read(t, text, Options{})); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestHeaders(t *testing.T) {
	for _, c := range []struct {
		text, want string
		o          Options
	}{
		{text: "1,2,a\n3,4,b\n", want: "=[1 3] =[2 4] =a|b"},
		{text: "Flowers\n1,2,a\n3,4,b\n", want: "=[1 3] =[2 4] =a|b"},
		{text: "1,,\n3,4,b\n5,6,b\n", want: "=[1 3 5] =[NaN 4 6] =|b|b"},
		{text: "1,5;2,5\n3,5;4,5\n", want: "=[1.5 3.5] =[2.5 4.5]"},
		{text: "1,2,a\n", want: "=[1] =[2] =a"},
		{text: "L,1,2,3,4\nT,2,8,3,5\n", want: "L=T 1=[2] 2=[8] 3=[3] 4=[5]"},
		{text: "T,1,2,3,4\nT,2,8,3,5\n", want: "=T|T =[1 2] =[2 8] =[3 3] =[4 5]"},
		{text: "sky,play\nsun,no\nsun,yes\n", want: "sky=sun|sun play=no|yes"},
		{text: "sun,no\nsun,yes\n", want: "=sun|sun =no|yes"},
		{text: "x,y\n\"1\",5,6\n\"2\",7,8\n", want: "=[1 2] x=[5 7] y=[6 8]"},
		{text: ",x\n0,5\n1,7\n", want: "=[0 1] x=[5 7]"},
		{text: "x\n5\n7\n", want: "x=[5 7]"},
		{text: "size,n\n5\",1\n\"two\nlines\",2\n", want: "size=5\"|two\nlines n=[1 2]"},
		{text: "a,b\n1,e\u0301\n", want: "a=[1] b=é"},
		{text: "10,20\n1,2\n", want: "10=[1] 20=[2]", o: Options{Header: new(true)}},
		{text: "a,b\nc,d\n", want: "=a|c =b|d", o: Options{Header: new(false)}},
		{text: "sun,no\n", want: "=sun =no", o: Options{Names: []string{"sky", "play"}}},
		{text: "PLAY,Sky\nno,sun\n", want: "PLAY=no Sky=sun", o: Options{Names: []string{"sky", "play"}}},
		{text: "a;b\n1,234;1\n", want: "a=[1.234] b=[1]", o: Options{Decimal: ','}},
		{text: "a;b\n1,234;1\n", want: "a=[1234] b=[1]", o: Options{Decimal: '.'}},
	} {
		if got := summary(read(t, c.text, c.o)); got != c.want {
			t.Errorf("%q:\ngot  %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	many := "x,y\n" + strings.Repeat("1,2\n", 600)
	for text, want := range map[string]string{
		"":                           "it is empty",
		"a,b\n":                      "a header but no rows",
		clean + "\n1,2\n":            "line 6 has 2 cells where the other rows have 3",
		clean + "1,2,a,4\n":          "line 5 has 4 cells",
		"1,2\n1,2,3\n4,5,6\n7,8,9\n": "line 1 has 2 cells",
		many + "1\n":                 "line 602 has 1 cells",
		many + "1,n.d.\n":            `line 602, column 2 ("y"): "n.d." is not a number`,
		clean + "1,2,\"a\n3,4,b\n":   "line 5 opens a quote",
		"a;b\n1,234;1\n":             `line 2, column 1 ("a"): "1,234" may have three decimals`,
		clean + "1,2,caf\xe9\n":      "line 5 is not UTF-8",
		"PK\x03\x04\x00":             "not a text file",
	} {
		table, err := Read(strings.NewReader(text), Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = summary(table)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.40q: got %.100s, want %s", text, got, want)
		}
	}
}

// rows returns a header and 40 rows, whose cells follow one letter each.
func rows(header, kinds string) string {
	text := header
	for i := range 40 {
		var cells []string
		for _, kind := range kinds {
			cells = append(cells, map[rune]string{
				'r': fmt.Sprint(float64(i*7%13) + 0.5), 'c': strconv.Itoa(i % 3), 'k': strconv.Itoa(i % 9),
				't': "t" + strconv.Itoa(i%3),
				'n': strconv.Itoa(i + 1), 'p': strconv.Itoa(i * 7 % 40), 'g': strconv.Itoa(i * i), 'u': "name" + strconv.Itoa(i),
				'l': strconv.Itoa(100_000 + i*7919%1000), '=': "same",
			}[kind])
		}
		text += "\n" + strings.Join(cells, ",")
	}
	return text
}

func TestLabel(t *testing.T) {
	for _, c := range []struct {
		header, kinds string
		want          int // 0 if the user must say
	}{
		{"", "rrt", 3}, {"", "rrr", 3}, {"", "lkkc", 4}, {"a,b,c,note", "rrc=", 3}, {"a,b,c,id", "rrtn", 3},
		{"a,Class,c", "rcr", 2}, {"species,island,sex", "ttt", 1}, {"class,a,label", "crc", 3},
		{"Letter,1,2,3,4", "tkkkk", 1},
		{"", "trr", 0}, {"", "trt", 0}, {"", "crr", 0}, {"", "rtr", 0}, {"", "ckk", 0}, {"a,b,c", "rr_", 0},
	} {
		got, err := read(t, rows(c.header, c.kinds), Options{}).Label()
		if c.want == 0 && !errors.Is(err, ErrWhichLabel) || c.want != 0 && (err != nil || got.Position != c.want) {
			t.Errorf("%v: got %v, %v", c, got, err)
		}
	}
}

func TestNamesRows(t *testing.T) {
	for _, c := range []struct{ header, kinds, want string }{
		{",a,b,c,d,e,f", "nrktpug", "1 5 6"}, {"a,patient_id,sampleID,id,valid", "glgcg", "1 2 3"},
		{"", "llc", "1"}, {"price,b", "lc", ""},
	} {
		var got []string
		for _, column := range read(t, rows(c.header, c.kinds), Options{}).Columns {
			if column.NamesRows() {
				got = append(got, strconv.Itoa(column.Position))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestFind(t *testing.T) {
	table := read(t, rows("Petal.Length,1,2,x,x,label", "rkkrrt"), Options{})
	for spec, want := range map[string]string{
		"petal_length": "column 1", "4": "column 4", "first": "column 1", "last": "column 6",
		"#2": "column 2", "name:2": "column 3",
		"2": `"2" may mean`, "x": `"x" may mean`, "0": `there is no column "0"`, "7": "there is no", "": "there is no",
	} {
		c, err := table.Find(spec)
		got := fmt.Sprint(err)
		if err == nil {
			got = c.String()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", spec, got, want)
		}
	}
}

func TestOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	if table, err := Open(Iris, Options{}); err != nil || table.Len() != 150 {
		t.Errorf("built-in Iris: %v", err)
	}
	huge := filepath.Join(t.TempDir(), "huge.csv")
	if err := errors.Join(os.WriteFile(huge, nil, 0o600), os.Truncate(huge, maxBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.TempDir(), Options{}); err == nil || !strings.Contains(err.Error(), "is a folder") {
		t.Errorf("a folder gives %v", err)
	}
	if _, err := Open(huge, Options{}); !errors.Is(err, errTooLarge) {
		t.Errorf("a file past the limit: %v", err)
	}
}

func TestNumbersSurviveAnyForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(-1e9, 1e9), 1, 20).Draw(t, "values")
		form := rapid.SampledFrom([][2]string{{",", "."}, {";", "."}, {";", ","}, {"\t", ","}}).Draw(t, "form")
		text := "a,b\n"
		for _, v := range values {
			text += fmt.Sprintf("%v,0.5\n", math.Round(v*1000)/1000)
		}
		table, err := Read(strings.NewReader(strings.NewReplacer(",", form[0], ".", form[1]).Replace(text)), Options{})
		if err != nil {
			t.Fatal(err)
		}
		got, err := table.Columns[0].Numbers()
		if err != nil || !slices.EqualFunc(got, values, func(g, v float64) bool { return g == math.Round(v*1000)/1000 }) {
			t.Fatalf("got %v, %v from %q", got, err, text)
		}
	})
}

func TestAnyTextGivesATableOrAnError(t *testing.T) {
	pieces := rapid.SampledFrom([]string{",", ",", ";", "\t", "\n", "\n", "\n", `"`, "1",
		"2.5", "a", "id", "NA", " ", "#", "\r"})
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			table, err := Read(strings.NewReader(strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "text"), "")), Options{})
			if err != nil {
				continue
			}
			if label, err := table.Label(); (label == nil) == (err == nil) || table.Len() == 0 || summary(table) == "" {
				t.Fatalf("label %v, error %v, %d rows", label, err, table.Len())
			}
		}
	})
}
