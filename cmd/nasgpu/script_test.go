package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	os.Exit(testscript.RunMain(m, map[string]func() int{"nasgpu": run}))
}

// TestScripts runs the program as users do, once for each file in testdata/script.
func TestScripts(t *testing.T) {
	scripts, err := filepath.Abs("../../scripts")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": scriptStatus, "json": scriptJSON},
		Setup: func(e *testscript.Env) error {
			e.Setenv("HOME", e.WorkDir)
			e.Setenv("NASGPU_DEVICE", "cpu")
			e.Setenv("PYTHON", os.Getenv("NASGPU_TEST_PYTHON"))
			e.Setenv("SCRIPTS", scripts)
			e.Setenv("TESTDATA", filepath.Join(scripts, "../cmd/nasgpu/testdata"))
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "python" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Getenv("NASGPU_TEST_PYTHON") != "", nil
		},
	})
}

// scriptStatus is "status N PROGRAM ARG...": the program must exit with status N.
func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// scriptJSON is "json PATH [==|<|> VALUE]": the last standard output must be JSON with
// such a value at a path like best.params or results.0.arch. An array has a "length".
func scriptJSON(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	decoder.UseNumber()
	ts.Check(decoder.Decode(&value))
	for key := range strings.SplitSeq(args[0], ".") {
		object, _ := value.(map[string]any)
		array, isArray := value.([]any)
		if i, err := strconv.Atoi(key); err == nil && i < len(array) {
			value = array[i]
		} else if isArray && key == "length" {
			value = len(array)
		} else if value = object[key]; value == nil {
			ts.Fatalf("no %s in %s", key, args[0])
		}
	}
	if len(args) == 1 {
		return
	}
	text := fmt.Sprint(value)
	got, gotErr := strconv.ParseFloat(text, 64)
	want, wantErr := strconv.ParseFloat(args[2], 64)
	numbers := gotErr == nil && wantErr == nil
	if !map[string]bool{"==": text == args[2], "<": numbers && got < want, ">": numbers && got > want}[args[1]] {
		ts.Fatalf("%s is %s, want %s %s", args[0], text, args[1], args[2])
	}
}
