package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/data/table"
	"github.com/nasgpu/nasgpu/pann"
)

// tableFlags are read by openTable.
func tableFlags() []cli.Flag {
	return []cli.Flag{
		choiceFlag("header", "whether a table's first row names its columns", "auto", "yes", "no"),
		choiceFlag("decimal", "a table's decimal mark", "auto", "point", "comma"),
		choiceFlag("date-order", "the order of a table's dates, such as 01/02/2024", "auto", "dmy", "mdy", "ymd"),
	}
}

const builtInIris = data.BuiltIn + table.Iris

// openTable reads a table, expecting the columns of schema if there is one, and says what it passed over.
func openTable(c *cli.Context, ui *console, path string, schema *pann.Schema) (*table.Table, error) {
	o := table.Options{Decimal: map[string]byte{"point": '.', "comma": ','}[c.String("decimal")]}
	if c.String("header") != "auto" {
		o.Header = new(c.String("header") == "yes")
	}
	if order := c.String("date-order"); order != "auto" {
		o.DateOrder = table.DateOrder(order)
	}
	if schema != nil {
		o.Names = schema.Names()
	}
	if path == builtInIris {
		return table.ReadIris(o)
	}
	t, err := table.Open(path, o)
	if err == nil {
		noteAll(ui, path, t.Notes)
	}
	return t, err
}

func noteAll(ui *console, path string, notes []string) {
	for _, note := range notes {
		ui.note("%s", printable(strings.TrimPrefix(path, data.BuiltIn)+": "+note))
	}
}

// tableExamples is Model.FromTable with its notes shown.
func tableExamples(ui *console, m *pann.Model, path string, t *table.Table, use pann.Use) (*pann.Examples, error) {
	x, notes, err := m.FromTable(t, use)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	noteAll(ui, path, notes)
	return x, nil
}

// isTable tells a table from a set of images, which is a folder, an archive or a name.
func isTable(name string) bool {
	if name == builtInIris {
		return true
	}
	extension := strings.ToLower(filepath.Ext(name))
	if _, err := os.Stat(name); isFolder(name) || err != nil && extension == "" {
		return name == table.Iris && err != nil
	}
	return !data.IsCollection(name) && extension != ".bin" && !strings.Contains(name, "-ubyte")
}

// A pannJob is a model, new or loaded, with the examples to train and test it on.
type pannJob struct {
	model       *pann.Model
	train, test *pann.Examples // test may be nil
	table       *table.Table   // nil for images
}

// refuseFlags reports the first of some flags that was given.
func refuseFlags(c *cli.Context, why string, flags ...string) error {
	if i := slices.IndexFunc(flags, c.IsSet); i >= 0 {
		return usagef("--%s %s", flags[i], why)
	}
	return nil
}

func openPANNJob(c *cli.Context, ui *console) (job *pannJob, err error) {
	job = &pannJob{}
	name := c.String("data")
	if from := c.String("from"); from != "" {
		settled := []string{"intervals", "quantiles", "variant", "preset", "task", "ignore", "keep", "text", "size"}
		if err := refuseFlags(c, "does not go with --from, whose model settles it", settled...); err != nil {
			return nil, err
		}
		if job.model, err = pann.Load(from); err != nil {
			return nil, err
		}
		if (job.model.Table != nil) != isTable(name) {
			return nil, fmt.Errorf("of %s and the data that %s was trained on, one is a table and the other images",
				name, from)
		}
	}
	if isTable(name) {
		return job, job.openTable(c, ui, name)
	}
	return job, job.openImages(c, ui, name)
}

func (job *pannJob) openTable(c *cli.Context, ui *console, path string) (err error) {
	if err := refuseFlags(c, "is for images, and "+path+" is a table", "size", "val"); err != nil {
		return err
	} else if c.Bool("all") && c.IsSet("test") {
		return usagef("--all does not go with --test")
	}
	var schema *pann.Schema
	if job.model != nil {
		schema = job.model.Table
	}
	if job.table, err = openTable(c, ui, path, schema); err != nil {
		return err
	}
	if job.model == nil {
		var notes []string
		job.model, notes, err = pann.NewModel(job.table, pann.Roles{
			Labels: c.StringSlice("label"),
			Ignore: c.StringSlice("ignore"),
			Keep:   c.StringSlice("keep"),
			Text:   c.StringSlice("text"),
			Task:   map[string]pann.Task{"classes": pann.Classes, "values": pann.Values}[c.String("task")],
		})
		if err != nil {
			return usagef("%s: %w", path, err)
		}
		noteAll(ui, path, notes)
	} else if err := checkLabel(c, job.table, schema); err != nil {
		return err
	}
	m := job.model
	x, err := tableExamples(ui, m, path, job.table, pann.ToTrain)
	if err != nil {
		return err
	}
	kind := fmt.Sprintf("%d classes", len(m.Classes))
	if m.Classes == nil {
		kind = "real values"
	}
	var labels []string
	for _, label := range m.Table.Labels {
		labels = append(labels, label.String())
	}
	ui.note("%s: %d rows of %d inputs; the label is %s, with %s",
		strings.TrimPrefix(path, data.BuiltIn), x.Len(), x.Inputs, strings.Join(labels, " and "), kind)

	split := pann.SplitOptions{Seed: c.Uint64("seed")}
	if c.IsSet("test") || c.Bool("all") {
		split.Test = new(c.Int("test"))
	}
	if c.IsSet("split-seed") {
		split.Seed, split.ForceSeed = c.Uint64("split-seed"), true
	}
	var notes []string
	if job.train, job.test, notes, err = m.Table.Split(x, split); err != nil {
		return err
	}
	noteAll(ui, path, notes)
	if job.test == nil {
		ui.note("no rows are held out, so there is no score")
	}
	return nil
}

// labelFlag is read by pannJob.openTable.
func labelFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:        "label",
		DefaultText: "guessed",
		Usage:       "predict this `COLUMN`: a name, or a position from 1; repeat it for several real values",
	}
}

// labelCheckFlag is read by checkLabel.
func labelCheckFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:  "label",
		Usage: "the `COLUMN` of a table that holds the labels, which for PANN must be what the model predicts",
	}
}

// checkLabel accepts --label with a trained model only if it names the model's own.
func checkLabel(c *cli.Context, t *table.Table, schema *pann.Schema) error {
	for _, spec := range c.StringSlice("label") {
		column, err := t.Find(spec)
		if err != nil {
			return usagef("--label: %w", err)
		}
		if !slices.ContainsFunc(schema.Labels, func(l pann.Column) bool {
			return table.SameName(l.Name, column.Name) && l.Name != "" ||
				(l.Name == "" || !t.Header) && l.Position == column.Position
		}) {
			return usagef("--label is %v, but the model predicts %v", column, schema.Labels[0])
		}
	}
	return nil
}

func (job *pannJob) openImages(c *cli.Context, ui *console, name string) error {
	if err := refuseFlags(c, "is for tables, and "+name+" is not one", "task", "quantiles", "ignore", "keep", "text",
		"all"); err != nil {
		return err
	}
	o := dataOptions(c)
	if job.model == nil {
		job.model = &pann.Model{}
	} else if old := job.model.Images; old != nil {
		o = job.model.UpdateOptions(o)
		if !c.IsSet("split-seed") { // in case this is that data with more images
			o.Seed = old.Seed
		}
	}
	set, err := openData(c, ui, name, o)
	if err != nil {
		return err
	}
	job.train, job.test = job.model.FromSet(set)
	if job.model.Seen == nil && len(job.model.MoreImages) > 0 {
		ui.note(noRecordNote)
	}
	return nil
}

// numericInput returns the index of the input that a user names.
func (job *pannJob) numericInput(spec string) (int, error) {
	if job.table == nil {
		return 0, errors.New("images have no columns")
	}
	column, err := job.table.Find(spec)
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(job.model.Table.Inputs,
		func(c pann.Column) bool { return c.Position == column.Position && c.Values == nil })
	if i < 0 {
		return 0, fmt.Errorf("%v is not a numeric input", column)
	}
	return i, nil
}
