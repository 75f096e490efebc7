package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// Limits on a message, far above what a worker sends.
const (
	longestName = 200
	longestText = 2000 // in characters; a worker cuts its errors to this
	mostDevices = 1024
	mostSlots   = 1024
	mostPoints  = 1000
	headerBytes = 32 << 20 // of a file, beside its tensors
)

func isName(text string) bool {
	return len(text) <= longestName && !strings.ContainsFunc(text, unicode.IsControl)
}

func clip(text string) string { return fmt.Sprintf("%.*s", longestText, text) }

// plausible allows a loss a little below zero, as rounding can leave it.
func plausible(s *study.Score) bool {
	return s == nil || s.Accuracy >= 0 && s.Accuracy <= 1 && s.Loss > -0.01
}

func negative(loss float32) bool { return loss < -0.01 }

// check finds what is wrong with a message whatever job it is about. JSON has seen to it that numbers are finite.
func (m message) check() error {
	badDevice := func(d study.Device) bool {
		return d.Name == "" || !isName(d.Name) || !isName(d.Hardware) || !isName(d.Precision) || d.Slots < 1 || d.Slots > mostSlots
	}
	badPoint := func(p study.Point) bool {
		return p.Epoch <= 0 || p.Epoch > math.MaxInt32 || !plausible(&p.Train) || !plausible(p.Val)
	}
	switch {
	case !slices.Contains([]kind{kindHello, kindData, kindClaim, kindRenew, kindFind, kindFetch, kindStore, kindEnd}, m.Kind):
		return fmt.Errorf("there is no request %.20q", m.Kind)
	case m.Worker == "" || !isName(m.Worker) || !isName(m.Device) || !isName(m.Attempt) || clip(m.Lost) != m.Lost || clip(m.Trouble) != m.Trouble:
		return errors.New("a name is missing, too long or unprintable")
	case len(m.Devices) > mostDevices || slices.ContainsFunc(m.Devices, badDevice):
		return errors.New("its list of devices is not valid")
	case m.Progress < 0 || m.Progress > 1 || len(m.Points) > mostPoints || slices.ContainsFunc(m.Points, badPoint):
		return errors.New("its learning curve is out of range")
	}
	return nil
}

func (t *task) checkOutcome(o study.Outcome) error {
	switch {
	case !o.State.Failure() && o.State != study.Done && o.State != study.Stopped:
		return fmt.Errorf("a job cannot end as %.20q", o.State)
	case !plausible(o.Val) || min(o.Epochs, float64(o.Images), o.Seconds, o.Setup, o.Speed) < 0 ||
		max(o.Epochs, o.Seconds, o.Setup) > math.MaxInt32 || clip(o.Error) != o.Error:
		return errors.New("its outcome is out of range")
	case o.State.Failure() && o.Val != nil:
		return errors.New("a job that failed has a score")
	case o.State.Failure():
	case t.Look != (o.Invariance != nil) || t.Look && !slices.Contains([]int{0, 2, 4}, o.Invariance.Turns):
		return errors.New("its invariance is missing, out of range or was not asked for")
	case len(o.Blocks) > study.Blocks || (len(o.Blocks) > 0) != (t.Folds > 0) ||
		slices.ContainsFunc(o.Blocks, negative):
		return errors.New("its calibrated losses are missing, out of range or were not asked for")
	case (o.Val != nil) != ((t.Val > 0 || t.Folds > 0) && !t.Test):
		return errors.New("its validation score is missing or was not asked for")
	case t.Test && !t.lease.stored[pool.TestFile(t.Name)], t.Keep && !t.Test && !t.lease.stored[pool.ModelFile(t.Name)]:
		return errors.New("the job ended without the file that it must leave")
	}
	return nil
}

// expect returns the most bytes that a file of the job may have, or 0 if it writes none of that name, and a check of them.
func (t *task) expect(name string, set *data.Set) (largest int64, check func([]byte) error) {
	if t.Look || t.Gauge {
		return 0, nil
	}
	if t.Test {
		if name == pool.TestFile(t.Name) {
			largest = 1000 + 200*int64(set.Test.Len())
		}
		return largest, func(content []byte) error { return checkEvaluation(content, set) }
	}
	nodes, _ := t.Network.Resolve() // A job whose network is wrong writes nothing.
	var bytes int64
	for _, tensor := range nodes.Tensors() {
		bytes += 4 * int64(tensor.Len())
	}
	switch {
	case name == pool.CheckpointFile(t.Name): // Weights and two moments. Whoever goes on from it checks that it is this job's.
		return 3*bytes + headerBytes, func(content []byte) error {
			_, err := train.WeightsOf(content)
			return err
		}
	case name == pool.ModelFile(t.Name) && t.Keep:
		return bytes + headerBytes, func(content []byte) error { return t.checkModel(content, set) }
	}
	return 0, nil
}

func (t *task) checkModel(content []byte, set *data.Set) error {
	m, err := model.Decode(content)
	if err != nil {
		return err
	}
	got, _ := json.Marshal(m.Network)
	want, _ := json.Marshal(t.Network)
	origin := cmp.Or(set.At(data.Shape(t.Network.Input)), set).Origin
	if !slices.Equal(got, want) || !m.Origin.Equal(origin) || !slices.Equal(m.Labels, set.Classes) {
		return errors.New("it is of another network or data set")
	}
	return nil
}

func checkEvaluation(content []byte, set *data.Set) error {
	var e train.Evaluation
	if err := json.Unmarshal(content, &e); err != nil {
		return err
	}
	if e.Classes != len(set.Classes) || len(e.Answers) != set.Test.Len() {
		return errors.New("it is not of the test split")
	}
	correct := 0.0
	for i, a := range e.Answers {
		if a.Label != set.Test.Labels[i] || a.Predicted < 0 || int(a.Predicted) >= e.Classes || a.Probability < 0 || a.Probability > 1 {
			return fmt.Errorf("its answer for image %d is not possible", i)
		}
		if a.Predicted == a.Label {
			correct++
		}
	}
	if !plausible(&study.Score{Loss: e.Loss}) || math.Abs(e.Accuracy-correct/float64(len(e.Answers))) > 1e-9 {
		return errors.New("its score does not follow from its answers")
	}
	return nil
}
