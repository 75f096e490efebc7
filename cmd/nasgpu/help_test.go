package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestEveryCommandHasHelpThatFits(t *testing.T) {
	root := &cli.Command{Subcommands: commands(new(console))}
	var visit func(path []string, cmd *cli.Command)
	visit = func(path []string, cmd *cli.Command) {
		var help strings.Builder
		ui := &console{out: &help}
		if err := execute(t.Context(), ui, commands(ui), slices.Concat(path, []string{"--help"})); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(help.String()) {
			if len(line) > columns+1 {
				t.Errorf("%v: too wide: %s", path, line)
			}
		}
		if !strings.Contains(help.String(), "Examples:\n  nasgpu ") {
			t.Errorf("%v has no example", path)
		}
		for _, f := range cmd.Flags {
			if !strings.Contains(help.String(), "\n  --"+f.Names()[0]) {
				t.Errorf("%v does not list --%s", path, f.Names()[0])
			}
		}
		for _, example := range examples[strings.Join(path, " ")] {
			for word := range strings.FieldsSeq(example) {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && findFlag(cmd, name) == nil {
					t.Errorf("%s: there is no %s", example, word)
				}
			}
		}
		for _, sub := range cmd.Subcommands {
			visit(slices.Concat(path, []string{sub.Name}), sub)
		}
	}
	visit(nil, root)
}

func TestAWideTableWraps(t *testing.T) {
	var text strings.Builder
	writeTable(&text, [][]string{{"猫", strings.Repeat("word ", 16) + "end", "1"}, {"dog", "short", "22"}})
	want := "猫   " + strings.Repeat("word ", 14) + "   1\n     word word end\ndog  short" +
		strings.Repeat(" ", 68) + "22\n"
	if text.String() != want {
		t.Errorf("got\n%s\nwant\n%s", text.String(), want)
	}
}
