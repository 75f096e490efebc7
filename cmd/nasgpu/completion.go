package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

// completeWord is the first argument with which the scripts ask what may follow the words after it.
const completeWord = "__complete"

// completionScripts fall back on file names where the program offers nothing.
var completionScripts = map[string]string{
	"bash": `_nasgpu() {
	mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _nasgpu nasgpu
`,
	"zsh": `#compdef nasgpu
_nasgpu() {
	local offered=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}")"})
	if (($#offered)); then compadd -a offered; else _files; fi
}
if [[ $funcstack[1] == _nasgpu ]]; then _nasgpu; else compdef _nasgpu nasgpu; fi
`,
	"fish": `function __nasgpu_offers
	set -l current (commandline -ct)
	nasgpu __complete (commandline -opc)[2..] "$current" | string match -r '.+'
end
complete -c nasgpu -f -n '__nasgpu_offers >/dev/null' -a '(__nasgpu_offers)'
`,
}

func completionCommand(ui *console) *cli.Command {
	return &cli.Command{
		Name: "completion", Usage: "print a script that completes commands and flags in a shell", ArgsUsage: "SHELL",
		Description: "SHELL is bash, zsh or fish. To try it in bash or zsh: source <(nasgpu completion SHELL)",
		Action: func(c *cli.Context) error {
			script, known := completionScripts[strings.ToLower(c.Args().First())]
			if !known {
				return usagef("there is no completion for %q; use bash, zsh or fish", c.Args().First())
			}
			_, err := io.WriteString(ui.out, script)
			return err
		},
	}
}

// complete writes the commands, flags or choices that the last of some words may be the start of.
func complete(w io.Writer, cmd *cli.Command, words []string) {
	if len(words) == 0 {
		return
	}
	typed, previous := words[len(words)-1], ""
	for _, previous = range words[:len(words)-1] {
		if sub := cmd.Command(previous); sub != nil {
			cmd = sub
		}
	}
	var offers []string
	flag, _ := findFlag(cmd, strings.TrimPrefix(previous, "--")).(cli.DocGenerationFlag)
	switch {
	case flag != nil && flag.TakesValue() && strings.HasPrefix(previous, "--"):
		offers = choicesOf(flag)
	case strings.HasPrefix(typed, "-"):
		for _, f := range cmd.Flags {
			offers = append(offers, "--"+f.Names()[0])
		}
	default:
		for _, sub := range cmd.Subcommands {
			offers = append(offers, sub.Name)
		}
	}
	for _, offer := range offers {
		if strings.HasPrefix(offer, typed) {
			fmt.Fprintln(w, offer)
		}
	}
}

// choicesOf returns the words of a flag whose usage lists them as `a|b`, unless it also takes a path.
func choicesOf(f cli.DocGenerationFlag) []string {
	quoted := strings.Split(f.GetUsage(), "`")
	if len(quoted) < 3 || !strings.Contains(quoted[1], "|") || quoted[1] != strings.ToLower(quoted[1]) {
		return nil
	}
	return strings.Split(quoted[1], "|")
}
