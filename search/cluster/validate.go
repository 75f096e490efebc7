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
	maxNameBytes   = 200
	maxTextLength  = 2000 // in characters; a worker truncates its errors to this
	maxDevices     = 1024
	maxSlots       = 1024
	maxPoints      = 1000
	maxHeaderBytes = 32 << 20 // of a file, beside its tensors

	minLoss = -0.01 // as rounding can leave it
)

var workerKinds = []kind{
	kindHello, kindData, kindClaim, kindRenew, kindStat, kindRead, kindWrite, kindCommit, kindEnd,
}

func all[T any](values []T, valid func(T) bool) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return !valid(v) })
}

func truncate(text string) string { return fmt.Sprintf("%.*s", maxTextLength, text) }

func validText(text string) bool { return truncate(text) == text }

func validName(text string) bool {
	return len(text) <= maxNameBytes && !strings.ContainsFunc(text, unicode.IsControl)
}

func validLoss(loss float32) bool { return loss >= minLoss }

func validScore(s *study.Score) bool {
	return s == nil || s.Accuracy >= 0 && s.Accuracy <= 1 && s.Loss > minLoss
}

func validDevice(d study.Device) bool {
	names := []string{d.Name, d.Hardware, d.Precision}
	return d.Name != "" && all(names, validName) && d.Slots >= 1 && d.Slots <= maxSlots
}

func validPoint(p study.Point) bool {
	return p.Epoch > 0 && p.Epoch <= math.MaxInt32 && validScore(&p.Train) && validScore(p.Val)
}

// validPart reports whether the part that a message reads or writes lies within its file.
func (m message) validPart() bool {
	length := m.Length
	switch m.Kind {
	case kindData, kindRead:
	case kindWrite:
		length = int64(len(m.Part))
	default:
		return true
	}
	return m.Offset >= 0 && m.Offset < m.File.Size && length > 0 && length <= m.File.Size-m.Offset
}

// check finds what is wrong with a message whatever job it is about. JSON has seen to it that numbers are finite.
func (m message) check() error {
	names, texts := []string{m.Worker, m.Device, m.Attempt}, []string{m.Lost, m.TransferError}
	switch {
	case !slices.Contains(workerKinds, m.Kind):
		return fmt.Errorf("there is no request %.20q", m.Kind)
	case m.Worker == "" || !all(names, validName) || !all(texts, validText):
		return errors.New("a name is missing, too long or unprintable")
	case len(m.Devices) > maxDevices || !all(m.Devices, validDevice):
		return errors.New("its list of devices is not valid")
	case m.Progress < 0 || m.Progress > 1 || len(m.Points) > maxPoints || !all(m.Points, validPoint):
		return errors.New("its learning curve is out of range")
	case !m.validPart():
		return errors.New("its part lies outside the file")
	}
	return nil
}

func (t *task) checkOutcome(o study.Outcome) error {
	smallest := min(o.Epochs, float64(o.Images), o.Seconds, o.Setup, o.Speed)
	largest := max(o.Epochs, o.Seconds, o.Setup)
	wantsBlocks := t.Folds > 0
	wantsScore := (t.Val > 0 || t.Folds > 0) && !t.Test
	lacksEvaluation := t.Test && !t.lease.stored[pool.TestFile(t.Name)]
	lacksModel := t.Keep && !t.Test && !t.lease.stored[pool.ModelFile(t.Name)]
	switch {
	case !o.State.Failure() && o.State != study.Done && o.State != study.Stopped:
		return fmt.Errorf("a job cannot end as %.20q", o.State)
	case !validScore(o.Val) || smallest < 0 || largest > math.MaxInt32 || !validText(o.Error):
		return errors.New("its outcome is out of range")
	case o.State.Failure() && o.Val != nil:
		return errors.New("a job that failed has a score")
	case o.State.Failure():
	case t.Look != (o.Invariance != nil) || t.Look && !slices.Contains([]int{0, 2, 4}, o.Invariance.Turns):
		return errors.New("its invariance is missing, out of range or was not asked for")
	case wantsBlocks != (len(o.Blocks) > 0) || len(o.Blocks) > study.Blocks || !all(o.Blocks, validLoss):
		return errors.New("its calibrated losses are missing, out of range or were not asked for")
	case wantsScore != (o.Val != nil):
		return errors.New("its validation score is missing or was not asked for")
	case lacksEvaluation || lacksModel:
		return errors.New("the job ended without the file that it must leave")
	}
	return nil
}

// expect fails unless the job writes a file of this name and size. It returns a check of the content.
func (t *task) expect(f file, set *data.Set) (check func([]byte) error, err error) {
	var maxSize int64
	switch {
	case t.Look || t.Gauge:
	case t.Test:
		if f.Name == pool.TestFile(t.Name) {
			maxSize = 1000 + 200*int64(set.Test.Len())
		}
		check = func(content []byte) error { return checkEvaluation(content, set) }
	case f.Name == pool.CheckpointFile(t.Name):
		maxSize = 3*t.weightBytes() + maxHeaderBytes // the weights and two moments
		check = checkCheckpoint
	case f.Name == pool.ModelFile(t.Name) && t.Keep:
		maxSize = t.weightBytes() + maxHeaderBytes
		check = func(content []byte) error { return t.checkModel(content, set) }
	}
	if f.Size <= 0 || f.Size > maxSize {
		return nil, fmt.Errorf("job %s does not write %q of %d bytes", t.Name, f.Name, f.Size)
	}
	return check, nil
}

func (t *task) weightBytes() (bytes int64) {
	nodes, _ := t.Network.Resolve() // A job whose network is wrong writes nothing.
	for _, tensor := range nodes.Tensors() {
		bytes += 4 * int64(tensor.Len())
	}
	return bytes
}

// checkCheckpoint checks only the format. Whoever goes on from a checkpoint checks that it is the job's.
func checkCheckpoint(content []byte) error {
	_, err := train.WeightsOf(content)
	return err
}

func (t *task) checkModel(content []byte, set *data.Set) error {
	m, err := model.Decode(content)
	if err != nil {
		return err
	}
	got, _ := json.Marshal(m.Network)
	want, _ := json.Marshal(t.Network)
	origin := cmp.Or(set.At(t.Network.Input), set).Origin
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
		isClass := a.Predicted >= 0 && int(a.Predicted) < e.Classes
		if a.Label != set.Test.Labels[i] || !isClass || a.Probability < 0 || a.Probability > 1 {
			return fmt.Errorf("its answer for image %d is not possible", i)
		}
		if a.Predicted == a.Label {
			correct++
		}
	}
	if !validScore(&study.Score{Loss: e.Loss}) || math.Abs(e.Accuracy-correct/float64(len(e.Answers))) > 1e-9 {
		return errors.New("its score does not follow from its answers")
	}
	return nil
}
