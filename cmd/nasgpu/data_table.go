package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/pann"
)

// describeTable is data info for a table, read and split as pann train would.
func describeTable(c *cli.Context, ui *console, path string) error {
	job := &pannJob{}
	if err := job.openTable(c, ui, path); err != nil {
		return err
	}
	if job.test == nil {
		job.test = &pann.Examples{}
	}
	m := job.model
	perClass := make([]classCounts, len(m.Classes))
	for i, class := range m.Classes {
		perClass[i].Class = class
	}
	for _, label := range job.train.Labels {
		perClass[label].Train++
	}
	for _, label := range job.test.Labels {
		perClass[label].Test++
	}
	label, inputs := strings.Join(columnNames(m.Table.Labels), ", "), columnNames(m.Table.Inputs)
	return ui.result(map[string]any{
		"name": path, "shape": []int{len(inputs)}, "classes": append([]string{}, m.Classes...), "per_class": perClass,
		"train": job.train.Len(), "test": job.test.Len(), "label": label, "inputs": inputs,
	}, func(w io.Writer) {
		writeText(w, "label: ", "  ", label)
		writeText(w, "inputs: ", "  ", strings.Join(inputs, ", "))
		fmt.Fprintln(w)
		rows := [][]string{{"class", "train", "test"}}
		for _, c := range perClass {
			rows = append(rows, []string{c.Class, strconv.Itoa(c.Train), strconv.Itoa(c.Test)})
		}
		writeTable(w, append(rows, []string{"(all)", strconv.Itoa(job.train.Len()), strconv.Itoa(job.test.Len())}))
	})
}
