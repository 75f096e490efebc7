package enginetest

import (
	"math"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine"
)

func TestLoosestLimitsRefuseWrongValues(t *testing.T) {
	loosest, _ := tolerance(engine.BF16, true)
	want := tensors{"w": {1, -2, 3, -4}}
	for name, got := range map[string][]float64{
		"right":   {1.01, -2, 3, -4},
		"NaN":     {1, -2, math.NaN(), -4},
		"Inf":     {1, math.Inf(-1), 3, -4},
		"zeros":   {0, 0, 0, 0},
		"shifted": {-4, 1, -2, 3},
		"short":   {1, -2, 3},
		"missing": nil,
	} {
		r := &report{}
		r.addTensors("gradient", backward, tensors{"w": got}, want)
		if table := r.table(loosest); r.within(loosest) != (name == "right") ||
			strings.HasPrefix(table, "BAD gradient w") == (name == "right") {
			t.Errorf("%s values give %s", name, table)
		}
	}
	if (&report{}).within(loosest) {
		t.Error("a report of nothing passes")
	}
}
