package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
)

func dataCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name: "data", Usage: "describe, audit or download a data set",
		Subcommands: []*cli.Command{
			{
				Name:      "info",
				Usage:     "show a data set's classes, splits, duplicates and unreadable files",
				ArgsUsage: "D",
				Flags:     slices.Concat(dataFlags(), []cli.Flag{labelFlag(), jsonFlag()}, tableFlags()),
				Action: func(c *cli.Context) error {
					name := c.Args().First()
					err := describeData(c, ui, name)
					if err != nil && data.Name(name) == "" && isTable(name) && !errors.Is(err, data.ErrImageTable) {
						return describeTable(c, ui, name)
					}
					return err
				},
			},
			auditCommand(ui),
			{
				Name:      "pull",
				Usage:     "download " + strings.Join(data.Downloads(), ", ") + " to the cache",
				ArgsUsage: "NAME",
				Flags:     append(downloadFlags(), jsonFlag()),
				Action:    func(c *cli.Context) error { return pullData(c, ui) },
			},
		},
	}
}

func pullData(c *cli.Context, ui *console) error {
	name := cmp.Or(data.Name(c.Args().First()), c.Args().First())
	if name == data.Sample {
		ui.note("%s is built in", name)
		return describeData(c, ui, data.BuiltIn+name)
	}
	if !slices.Contains(data.Downloads(), name) {
		return usagef("cannot download %q; the names are %s", name, strings.Join(data.Downloads(), ", "))
	}
	o := dataOptions(c)
	done := showProgress(ui, &o)
	dir, err := data.Pull(c.Context, name, o)
	done()
	if err != nil {
		return err
	}
	ui.note("%s is in %s, with the published checksums", name, dir)
	return describeData(c, ui, data.BuiltIn+name)
}

// dataInfo is the result of both data commands.
type dataInfo struct {
	Name    string   `json:"name"`
	Shape   [3]int   `json:"shape"`
	Classes []string `json:"classes"`
	// Train includes the ValFromTrain images that are held out where the data has too few of its own.
	Train        int              `json:"train"`
	Val          int              `json:"val"`
	ValFromTrain int              `json:"val_from_train"`
	Test         int              `json:"test"`
	PerClass     []classCounts    `json:"per_class"`
	Imbalance    float64          `json:"imbalance"` // the largest class over the smallest
	Duplicates   []data.Duplicate `json:"duplicates"`
	Near         []data.Duplicate `json:"near_duplicates"`
	LeakedVal    int              `json:"leaked_val"`
	LeakedTest   int              `json:"leaked_test"`
	Unreadable   []string         `json:"unreadable"`
	Notes        []string         `json:"notes"`
	Hash         string           `json:"hash"`
}

// classCounts are a class's images in the splits that training uses.
type classCounts struct {
	Class string `json:"class"`
	Train int    `json:"train"`
	Val   int    `json:"val"`
	Test  int    `json:"test"`
}

func describeData(c *cli.Context, ui *console, name string) error {
	o := dataOptions(c)
	done := showProgress(ui, &o)
	set, err := data.Inspect(c.Context, name, o)
	done()
	if err != nil {
		return err
	}
	info := dataInfo{
		Name:       set.Name,
		Shape:      [3]int{set.Shape.H, set.Shape.W, set.Shape.C},
		Classes:    set.Classes,
		Train:      set.Train.Len(),
		Val:        set.Val.Len(),
		Test:       set.Test.Len(),
		Hash:       set.Origin.Hash,
		Duplicates: append([]data.Duplicate{}, set.Duplicates...),
		Near:       append([]data.Duplicate{}, set.NearDuplicates...),
		LeakedVal:  set.LeakedVal,
		LeakedTest: set.LeakedTest,
		Unreadable: append([]string{}, set.Unreadable...),
		Notes:      append([]string{}, set.Notes...),
	}
	if err := set.Usable(); err != nil {
		info.Notes = append(info.Notes, err.Error())
	}
	info.ValFromTrain = info.Val - set.GivenVal
	info.Train, info.Val = info.Train+info.ValFromTrain, set.GivenVal
	train, val, test := set.Counts(set.Train), set.Counts(set.Val), set.Counts(set.Test)
	for i, class := range set.Classes {
		info.PerClass = append(info.PerClass, classCounts{class, train[i], val[i], test[i]})
	}
	sizes := set.Counts(set.All())
	info.Imbalance = float64(slices.Max(sizes)) / float64(max(1, slices.Min(sizes)))
	return ui.result(info, func(w io.Writer) { info.write(w, set) })
}

func (info dataInfo) write(w io.Writer, set *data.Set) {
	origin := func(heldOut int) string {
		if heldOut > 0 {
			return "held out by class, from the training images"
		}
		return "as given"
	}
	sizes := set.Counts(set.All())
	largest, total := slices.Max(sizes), set.All().Len()
	say(w, "%s: %d images of %v in %d classes, %.1f MiB in memory",
		set.Name, total, set.Shape, len(set.Classes), float64(total*set.Shape.Size())/(1<<20))
	fmt.Fprintln(w)
	rows := [][]string{{"class", "train", "val", "test", "share"}}
	for i, c := range info.PerClass {
		rows = append(rows, []string{
			c.Class,
			strconv.Itoa(c.Train),
			strconv.Itoa(c.Val),
			strconv.Itoa(c.Test),
			percent(float64(sizes[i]) / float64(total)),
		})
	}
	writeTable(
		w,
		append(rows,
			[]string{"(all)", strconv.Itoa(set.Train.Len()), strconv.Itoa(set.Val.Len()),
				strconv.Itoa(set.Test.Len())}),
	)
	fmt.Fprintf(w, "\nvalidation split: %s\ntest split: %s\n", origin(set.Origin.Val), origin(set.Origin.Test))
	say(w, "imbalance: the largest class is %.1f times the smallest, and always guessing it scores %s",
		info.Imbalance, percent(float64(largest)/float64(total)))

	writeDuplicates(w, describeDuplicates(info.Duplicates), "=", info.Duplicates)
	writeDuplicates(w, describeNearDuplicates(info.Near), "~", info.Near)
	fmt.Fprintf(w, "unreadable files: %d\n", len(info.Unreadable))
	for _, file := range info.Unreadable {
		fmt.Fprintf(w, "  %s\n", printable(file))
	}
	for _, note := range info.Notes {
		writeText(w, "note: ", "  ", note)
	}
}

func writeDuplicates(w io.Writer, title, sign string, duplicates []data.Duplicate) {
	const most = 10
	writeText(w, "", "  ", title)
	for _, d := range duplicates[:min(most, len(duplicates))] {
		writeText(w, "  ", "    ", d.Image+" "+sign+" "+d.Of)
	}
	if more := len(duplicates) - most; more > 0 {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", more)
	}
}
