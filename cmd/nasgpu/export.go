package main

import (
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/internal/container"
)

func exportCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write an image model as ONNX",
		ArgsUsage: "MODEL",
		Description: "The ONNX model takes \"image\", float32 N x C x H x W raw pixel values, and gives\n" +
			"\"probabilities\". Its metadata \"labels\" is a JSON array of the class names.",
		Flags: []cli.Flag{&cli.StringFlag{Name: "onnx", Usage: "write to `FILE`"},
			viewsFlag(fromModel), forceFlag(), jsonFlag()},
		Action: func(c *cli.Context) error { return runExport(c, ui, c.Args().First(), c.String("onnx")) },
	}
}

func runExport(c *cli.Context, ui *console, from, to string) error {
	if to == "" {
		return usagef("--onnx is missing; name the file to write")
	}
	if kind, _ := container.KindOf(from); kind == container.PANN {
		return fmt.Errorf("%s is a PANN, and only networks from train and search export to ONNX", from)
	}
	m, err := loadModel(c, ui, from)
	if err != nil {
		return err
	}
	source, _ := os.Stat(container.Locate(from))
	if target, err := os.Stat(to); err == nil && os.SameFile(source, target) {
		return usagef("%s is the model itself; name another file after --onnx", to)
	}
	if err := outputFile(c, to); err != nil {
		return err
	}
	content, err := m.ONNX()
	if err != nil {
		return err
	}
	if err := writeFile(to, content); err != nil {
		return err
	}
	in := m.Network.Input
	return ui.result(map[string]any{"onnx": to, "bytes": len(content), "input": []int{in.C, in.H, in.W},
		"labels": m.Labels}, func(w io.Writer) {
		say(w, `Wrote %s: "image" (N x %d x %d x %d) gives "probabilities" (N x %d).`, to,
			in.C, in.H, in.W, len(m.Labels))
	})
}
