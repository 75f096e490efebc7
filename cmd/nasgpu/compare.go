package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/compare"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/stats"
)

func compareCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:      "compare",
		Usage:     "train architectures over several seeds and test their differences",
		ArgsUsage: "ARCH...",
		Flags: slices.Concat([]cli.Flag{
			&cli.IntFlag{
				Name: "seeds", DefaultText: "the fewest that can show a difference",
				Usage: "train each architecture `N` times", Action: between("seeds", 1, 10_000),
			},
			seedFlag(), widthFlag(), dataFlag(data.Sample), imageLabelFlag(), jsonFlag(),
		}, recipeFlags(), dataFlags(), deviceFlags()),
		Action: func(c *cli.Context) error { return runCompare(c, ui) },
	}
}

func runCompare(c *cli.Context, ui *console) error {
	devs, err := openDevices(c, ui)
	if err != nil {
		return err
	}
	defer devices.Close(devs)
	set, err := openData(c, ui, c.String("data"), dataOptions(c))
	if err != nil {
		return err
	}
	var entries []compare.Entry
	for _, name := range c.Args().Slice() {
		net, err := network(name, set, c.Float64("width"))
		if err != nil {
			return err
		}
		entries = append(entries, compare.Entry{Name: name, Network: net})
	}
	needed := stats.Needed(max(2, len(entries)))
	seeds := cmp.Or(c.Int("seeds"), needed)
	if seeds < needed && len(entries) > 1 {
		ui.note("no difference can be significant with fewer than %d seeds", needed)
	}
	d := train.NewData(set)
	defer d.Close()
	invariance, err := findInvariance(c, ui, devs[0], d, 0)
	if err != nil {
		return err
	}
	course := train.UsualCourse(set, invariance)
	course.Wide = devs[0].Info().Wide
	override(c, "epochs", &course.Epochs, func(name string) float64 { return float64(c.Int(name)) })
	bar := ui.progress("comparing")
	result, err := compare.Train(c.Context, pool.NewLocal(devs, d), d, entries, compare.Options{
		Recipe: recipe(c, c.String("recipe"), set, course.Recipe()), FirstSeed: c.Uint64("seed"), Seeds: seeds,
		Progress: func(share float64) { bar.set(share, 1, "") },
		Finished: func(label string, run compare.Run) {
			outcome := percent(run.Accuracy)
			if run.Diverged {
				outcome = "diverged, which counts as 0%"
			}
			ui.event(fmt.Sprintf("%s, seed %d: %s", label, run.Seed, outcome), "arch", label,
				"seed", run.Seed, "val_accuracy", run.Accuracy)
		},
	})
	if err != nil {
		return err
	}
	return ui.result(result, func(w io.Writer) { writeComparison(w, result) })
}

func writeComparison(w io.Writer, r *compare.Result) {
	fmt.Fprintf(w, "Accuracy on %d validation images\n\n", r.Examples)
	rows := [][]string{{"architecture", "runs", "mean", "std", "min", "max", "params", "MACs"}}
	for _, s := range r.Architectures {
		rows = append(rows, []string{s.Label, strconv.Itoa(len(s.Runs)), percent(s.Mean),
			percent(s.Std), percent(s.Min), percent(s.Max), count(s.Params), count(s.MACs)})
	}
	writeTable(w, rows)
	if len(r.Pairs) > 0 {
		fmt.Fprintf(w, "\nKruskal-Wallis: H = %.3f, p = %.3g\n\n", r.KruskalWallis.Statistic, r.KruskalWallis.P)
		rows = [][]string{{"Wilcoxon signed-rank", "difference", "W", "p", "Bonferroni p"}}
		for _, p := range r.Pairs {
			a, b := r.Architectures[p.A], r.Architectures[p.B]
			rows = append(rows, []string{
				a.Label + " - " + b.Label, fmt.Sprintf("%+.2f", 100*(a.Mean-b.Mean)),
				fmt.Sprint(p.Statistic), fmt.Sprintf("%.3g", p.P), fmt.Sprintf("%.3g", p.Adjusted),
			})
		}
		writeTable(w, rows)
	}
	fmt.Fprintln(w)
	say(w, "%s", r.Verdict)
}
