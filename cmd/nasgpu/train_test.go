//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/renameio/v2"
)

// trainUntil runs train into out, calls then once standard error has a
// line with cue in it, and returns the exit status and all of standard error.
func trainUntil(t *testing.T, out, cue string, then func(*os.Process), flags ...string) (int, string) {
	t.Helper()
	args := []string{"train", "--device", "cpu", "--arch", "baseline", "--width", "0.1", "--size", "8", "--epochs", "5", "--out", out}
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
	expect(143, "repeat the command with --out "+broken, broken, "epoch 1:", func(p *os.Process) { _ = p.Signal(syscall.SIGTERM) })
	expect(1, "other settings or data", broken, "", nil, "--seed", "2")
	expect(-1, "going on from", broken, "going on from", func(p *os.Process) {
		defer p.Kill() //nolint:errcheck // the status shows it
		_ = p.Signal(syscall.SIGSTOP)
		expect(1, "another process is training", broken, "", nil)
	})
	if _, err := renameio.NewPendingFile(broken+".checkpoint", renameio.WithTempDir(dir)); err != nil { // as if killed while saving
		t.Fatal(err)
	}
	expect(0, "going on from", broken, "", nil)

	want, _ := os.ReadFile(whole)
	got, _ := os.ReadFile(broken)
	if files, _ := os.ReadDir(dir); len(got) == 0 || !bytes.Equal(got, want) || len(files) != 2 {
		t.Errorf("the models differ, or more is left than they: %v", files)
	}
}

func TestEvalReproducesTheReportedScore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	result := func(args ...string) (fields map[string]any) {
		out, err := exec.CommandContext(t.Context(), "nasgpu", append(args, "--json", "--device", "cpu", "--data", "mnist-sample")...).Output()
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
