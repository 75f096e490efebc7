package train

import (
	"math"
	"slices"
	"testing"
)

func TestCalibrationMatchesConfidenceToAccuracy(t *testing.T) {
	// Nine of ten answers are right, so the logits should differ by ln 9.
	logits, labels := slices.Repeat([]float32{1, 0}, 10), append(make([]int32, 9), 1)
	factor := Calibrate(logits, labels)
	losses := Losses(logits, labels, factor)
	if math.Abs(factor-math.Log(9)) > 0.01 || math.Abs(losses[0]+math.Log(0.9)) > 0.01 ||
		math.Abs(losses[9]+math.Log(0.1)) > 0.01 {
		t.Errorf("the factor is %g, and the losses %v", factor, losses)
	}
}
