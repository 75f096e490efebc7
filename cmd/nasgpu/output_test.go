package main

import (
	"os"
	"testing"
)

func TestRunsStartedTogetherGetTheirOwnFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for range 3 {
		if _, err := newRunDir("dna"); err != nil {
			t.Fatal(err)
		}
	}
	if dirs, err := os.ReadDir("runs"); err != nil || len(dirs) != 3 {
		t.Errorf("got %v, %v", dirs, err)
	}
}
