package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/internal/engine/doctor"
)

func doctorCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check the processor, the NVIDIA driver, cuDNN and each GPU",
		Description: "Each device trains a tiny network for one step, and its results are compared with a reference.\n" +
			"The exit status is 1 if a check fails. Having no GPU is a failure only with --device cuda.",
		Flags:  append(deviceFlags(), jsonFlag()),
		Action: func(c *cli.Context) error { return runDoctor(c, ui) },
	}
}

func runDoctor(c *cli.Context, ui *console) error {
	checks := doctor.Run(c.Context, c.String("device"), deviceOptions(c))
	if err := c.Err(); err != nil {
		return err
	}
	rows := [][]string{{"nasgpu", "", version()}}
	var failed []string
	for _, check := range checks {
		rows = append(rows, []string{check.Name, string(check.Status), check.Detail})
		if check.Status == doctor.Failed {
			failed = append(failed, check.Name)
		}
	}
	result := struct {
		Version string         `json:"version"`
		OK      bool           `json:"ok"`
		Checks  []doctor.Check `json:"checks"`
	}{version(), len(failed) == 0, checks}
	if err := ui.result(result, func(w io.Writer) { writeTable(w, rows) }); err != nil || result.OK {
		return err
	}
	return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
}
