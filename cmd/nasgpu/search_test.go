//go:build unix

package main

import (
	"bufio"
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nasgpu/nasgpu/search/study"
)

var kills = flag.Int("kills", 6, "how many times TestSearchOutlivesKills kills a search")

func tinySearch(method, dir string) []string {
	args := []string{"nasgpu", "search", method, "--out", dir, "--device", "cpu"}
	args = append(args, "--size", "10", "--images", "1000", "--epochs", "1", "--final-epochs", "3")
	if method == "dna" {
		return append(args, "--candidates", "6", "--width", "0.1")
	}
	return append(args, "--generations", "3", "--population", "3")
}

// A child is the program running in a process of its own.
type child struct {
	*exec.Cmd
	lines *bufio.Scanner
	notes strings.Builder
}

func startChild(t *testing.T, args ...string) *child {
	t.Helper()
	c := &child{Cmd: exec.CommandContext(t.Context(), args[0], args[1:]...)}
	c.Env = append(os.Environ(), "HOME="+os.DevNull, "TMPDIR="+os.DevNull) // nothing can be written there, even by root
	stderr, err := c.StderrPipe()
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	c.lines = bufio.NewScanner(stderr)
	return c
}

// until reads standard error up to a line with cue in it, and reports whether there was one.
func (c *child) until(cue string) bool {
	for c.lines.Scan() {
		if c.notes.WriteString(c.lines.Text() + "\n"); strings.Contains(c.lines.Text(), cue) {
			return true
		}
	}
	return false
}

func (c *child) status() int {
	c.until("\n")
	_ = c.Wait()
	return c.ProcessState.ExitCode()
}

func (c *child) expect(t *testing.T, status int, note string) {
	t.Helper()
	if got := c.status(); got != status || !strings.Contains(c.notes.String(), note) {
		t.Fatalf("want status %d and %q, got %d and:\n%s", status, note, got, &c.notes)
	}
}

func readStudy(t *testing.T, dir string) *study.Study {
	t.Helper()
	s, err := study.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// A course is all that an interruption must not change.
type course struct {
	trials      []study.Trial
	generations []study.Generation
	result      *study.Result
	model       []byte
}

func courseOf(t *testing.T, dir string) course {
	t.Helper()
	s := readStudy(t, dir)
	model, err := os.ReadFile(filepath.Join(dir, study.ModelFile))
	if err != nil {
		t.Fatal(err)
	}
	for i := range s.Trials {
		trial := &s.Trials[i]
		trial.Seconds, trial.Runs = 0, nil
		for j := range trial.Curve {
			trial.Curve[j].Time = 0
		}
	}
	return course{s.Trials, s.Generations, s.Result, model}
}

func (want course) check(t *testing.T, dir string) {
	t.Helper()
	if got := courseOf(t, dir); !reflect.DeepEqual(got, want) {
		t.Fatalf("the models are equal: %v; the trials are\n%+v\nnot\n%+v",
			bytes.Equal(got.model, want.model), got.trials, want.trials)
	}
}

func unbroken(t *testing.T, method string) (course, time.Duration) {
	t.Helper()
	dir, start := t.TempDir(), time.Now()
	startChild(t, tinySearch(method, dir)...).expect(t, 0, "")
	return courseOf(t, dir), time.Since(start)
}

// finishedRuns lists runs with their times, which would differ if they were run again.
func finishedRuns(dir string) (runs []study.Outcome) {
	s, err := study.Read(dir)
	if err != nil {
		return nil
	}
	for _, t := range s.Trials {
		for _, r := range t.Runs {
			if r.Outcome != nil {
				runs = append(runs, study.Outcome{Seconds: r.Outcome.Seconds, Setup: r.Ended})
			}
		}
	}
	return runs
}

func TestSearchOutlivesKills(t *testing.T) {
	for _, method := range []string{"dna", "pbil"} {
		want, took := unbroken(t, method)
		rng := rand.New(rand.NewPCG(1, 2))
		for killed := 0; killed < *kills/2; {
			dir := t.TempDir()
			var kept []study.Outcome
			for status := -1; status != 0; {
				c := startChild(t, tinySearch(method, dir)...)
				if c.until("using cpu"); killed < *kills/2 {
					defer time.AfterFunc(time.Duration(rng.Int64N(int64(took/2))), func() { _ = c.Process.Kill() }).Stop()
				}
				if status = c.status(); status > 0 {
					t.Fatalf("status %d:\n%s", status, &c.notes)
				} else if status < 0 {
					killed++
				}
				now := finishedRuns(dir)
				if anyLost(kept, now) {
					t.Fatalf("a finished run was lost: %v became %v", kept, now)
				}
				kept = now
			}
			want.check(t, dir)
		}
	}
}

func TestSearchOutlivesMishaps(t *testing.T) {
	want, _ := unbroken(t, "dna")
	t.Run("signals and a second writer", func(t *testing.T) {
		dir := t.TempDir()
		c := startChild(t, tinySearch("dna", dir)...)
		c.until("candidate ")
		_ = c.Process.Signal(syscall.SIGSTOP)
		startChild(t, tinySearch("dna", dir)...).expect(t, 1, "another search is running")
		_ = c.Process.Signal(syscall.SIGTERM)
		_ = c.Process.Signal(syscall.SIGCONT)
		c.expect(t, 143, "nasgpu resume "+dir)

		c = startChild(t, "nasgpu", "resume", dir, "--device", "cpu")
		c.until("candidate ")
		_ = c.Process.Signal(syscall.SIGINT)
		c.expect(t, 130, "study saved")
		running := func(t study.Trial) bool { return t.State == study.Running }
		if s := readStudy(t, dir); s.Live || slices.ContainsFunc(s.Trials, running) {
			t.Errorf("a stopped study has running trials: %+v", s)
		}
		startChild(t, "nasgpu", "resume", dir, "--device", "cpu").expect(t, 0, "going on")
		want.check(t, dir)
	})
	t.Run("bad checkpoints", func(t *testing.T) {
		dir := t.TempDir()
		c := startChild(t, tinySearch("dna", dir)...)
		c.until("candidate ")
		c.until("candidate ")
		_ = c.Process.Signal(syscall.SIGTERM)
		c.expect(t, 143, "study saved")
		paths, _ := filepath.Glob(filepath.Join(dir, "checkpoints", "*"))
		for _, path := range paths {
			zeroTheMiddle(t, path)
		}
		startChild(t, "nasgpu", "resume", dir, "--device", "cpu").expect(t, 0, "is damaged, and is being made again")
		want.check(t, dir)
	})
	t.Run("full disk", func(t *testing.T) {
		dir := t.TempDir()
		startChild(t, withFileLimit(4, tinySearch("dna", dir)...)...).expect(t, 1, "nothing was saved")
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("a study that never began has left %v", left)
		}
		for _, blocks := range []int{64, 200} {
			startChild(t, withFileLimit(blocks, tinySearch("dna", dir)...)...).expect(t, 1, "cannot write the study")
		}
		if len(finishedRuns(dir)) == 0 {
			t.Error("the disk filled before any trial ended")
		}
		startChild(t, tinySearch("dna", dir)...).expect(t, 0, "going on")
		want.check(t, dir)
	})
}

// anyLost reports whether one of the earlier outcomes is not among the present ones.
func anyLost(earlier, present []study.Outcome) bool {
	return slices.ContainsFunc(earlier, func(o study.Outcome) bool {
		return !slices.ContainsFunc(present, func(other study.Outcome) bool { return reflect.DeepEqual(o, other) })
	})
}

// withFileLimit returns a command whose files cannot grow past so many blocks of 512 bytes.
func withFileLimit(blocks int, command ...string) []string {
	return append([]string{"sh", "-c", `ulimit -f "$0" && exec "$@"`, strconv.Itoa(blocks)}, command...)
}
