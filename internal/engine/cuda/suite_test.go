//go:build gpu

package cuda

import (
	"os"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/cpu"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/internal/engine/enginetest"
)

// standIn reports whether the tests run on scripts/standin.sh's cards. It skips the test if there is no card at all.
func standIn(t *testing.T) bool {
	t.Helper()
	cards, err := driver.Cards()
	if err != nil && os.Getenv("NASGPU_TEST_STANDIN") != "" {
		t.Fatalf("the stand-in did not load: %v", err)
	} else if err != nil {
		t.Skipf("no card, and not run by scripts/standin.sh: %v", err)
	}
	return strings.HasPrefix(cards[0].Name, "Stand-in")
}

// openCard opens the first card, or the stand-in with this ordinal.
func openCard(t *testing.T, standInOrdinal int, o Options) *Device {
	t.Helper()
	if !standIn(t) {
		standInOrdinal = 0
	}
	d, err := Open(standInOrdinal, o)
	if err != nil && strings.Contains(err.Error(), "has no bf16") {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Logf("on %s", d.Info().Hardware)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// The stand-in's cards.
const wide, narrow = 0, 1

func TestSuite(t *testing.T) {
	for _, c := range []struct {
		name string
		card int
		Options
	}{
		{"fp32", wide, Options{Precision: engine.FP32}},
		{"fp32-plain", narrow, Options{Precision: engine.FP32, NoGraphs: true, SimplePlans: true}},
		{"fp32-deterministic-streamed", narrow, Options{Precision: engine.FP32, Deterministic: true, StreamData: true}},
		{"bf16", narrow, Options{Precision: engine.BF16}},
		{"bf16-plain", narrow, Options{Precision: engine.BF16, NoGraphs: true, SimplePlans: true}},
		{"bf16-deterministic-streamed", narrow, Options{Precision: engine.BF16, Deterministic: true, StreamData: true}},
		{"bf16-dft", wide, Options{Precision: engine.BF16, ForceDFT: true}},
	} {
		t.Run(c.name, func(t *testing.T) { enginetest.Run(t, openCard(t, c.card, c.Options)) })
	}
}

// A T4 has no bf16, a virtual GPU has no memory pool, and cuBLASLt can fault on an RTX 50.
func TestOtherCards(t *testing.T) {
	for model, want := range map[string]engine.Precision{"t4": engine.FP32, "virtual": engine.BF16, "rtx50": engine.BF16} {
		t.Run(model, func(t *testing.T) {
			Inject(t, "STANDIN_MODEL", model)
			d := openCard(t, narrow, Options{})
			if got := d.Info().Precision; got != want {
				t.Errorf("it runs in %s", got)
			}
			enginetest.Run(t, d)
			sessionsAtOnce(t, openCard(t, narrow, Options{Deterministic: true}))
		})
	}
	t.Run("prohibited", func(t *testing.T) {
		Inject(t, "STANDIN_MODEL", "prohibited")
		if _, err := Open(0, Options{}); err == nil || !strings.Contains(err.Error(), "compute mode Prohibited") {
			t.Errorf("got %v", err)
		}
	})
}

func TestDeterministic(t *testing.T) {
	for name, o := range map[string]Options{
		"fp32":     {Precision: engine.FP32},
		"bf16":     {Precision: engine.BF16},
		"bf16-dft": {Precision: engine.BF16, ForceDFT: true},
	} {
		o.Deterministic = true
		t.Run(name, func(t *testing.T) { enginetest.Repeatable(t, openCard(t, narrow, o)) })
	}
}

func TestPyTorch(t *testing.T) {
	enginetest.Peer(t, openCard(t, narrow, Options{Precision: engine.FP32}))
}

func TestFullSize(t *testing.T) {
	if standIn(t) || testing.Short() {
		t.Skip("needs a real card, and is not short")
	}
	t.Run("fp32", func(t *testing.T) {
		host, err := cpu.Open(cpu.Options{Precision: engine.FP32})
		if err != nil {
			t.Fatal(err)
		}
		defer host.Close()
		enginetest.FullSize(t, openCard(t, 0, Options{Precision: engine.FP32}), host)
	})
	for name, o := range map[string]Options{
		"bf16":       {Precision: engine.BF16},
		"bf16-cudnn": {Precision: engine.BF16, NoDFT: true},
		"bf16-dft":   {Precision: engine.BF16, ForceDFT: true},
	} {
		t.Run(name, func(t *testing.T) {
			enginetest.FullSize(t, openCard(t, 0, o), openCard(t, 0, Options{Precision: engine.FP32, NoGraphs: true}))
		})
	}
}
