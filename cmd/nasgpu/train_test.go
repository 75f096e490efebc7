//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/nasgpu/nasgpu/engine/model"
)

// trainUntil runs train into out, calls then once standard error has a
// line with cue in it, and returns the exit status and all of standard error.
func trainUntil(t *testing.T, out, cue string, then func(*os.Process), flags ...string) (int, string) {
	t.Helper()
	args := []string{"train", "--device", "cpu", "--out", out}
	args = append(args, "--arch", "baseline", "--width", "0.1", "--size", "8", "--epochs", "5")
	cmd := exec.CommandContext(t.Context(), "nasgpu", append(args, flags...)...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var notes strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if notes.WriteString(lines.Text() + "\n"); then != nil && strings.Contains(lines.Text(), cue) {
			then(cmd.Process)
			then = nil
		}
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), notes.String()
}

func TestTrainResumesToTheUnbrokenModel(t *testing.T) {
	dir := t.TempDir()
	whole, broken := filepath.Join(dir, "whole"), filepath.Join(dir, "broken")
	expect := func(status int, note, out, cue string, then func(*os.Process), flags ...string) {
		t.Helper()
		if got, notes := trainUntil(t, out, cue, then, flags...); got != status || !strings.Contains(notes, note) {
			t.Fatalf("status %d, want %d with %q in:\n%s", got, status, note, notes)
		}
	}
	expect(0, "epoch 1:", whole, "", nil)
	stop := func(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }
	expect(143, "repeat the command with --out "+broken, broken, "epoch 1:", stop)
	expect(1, "other settings or data", broken, "", nil, "--seed", "2")
	expect(-1, "going on from", broken, "going on from", func(p *os.Process) {
		defer p.Kill() //nolint:errcheck // the status shows it
		_ = p.Signal(syscall.SIGSTOP)
		expect(1, "another process is training", broken, "", nil)
	})
	// as if killed while saving
	if _, err := renameio.NewPendingFile(broken+".checkpoint", renameio.WithTempDir(dir)); err != nil {
		t.Fatal(err)
	}
	expect(0, "going on from", broken, "", nil)

	damaged := filepath.Join(dir, "damaged")
	allowHangUps()
	expect(129, "saved", damaged, "epoch 1:", func(p *os.Process) { _ = p.Signal(syscall.SIGHUP) })
	zeroTheMiddle(t, damaged+".checkpoint")
	expect(0, "is damaged, so training starts over", damaged, "", nil)

	want, _ := os.ReadFile(whole)
	for _, path := range []string{broken, damaged} {
		got, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); len(got) == 0 || !bytes.Equal(got, want) || len(files) != 3 {
			t.Errorf("%s differs, or more is left than the models: %v", path, files)
		}
	}
}

func zeroTheMiddle(t *testing.T, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	clear(content[len(content)/2 : len(content)*3/4])
	if err := errors.Join(err, os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
}

// The checkpoint is never made again. The first release wrote it after one epoch of this same command.
func TestAVersion1CheckpointGoesOn(t *testing.T) {
	out := filepath.Join(t.TempDir(), "model")
	checkpoint, err := os.ReadFile("testdata/stored/version1/train.checkpoint")
	if err := errors.Join(err, os.WriteFile(out+".checkpoint", checkpoint, 0o600)); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--width", "0.01", "--epochs", "12", "--flip"}
	stop := func(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }
	if status, notes := trainUntil(t, out, "going on from", stop, flags...); status != 143 {
		t.Fatalf("status %d:\n%s", status, notes)
	}
	status, notes := trainUntil(t, out, "", nil, flags...) // from the checkpoint that this version wrote
	m, err := model.Load(out)
	if err != nil || status != 0 || !strings.Contains(notes, "going on from") || m.Network.Genome != "residual" {
		t.Fatalf("status %d, %v:\n%s", status, err, notes)
	}
}

func TestABudgetedRunKeepsItsChoicesOnResuming(t *testing.T) {
	out := filepath.Join(t.TempDir(), "model")
	choices := regexp.MustCompile(`for this budget: .*`)
	stop := func(p *os.Process) { _ = p.Signal(syscall.SIGTERM) }
	status, first := trainUntil(t, out, "epoch 1:", stop, "--budget", "10m", "--epochs", "50")
	if status != 143 {
		t.Fatalf("status %d:\n%s", status, first)
	}
	status, second := trainUntil(t, out, "", nil, "--budget", "5m", "--epochs", "3")
	if status != 0 || !strings.Contains(second, "going on from") ||
		!strings.Contains(first, choices.FindString(second)+"\n") || !choices.MatchString(second) {
		t.Errorf("status %d after:\n%s\nand:\n%s", status, first, second)
	}
}

func TestEvalReproducesTheReportedScore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	result := func(args ...string) (fields map[string]any) {
		args = append(args, "--json", "--device", "cpu", "--data", "mnist-sample")
		out, err := exec.CommandContext(t.Context(), "nasgpu", args...).Output()
		if err := errors.Join(err, json.Unmarshal(out, &fields)); err != nil {
			t.Fatal(err)
		}
		return fields
	}
	trained := result("train", "--arch", "baseline", "--width", "0.1", "--size", "8", "--epochs", "1", "--out", path)
	if scored := result("eval", path); scored["accuracy"] == nil || scored["accuracy"] != trained["test_accuracy"] {
		t.Errorf("train printed %v, and eval %v", trained, scored)
	}
}

// allowHangUps lets children get SIGHUP even if the tests run under nohup: they inherit no handler.
func allowHangUps() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}
