package pretrained

import "math"

// A prediction is what a discriminant says of an example that it was not fitted to.
type prediction struct {
	example           int
	label             int32
	weight            float64
	scores, logPriors []float32
}

// logits writes the prediction's logits to dst.
func (p prediction) logits(dst []float32, logitScale float32) {
	for class, score := range p.scores {
		dst[class] = logitScale*score + p.logPriors[class]
	}
}

// calibrate returns the logit scale, or inverse temperature, that gives the predictions the least cross-entropy,
// and that cross-entropy. Labels are smoothed by one example's worth, or faultless predictions would have no least.
func calibrate(predictions []prediction) (logitScale float32, loss float64) {
	const (
		maxScores = 1 << 18 // An even sample of so many settles one number well enough.
		rounds    = 30
		tolerance = 1e-3
	)
	stride := 1 + len(predictions)*len(predictions[0].scores)/maxScores
	smoothing := 1 / float64(len(predictions)+2)
	at, low, high := 0.5, 0.0, 1e4 // The loss is convex, and is least between low and high.
	for range rounds {
		_, slope, curvature := crossEntropy(predictions, stride, at, smoothing)
		if slope > 0 {
			high = at
		} else {
			low = at
		}
		next := at - slope/curvature // Newton's step
		if inside := next > low && next < min(high, 4*at); !inside {
			next = min((low+high)/2, 4*at)
		}
		if math.Abs(next-at) < tolerance*at {
			break
		}
		at = next
	}
	loss, _, _ = crossEntropy(predictions, 1, at, smoothing)
	return float32(at), loss
}

// crossEntropy returns the mean loss of every stride-th prediction, and its first two derivatives by the logit scale.
// It leaves out examples of a class that their discriminant has never seen, which no logit scale can help.
func crossEntropy(
	predictions []prediction, stride int, logitScale, smoothing float64,
) (loss, slope, curvature float64) {
	const negligible = -20 // a logit's distance from the largest
	logits, weights := make([]float32, len(predictions[0].scores)), math.SmallestNonzeroFloat64
	for i := 0; i < len(predictions); i += stride {
		p := predictions[i]
		if p.logPriors[p.label] == absentLogPrior {
			continue
		}
		p.logits(logits, float32(logitScale))
		top := logits[0]
		for _, logit := range logits {
			if logit > top {
				top = logit
			}
		}
		// Scores and logits are taken relative to the true class's.
		var mass, mean, square, meanScore, meanLogit float64
		for class, logit := range logits {
			score := float64(p.scores[class] - p.scores[p.label])
			meanScore += score / float64(len(logits))
			meanLogit += float64(logit-logits[p.label]) / float64(len(logits))
			if logit-top > negligible {
				e := math.Exp(float64(logit - top))
				mass, mean, square = mass+e, mean+e*score, square+e*score*score
			}
		}
		mean, square = mean/mass, square/mass
		loss += p.weight * (math.Log(mass) + float64(top-logits[p.label]) - smoothing*meanLogit)
		slope += p.weight * (mean - smoothing*meanScore)
		curvature += p.weight * (square - mean*mean)
		weights += p.weight
	}
	return loss / weights, slope / weights, curvature / weights
}
