package train

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/arch"
)

// A probe is a tiny network that trains in about half a second on two cores.
const (
	probeSide   = 32
	probeWidth  = 0.5
	probeBatch  = 64
	probeImages = 12_800
	probeEpochs = 20   // at most
	probeVal    = 1000 // at most
	probeShare  = 0.02 // of a budget, at most
	// A probe that the budget cuts to under this share of its steps is not scored: that would take
	// longer than its training, and it has not yet learnt what a change could spoil.
	leastTrained = 0.1
)

// A drop is a probe's rise in error on altered images, as a share of its room to move: see probeScores.drop.
const (
	slightDrop = 0.1 // counts as none
	steepDrop  = 1.0 // rules out a mirror or a turn
	// A turn, which few kinds of image allow, needs so many validation images before the lack of a drop is evidence.
	turnEvidence = 500
	// shiftHarm is the most that shifts may multiply a probe's loss by. Harmless ones slow its start a little.
	shiftHarm = 1.1
)

// Look finds the data's invariance from its training and validation images. Without a budget (0) it does a fixed amount
// of work, so that a seed repeats. With one it takes a few hundredths of it at most.
//
// A probe that has seen no altered image is scored on altered validation images. If it does as well on them, the
// change is safe. If not, the change may only be unfamiliar, so another probe trains with it, and must learn as
// well as the first.
func Look(ctx context.Context, dev engine.Device, d *Data, seed uint64, budget time.Duration) (Invariance, error) {
	d = d.At(d.Set.Shape.Within(probeSide))
	l := prober{ctx: ctx, dev: dev, data: d, seed: seed, limit: time.Duration(probeShare * float64(budget))}
	l.input, l.val = d.Set.Shape.Within(probeSide), d.Val[:min(len(d.Val), probeVal)]
	l.best = l.probe(Invariance{})
	if l.err != nil || !l.best.plain.learnt() {
		return Invariance{Shift: true}, l.err // Without evidence, do only what suits nearly all images.
	}
	drop := l.best.flipped.drop(l.best.plain)
	flip := drop <= slightDrop || drop <= steepDrop && l.trainsAsWell(Invariance{Flip: true}, 1)

	drop = l.best.shifted.drop(l.best.plain)
	shift := drop <= slightDrop || l.trainsAsWell(Invariance{Flip: flip, Shift: true}, shiftHarm)

	found := Invariance{Flip: flip, Shift: shift}
	if l.turns(l.best.halfTurned, Invariance{Flip: flip, Shift: shift, Turns: 2}) {
		found.Turns = 2
		if l.input.H == l.input.W && l.turns(l.best.quarterTurned, Invariance{Flip: flip, Shift: shift, Turns: 4}) {
			found.Turns = 4
		}
	}
	return found, l.err
}

// A prober holds one call of Look. It keeps its first error, so that the decisions read straight through.
type prober struct {
	ctx   context.Context
	dev   engine.Device
	data  *Data
	seed  uint64
	limit time.Duration // on a probe's training; 0 for none
	input arch.Shape
	val   []int32
	best  probe // the last one whose changes were accepted
	err   error
}

// turns reports whether the data allows a turn, given the scores under it.
func (l *prober) turns(turned probeScores, wider Invariance) bool {
	drop := turned.drop(l.best.plain)
	if drop <= slightDrop && len(l.val) >= turnEvidence {
		return true
	}
	// An unfamiliar turn can help only a probe that sees each image several times.
	return drop <= steepDrop && 2*len(l.data.Train) <= probeImages && l.trainsAsWell(wider, 1)
}

// trainsAsWell reports whether a probe that assumes v ends with at most harm times the best one's loss.
// If so, it becomes the best.
func (l *prober) trainsAsWell(v Invariance, harm float64) bool {
	rival := l.probe(v)
	if l.err != nil || rival.plain.errors == nil || rival.plain.loss > harm*l.best.plain.loss {
		return false
	}
	l.best = rival
	return true
}

// A probe is a trained network's scores on plain validation images and under each change. It is zero if unscored.
type probe struct{ plain, flipped, shifted, halfTurned, quarterTurned probeScores }

func (l *prober) probe(v Invariance) (p probe) {
	if l.err != nil || len(l.val) == 0 {
		return p
	}
	job := Job{Network: arch.Baseline(l.input, len(l.data.Set.Classes), probeWidth), Seed: l.seed, Examples: l.data.Train}
	job.Recipe = Recipe{
		Optimizer: muon, Rate: muonRate(probeBatch), Schedule: Linear, Epochs: 1, Batch: probeBatch, Smoothing: 0.05,
		Flip: v.Flip, Turns: v.Turns, Reflect: true,
	}
	job.Recipe.Steps = min(probeImages/probeBatch, probeEpochs*job.stepsPerEpoch())
	if v.Shift {
		job.Recipe.Crop = 1
	}
	run, err := Start(l.ctx, l.dev, l.data, job, nil)
	if err != nil {
		l.err = err
		return p
	}
	var control Control
	if l.limit > 0 {
		control.Deadline, control.Reserve = time.Now().Add(l.limit), len(l.val)
	}
	l.err = run.Train(l.ctx, control)
	if float64(run.state.Steps) < leastTrained*float64(job.Recipe.Steps) {
		l.err = errors.Join(l.err, run.Close())
		return p
	}
	p = probe{
		plain: l.score(run, View{}), flipped: l.score(run, View{Flip: true}), shifted: l.score(run, View{DY: 1, DX: -1}),
		halfTurned:    l.score(run, View{Flip: true, Upend: true}),
		quarterTurned: l.score(run, View{Flip: true, Transpose: true}),
	}
	l.err = errors.Join(l.err, run.Close())
	return p
}

// probeScores are a network's results on the validation images.
type probeScores struct {
	loss float64
	// errors has 0 for each right answer. Wrong ones are weighted so that the mean is that of the classes' error rates.
	errors []float64
	chance float64 // that mean for any constant answer
}

func (l *prober) score(run *Run, view View) (m probeScores) {
	if l.err != nil {
		return m
	}
	var e Evaluation
	e, l.err = run.Evaluate(l.ctx, l.val, view)
	counts := map[int32]float64{}
	for _, a := range e.Answers {
		counts[a.Label]++
	}
	m = probeScores{loss: e.Loss, errors: make([]float64, len(e.Answers)), chance: 1 - 1/float64(len(counts))}
	for i, a := range e.Answers {
		if a.Predicted != a.Label {
			m.errors[i] = float64(len(e.Answers)) / float64(len(counts)) / counts[a.Label]
		}
	}
	return m
}

// estimate returns the mean of a sample, and its standard error.
func estimate(sample []float64) (mean, standardError float64) {
	mean, deviation := stat.PopMeanStdDev(sample, nil)
	return mean, deviation / math.Sqrt(float64(len(sample)))
}

// learnt reports whether the network does clearly better than guessing.
func (m probeScores) learnt() bool {
	errorRate, noise := estimate(m.errors)
	return errorRate+2*noise < m.chance
}

// drop returns by how much the error of m surely exceeds that of plain. It is a share of the plain error,
// or of the way left from there to chance if that is shorter, so that it tells of weak and of strong networks alike.
func (m probeScores) drop(plain probeScores) float64 {
	differences := slices.Clone(m.errors)
	for i := range differences {
		differences[i] -= plain.errors[i]
	}
	rise, noise := estimate(differences)
	errorRate, _ := estimate(plain.errors)
	return (rise - noise) / max(min(errorRate, plain.chance-errorRate), 1/float64(len(differences)))
}
