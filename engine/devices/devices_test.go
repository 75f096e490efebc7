package devices

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
)

type fakeCard struct {
	engine.Device
	name string
	open *int
}

func (c fakeCard) Info() engine.Info { return engine.Info{Name: c.name} }
func (c fakeCard) Close() error      { *c.open--; return nil }

func TestOpenChoosesAndSaysWhy(t *testing.T) {
	for _, c := range []struct {
		spec          string
		cards, broken int
		first         bool
		want, says    string // no devices means an error
	}{
		{"auto", 2, -1, false, "cuda:0 cuda:1", "using cuda:0"},
		{"", 0, -1, false, "cpu", "no GPU: no driver"},
		{"auto", 2, 0, true, "cuda:1", "cannot use cuda:0: no cuDNN"},
		{"auto", 1, 0, false, "cpu", "cannot use cuda:0: no cuDNN"},
		{"CPU", 2, -1, false, "cpu", "using cpu"},
		{"cuda", 2, -1, true, "cuda:0", "using cuda:0"},
		{"cuda:2, cuda:0", 3, -1, false, "cuda:2 cuda:0", "using cuda:2"},
		{"cuda", 0, -1, false, "", "cannot use cuda: no driver"},
		{"cuda", 2, 1, false, "", "cannot use cuda:1: no cuDNN"},
		{"cuda:0,2", 2, -1, false, "", "there is no cuda:2"},
		{"cuda:0,0", 2, -1, false, "", "each card's number once"},
		{"cuda:", 2, -1, false, "", "each card's number once"},
		{"cpu:0", 2, -1, false, "", "unknown device"},
		{"tpu", 2, -1, false, "", "unknown device"},
	} {
		opened := 0
		count := func() (int, error) {
			if c.cards == 0 {
				return 0, errors.New("no driver")
			}
			return c.cards, nil
		}
		devs, why, err := open(c.spec, Options{First: c.first}, count, func(card int, _ Options) (engine.Device, error) {
			if card == c.broken {
				return nil, errors.New("no cuDNN")
			}
			opened++
			return fakeCard{name: fmt.Sprint("cuda:", card), open: &opened}, nil
		})
		var names []string
		for _, dev := range devs {
			names = append(names, dev.Info().Name)
		}
		if err != nil {
			why = err.Error()
		}
		if got := strings.Join(names, " "); got != c.want || (err != nil) != (c.want == "") ||
			!strings.Contains(why, c.says) {
			t.Errorf("%+v: got %q because %q", c, got, why)
		}
		if err := Close(devs); err != nil || opened != 0 {
			t.Errorf("%+v: %d cards are left open: %v", c, opened, err)
		}
	}
}

func TestCPUTakesTheOptions(t *testing.T) {
	devs, _, err := Open("cpu", Options{Slots: 3, ISA: "go"})
	if err != nil {
		t.Fatal(err)
	}
	defer devs[0].Close()
	if info := devs[0].Info(); info.Slots != 3 || info.Precision != engine.FP32 ||
		!strings.Contains(info.Hardware, ", go,") {
		t.Errorf("got %+v, want 3 slots and plain Go kernels", info)
	}
}

func TestReopenKeepsTheOptions(t *testing.T) {
	devs, _, err := Open("cpu", Options{Slots: 3, ISA: "go", NoGraphs: true})
	if err != nil {
		t.Fatal(err)
	}
	defer devs[0].Close()
	again, err := Reopen(devs[0], engine.FP32)
	if err != nil {
		t.Fatal(err)
	}
	defer again.Close()
	if got, want := again.(opened).options, (Options{Precision: engine.FP32, Slots: 3,
		ISA: "go", NoGraphs: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
