package search

import (
	"fmt"
	"os"
	"strings"

	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// This file gives the budget back the time of interrupted runs whose checkpoints are damaged or missing.

// savedNote names the note of whether a run counts on a checkpoint.
func savedNote(checkpoint string) string { return "saved " + checkpoint }

// A notingStore notes each run's checkpoint, so that one that goes missing can be told from one that was never saved.
type notingStore struct{ *study.Writer }

func (n notingStore) Put(name string, content []byte) error {
	err := n.Writer.Put(name, content)
	if err != nil || !strings.HasSuffix(name, pool.CheckpointFile("")) {
		return err
	}
	return n.SetNote(savedNote(name), true)
}

// refundLostRuns takes off the clock the time of unfinished runs that must start afresh.
// They were under way together, so the longest of them covers all.
func (s *search) refundLostRuns() error {
	longest := 0.0
	for _, t := range s.past.Trials {
		for _, r := range t.Runs {
			if r.Outcome != nil || t.Role == study.Baseline { // The budget does not pay for a control.
				continue
			}
			lost, err := s.writeOffIfLost(pool.CheckpointFile(jobName(t.ID, r.Rung)))
			if err != nil {
				return err
			}
			if lost {
				longest = max(longest, r.Earlier+r.Ended-r.Started)
			}
		}
	}
	if longest == 0 {
		return nil
	}
	s.Log(fmt.Sprintf("the %v of training that was lost is not counted", duration(longest)))
	return s.w.Refund(longest)
}

// writeOffIfLost reports, once, that a checkpoint was saved and is no longer whole.
func (s *search) writeOffIfLost(checkpoint string) (lost bool, err error) {
	damage := s.checkFile(checkpoint)
	if damage == nil {
		return false, nil
	}
	saved := !os.IsNotExist(damage) // unless a note knows better
	if _, err := s.w.Note(savedNote(checkpoint), &saved); err != nil || !saved {
		return false, err
	}
	s.Log(describeDamage(checkpoint, damage) + ", so its run starts again")
	return true, s.w.SetNote(savedNote(checkpoint), false)
}
