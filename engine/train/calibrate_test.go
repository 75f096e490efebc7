package train

import (
	"math"
	"slices"
	"testing"
)

func TestCalibrationMatchesConfidenceToAccuracy(t *testing.T) {
	// Nine of ten answers are right, so the logits should differ by ln 9.
	logits, labels := slices.Repeat([]float32{1, 0}, 20000), slices.Repeat(append(make([]int32, 9), 1), 2000)
	scale := FitScale(logits, labels, 1)
	losses := Calibration{Scale: float32(scale)}.Losses(logits, labels)
	if math.Abs(scale-math.Log(9)) > 0.02 || math.Abs(losses[0]+math.Log(0.9)) > 0.01 ||
		math.Abs(losses[9]+math.Log(0.1)) > 0.02 {
		t.Errorf("the scale is %g, and the losses %v", scale, losses[:10])
	}
}

func TestAFewRightAnswersDoNotMakeAModelSure(t *testing.T) {
	if scale := FitScale(slices.Repeat([]float32{2, 0}, 20), make([]int32, 20), 1.5); scale < 1.5 || scale > 1.8 {
		t.Errorf("the scale is %g", scale)
	}
}
