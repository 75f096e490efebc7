package cluster

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/study"
)

func TestFaultyWorkerIsRefused(t *testing.T) {
	t.Parallel()
	score := &study.Score{Accuracy: 0.5, Loss: 1}
	good := study.Outcome{State: study.Done, Val: score}
	ending := func(o study.Outcome) func(trial) (study.Outcome, error) {
		return func(job trial) (study.Outcome, error) {
			return o, job.putModel()
		}
	}
	writing := func(name string, content func(trial) []byte) func(trial) (study.Outcome, error) {
		return func(job trial) (study.Outcome, error) { return good, job.Put(name, content(job)) }
	}
	for want, fault := range map[string]func(trial) (study.Outcome, error){
		"cannot end as":    ending(study.Outcome{State: study.Running, Val: score}),
		"out of range":     ending(study.Outcome{State: study.Done, Val: &study.Score{Accuracy: 97}}),
		"score is missing": ending(study.Outcome{State: study.Done}),
		"without the file": func(trial) (study.Outcome, error) { return good, nil },
		"does not write":   writing("1.model", func(job trial) []byte { return zeroModel(job.Network, job.data) }),
		"truncated":        writing("0.checkpoint", func(trial) []byte { return checkpoint(100)[:300] }),
		"another network": writing("0.model", func(job trial) []byte {
			return zeroModel(arch.Baseline(job.Network.Input, 2, 0.3), job.data)
		}),
		"does not read": func(job trial) (study.Outcome, error) {
			_, err := job.Get("../study.db")
			return good, err
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, Options{Lease: time.Minute})
			all := jobs(1)
			all[0].Keep, all[0].Val = true, 10
			wait := r.start(t.Context(), all)
			refused, _ := r.startWorker(WorkerOptions{execute: fakeExecute(fault)})
			wantError(t, refused(), want)
			for _, name := range []string{"1.model", "0.checkpoint"} {
				if _, err := r.store.Get(name); err == nil {
					t.Errorf("%s was stored", name)
				}
			}
			r.startWorker(WorkerOptions{execute: fakeExecute(ending(good))})
			must(t, wait())
			if *r.ends["0"].Outcome.Val != *score {
				t.Errorf("the outcome is %+v", r.ends["0"].Outcome)
			}
		})
	}
}

func TestOtherVersionIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Version: "1.2.0"})
	refused, _ := r.startWorker(WorkerOptions{Version: "1.1.0"})
	wantError(t, refused(), "this is nasgpu 1.1.0 (protocol 4), but the search runs nasgpu 1.2.0 (protocol 4)")
	if r.logs.count(`refused a worker that runs "nasgpu 1.1.0`) != 1 {
		t.Error("the coordinator did not say so")
	}
}

func TestMessageLimits(t *testing.T) {
	for name, change := range map[string]func(*message){
		"":           func(*message) {},
		"kind":       func(m *message) { m.Kind = "dance" },
		"name":       func(m *message) { m.Worker = "a\nb" },
		"text":       func(m *message) { m.Lost = strings.Repeat("x", maxTextLength+1) },
		"slots":      func(m *message) { m.Devices[0].Slots = 0 },
		"offset":     func(m *message) { m.Offset = -1 },
		"no length":  func(m *message) { m.Length = 0 },
		"long read":  func(m *message) { m.Length = 7 },
		"long write": func(m *message) { m.Kind, m.Part = kindWrite, make([]byte, 7) },
		"progress":   func(m *message) { m.Progress = 1.5 },
		"point":      func(m *message) { m.Points[0].Train.Loss = -1 },
	} {
		m := message{
			Kind: kindRead, Worker: "w", Devices: []study.Device{{Name: "cpu", Slots: 1}}, Points: []study.Point{{Epoch: 1}},
			File: file{Size: 10}, Offset: 4, Length: 6,
		}
		change(&m)
		if (m.check() == nil) != (name == "") {
			t.Errorf("%q: got %v", name, m.check())
		}
	}
}

func TestEvaluationIsChecked(t *testing.T) {
	set := noise(t, 100)
	for name, change := range map[string]func(*train.Evaluation){
		"":         func(*train.Evaluation) {},
		"short":    func(e *train.Evaluation) { e.Answers = e.Answers[1:] },
		"classes":  func(e *train.Evaluation) { e.Classes = 1 << 30 },
		"class":    func(e *train.Evaluation) { e.Answers[0].Predicted = 2 },
		"accuracy": func(e *train.Evaluation) { e.Answers[0].Predicted ^= 1 },
		"label":    func(e *train.Evaluation) { e.Answers[0].Predicted ^= 1; e.Answers[0].Label ^= 1 },
	} {
		e := train.Evaluation{Classes: 2, Accuracy: 1}
		for _, label := range set.Test.Labels {
			e.Answers = append(e.Answers, train.Answer{Label: label, Predicted: label, Probability: 0.9})
		}
		change(&e)
		content, _ := json.Marshal(e)
		if err := checkEvaluation(content, set); (err == nil) != (name == "") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
