package main

import (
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
	root := &cli.Command{Subcommands: commands}
	started := false
	prepare(root, ui, &started)
	app := &cli.App{
		Name:            "nasgpu",
		HelpName:        "nasgpu",
		Usage:           "search network architectures for labelled images, and train the best",
		UsageText:       "nasgpu COMMAND [options] [arguments]",
		Version:         version(),
		Commands:        commands,
		Action:          root.Action,
		OnUsageError:    root.OnUsageError,
		HideHelpCommand: true,
		Writer:          ui.out,
		ErrWriter:       ui.err,
		ExitErrHandler:  func(*cli.Context, error) {},
	}
	path, rest := reorder(root, args)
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
	cmd.OnUsageError = func(_ *cli.Context, err error, _ bool) error {
		return fmt.Errorf("%s", strings.NewReplacer(
			"flag provided but not defined: -", "unknown flag --",
			"flag needs an argument: -", "a value is missing after --",
			"for flag -", "for --",
		).Replace(err.Error()))
	}
	if len(cmd.Subcommands) > 0 {
		var names []string
		for _, sub := range cmd.Subcommands {
			prepare(sub, ui, started)
			names = append(names, sub.Name)
		}
		cmd.Action = func(c *cli.Context) error {
			if c.NArg() > 0 {
				return fmt.Errorf("unknown command %q; use one of %s", c.Args().First(), strings.Join(names, ", "))
			}
			return fmt.Errorf("name a command: %s", strings.Join(names, ", "))
		}
		return
	}
	cmd.Flags = append(slices.Clip(cmd.Flags), choiceFlag("log", "form of notes and progress on standard error", "text", "json"))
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

// countArguments checks args against a usage such as "MODEL PATH..." or "[DIR]".
func countArguments(usage string, args []string) error {
	names := strings.Fields(usage)
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	}
	if len(args) > len(names) && !strings.Contains(usage, "...") {
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	return nil
}

// reorder splits args into the names of the command, and its flags followed by
// its positional arguments, so that flags may stand anywhere before a "--".
func reorder(cmd *cli.Command, args []string) (path, rest []string) {
	var flags, positional []string
	help := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		naming := len(cmd.Subcommands) > 0 && len(positional) == 0
		switch {
		case arg == "--":
			positional = append(positional, args[i+1:]...)
			i = len(args)
		case arg == "-h" || arg == "-help" || arg == "--help" || arg == "help" && naming:
			help = true
		case len(arg) > 1 && arg[0] == '-':
			flags = append(flags, arg)
			if takesValue(cmd, strings.TrimLeft(arg, "-")) {
				if i++; i == len(args) {
					return path, flags // the parser reports the missing value
				}
				flags = append(flags, args[i])
			}
		case naming && cmd.Command(arg) != nil:
			cmd = cmd.Command(arg)
			path = append(path, cmd.Name)
		default:
			positional = append(positional, arg)
		}
	}
	if len(cmd.Subcommands) > 0 && (len(positional) > 0 || len(path) > 0 && !help) {
		flags = nil // the missing or unknown command is the thing to report
	} else if help || len(args) == 0 {
		return path, []string{"--help"}
	}
	return path, slices.Concat(flags, []string{"--"}, positional)
}

// takesValue reports whether cmd, or a command below it, has a flag of that name that takes a value.
func takesValue(cmd *cli.Command, name string) bool {
	for _, f := range cmd.Flags {
		if doc, ok := f.(cli.DocGenerationFlag); ok && slices.Contains(f.Names(), name) {
			return doc.TakesValue()
		}
	}
	return slices.ContainsFunc(cmd.Subcommands, func(sub *cli.Command) bool { return takesValue(sub, name) })
}
