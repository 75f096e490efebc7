package pann

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/internal/container"
)

func parse(t *testing.T, text string) *table.Table {
	return must(table.Read(strings.NewReader(text), table.Options{}))(t)
}

func trained(t *testing.T, text string, r Roles) *Model {
	t.Helper()
	rows := parse(t, text)
	m, _, err := NewModel(rows, r)
	if err != nil {
		t.Fatal(err)
	}
	x, _, err := m.FromTable(rows, ToTrain)
	if err != nil {
		t.Fatal(err)
	}
	m.Network = must(Fit(t.Context(), CPU(), x, Settings{}))(t)
	return m
}

const fruit = "id,mass,colour,label\n1,10,red,10\n2,20,green,5\n3,30,red,0\n4,40,,5.0\n5,50,red,\n"

func TestFromTable(t *testing.T) {
	m := trained(t, fruit, Roles{Task: Classes})
	if !slices.Equal(m.Classes, []string{"0", "5", "10"}) {
		t.Errorf("classes %q", m.Classes)
	}
	for _, c := range []struct {
		text string
		use  Use
		want string
	}{
		{fruit, ToScore, "[10 1 20 0 30 1 40 NaN] [2 1 0 1] [1 of 5 rows are left out"},
		{"extra,Colour,MASS\n7,RED,15\n", ToPredict, "[15 1] [] []"},
		{"mass,colour\nNA,blue\n5,red\n", ToPredict, `[NaN NaN 5 1] [] [column 2 ("colour") has values ` +
			`that the model has not seen, such as "blue" on line 2`},
		{"15,red\n", ToPredict, "[15 1] [] [columns are matched by position"},
		{"9,15,red,0\n", ToPredict, "[15 1] []"},
		{"15,red,10\n", ToScore, "[15 1] [2]"},
		{"9,15,red\n", ToPredict, "its 3 columns cannot be matched"},
		{"mass,size\n1,2\n", ToPredict, `needs columns that are not here: "colour"`},
		{"mass,colour,mass\n1,red,2\n", ToPredict, `several columns are named "mass"`},
		{"mass,colour\n1,red\n2,red\nheavy,red\n", ToPredict, `line 4, column 1 ("mass"): "heavy" is not a number`},
		{"mass,colour,label\n1,red,7\n", ToScore, `line 2: the model has no class "7"`},
	} {
		x, notes, err := m.FromTable(parse(t, c.text), c.use)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(x.Values, x.Labels, notes)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestNewRowsAddClassesAndValues(t *testing.T) {
	m := trained(t, "colour,label\nred,a\ngreen,b\n", Roles{})
	x, notes, err := m.FromTable(parse(t, "label,colour\nc,blue\nc,Blue.\n"), ToTrain)
	if err == nil {
		err = m.Network.Train(t.Context(), CPU(), x)
	}
	if err != nil || len(notes) != 1 || !strings.Contains(notes[0], `both "Blue." and "blue"`) {
		t.Fatal(notes, err)
	}
	x, _, _ = m.FromTable(parse(t, "colour,label\nred,a\ngreen,b\nblue,c\n"), ToScore)
	if score := must(m.Network.Evaluate(CPU(), x))(t); score.Accuracy != 1 || m.check() != nil {
		t.Errorf("got %+v", score)
	}
}

func TestTextShowsWhichColumnIsLeftOut(t *testing.T) {
	m := trained(t, "id,mass,size,label\n1,10,7,a\n2,20,8,b\n3,30,9,a\n", Roles{})
	for _, text := range []string{"15,8,a\n", "4,15,8\n"} {
		x, _, err := m.FromTable(must(table.Read(strings.NewReader(text), table.Options{Header: new(false)}))(t), ToPredict)
		ambiguous := text == "4,15,8\n"
		if ambiguous != (err != nil) || !ambiguous && !slices.Equal(x.Values, []float64{15, 8}) {
			t.Errorf("%q gives %+v, %v", text, x, err)
		}
	}
}

func TestALoneClassIsNoted(t *testing.T) {
	for repeats, want := range map[int]string{20: `may be typing mistakes: "stosa" (line 2)`, 2: ""} {
		rows := parse(t, "mass,label\n1,stosa\n"+strings.Repeat("1,setosa\n2,virginica\n", repeats))
		m, _, _ := NewModel(rows, Roles{})
		_, notes, err := m.FromTable(rows, ToTrain)
		if got := strings.Join(notes, ""); err != nil || !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("beside classes of %d: got %q, %v; want %q", repeats, got, err, want)
		}
	}
}

func TestAnEmptyTextColumnStaysText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	must(0, trained(t, "mass,remark,label\n10,,a\n20,,b\n", Roles{Text: []string{"remark"}}).Save(path))(t)
	if _, _, err := must(Load(path))(t).FromTable(parse(t, "mass,remark\n15,bruised\n"), ToPredict); err != nil {
		t.Error(err)
	}
}

func TestRareValuesMerge(t *testing.T) {
	text := "town,label\n" + strings.Repeat("zurich,a\n", 200)
	for i := range 300 {
		text += fmt.Sprintf("town%d,b\n", i)
	}
	m := trained(t, text, Roles{})
	x, _, _ := m.FromTable(parse(t, "town,n\nzurich,1\ntown99,1\nnowhere,1\n"), ToPredict)
	if m.Network.Inputs[0].Intervals != MaxIntervals || !slices.Equal(x.Values, []float64{0, 254, 254}) {
		t.Errorf("%d intervals, and values %v", m.Network.Inputs[0].Intervals, x.Values)
	}
}

func TestKnownTableKeepsItsSplit(t *testing.T) {
	var s Schema
	_, first, _, _ := s.Split(iris(t), SplitOptions{Seed: 1})
	_, again, _, err := s.Split(iris(t), SplitOptions{Test: new(10), Seed: 2, ForceSeed: true})
	if err != nil || again.hash() != first.hash() || len(s.HeldOut) != 1 {
		t.Errorf("the split changed (%v)", err)
	}
}

// version1 came from "nasgpu pann train".
// It is embedded so that the test binary can be copied to a machine with a card.
//
//go:embed testdata/v1.safetensors
var version1 []byte

// A model of version 1 must always load, find its held-out rows and score the same.
func TestVersion1(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	must(0, os.WriteFile(path, version1, 0o600))(t)
	m := must(Load(path))(t)
	if err := m.Save(path); err != nil {
		t.Fatal(err)
	}
	for _, m := range []*Model{m, must(Load(path))(t)} {
		x, _, err := m.FromTable(must(table.Open(table.Iris, table.Options{}))(t), ToScore)
		if err != nil {
			t.Fatal(err)
		}
		h, known := m.Table.Recall(x)
		_, test, _ := h.Split(x)
		if !known {
			t.Fatal("Iris is not recognised as the training data")
		}
		if s := must(m.Network.Evaluate(CPU(), test))(t); s.Accuracy != 28./30 || !within(s.Loss, 0.1597028, 1e-5) {
			t.Errorf("got %+v", s)
		}
	}
}

func TestDamagedModelsAreRefused(t *testing.T) {
	for want, damage := range map[string]func(*Model, *container.File){
		"upgrade nasgpu":       func(_ *Model, f *container.File) { f.Version++ },
		"no network":           func(m *Model, _ *container.File) { m.Network = nil },
		"has shape":            func(m *Model, _ *container.File) { m.Network.Inputs[0].Intervals = 99 },
		"1 to 255 intervals":   func(m *Model, _ *container.File) { m.Network.Inputs[0].Intervals = 0 },
		"a transform":          func(m *Model, _ *container.File) { m.Network.Transforms = []Transform{{Input: 2}} },
		"for 1 classes":        func(m *Model, _ *container.File) { m.Classes = m.Classes[:1] },
		"not suit its columns": func(m *Model, _ *container.File) { m.Table.Labels = nil },
	} {
		m, path := trained(t, fruit, Roles{Task: Classes}), filepath.Join(t.TempDir(), "model")
		weights := container.Tensor{Dims: []int{11, 2, 3}, Values: m.Network.weights}
		tensors := map[string]container.Tensor{"weights": weights}
		file := container.File{Kind: container.PANN, Version: formatVersion, Header: m, Tensors: tensors}
		damage(m, &file)
		if err := file.Save(path); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
