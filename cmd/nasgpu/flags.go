package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
)

// env names the variable that stands in for a flag: NASGPU_PER_DEVICE for per-device.
func env(flag string) []string {
	return []string{"NASGPU_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// switchFlag is a flag that takes no value.
func switchFlag(name, usage string) *cli.BoolFlag {
	return &cli.BoolFlag{Name: name, Usage: usage, EnvVars: env(name), DisableDefaultText: true}
}

// choiceFlag is a flag that takes one of a few words. The first is its default.
func choiceFlag(name, usage string, choices ...string) *cli.StringFlag {
	return &cli.StringFlag{
		Name: name, Value: choices[0], EnvVars: env(name),
		Usage: usage + ": `" + strings.Join(choices, "|") + "`",
		Action: func(c *cli.Context, value string) error {
			if value == "" {
				return c.Set(name, choices[0])
			}
			if !slices.Contains(choices, strings.ToLower(value)) {
				return fmt.Errorf("--%s must be one of %s, not %q", name, strings.Join(choices, ", "), value)
			}
			return c.Set(name, strings.ToLower(value))
		},
	}
}

// between is the Action of a numeric flag that must lie from low to high.
func between[T int | int64 | float64](name string, low, high T) func(*cli.Context, T) error {
	return func(_ *cli.Context, value T) error {
		if value >= low && value <= high {
			return nil
		}
		return fmt.Errorf("--%s must be %v to %v, not %v", name, low, high, value)
	}
}

func jsonFlag() cli.Flag { return switchFlag("json", "print the result as JSON") }

func csvFlag() cli.Flag {
	return &cli.BoolFlag{Name: "csv", Usage: "print the table as CSV", DisableDefaultText: true}
}

// seedFlag is read with c.Uint64("seed").
func seedFlag() cli.Flag {
	return &cli.Uint64Flag{Name: "seed", Value: 1, EnvVars: env("seed"),
		Usage: "the `N` from which every random choice follows"}
}

// forceFlag is read by outputFile.
func forceFlag() cli.Flag {
	return &cli.BoolFlag{Name: "force", Usage: "replace the output file if it exists", DisableDefaultText: true}
}

// widthFlag is read with c.Float64("width").
func widthFlag() *cli.Float64Flag {
	return &cli.Float64Flag{
		Name: "width", Value: 1, Usage: "multiply every channel count by `W`", Action: between("width", 0.001, 64),
	}
}

// deviceFlags are read by openDevices.
func deviceFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "device", Value: "auto", EnvVars: env("device"),
			Usage:  "where to run: `auto|cpu|cuda|cuda:0,1`; auto takes every GPU, else the CPU",
			Action: func(_ *cli.Context, spec string) error { return devices.Check(spec) },
		},
		choiceFlag("precision", "number format of products", string(engine.Auto), string(engine.FP32), string(engine.BF16)),
		switchFlag("deterministic", "use only GPU algorithms that repeat to the bit"),
		&cli.IntFlag{
			Name: "per-device", EnvVars: env("per-device"), DefaultText: "the device decides",
			Usage: "train `N` networks at once on each device", Action: between("per-device", 1, 256),
		},
		switchFlag("no-graphs", "launch GPU kernels one by one, without CUDA graphs"),
		switchFlag("simple-plans", "use only the plainest GPU convolution algorithms"),
	}
}

func deviceOptions(c *cli.Context) devices.Options {
	return devices.Options{
		Precision:     engine.Precision(c.String("precision")),
		ISA:           strings.TrimPrefix(c.String("isa"), "auto"),
		Deterministic: c.Bool("deterministic"),
		Slots:         c.Int("per-device"),
		NoGraphs:      c.Bool("no-graphs"),
		SimplePlans:   c.Bool("simple-plans"),
	}
}

// openDevices opens the devices that deviceFlags name, and says which and why.
// The caller closes them with devices.Close.
func openDevices(c *cli.Context, ui *console) ([]engine.Device, error) {
	devs, why, err := devices.Open(c.String("device"), deviceOptions(c))
	if err == nil {
		ui.note("%s", why)
	}
	return devs, err
}

// openDevice is openDevices for a command that uses one device: the first.
func openDevice(c *cli.Context, ui *console) (engine.Device, error) {
	options := deviceOptions(c)
	options.First = true
	devs, why, err := devices.Open(c.String("device"), options)
	if err != nil {
		return nil, err
	}
	ui.note("%s", why)
	return devs[0], nil
}
