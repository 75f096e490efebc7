//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/study"
)

// The expected values are those that the writing version printed, or that Python reads from the files.

func copyStored(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata/stored", name))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// numberFrom runs a command on the CPU, and returns a field of its result.
func numberFrom(t *testing.T, field string, args ...string) float64 {
	t.Helper()
	var result map[string]any
	out, err := exec.CommandContext(t.Context(), "nasgpu", append(args, "--json", "--device", "cpu")...).Output()
	if err := errors.Join(err, json.Unmarshal(out, &result)); err != nil {
		t.Fatalf("%v: %v", args, err)
	}
	number, _ := result[field].(float64)
	return number
}

func TestStoredModelsScoreAsBefore(t *testing.T) {
	for _, c := range []struct {
		path, data string
		accuracy   float64
	}{
		{"../../engine/model/testdata/digits.safetensors", "mnist-sample", 0.967},
		{"../../pann/testdata/v1.safetensors", "iris", 28.0 / 30},
		{"../../pann/testdata/v4.safetensors", "iris", 28.0 / 30},
		{"testdata/stored/version3/finished/model.safetensors", "mnist-sample", 0.881},
		{"testdata/stored/version3/pann.safetensors", "iris", 28.0 / 30},
	} {
		if got := numberFrom(t, "accuracy", "eval", c.path, "--data", c.data); got != c.accuracy {
			t.Errorf("%s scores %v, not %v", c.path, got, c.accuracy)
		}
	}
}

func TestStoredCheckpointsKeepTheirWeights(t *testing.T) {
	for name, want := range map[string]struct {
		tensors int
		sum     float64
	}{"version1": {37, 112.643832}, "version3": {18, 42.458583}} {
		checkpoint, _ := os.ReadFile(filepath.Join("testdata/stored", name, "train.checkpoint"))
		weights, err := train.WeightsOf(checkpoint)
		sum := 0.0
		for _, tensor := range weights {
			for _, value := range tensor {
				sum += float64(value)
			}
		}
		if err != nil || len(weights) != want.tensors || !(math.Abs(sum-want.sum) < 1e-5) {
			t.Errorf("%s: %d tensors that sum to %v, %v", name, len(weights), sum, err)
		}
	}
}

func TestAVersion2CheckpointGoesOn(t *testing.T) {
	out := filepath.Join(copyStored(t, "version3"), "train")
	status, notes := trainUntil(t, out, "", nil, "--width", "0.01", "--epochs", "2")
	if status != 0 || !strings.Contains(notes, "going on from") || strings.Contains(notes, "epoch 1:") {
		t.Errorf("status %d:\n%s", status, notes)
	}
}

func TestStoredUnfinishedStudiesResumeToTheEnd(t *testing.T) {
	for name, accuracies := range map[string]map[int]float64{
		"version1": {2: 0.743, 4: 0.769, 5: 0.768},
		"version3": {2: 0.765, 4: 0.634, 5: 0.745},
	} {
		dir := copyStored(t, name+"/unfinished")
		before := readStudy(t, dir)
		if len(before.Trials) != 6 || before.Result != nil || before.Trial(3).State != study.Waiting {
			t.Errorf("%s reads as %+v", name, before)
		}
		if accuracy := numberFrom(t, "test_accuracy", "resume", dir); accuracy < 0.7 {
			t.Errorf("%s ends with a test accuracy of %v", name, accuracy)
		}
		after := readStudy(t, dir)
		if len(after.Trials) != 7 || after.Version != study.Version {
			t.Fatalf("%s ends with %d trials in version %d", name, len(after.Trials), after.Version)
		}
		for id, want := range accuracies {
			run := before.Trial(id).Runs[0]
			if run.Outcome.Val.Accuracy != want || !reflect.DeepEqual(after.Trial(id).Runs[0], run) {
				t.Errorf("%s: trial %d had %+v, and has %+v", name, id, run.Outcome, after.Trial(id).Runs[0].Outcome)
			}
		}
	}
}

func TestAStoredFinishedStudyPrintsItsResultAndGoesOn(t *testing.T) {
	dir := copyStored(t, "version3/finished")
	if loss := numberFrom(t, "test_loss", "resume", dir); loss != 0.40302947057348 {
		t.Errorf("its test loss is %v", loss)
	}

	extend := []string{"nasgpu", "resume", dir, "--device", "cpu", "--budget", "2.5s"}
	before := courseOf(t, dir)
	startChild(t, withFileLimit(4, extend...)...).expect(t, 1, "the study is unchanged")
	before.check(t, dir)

	startChild(t, extend...).expect(t, 0, "going on")
	if s := readStudy(t, dir); s.Result.Delivered != 4 || s.Result.Best != 2 || s.Result.Test.Accuracy < 0.8 {
		t.Errorf("the result has become %+v", s.Result)
	}
}
