// Package compare trains architectures over several seeds and tests whether their accuracies differ.
//
// Like any choice among networks, it uses the validation split and leaves the test split unseen.
package compare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// An Entry is one architecture in a comparison.
type Entry struct {
	Name    string
	Network *arch.Network
}

// labelLength is the most of a name that tables and sentences show. A genome can have over a thousand letters.
const labelLength = 32

// labels returns a short name for each entry. One that is cut or repeated starts with its place, as in #2.
func labels(entries []Entry) []string {
	var short []string
	for i, e := range entries {
		label := e.Name
		if letters := []rune(label); len(letters) > labelLength {
			label = string(letters[:labelLength/2-2]) + "..." + string(letters[len(letters)-labelLength/2+2:])
		}
		if label != e.Name || slices.Contains(short, label) {
			label = fmt.Sprintf("#%d %s", i+1, label)
		}
		short = append(short, label)
	}
	return short
}

// A Run is one training of an entry.
type Run struct {
	Seed     uint64  `json:"seed"`
	Accuracy float64 `json:"val_accuracy"` // 0 if it diverged
	Diverged bool    `json:"diverged,omitempty"`
	Seconds  float64 `json:"seconds"`
}

// Options say how every entry is trained.
type Options struct {
	Recipe    train.Recipe
	FirstSeed uint64
	Seeds     int
	// Each hook may be nil. Calls do not overlap.
	Progress func(share float64)
	Finished func(label string, run Run)
}

// Train trains every entry once with each seed on a pool that holds d, and judges the outcome.
// A run that diverges ranks last; any other failure ends the comparison.
func Train(ctx context.Context, p pool.Pool, d *train.Data, entries []Entry, o Options) (*Result, error) {
	if len(entries) == 0 || o.Seeds < 1 {
		return nil, errors.New("a comparison needs at least one architecture and one seed")
	}
	var jobs []pool.Job
	index := map[string]int{}
	for i := range o.Seeds * len(entries) { // seed by seed, so that an entry that cannot run fails early
		name := strconv.Itoa(i)
		index[name] = i
		jobs = append(jobs, pool.Job{
			Name: name, Network: entries[i%len(entries)].Network, Recipe: o.Recipe,
			Seed: o.FirstSeed + uint64(i/len(entries)), Train: len(d.Train), Val: len(d.Val),
		})
	}
	summaries, err := newSummaries(entries, o.Seeds)
	if err != nil {
		return nil, err
	}
	shares, done := make([]float64, len(jobs)), 0.0
	err = p.Run(ctx, jobs, discard{}, func(e pool.Event) error {
		i, share := index[e.Job], e.Progress
		if e.Outcome != nil {
			entry, seed := i%len(entries), i/len(entries)
			run, err := runOf(jobs[i], e.Outcome)
			if err != nil {
				return fmt.Errorf("%s: %w", summaries[entry].Label, err)
			}
			summaries[entry].Runs[seed] = run
			share = 1
			if o.Finished != nil {
				o.Finished(summaries[entry].Label, run)
			}
		}
		if share > shares[i] && o.Progress != nil {
			done += share - shares[i]
			shares[i] = share
			o.Progress(done / float64(len(jobs)))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return judge(summaries, len(d.Val)), nil
}

func newSummaries(entries []Entry, seeds int) ([]Summary, error) {
	var summaries []Summary
	for i, label := range labels(entries) {
		e := entries[i]
		nodes, err := e.Network.Resolve()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		params, macs := nodes.Cost()
		summaries = append(summaries,
			Summary{Arch: e.Name, Label: label, Params: params, MACs: macs, Runs: make([]Run, seeds)})
	}
	return summaries, nil
}

func runOf(job pool.Job, o *study.Outcome) (Run, error) {
	run := Run{Seed: job.Seed, Seconds: o.Seconds, Diverged: o.State == study.Diverged}
	if o.Val != nil {
		run.Accuracy = o.Val.Accuracy
	} else if !run.Diverged {
		return run, errors.New(o.Error)
	}
	return run, nil
}

// discard is a store that keeps nothing.
type discard struct{}

func (discard) Get(string) ([]byte, error) { return nil, fs.ErrNotExist }
func (discard) Put(string, []byte) error   { return nil }
