package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// examples open each command's help.
var examples = map[string][]string{
	"": {"search --data photos/ --budget 10m --out run", "report run", "predict run new-photos/"},
	"search": {
		"search --data photos/ --budget 10m --out run",
		"search --data scans.npz --budget 2m --metric balanced-accuracy",
		"search --data photos/ --budget 10m --max-latency 0.3ms --front 3",
	},
	"search dna":  {"search dna --data photos/ --budget 10m", "search dna --preset paper"},
	"search pbil": {"search pbil --data photos/ --budget 10m", "search pbil --preset paper"},
	"resume":      {"resume run", "resume run --budget 20m"},
	"worker":      {"worker --nats nats://coordinator:4222"},
	"trials":      {"trials run", "trials run --csv"},
	"report":      {"report run", "report run --serve 8080", "report run other-run"},
	"show":        {"show run:7", "show baseline --input 32x32x3 --svg baseline.svg"},
	"train": {"train --arch baseline --data photos/ --out model.safetensors",
		"train --arch run:7 --budget 5m", "train --from run --data more-photos/"},
	"eval":       {"eval run --data photos/"},
	"predict":    {"predict run new-photos/", "predict run new-photos/ --top 3 --min-confidence 0.9"},
	"export":     {"export run --onnx model.onnx"},
	"compare":    {"compare baseline residual --data photos/"},
	"pann":       {"pann train --data table.csv --label species"},
	"pann train": {"pann train --data table.csv --label species"},
	"data":       {"data info photos/", "data audit photos/ --budget 2m"},
	"data info":  {"data info photos/"},
	"data audit": {"data audit photos/ --budget 2m"},
	"data pull":  {"data pull cifar10"},
	"bench":      {"bench", "bench run"},
	"doctor":     {"doctor", "doctor --device cuda"},
	"completion": {"completion bash > ~/.bash_completion", "completion fish > ~/.config/fish/completions/nasgpu.fish"},
}

// flagGroups are the headings of help, in order. The first takes every flag that no other lists.
var flagGroups = []struct{ heading, flags string }{
	{"Options", ""},
	{"Cost limits", "max-params max-macs max-latency front"},
	{"Method", "preset sampler candidates depth yield generations population stride head final-epochs images"},
	{"Training", "recipe epochs batch rate decay schedule smoothing flip turns crop distort jitter cutout"},
	{"Data", "label group size val test split-seed cache mirror"},
	{"Tables", "header decimal date-order"},
	{"Devices", "device precision deterministic per-device no-graphs simple-plans"},
	{"Cluster", "listen workers lease nats cluster token token-file creds nkey tls-ca tls-cert tls-key plaintext"},
	{"Output", "json csv log force"},
}

func headingOf(f cli.Flag) string {
	for _, group := range flagGroups {
		if slices.Contains(strings.Fields(group.flags), f.Names()[0]) {
			return group.heading
		}
	}
	return flagGroups[0].heading
}

// writeHelp describes the command at a path.
func writeHelp(w io.Writer, path []string, cmd *cli.Command) {
	name := strings.Join(append([]string{"nasgpu"}, path...), " ")
	writeText(w, "", "  ", name+": "+cmd.Usage)
	fmt.Fprintln(w, "\nExamples:")
	for _, example := range examples[strings.Join(path, " ")] {
		fmt.Fprintln(w, "  nasgpu", example)
	}
	usage := name + " [options] " + cmd.ArgsUsage
	if len(cmd.Flags) == 0 {
		usage = name + " COMMAND [options] [arguments]"
	}
	fmt.Fprintf(w, "\nUsage:\n  %s\n", strings.TrimSpace(cmp.Or(cmd.UsageText, usage)))
	if cmd.Description != "" {
		fmt.Fprintln(w)
		say(w, "%s", cmd.Description)
	}
	if len(cmd.Subcommands) > 0 {
		fmt.Fprintln(w, "\nCommands:")
	}
	for _, sub := range cmd.Subcommands {
		writeEntry(w, sub.Name, 14, sub.Usage)
	}
	for _, group := range flagGroups {
		flags := slices.DeleteFunc(slices.Clone(cmd.Flags),
			func(f cli.Flag) bool { return headingOf(f) != group.heading })
		if len(flags) > 0 {
			fmt.Fprintf(w, "\n%s:\n", group.heading)
		}
		for _, f := range flags {
			term, meaning, _ := strings.Cut(f.String(), "\t")
			term, _, _ = strings.Cut(term, " [ ") // how to repeat it
			writeEntry(w, term, 24, meaning)
		}
	}
	if len(path) == 0 {
		fmt.Fprintln(w, "\nnasgpu help COMMAND describes one, and nasgpu --version gives the version.")
	}
}

// writeEntry writes a term, and its meaning from some column on.
func writeEntry(w io.Writer, term string, column int, meaning string) {
	indent := strings.Repeat(" ", column)
	if term = "  " + term + "  "; len(term) > column {
		fmt.Fprintln(w, strings.TrimRight(term, " "))
		term = ""
	}
	writeText(w, term+indent[len(term):], indent, meaning)
}
