package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/pann"
)

func columnNames(columns []pann.Column) (names []string) {
	for _, c := range columns {
		names = append(names, cmp.Or(c.Name, c.String()))
	}
	return names
}

// addScore adds the JSON fields of a score, its figures under names with a prefix.
func addScore(ui *console, result map[string]any, prefix string, m *pann.Model, s pann.Score) {
	result[prefix+"examples"] = s.Examples
	if m.Classes == nil {
		result[prefix+"rmse"] = s.RMSE
		return
	}
	result[prefix+"loss"] = s.Loss
	addHeadline(result, prefix, s.Confusion)
	addDetails(result, m.Classes, s.Confusion, s.Answers)
	warn(ui, result, s.Confusion.Warnings(m.Classes))
}

func writeScore(w io.Writer, m *pann.Model, s pann.Score, which string) {
	if m.Classes == nil {
		say(w, "RMSE %.6g on %d examples: %s.", s.RMSE, s.Examples, which)
		return
	}
	say(w, "Scored on %s.", which)
	writeEvaluation(w, m.Classes, s.Answers, s.Loss, "example")
}

// isPANN reports whether path holds a PANN. If it cannot be read, loading it as another model will say why.
func isPANN(path string) bool {
	kind, _ := container.KindOf(path)
	return kind == container.PANN
}

// loadPANN loads a model that can be applied to files.
func loadPANN(path string) (*pann.Model, error) {
	m, err := pann.Load(path)
	if err == nil && m.Table == nil && m.Images == nil {
		return nil, fmt.Errorf("%s was saved without columns or an image shape, so only a Go program can use it", path)
	}
	return m, err
}

func evalPANN(c *cli.Context, ui *console, path string) (err error) {
	m, err := loadPANN(path)
	if err != nil {
		return err
	}
	x, which, err := pannTestExamples(c, ui, m, c.String("data"))
	if err != nil {
		return err
	}
	dev, err := pannDevice(c, ui, x, 1)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	score, err := m.Network.Evaluate(dev, x)
	if err != nil {
		return err
	}
	result := map[string]any{"scored_on": which}
	addScore(ui, result, "", m, score)
	return ui.result(result, func(w io.Writer) { writeScore(w, m, score, which) })
}

// pannTestExamples returns the examples to score a model on, and says which they are.
func pannTestExamples(
	c *cli.Context, ui *console, m *pann.Model, name string,
) (x *pann.Examples, which string, err error) {
	if m.Images != nil {
		set, err := openTestData(c, ui, name, m.Intake(), m.Classes, m.Seen, m.MoreImages...)
		if err != nil {
			return nil, "", err
		}
		return m.FromImages(set.Examples, m.Images.Shape, m.Classes), set.Which, nil
	}
	t, err := openTable(c, ui, name, m.Table)
	if err == nil {
		err = checkLabel(c, t, m.Table)
	}
	if err == nil {
		x, err = tableExamples(ui, m, name, t, pann.ToScore)
	}
	if err != nil {
		return nil, "", err
	}
	return m.Table.TestRows(x)
}

// pannAnswers writes a model's predictions. Those of classes are streamed.
type pannAnswers struct {
	c       *cli.Context
	ui      *console
	model   *pann.Model
	dev     pann.Device // opened for the first examples
	classes *predictionWriter
	values  []pannValues
}

type pannValues struct {
	Input  string    `json:"input"`
	Values []float64 `json:"values"`
}

// add predicts x. Rows for which input gives no name are passed over.
func (a *pannAnswers) add(x *pann.Examples, input func(row int) string) (err error) {
	if a.dev == nil {
		if a.dev, err = pannDevice(a.c, a.ui, x, 1); err != nil {
			return err
		}
	}
	p, err := a.model.Network.Predict(a.dev, x)
	probabilities := make([]float32, p.Outputs)
	for row := 0; err == nil && row < x.Len(); row++ {
		switch name := input(row); {
		case name == "":
		case a.model.Classes == nil:
			a.values = append(a.values, pannValues{name, p.Row(row)})
		default:
			for class, v := range p.Row(row) {
				probabilities[class] = float32(v)
			}
			err = cmp.Or(a.classes.write(name, probabilities), a.c.Err())
		}
	}
	return err
}

func (a *pannAnswers) close() (err error) {
	if a.dev == nil {
		return nil
	}
	defer func() { err = errors.Join(err, a.dev.Close()) }()
	if a.model.Classes != nil {
		return a.classes.close()
	}
	if a.ui.json {
		return a.ui.result(a.values, nil)
	}
	rows := [][]string{append([]string{"input"}, columnNames(a.model.Table.Labels)...)}
	for _, answer := range a.values {
		row := []string{answer.Input}
		for _, v := range answer.Values {
			row = append(row, strconv.FormatFloat(v, 'g', 10, 64))
		}
		rows = append(rows, row)
	}
	return writeCSV(a.ui.out, rows)
}

func predictPANN(c *cli.Context, ui *console, path string, inputs []string) (err error) {
	m, err := loadPANN(path)
	if err != nil {
		return err
	}
	if m.Classes == nil && (c.IsSet("top") || c.IsSet("min-confidence")) {
		return usagef("%s predicts values, so --top and --min-confidence do not apply", path)
	}
	answers := &pannAnswers{c: c, ui: ui, model: m, classes: newPredictionWriter(c, ui, m.Classes)}
	defer func() { err = errors.Join(err, answers.close()) }()
	if m.Images != nil {
		return answers.addImages(inputs)
	}
	for _, input := range inputs {
		t, err := openTable(c, ui, input, m.Table)
		if err != nil {
			return err
		}
		x, err := tableExamples(ui, m, input, t, pann.ToPredict)
		if err == nil {
			err = answers.add(x, func(row int) string { return input + ":" + strconv.Itoa(t.Line(row)) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *pannAnswers) addImages(inputs []string) error {
	shape, unreadable := a.model.Images.Shape, 0
	var skipped skippedFiles
	defer skipped.note(a.ui)
	reader := data.Reader{Origin: *a.model.Images, Cache: a.c.String("cache"), Skipped: skipped.add}
	for batch, err := range reader.Batches(a.c.Context, inputs...) {
		if err != nil {
			return err
		}
		err = a.add(&pann.Examples{Inputs: shape.Size(), Bytes: batch.Pixels}, func(row int) string {
			path := batch.Paths[row]
			if batch.Errs[row] == nil {
				return path
			}
			a.ui.event(printable(fmt.Sprintf("unreadable: %s: %v", path, batch.Errs[row])), "input", path)
			unreadable++
			return ""
		})
		if err != nil {
			return err
		}
	}
	return predictionOutcome(inputs, a.classes.rows, unreadable)
}
