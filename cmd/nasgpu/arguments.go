package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// badValue matches the parser's complaints about the value of a flag or its variable.
var badValue = regexp.MustCompile(`^(?:invalid (?:boolean )?value|could not parse) (".*?") ` +
	`(?:as .* variable "(\w+)" )?for (?:flag )?-?([\w-]+): `)

// explainFlagError turns an error of the flag parser into one that says what the flag takes.
func explainFlagError(cmd *cli.Command, err error) error {
	if m := badValue.FindStringSubmatch(err.Error()); m != nil {
		value, variable, name := m[1], m[2], m[3]
		takes := "a whole number"
		switch findFlag(cmd, name).(type) {
		case *cli.BoolFlag:
			takes = "true or false"
		case *cli.DurationFlag:
			takes = "a time such as 90s, 10m or 1h30m"
		case *cli.Float64Flag:
			takes = "a number such as 0.5"
		case *cli.Uint64Flag:
			takes = "a whole number from 0"
		}
		return fmt.Errorf("%s must be %s, not %s", cmp.Or(variable, "--"+name), takes, value)
	}
	return errors.New(strings.NewReplacer("flag provided but not defined: -", "unknown flag --",
		"flag needs an argument: -", "a value is missing after --").Replace(err.Error()))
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
			name, value, joined := strings.Cut(arg, "=")
			flag := findFlag(cmd, strings.TrimLeft(name, "-"))
			if doc, ok := flag.(cli.DocGenerationFlag); ok && doc.TakesValue() {
				if !joined {
					i++
					if i == len(args) {
						return path, append(flags, arg) // the parser reports the missing value
					}
					value = args[i]
				}
				arg = name + "=" + trimLeadingZeros(flag, value)
			}
			flags = append(flags, arg)
		case naming && cmd.Command(arg) != nil:
			cmd = cmd.Command(arg)
			path = append(path, cmd.Name)
		default:
			positional = append(positional, arg)
		}
	}
	if len(cmd.Subcommands) > 0 && (len(positional) > 0 || len(path) > 0 && !help && len(cmd.Flags) == 0) {
		flags = nil // the missing or unknown command is the thing to report
	} else if help || len(args) == 0 {
		return path, []string{"--help"}
	}
	return path, slices.Concat(flags, []string{"--"}, positional)
}

// findFlag returns the flag of that name that cmd, or a command below it, has, or nil.
func findFlag(cmd *cli.Command, name string) cli.Flag {
	for _, f := range cmd.Flags {
		if slices.Contains(f.Names(), name) {
			return f
		}
	}
	for _, sub := range cmd.Subcommands {
		if f := findFlag(sub, name); f != nil {
			return f
		}
	}
	return nil
}

var leadingZeros = regexp.MustCompile(`^0+(\d+)$`)

// trimLeadingZeros drops the leading zeros of a whole number, for which the parser would take 010 as 8 and refuse 08.
func trimLeadingZeros(f cli.Flag, value string) string {
	switch f.(type) {
	case *cli.IntFlag, *cli.Uint64Flag:
		return leadingZeros.ReplaceAllString(value, "$1")
	}
	return value
}

// normaliseEnv unsets the flags' variables that are empty, as templates leave them, and applies
// trimLeadingZeros to the rest.
func normaliseEnv(cmd *cli.Command) {
	for _, f := range cmd.Flags {
		if doc, ok := f.(cli.DocGenerationFlag); ok {
			for _, name := range doc.GetEnvVars() {
				if value := os.Getenv(name); value == "" {
					_ = os.Unsetenv(name) // it fails only on an invalid name
				} else {
					_ = os.Setenv(name, trimLeadingZeros(f, value))
				}
			}
		}
	}
	for _, sub := range cmd.Subcommands {
		normaliseEnv(sub)
	}
}
