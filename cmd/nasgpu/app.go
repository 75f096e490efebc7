package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// release is this program's version.
const release = "0.1.0"

// A usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usagef reports a mistake on the command line, which gives exit status 2.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// execute runs the command that args name. Every command gains --log, and has its positional
// arguments counted against its ArgsUsage. Any error before a command's action is a usage error.
func execute(ctx context.Context, ui *console, commands []*cli.Command, args []string) error {
	root := &cli.Command{Usage: "search network architectures for labelled images, and train the best",
		Subcommands: commands}
	started := false
	prepare(root, ui, &started)
	app := &cli.App{
		Name:            "nasgpu",
		HelpName:        "nasgpu",
		Version:         version(),
		Commands:        commands,
		Action:          root.Action,
		OnUsageError:    root.OnUsageError,
		HideHelpCommand: true,
		Writer:          ui.out,
		ErrWriter:       ui.err,
		ExitErrHandler:  func(*cli.Context, error) {},
	}
	normaliseEnv(root)
	if len(args) > 0 && args[0] == completeWord {
		complete(ui.out, root, args[1:])
		return nil
	}
	path, rest := reorder(root, args)
	if slices.Equal(rest, []string{"--help"}) {
		cmd := root
		for _, name := range path {
			cmd = cmd.Command(name)
		}
		writeHelp(ui.out, path, cmd)
		return nil
	}
	path = append([]string{app.Name}, path...)
	err := app.RunContext(ctx, slices.Concat(path, rest))
	if err != nil && !started {
		return usagef("%w; see %s --help", err, strings.Join(path, " "))
	}
	return err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				return fmt.Sprintf("%s (%.12s)", release, s.Value)
			}
		}
	}
	return release
}

func prepare(cmd *cli.Command, ui *console, started *bool) {
	cmd.HideHelpCommand = true
	cmd.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return explainFlagError(cmd, err) }
	if len(cmd.Subcommands) > 0 {
		var names []string
		for _, sub := range cmd.Subcommands {
			prepare(sub, ui, started)
			names = append(names, sub.Name)
		}
		cmd.Before = func(c *cli.Context) error {
			if c.NArg() > 0 && cmd.Command(c.Args().First()) == nil {
				return fmt.Errorf("unknown command %q; use one of %s", c.Args().First(), strings.Join(names, ", "))
			}
			return nil
		}
		if cmd.Action == nil {
			cmd.Action = func(c *cli.Context) error {
				return cmp.Or(cmd.Before(c), fmt.Errorf("name a command: %s", strings.Join(names, ", ")))
			}
			return
		}
	}
	cmd.Flags = append(slices.Clip(cmd.Flags),
		choiceFlag("log", "form of notes and progress on standard error", "text", "json"))
	action := cmd.Action
	cmd.Action = func(c *cli.Context) error {
		ui.configure(c.Bool("json"), c.String("log") == "json")
		if err := countArguments(cmd.ArgsUsage, c.Args().Slice()); err != nil {
			return err
		}
		*started = true
		return action(c)
	}
}
