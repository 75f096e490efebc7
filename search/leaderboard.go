package search

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// A key is the same for candidates that train alike.
type key [12]byte

// A cachedScore is what is remembered of every candidate: enough to rank it if it is asked for again.
type cachedScore struct {
	id             int32
	state          study.State
	epochs         float32
	accuracy, loss float64 // calibrated, if the trial's was
}

// A leaderboard keeps whole only the trials that may go on, so that memory hardly grows with their number.
type leaderboard struct {
	trials    int
	cache     map[key]cachedScore
	cacheHits int                         // evaluations that the cache made unnecessary
	leaders   []*trial                    // best first
	failures  map[study.State]study.Trial // the first of each kind
}

func newLeaderboard(trials int) leaderboard {
	return leaderboard{trials: trials, cache: map[key]cachedScore{}, failures: map[study.State]study.Trial{}}
}

func (s *search) keyOf(c Candidate) (k key) {
	hash, recipe := sha256.New(), s.recipe(c, s.set.Train.Len(), s.timing.Images)
	// What a hash is given cannot fail to be written.
	_ = json.NewEncoder(hash).Encode([]any{s.network(c).Layers, c.Input, recipe})
	copy(k[:], hash.Sum(nil))
	return k
}

func (s *search) newTrial(role study.Role, c Candidate, round int) *trial {
	t := &trial{candidate: c, Trial: study.Trial{Role: role, Genome: c.Genome.String(), Width: c.Width, Round: round}}
	t.Detail = study.Detail{Recipe: c.Recipe, Parent: c.Parent, Change: c.Change}
	if len(s.problem.Sizes) > 1 {
		t.Input = c.Input
	}
	nodes, _ := s.network(c).Resolve() // Its job will say what is wrong with a network.
	t.Params, t.MACs = nodes.Cost()
	if _, err := catalog.Parse(t.Genome); err != nil {
		t.Network = s.network(c)
	}
	if backbone, ok := c.Genome.(transfer); ok {
		t.From = backbone.Provenance.Source
	}
	t.ID = s.inheritedID(t.Trial)
	if t.ID == 0 {
		s.trials++
		t.ID = s.trials
	}
	return t
}

// recordTrials records new trials, or checks that they are the ones that an earlier start recorded.
func (s *search) recordTrials(trials []*trial) error {
	var records []study.Trial
	for _, t := range trials {
		if t.ID > len(s.past.Trials) {
			records = append(records, t.Trial)
		} else if was := s.past.Trial(t.ID); was.Genome != t.Genome || was.Params != t.Params || was.Role != t.Role {
			return fmt.Errorf("trial %d in %s is not the one that this version of nasgpu would draw; "+
				"resume with the version that started the study", was.ID, s.Dir)
		}
	}
	return s.w.AddTrials(records...)
}

// createTrials makes a trial of each candidate that has not been tried, and returns those and the keys of all.
func (s *search) createTrials(candidates []Candidate, round int) (fresh []*trial, keys []key, err error) {
	for _, c := range candidates {
		k := s.keyOf(c)
		if _, tried := s.cache[k]; tried {
			s.cacheHits++
		} else {
			t := s.newTrial(study.Candidate, c, round)
			t.key = k
			s.cache[k] = cachedScore{id: int32(t.ID)}
			fresh = append(fresh, t)
		}
		keys = append(keys, k)
	}
	return fresh, keys, s.recordTrials(fresh)
}

// results caches the scores of fresh trials, and returns the results of some candidates, best first.
func (s *search) results(fresh []*trial, candidates []Candidate, keys []key) []Result {
	seconds := map[int]float64{}
	for _, t := range fresh {
		o := t.last()
		m := cachedScore{id: int32(t.ID), state: o.State, epochs: float32(o.Epochs)}
		if o.Val != nil {
			m.accuracy, m.loss = o.Val.Accuracy, o.CalibratedLoss()
		}
		s.cache[t.key], seconds[t.ID] = m, o.Seconds
	}
	ranked := make([]int, len(candidates))
	for i := range ranked {
		ranked[i] = i
	}
	slices.SortStableFunc(ranked, func(a, b int) int {
		return study.Compare(s.info.RankBy, s.cache[keys[a]].asTrial(), s.cache[keys[b]].asTrial())
	})
	var results []Result
	for _, i := range ranked {
		m := s.cache[keys[i]]
		r := Result{
			Candidate: candidates[i],
			Trial:     int(m.id),
			Failed:    m.state.Failure(),
			Accuracy:  m.accuracy,
			Loss:      m.loss,
		}
		nodes, _ := s.network(r.Candidate).Resolve() // A network that does not resolve costs nothing.
		r.Params, r.MACs = nodes.Cost()
		r.Seconds = seconds[r.Trial]
		results = append(results, r)
	}
	return results
}

func (m cachedScore) asTrial() study.Trial {
	o := &study.Outcome{State: m.state, Epochs: float64(m.epochs)}
	if !m.state.Failure() {
		o.Val = &study.Score{Accuracy: m.accuracy, Loss: m.loss}
	}
	return study.Trial{ID: int(m.id), Runs: []study.Run{{Outcome: o}}}
}

// rank returns the trials that have not failed, best first.
func (s *search) rank(trials []*trial) []*trial {
	ranked := slices.DeleteFunc(slices.Clone(trials), (*trial).failed)
	slices.SortFunc(ranked, func(a, b *trial) int { return study.Compare(s.info.RankBy, a.Trial, b.Trial) })
	return ranked
}

// keepBest adds some trials to the leaders, and drops all but the best n and any that are pinned.
func (s *search) keepBest(fresh []*trial, n int, pinned ...*trial) error {
	var dropped []int
	all := s.rank(append(s.leaders, fresh...))
	s.leaders = nil
	for _, t := range all {
		if len(s.leaders) < n || slices.Contains(pinned, t) {
			s.leaders = append(s.leaders, t)
		} else {
			dropped = append(dropped, t.ID)
			s.forgetJobs(t)
		}
	}
	if err := s.w.Stop(dropped...); err != nil {
		return err
	}
	pinned = slices.DeleteFunc(slices.Clone(pinned), func(t *trial) bool { return t == nil })
	return s.prune(slices.Concat(s.leaders, pinned))
}

// prune deletes all files but the weights of some trials. While the search retraces its
// steps, the files are those of a later stage, and stay.
func (s *search) prune(kept []*trial) error {
	if !s.caughtUp {
		return nil
	}
	needed := map[string]bool{}
	for _, name := range s.files {
		needed[name] = true
	}
	for _, t := range kept {
		needed[pool.ModelFile(t.from)] = true
	}
	return s.w.Prune(func(name string) bool { return needed[name] })
}

func (l *leaderboard) noteFailure(t *trial) {
	state := t.last().State
	first, seen := l.failures[state]
	isFirst := !seen || t.Role != first.Role || t.ID < first.ID
	if state.Failure() && isFirst {
		l.failures[state] = study.Trial{ID: t.ID, Role: t.Role, Error: t.last().Error}
	}
}

// allFailed explains why no trial of a role has a result.
func (l *leaderboard) allFailed(what string, role study.Role) error {
	for _, state := range slices.Sorted(maps.Keys(l.failures)) {
		if t := l.failures[state]; t.Role == role {
			what += fmt.Sprintf("; trial %d: %s", t.ID, t.Error)
		}
	}
	return errors.New(what)
}
