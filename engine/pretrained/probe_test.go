package pretrained_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
)

var firstStage = pretrained.Transfer{Cut: 1}

// clouds returns features that scatter by 1 around a centre for each class. The centres scatter by spread.
func clouds(examples, width, classes int, spread float64) *pretrained.Features {
	rng := rand.New(rand.NewPCG(3, 4))
	centres, values := make([]float64, classes*width), make([]float32, 0, examples*width)
	for i := range centres {
		centres[i] = 2 + spread*rng.NormFloat64()
	}
	f := &pretrained.Features{Classes: classes}
	for range examples {
		class := rng.IntN(classes)
		f.Labels = append(f.Labels, int32(class))
		for _, centre := range centres[class*width:][:width] {
			values = append(values, float32(centre+rng.NormFloat64()))
		}
	}
	f.Stages = []pretrained.StageFeatures{{Width: width, Values: values}}
	return f
}

func fit(t testing.TB, f *pretrained.Features, folds []int, classWeights []float32) *pretrained.Probe {
	p, err := pretrained.FitProbe(t.Context(), f, firstStage, folds, classWeights)
	must(t, err)
	return p
}

// The reference solves (covariance + shrinkage) * weights = mean in float64, for the difference of two classes.
func TestHeadIsTheDiscriminant(t *testing.T) {
	for _, size := range [][2]int{{700, 300}, {45, 300}, {70, 5}} {
		n, width := size[0], size[1]
		f := clouds(n, width, 2, 0.2)
		p := fit(t, f, inTurn(n, 3), nil)
		x, means, counts := mat.NewDense(n, width, nil), mat.NewDense(2, width, nil), [2]float64{}
		for _, label := range f.Labels {
			counts[label]++
		}
		mean, variance := make([]float64, width), 0.0
		for i, v := range f.Stages[0].Values {
			label := int(f.Labels[i/width])
			means.Set(label, i%width, means.At(label, i%width)+float64(v)/counts[label])
			mean[i%width] += float64(v) / float64(n)
		}
		for i, v := range f.Stages[0].Values {
			x.Set(i/width, i%width, float64(v)-means.At(int(f.Labels[i/width]), i%width))
			variance += math.Pow(float64(v)-mean[i%width], 2) / float64(n*width)
		}
		var scatter mat.Dense
		scatter.Mul(x.T(), x)
		got := mat.NewVecDense(width, nil)
		for j := range width {
			scatter.Set(j, j, scatter.At(j, j)+float64(p.Shrinkage)*variance*float64(n))
			got.SetVec(j, float64(p.Head.Weight[j]-p.Head.Weight[width+j]))
		}
		var gap, want mat.VecDense
		gap.SubVec(means.RowView(0), means.RowView(1))
		must(t, want.SolveVec(&scatter, &gap))
		if cosine := mat.Dot(got, &want) / got.Norm(2) / want.Norm(2); !(cosine > 0.9999) {
			t.Errorf("%d examples of %d features: the cosine with the reference is %g", n, width, cosine)
		}
	}
}

func TestProbabilitiesAreCalibrated(t *testing.T) {
	for _, spread := range []float64{0, 0.12, 0.25} {
		p := fit(t, clouds(1500, 100, 4, spread), inTurn(1500, 5), nil)
		confidence := 0.0
		for _, row := range p.Probabilities {
			confidence += float64(slices.Max(row)) / 1500
		}
		if !(math.Abs(confidence-p.Accuracy) < 0.04) {
			t.Errorf("spread %g: the accuracy is %.3f and the confidence %.3f", spread, p.Accuracy, confidence)
		}
	}
}

func TestHeldOutLabelsDoNotLeak(t *testing.T) {
	if p := fit(t, clouds(200, 600, 2, 0), inTurn(200, 5), nil); p.Accuracy > 0.62 {
		t.Errorf("noise is classified with an accuracy of %.2f", p.Accuracy)
	}
}

func TestOneValidationSplit(t *testing.T) {
	folds := slices.Concat(slices.Repeat([]int{pretrained.NoFold}, 80), make([]int, 20))
	p := fit(t, clouds(100, 20, 3, 2), folds, nil)
	if p.Accuracy != 1 || len(p.FoldHeads) != 1 || p.Probabilities[79] != nil || len(p.Probabilities[80]) != 3 {
		t.Errorf("the accuracy is %g, with %d fold heads", p.Accuracy, len(p.FoldHeads))
	}
}

func TestClassWeightsShiftTheAnswers(t *testing.T) {
	p := fit(t, clouds(600, 10, 2, 0), inTurn(600, 5), []float32{1, 4})
	if second := p.Probabilities[0][1]; !(second > 0.7 && second < 0.9) {
		t.Errorf("on noise, a class of four times the weight has the probability %g", second)
	}
}

func TestDegenerateFeaturesGiveFiniteHeads(t *testing.T) {
	constant, rare := clouds(12, 40, 2, 1), clouds(30, 8, 2, 1)
	clear(constant.Stages[0].Values)
	rare.Classes, rare.Labels[0] = 4, 2 // One class has one example, and another none.
	cases := map[string]*pretrained.Features{"constant": constant, "rare": rare, "two": clouds(2, 8, 2, 1)}
	for name, f := range cases {
		p := fit(t, f, inTurn(len(f.Labels), 5), nil)
		_, logSum := train.Softmax(slices.Concat(p.Head.Weight, p.Head.Bias))
		if !(math.Abs(logSum) < 1e6) || !(p.Loss < 1e6) {
			t.Errorf("%s: the loss is %g and the head's values sum to exp(%g)", name, p.Loss, logSum)
		}
	}
}

func TestBadProbesAreRefused(t *testing.T) {
	f, infinite := clouds(4, 8, 2, 1), clouds(4, 8, 2, 1)
	infinite.Stages[0].Values[3] = float32(math.Inf(1))
	for name, c := range map[string]struct {
		features *pretrained.Features
		cut      int
		folds    []int
	}{
		"one fold":   {f, 1, []int{0, 0, 0, 0}},
		"few folds":  {f, 1, []int{0, 1}},
		"many folds": {f, 1, []int{0, 1, 2, pretrained.MaxFolds}},
		"late cut":   {f, 2, inTurn(4, 2)},
		"infinite":   {infinite, 1, inTurn(4, 2)},
	} {
		_, err := pretrained.FitProbe(t.Context(), c.features, pretrained.Transfer{Cut: c.cut}, c.folds, nil)
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func BenchmarkFitProbe(b *testing.B) {
	for _, size := range [][3]int{{100, 3072, 5}, {3000, 768, 5}, {3000, 3072, 5}, {50_000, 768, 300}} {
		b.Run(fmt.Sprintf("examples=%d/features=%d/classes=%d", size[0], size[1], size[2]), func(b *testing.B) {
			f := clouds(size[0], size[1], size[2], 0.1)
			for b.Loop() {
				fit(b, f, inTurn(size[0], 5), nil)
			}
		})
	}
}
