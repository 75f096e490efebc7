// Package devices opens the devices that a user names, and says which it took and why.
//
// A spec is "auto" (every GPU, else the CPU), "cpu", "cuda" (every GPU) or a list
// such as "cuda:0,1". Asking for cuda never falls back to the CPU. GPUs need a
// program built with the tag gpu.
package devices

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
)

// Options apply to every device opened. The zero value is the default.
type Options struct {
	Precision     engine.Precision
	Slots         int    // sessions to run at once on each device; 0 leaves it to the device
	ISA           string // of the CPU's kernels; empty for the best
	First         bool   // open only the first of the devices named
	Deterministic bool   // on a GPU, use only algorithms that repeat to the bit
	NoGraphs      bool   // on a GPU, launch kernels one by one
	SimplePlans   bool   // on a GPU, use only the plainest convolution algorithms
}

// parse returns a spec's kind (auto, cpu or cuda) and the cards that it lists.
func parse(spec string) (kind string, cards []int, err error) {
	kind, list, listed := strings.Cut(strings.ToLower(strings.TrimSpace(spec)), ":")
	if kind == "" && !listed {
		return "auto", nil, nil
	}
	if kind != "cuda" && (listed || kind != "auto" && kind != "cpu") {
		return "", nil, fmt.Errorf("unknown device %q; use auto, cpu, cuda or a list such as cuda:0,1", spec)
	}
	if !listed {
		return kind, nil, nil
	}
	for item := range strings.SplitSeq(list, ",") {
		card, err := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(item), "cuda:"))
		if err != nil || card < 0 || slices.Contains(cards, card) {
			return "", nil, fmt.Errorf("device %q: list each card's number once, as in cuda:0,1", spec)
		}
		cards = append(cards, card)
	}
	return kind, cards, nil
}

// Check reports whether spec is well formed, without looking at the hardware.
func Check(spec string) error {
	_, _, err := parse(spec)
	return err
}

// IsAuto reports whether spec leaves the choice to this package.
func IsAuto(spec string) bool {
	kind, _, _ := parse(spec)
	return kind == "auto"
}

// Cards returns the numbers of the GPUs that spec names. With none it means the CPU,
// and where that was not asked for, why says what is missing.
func Cards(spec string) (cards []int, why string, err error) { return choose(spec, countCards) }

func choose(spec string, count func() (int, error)) (cards []int, why string, err error) {
	kind, cards, err := parse(spec)
	if err != nil || kind == "cpu" {
		return nil, "", err
	}
	present, err := count()
	if err == nil && present == 0 {
		err = errors.New("the NVIDIA driver reports no card")
	}
	if err != nil && kind == "auto" {
		return nil, "no GPU: " + err.Error(), nil
	} else if err != nil {
		return nil, "", fmt.Errorf("cannot use %s: %w", spec, err)
	}
	if len(cards) > 0 && slices.Max(cards) >= present {
		return nil, "", fmt.Errorf("there is no cuda:%d; the last card here is cuda:%d", slices.Max(cards), present-1)
	}
	if len(cards) == 0 {
		for card := range present {
			cards = append(cards, card)
		}
	}
	return cards, "", nil
}

// Open opens the devices that spec names: at least one, unless it fails.
// The line why tells the user which they are, and why any were passed over.
func Open(spec string, o Options) (devs []engine.Device, why string, err error) {
	return open(spec, o, countCards, openCard)
}

func open(
	spec string, o Options, count func() (int, error), openCard func(int, Options) (engine.Device, error),
) ([]engine.Device, string, error) {
	cards, missing, err := choose(spec, count)
	if err != nil {
		return nil, "", err
	}
	if o.Precision == "" {
		o.Precision = engine.Auto
	}
	var devs []engine.Device
	var used, reasons []string
	if missing != "" {
		reasons = append(reasons, missing)
	}
	for _, card := range cards {
		if o.First && len(devs) > 0 {
			break
		}
		if dev, err := openCard(card, o); err == nil {
			devs = append(devs, opened{dev, o})
		} else if IsAuto(spec) {
			reasons = append(reasons, fmt.Sprintf("cannot use cuda:%d: %v", card, err))
		} else {
			return nil, "", errors.Join(fmt.Errorf("cannot use cuda:%d: %w", card, err), Close(devs))
		}
	}
	if len(devs) == 0 {
		dev, err := cpu.Open(cpu.Options{Precision: o.Precision, ISA: o.ISA})
		if err != nil {
			return nil, "", err
		}
		devs = append(devs, opened{dev, o})
	}
	for _, dev := range devs {
		info := dev.Info()
		used = append(used, fmt.Sprintf("%s (%s, %s)", info.Name, info.Hardware, info.Precision))
	}
	return devs, strings.Join(append([]string{"using " + strings.Join(used, ", ")}, reasons...), "; "), nil
}

// Close closes every device.
func Close(devs []engine.Device) error {
	var err error
	for _, dev := range devs {
		err = errors.Join(err, dev.Close())
	}
	return err
}
