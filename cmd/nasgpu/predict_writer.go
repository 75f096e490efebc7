package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine/metrics"
)

// A predictionWriter streams predictions to standard output, as CSV or as a JSON array.
type predictionWriter struct {
	w       *bufio.Writer
	json    bool
	classes []string
	top     int     // how many of the likeliest classes to give; 0 for every class, in the model's order
	least   float64 // confidence, below which the label is unsure
	unsure  string
	rows    int
	pending [][]string // of CSV
}

func newPredictionWriter(c *cli.Context, ui *console, classes []string) *predictionWriter {
	p := &predictionWriter{
		w: bufio.NewWriter(ui.out), json: ui.json, classes: classes,
		top: min(c.Int("top"), len(classes)), least: c.Float64("min-confidence"), unsure: "unsure",
	}
	for slices.Contains(classes, p.unsure) {
		p.unsure = "(" + p.unsure + ")"
	}
	header := []string{"input", "label"}
	for place := range p.top {
		header = append(header, fmt.Sprint("class_", place+1), fmt.Sprint("p_", place+1))
	}
	if p.top == 0 {
		for _, class := range classes {
			header = append(header, "p_"+class)
		}
	}
	p.pending = [][]string{header}
	return p
}

// write adds an input with its probabilities, of which the first largest gives the label.
func (p *predictionWriter) write(input string, probabilities []float32) error {
	top := metrics.Top(probabilities, max(p.top, 1))
	label := p.classes[top[0]]
	if float64(probabilities[top[0]]) < p.least {
		label = p.unsure
	}
	p.rows++
	if p.json {
		return p.writeJSON(input, label, probabilities, top[:p.top])
	}
	return p.writeRow(input, label, probabilities, top[:p.top])
}

func (p *predictionWriter) writeJSON(input, label string, probabilities []float32, top []int) error {
	type guess struct {
		Class       string  `json:"class"`
		Probability float32 `json:"probability"`
	}
	row := struct {
		Input         string    `json:"input"`
		Label         string    `json:"label"`
		Probabilities []float32 `json:"probabilities,omitempty"`
		Top           []guess   `json:"top,omitempty"`
	}{Input: input, Label: label, Probabilities: probabilities}
	for _, class := range top {
		row.Probabilities, row.Top = nil, append(row.Top, guess{p.classes[class], probabilities[class]})
	}
	text, err := json.Marshal(row)
	if err != nil {
		return err
	}
	before := ",\n"
	if p.rows == 1 {
		before = "[\n"
	}
	_, err = fmt.Fprintf(p.w, "%s  %s", before, text)
	return err
}

func (p *predictionWriter) writeRow(input, label string, probabilities []float32, top []int) error {
	format := func(probability float32) string { return strconv.FormatFloat(float64(probability), 'f', 6, 32) }
	row := []string{input, label}
	for _, class := range top {
		row = append(row, p.classes[class], format(probabilities[class]))
	}
	if len(top) == 0 {
		for _, probability := range probabilities {
			row = append(row, format(probability))
		}
	}
	if p.pending = append(p.pending, row); len(p.pending) < 64 {
		return nil
	}
	defer func() { p.pending = p.pending[:0] }()
	return writeCSV(p.w, p.pending)
}

func (p *predictionWriter) close() (err error) {
	switch {
	case !p.json:
		err = writeCSV(p.w, p.pending)
	case p.rows == 0:
		_, err = p.w.WriteString("[]\n")
	default:
		_, err = p.w.WriteString("\n]\n")
	}
	return cmp.Or(err, p.w.Flush())
}
