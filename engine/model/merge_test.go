package model_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/model"
)

func TestAMergedModelAveragesLogits(t *testing.T) {
	first := randomModel(t)
	second := withRandomWeights(t, arch.Baseline(first.Network.Input, 3, 0.25))
	merged, err := model.Merge(first, second)
	must(t, err)
	pixels := make([]byte, first.Network.Input.Size())
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels)
	var odds []float64 // of the first class against the second
	for _, m := range []*model.Model{first, second, merged} {
		path := filepath.Join(t.TempDir(), "model")
		must(t, m.Save(path))
		got, err := open(t, path).Pixels(t.Context(), pixels)
		must(t, err)
		odds = append(odds, math.Log(float64(got[0].Probabilities[0]/got[0].Probabilities[1])))
	}
	if within := math.Abs(odds[2]-(odds[0]+odds[1])/2) < 1e-4; !within || math.Abs(odds[0]-odds[1]) < 0.01 {
		t.Errorf("the members give the log odds %v, and their merger %v", odds[:2], odds[2])
	}
	adapted, err := merged.Adapted(first.Network.Input, []string{first.Labels[1], "new", first.Labels[0], "newer"})
	must(t, err)
	path := filepath.Join(t.TempDir(), "adapted")
	must(t, adapted.Save(path))
	got, err := open(t, path).Pixels(t.Context(), pixels)
	must(t, err)
	if kept := math.Log(float64(got[0].Probabilities[2] / got[0].Probabilities[0])); !(math.Abs(kept-odds[2]) < 1e-4) {
		t.Errorf("with other classes the log odds are %g, not %g", kept, odds[2])
	}
	second.Mean = []float32{1, 2, 3}
	if _, err := model.Merge(first, second); err == nil {
		t.Error("models that normalise differently were merged")
	}
}
