//go:build gpu

package cuda_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/internal/engine/cuda"
	"github.com/nasgpu/nasgpu/internal/engine/cuda/driver"
	"github.com/nasgpu/nasgpu/search"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// searchTwoCards searches for a network that tells dark noise from bright, and returns the devices that are left.
func searchTwoCards(t *testing.T, dir string) (*study.Study, []study.Device, error) {
	t.Helper()
	var examples data.Examples
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		examples.Labels = append(examples.Labels, int32(i%2))
		for range 4 * 4 {
			examples.Pixels = append(examples.Pixels, byte(i%2*128+rng.IntN(128)))
		}
	}
	set, err := data.New(t.Context(), "noise", data.Shape{H: 4, W: 4, C: 1},
		[]string{"dark", "bright"}, examples, data.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var cards []engine.Device
	for ordinal := range 2 {
		d, err := cuda.Open(ordinal, cuda.Options{Slots: 2})
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close() // fails on a lost card; a leak on the other ends the process
		cards = append(cards, d)
	}
	loaded := train.NewData(set)
	defer loaded.Close()
	devices := pool.NewLocal(cards, loaded)
	s, err := search.Run(t.Context(), set, devices, search.Options{Dir: dir, Settings: search.Settings{
		Method: search.DNA, Seed: 1, Candidates: 8, Depth: 5, Width: 0.05, Epochs: 1, Images: 64, FinalEpochs: 3, Batch: 16,
	}})
	return s, devices.Devices(), err
}

// finished fails unless a search delivered a model that has learnt, and counts its trials by state.
func finished(t *testing.T, s *study.Study, err error) map[study.State]int {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if s.Result.Test.Accuracy < 0.9 {
		t.Errorf("the model scores %v", s.Result.Test.Accuracy)
	}
	states := map[study.State]int{}
	for _, trial := range s.Trials {
		states[trial.State]++
	}
	return states
}

func TestSearchUsesTwoCards(t *testing.T) {
	if cards, _ := driver.Cards(); len(cards) < 2 {
		t.Skip("needs two cards")
	}
	s, cards, err := searchTwoCards(t, t.TempDir())
	if states := finished(t, s, err); states[study.Done]+states[study.Stopped] != len(s.Trials) || len(cards) != 2 {
		t.Errorf("trials %v, devices %v", states, cards)
	}
	for _, card := range cards {
		if !slices.ContainsFunc(s.Trials,
			func(trial study.Trial) bool { return trial.Val != nil && trial.Runs[0].Device == card.Name }) {
			t.Errorf("%s trained no candidate", card.Name)
		}
	}
}

func TestSearchSurvivesOutOfMemory(t *testing.T) {
	cuda.Inject(t, "STANDIN_NO_MEMORY", "1:6")
	s, left, err := searchTwoCards(t, t.TempDir())
	if states := finished(t, s, err); states[study.TooLarge] != 1 || states[study.Failed] > 0 || len(left) != 2 {
		t.Errorf("trials %v, devices %v", states, left)
	}
}

func TestSearchSurvivesALostCard(t *testing.T) {
	cuda.Inject(t, "STANDIN_LOSE", "0:60")
	s, left, err := searchTwoCards(t, t.TempDir())
	if states := finished(t, s, err); states[study.Done]+states[study.Stopped] != len(s.Trials) ||
		len(left) != 1 || left[0].Name != "cuda:1" {
		t.Errorf("trials %v, devices %v", states, left)
	}
}

func TestSearchResumesAfterLosingEveryCard(t *testing.T) {
	dir := t.TempDir()
	cuda.Inject(t, "STANDIN_LOSE", "0:60,1:200")
	if _, left, err := searchTwoCards(t, dir); !errors.Is(err, pool.ErrNoDevice) || len(left) != 0 {
		t.Fatalf("got %v with devices %v", err, left)
	}
	cuda.Inject(t, "STANDIN_LOSE", "")
	s, _, err := searchTwoCards(t, dir)
	if states := finished(t, s, err); states[study.Failed] > 1 {
		t.Errorf("trials %v", states)
	}
}
