package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/cluster"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

func searchCommand(ui *console) *cli.Command {
	method := func(name, usage string, own []cli.Flag) *cli.Command {
		return &cli.Command{
			Name:  name,
			Usage: usage,
			Flags: slices.Concat(searchFlags(), own, protocolFlags(name), trainingFlags(), dataFlags(), deviceFlags(),
				clusterFlags()),
			Action: func(c *cli.Context) error { return startSearch(c, ui, name) },
		}
	}
	return &cli.Command{
		Name:      "search",
		Usage:     "find a network for a data set, train it and save it",
		UsageText: "nasgpu search [dna|pbil] [options]",
		Description: "Starts from strong networks and changes them for as long as that pays. The rest of\n" +
			"the time trains the final model. The papers' own methods are the commands below.",
		Flags: slices.Concat(searchFlags(), []cli.Flag{fromFlag(), candidatesFlag()}, trainingFlags(), dataFlags(),
			deviceFlags(), clusterFlags()),
		Action: func(c *cli.Context) error { return startSearch(c, ui, "") },
		Subcommands: []*cli.Command{
			method(search.DNA, "search chains of layers, mixed as strands of DNA", dnaFlags()),
			method(search.PBIL, "search Inception modules by population-based incremental learning", pbilFlags()),
		},
	}
}

func resumeCommand(ui *console) *cli.Command {
	moved := dataFlag("")
	moved.Usage, moved.EnvVars = "where the study's data `D` is now, if it has moved", nil
	return &cli.Command{
		Name:      "resume",
		Usage:     "go on with a search that was stopped, or extend its budget",
		ArgsUsage: "DIR",
		Flags: slices.Concat([]cli.Flag{budgetFlag(), moved, jsonFlag()}, downloadFlags(), deviceFlags(),
			clusterFlags()),
		Action: func(c *cli.Context) error { return resumeSearch(c, ui) },
	}
}

// A source says how to open a study's data again.
type source struct {
	Name  string     `json:"name"` // as it was typed
	Path  string     `json:"path"` // the same from any working folder
	Shape data.Sides `json:"shape"`
	Val   int        `json:"val"`
	Test  int        `json:"test"`
	Seed  uint64     `json:"seed"`
	Label string     `json:"label,omitempty"`
	Group string     `json:"group,omitempty"`
	// Budget is the first one, which decided the sizes of the images.
	Budget time.Duration `json:"budget,omitempty"`
}

func (s *source) locate(name string) {
	s.Name, s.Path = name, cmp.Or(data.Name(name), name)
	if path, err := filepath.Abs(name); err == nil && data.Name(name) == "" {
		s.Path = path
	}
}

// location returns what data.Open takes to find the data again, whatever folders have appeared since.
func (s *source) location() string {
	if data.Name(s.Path) != "" {
		return data.BuiltIn + s.Path
	}
	return s.Path
}

func startSearch(c *cli.Context, ui *console, method string) error {
	o := search.Options{
		Settings: searchSettings(c, method),
		Dir:      c.String("out"),
		Budget:   c.Duration("budget"),
		Started:  time.Now(),
	}
	if err := o.Check(); err != nil {
		return usagef("%w", err)
	}
	if _, err := os.Stat(o.From); err == nil && o.From != search.Auto && o.From != search.Scratch {
		o.From, _ = filepath.Abs(o.From) // so that it resumes from any folder
	}
	given := dataOptions(c)
	from := source{
		Shape:  data.Sides(given.Shape),
		Val:    given.Val,
		Test:   given.Test,
		Seed:   given.Seed,
		Label:  given.Label,
		Group:  given.Group,
		Budget: o.Budget,
	}
	name := c.String("data")
	if o.Preset == search.Paper && !c.IsSet("data") {
		name = data.BuiltIn + "mnist"
	}
	from.locate(name)
	if !c.IsSet("data") {
		from.Name = from.Path
	}
	return runSearch(c, ui, o, from, name)
}

func resumeSearch(c *cli.Context, ui *console) error {
	o := search.Options{Dir: c.Args().First(), Budget: c.Duration("budget"), Started: time.Now()}
	old, err := study.Read(o.Dir)
	if err != nil {
		return err
	}
	var from source
	if o.Settings, err = search.SettingsOf(old); err == nil && len(old.Source) > 0 {
		err = json.Unmarshal(old.Source, &from)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the settings of the study in %s: %w", o.Dir, err)
	case o.Budget != 0 && old.Budget == 0:
		return usagef("the study in %s follows the %s preset, so it has no budget to change", o.Dir, old.Preset)
	case o.Budget == 0:
		o.Budget = time.Duration(old.Budget * float64(time.Second)).Round(time.Millisecond)
	}
	if err := o.Check(); err != nil {
		return usagef("%w", err)
	}
	if o.Finished(old) {
		defer dismissWorkers(c, ui)
		return summarize(ui, old, false)
	}
	if c.IsSet("data") {
		from.locate(c.String("data"))
		return runSearch(c, ui, o, from, from.Name)
	}
	if from.Path == "" {
		return usagef("the study in %s does not say where its data is; add --data", o.Dir)
	}
	if _, err := os.Stat(from.Path); errors.Is(err, fs.ErrNotExist) && data.Name(from.Path) == "" {
		return fmt.Errorf("the study's data is no longer at %s; add --data with the place where it is now", from.Path)
	}
	return runSearch(c, ui, o, from, from.location())
}

func runSearch(c *cli.Context, ui *console, o search.Options, from source, dataName string) (err error) {
	open := dataOptions(c)
	open.Shape = data.Shape(from.Shape)
	open.Val, open.Test, open.Seed = from.Val, from.Test, from.Seed
	open.Label, open.Group = from.Label, from.Group
	if old, err := study.Read(o.Dir); err == nil && o.Dir != "" { // Its data is read by the rules that it began under.
		origin, _ := search.OriginOf(old) // The search says what is wrong with its settings.
		open.Version = origin.Version
		var first source
		if json.Unmarshal(old.Source, &first) == nil {
			from.Budget = first.Budget
		}
		if first.Path == dataName { // The study settles what a name means.
			dataName = first.location()
		}
	}
	open = o.DataOptions(open, from.Budget)
	if o.From != search.Auto && o.From != search.Scratch {
		if o.Base, err = ownModel(o.From); err != nil {
			return err
		} else if o.Base != nil {
			open = o.Base.UpdateOptions(open)
		}
	}
	set, err := openData(c, ui, dataName, open)
	if err != nil {
		return err
	}
	if o.Base != nil {
		noteUpdate(ui, o.Base, set)
	}
	set.Name = strings.TrimPrefix(from.Name, data.BuiltIn)
	o.Started = o.Started.Add(ui.downloading)
	p, release, err := openPool(c, ui, set, o.Budget)
	if err != nil {
		return err
	}
	defer release()
	if isDemo(c, o) {
		if o.Budget, err = search.DemoBudget(c.Context, p, o.Dir, ui.note); err != nil {
			return err
		}
	}
	if o.Dir == "" {
		if o.Dir, err = newRunDir(cmp.Or(o.Method, "search")); err != nil {
			return err
		}
		defer os.Remove(o.Dir) // succeeds only if the search never began
	}
	if o.Source, err = json.Marshal(from); err != nil {
		return err
	}
	var bar *progress
	o.Command, o.Log = commandLine(o, from), ui.event
	o.Progress = func(stage string, share float64) {
		if bar == nil || bar.label != stage {
			ui.closeBars()
			bar = ui.progress(stage)
		}
		bar.set(share, 1, "")
	}
	finished, err := search.Run(c.Context, set, p, o)
	if err != nil {
		return searchRemedy(c.Context, err, o.Dir)
	}
	if coordinator, ok := p.(*cluster.Coordinator); ok {
		defer coordinator.Finish(c.Context)
	}
	return summarize(ui, finished, bar != nil)
}

// isDemo reports whether the command is the default search with neither data nor a budget, which should end soon.
func isDemo(c *cli.Context, o search.Options) bool {
	return c.Command.Name == "search" && !c.IsSet("data") && o.Budget == 0 && !clustered(c)
}

// searchRemedy adds to a search's error what has been saved, and how to go on.
func searchRemedy(ctx context.Context, err error, dir string) error {
	resume := "nasgpu resume " + phrase.ShellWord(dir)
	stopped := ctx.Err() != nil && errors.Is(err, ctx.Err())
	_, noStudy := os.Stat(filepath.Join(dir, study.DatabaseFile))
	switch {
	case noStudy != nil || errors.Is(err, search.ErrUnchanged):
		return err
	case stopped:
		return fmt.Errorf("stopped with the study saved; go on with: %s", resume)
	case errors.Is(err, study.ErrReader):
		return fmt.Errorf("%w; end that, and repeat the work since it began with: %s", err, resume)
	case errors.Is(err, pool.ErrNoDevice) || errors.Is(err, study.ErrWrite):
		return fmt.Errorf("%w; what was finished is saved, so once that is mended go on with: %s", err, resume)
	}
	return err
}

// openPool returns the pool that runs a search's trials.
func openPool(
	c *cli.Context, ui *console, set *data.Set, budget time.Duration,
) (p pool.Pool, release func(), err error) {
	if clustered(c) {
		return coordinate(c, ui, set, budget)
	}
	devs, err := openDevices(c, ui)
	if err != nil {
		return nil, nil, err
	}
	loaded := train.NewData(set)
	// The study is closed by then, and a lost device has already been reported.
	return pool.NewLocal(devs, loaded), func() { _, _ = loaded.Close(), devices.Close(devs) }, nil
}

// commandLine returns the command that repeats a search.
func commandLine(o search.Options, from source) string {
	flags := o.Flags()
	delete(flags, "method")
	if o.Sampler != search.Random {
		delete(flags, "sampler")
	}
	flags["data"], flags["budget"] = from.Name, o.Budget.String()
	flags["val"], flags["test"] = fmt.Sprint(from.Val), fmt.Sprint(from.Test)
	flags["split-seed"] = fmt.Sprint(from.Seed)
	flags["size"] = strings.TrimSuffix(data.Shape(from.Shape).String(), "x0")
	flags["label"], flags["group"] = from.Label, from.Group
	words := strings.Fields("nasgpu search " + o.Method)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		switch value := flags[name]; {
		case name == "flip" || name == "control" || name == "all":
			words = append(words, "--"+name+"="+value)
		case name == "arch":
			for _, arch := range o.Arch {
				words = append(words, "--arch", phrase.ShellWord(arch))
			}
		case name == "data" || name == "seed" || name == "crop" ||
			value != "" && value != "0" && value != "0s" && value != "0x0":
			words = append(words, "--"+name, phrase.ShellWord(value))
		}
	}
	return strings.Join(words, " ")
}
