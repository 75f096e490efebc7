package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/nasgpu/nasgpu/internal/container"
	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search/study"
)

// checkStudyModel returns an error, with a remedy, unless a finished study's model is there and whole.
func checkStudyModel(s *study.Study) error {
	path := filepath.Join(s.Dir, study.ModelFile)
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s has been moved or deleted; %s", path, lostModelRemedy(s))
	case err != nil:
		return err
	case container.Verify(content) != nil:
		return fmt.Errorf("%s is damaged; %s", path, lostModelRemedy(s))
	}
	return nil
}

// lostModelRemedy says how a finished study gets a model again. Only one with a budget has kept its final weights.
func lostModelRemedy(s *study.Study) string {
	if s.Budget == 0 {
		return "restore it, or repeat the search in another folder: " + s.Command
	}
	longer := time.Duration(math.Ceil(1.1*max(s.Budget, s.Seconds))) * time.Second
	return fmt.Sprintf("restore it, or train on from its weights with: nasgpu resume %s --budget %v",
		phrase.ShellWord(s.Dir), longer)
}

// explainMissingModel adds to the error of a study's folder without a model why it has none, and what to do.
func explainMissingModel(err error) error {
	dir := folderWithoutModel(err)
	if dir == "" {
		return err
	}
	s, unread := study.Read(dir)
	switch {
	case errors.Is(unread, study.ErrNotFound):
		return fmt.Errorf("%w; name a model file, or the folder of a finished search", err)
	case unread != nil:
		return fmt.Errorf("%w, and %w", err, unread)
	case s.Live:
		return fmt.Errorf("%w; its search is still running, so wait for it", err)
	case s.Result == nil:
		return fmt.Errorf("%w; its search was stopped, so finish it with: nasgpu resume %s",
			err, phrase.ShellWord(s.Dir))
	}
	return fmt.Errorf("%w; its search has finished, so the model was moved or deleted; %s", err, lostModelRemedy(s))
}

// folderWithoutModel returns the folder in which err says that no model was found, or "".
func folderWithoutModel(err error) string {
	if missing, ok := errors.AsType[container.NoModelError](err); ok {
		return missing.Dir
	}
	failure, ok := errors.AsType[*fs.PathError](err)
	if ok && errors.Is(failure, fs.ErrNotExist) && filepath.Base(failure.Path) == study.ModelFile {
		return filepath.Dir(failure.Path)
	}
	return ""
}
