package search

import (
	"fmt"

	"github.com/nasgpu/nasgpu/search/study"
)

// A trial is a candidate and how far it has come.
type trial struct {
	study.Trial           // the fields from ID to Detail, and the outcomes of Runs
	candidate   Candidate // with its width and size filled in
	key         key
	from        string // the job whose weights its next one starts from, if any
}

func (t *trial) last() study.Outcome {
	o, _ := t.Last()
	return o
}

func (t *trial) failed() bool { return t.last().State.Failure() }

func (t *trial) nextJob() string { return jobName(t.ID, len(t.Runs)) }

func jobName(trial, rung int) string { return fmt.Sprintf("%d-%d", trial, rung) }

func (t *trial) advance(o study.Outcome) {
	t.from = t.nextJob()
	t.Runs = append(t.Runs, study.Run{Outcome: &o})
}
