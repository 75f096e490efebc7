package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/diagram"
)

func showCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:      "show",
		Usage:     "list a network's layers, shapes and cost",
		ArgsUsage: "ARCH",
		Description: "ARCH is a genome, an architecture JSON file, a model, a trial as DIR:ID, " +
			"baseline, residual or pbil-paper.",
		Flags: []cli.Flag{
			inputFlag("a file's own, else 28x28x1"),
			&cli.IntFlag{
				Name: "classes", Usage: "the number `N` of classes", DefaultText: "a file's own, else 10",
				Action: between("classes", 2, arch.MaxChannels),
			},
			widthFlag(),
			&cli.StringFlag{Name: "svg", Usage: "also draw the network in `FILE`"},
			&cli.StringFlag{Name: "out", Usage: "also save the architecture as JSON in `FILE`, to edit or train"},
			forceFlag(), jsonFlag(),
		},
		Action: func(c *cli.Context) error { return show(c, ui) },
	}
}

// inputFlag is read by inputShape.
func inputFlag(defaultText string) cli.Flag {
	return &cli.StringFlag{
		Name: "input", Usage: "the images' height, width and channels, as `HxWxC`", DefaultText: defaultText,
		Action: func(_ *cli.Context, text string) error {
			if _, err := arch.ParseShape(text); err != nil {
				return fmt.Errorf("--input: %w", err)
			}
			return nil
		},
	}
}

// inputShape returns the zero shape if the flag was not given.
func inputShape(c *cli.Context) arch.Shape {
	shape, _ := arch.ParseShape(c.String("input"))
	return shape
}

type shownLayer struct {
	arch.Layer
	Output arch.Shape `json:"output"`
	Params int64      `json:"params"`
	MACs   int64      `json:"macs"`
}

type shownNetwork struct {
	Genome       string        `json:"genome"`
	Input        arch.Shape    `json:"input"`
	Classes      int           `json:"classes"`
	Params       int64         `json:"params"`
	MACs         int64         `json:"macs"`
	Layers       []shownLayer  `json:"layers"`
	Architecture *arch.Network `json:"architecture"`
}

func show(c *cli.Context, ui *console) error {
	net, err := catalog.Resolve(c.Args().First(), inputShape(c), c.Int("classes"), c.Float64("width"))
	if err != nil {
		return err
	}
	nodes, err := net.Resolve()
	if err != nil {
		return err
	}
	if err := saveShown(c, ui, net); err != nil {
		return err
	}
	shown := shownNetwork{Genome: net.Genome, Input: net.Input, Classes: net.Classes, Architecture: net}
	shown.Params, shown.MACs = nodes.Cost()
	rows := [][]string{{"LAYER", "OPERATION", "OUTPUT", "PARAMS", "MACS", "FROM"}}
	for i, n := range nodes[1:] {
		l := shownLayer{Layer: n.Layer, Output: n.Out}
		l.Params, l.MACs = n.Cost()
		l.From = nil
		for _, in := range n.In {
			l.From = append(l.From, in.Name)
		}
		from := strings.Join(l.From, ", ")
		if from == nodes[i].Name {
			from = "" // the line above
		}
		shown.Layers = append(shown.Layers, l)
		rows = append(rows, []string{n.Name, diagram.Describe(n), n.Out.String(),
			blankZero(l.Params), blankZero(l.MACs), from})
	}
	return ui.result(shown, func(w io.Writer) {
		writeTable(w, rows)
		fmt.Fprintln(w)
		say(w, "%v images, %d classes: %s parameters, %s multiply-adds an image",
			net.Input, net.Classes, count(shown.Params), count(shown.MACs))
		if len("genome: "+net.Genome) > columns {
			say(w, "genome: too long to show; --json has it")
		} else if net.Genome != "" {
			say(w, "genome: %s", net.Genome)
		}
	})
}

func blankZero(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// saveShown writes the files that --svg and --out name, having checked both.
func saveShown(c *cli.Context, ui *console, net *arch.Network) error {
	files := map[string][]byte{}
	if c.IsSet("svg") {
		svg, err := diagram.SVG(net)
		if err != nil {
			return err
		}
		files[c.String("svg")] = []byte(svg)
	}
	if c.IsSet("out") {
		if files[c.String("out")] != nil {
			return usagef("--svg and --out name the same file")
		}
		edited := *net
		edited.Genome = "" // an edit would make it untrue
		text, err := json.MarshalIndent(edited, "", "  ")
		if err != nil {
			return err
		}
		files[c.String("out")] = append(text, '\n')
	}
	for path := range files {
		if err := outputFile(c, path); err != nil {
			return err
		}
	}
	for path, content := range files {
		if err := writeFile(path, content); err != nil {
			return err
		}
		ui.note("wrote %s", path)
	}
	return nil
}
