package report

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/dna"
	"github.com/nasgpu/nasgpu/search/pbil"
	"github.com/nasgpu/nasgpu/search/study"
)

// madeUp returns a finished study of n candidates with invented scores. Every seventh has failed.
func madeUp(method string, n int, classes ...string) *study.Study {
	rng := rand.New(rand.NewPCG(1, 2))
	s := &study.Study{Dir: "my run", Info: study.Info{
		Method: method, Preset: "quick", Command: "nasgpu search " + method,
		Data: study.Data{Name: "shapes", Shape: arch.Shape{H: 8, W: 8, C: 3}, Classes: classes,
			Train: 5000, Val: 1000, Test: 1000},
		Settings: []byte("{}"),
		Devices:  []study.Device{{Name: "cpu", Hardware: "a processor", Precision: "fp32", Slots: 1}},
	}}
	vector := pbil.NewVector()
	for i := range n + 1 {
		t := study.Trial{
			ID: i + 1, Role: study.Candidate, Width: 0.25, State: study.Stopped, Epochs: 2, Seconds: 1,
			Genome: dna.Random(rng, 12).String(), Params: 1000 + rng.Int64N(1e5), MACs: int64(1e5 * math.Exp(6*rng.Float64())),
		}
		if i%4 == 0 || i == n {
			t.State, t.Epochs = study.Done, 6
		}
		floor := 0.01 * math.Exp(3*rng.Float64())
		for epoch := 1.0; epoch <= t.Epochs; epoch++ {
			t.Val = &study.Score{Accuracy: 1 - floor*(1+3/epoch), Loss: 3 * floor * (1 + 3/epoch)}
			t.Curve = append(t.Curve, study.Point{Epoch: epoch, Train: study.Score{Accuracy: 1 - 3*floor/epoch}, Val: t.Val})
		}
		if i%7 == 6 && i < n {
			t.State, t.Error, t.Val = study.Diverged, fmt.Sprintf("the loss is NaN at step %d", i%100), nil
		}
		outcome := &study.Outcome{State: t.State, Epochs: t.Epochs, Images: 5000, Val: t.Val, Seconds: 1, Setup: 0.1}
		t.Runs = []study.Run{{Device: "cpu", Started: float64(i) * 1.25, Ended: float64(i)*1.25 + 1, Outcome: outcome}}
		if method == "pbil" {
			t.Genome = pbil.Genome{Bits: vector.Sample(rng)}.String()
			if i%10 == 0 && i < n {
				s.Generations = append(s.Generations, study.Generation{Probabilities: append([]float64{}, vector[:]...)})
				vector.Update([]pbil.Bits{vector.Sample(rng), vector.Sample(rng)})
			}
			if i < n {
				s.Generations[i/10].Trials = append(s.Generations[i/10].Trials, t.ID)
			}
		}
		s.Trials = append(s.Trials, t)
	}
	s.Trials[n].Role, s.Seconds = study.Final, float64(n+1)*1.25
	net, _ := catalog.Decode(s.Trials[n].Genome, s.Data.Shape, len(classes), 0.25)
	r := &study.Result{Best: rank(s)[0].ID, Delivered: n + 1, Network: net, Test: study.Score{Accuracy: 0.97}}
	r.Confusion.Classes = len(classes)
	for label := range classes {
		next := (label + 1) % len(classes)
		r.Confusion.Cells = append(r.Confusion.Cells,
			metrics.Cell{Label: label, Predicted: label, Count: 97},
			metrics.Cell{Label: label, Predicted: next, Count: 3})
		pixels := make([]byte, s.Data.Shape.Size())
		for i := range pixels {
			pixels[i] = byte(rng.IntN(256))
		}
		r.Mistakes = append(r.Mistakes, study.Mistake{Label: label, Predicted: next, Probability: 0.9, Pixels: pixels})
	}
	s.Result = r
	return s
}
