package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nasgpu/nasgpu/internal/phrase"
	"github.com/nasgpu/nasgpu/search/catalog"
	"github.com/nasgpu/nasgpu/search/study"
)

// A delivery names the model of a finished study.
type delivery struct {
	Description, File string
	Cautions          []string
}

func newDelivery(s *study.Study) *delivery {
	if s.Result == nil {
		return nil
	}
	return &delivery{describeModel(s), filepath.Join(s.Dir, study.ModelFile), s.Cautions()}
}

// members returns the trials whose weights are in the model. Those of one lineup have neighbouring numbers.
func members(s *study.Study) (trials []study.Trial) {
	if s.Result == nil {
		return nil
	}
	first := s.Trial(s.Result.Delivered)
	trials = append(trials, first)
	for _, t := range s.Trials {
		alike := t.Role == first.Role && t.Round == first.Round && t.Parent == first.Parent && t.State == study.Done
		if alike && t.ID != first.ID && len(trials) < s.Result.Members {
			trials = append(trials, t)
		}
	}
	return trials
}

func describeModel(s *study.Study) string {
	t := s.Trial(s.Result.Delivered)
	network := fmt.Sprintf("%.200s, width %g", catalog.Describe(t), t.Width)
	if s.Result.Members > 1 {
		return fmt.Sprintf("The mean of %d networks like trial %d: %s", s.Result.Members, t.ID, network)
	}
	return fmt.Sprintf("Trial %d: %s", t.ID, network)
}

// A card is one headline figure.
type card struct{ Label, Value, Detail string }

// cards describe the delivered model or, until there is one, the search.
func cards(s *study.Study, ranked []study.Trial) []card {
	if r := s.Result; r != nil {
		images, _ := r.Confusion.Totals()
		accuracy, balanced := r.Confusion.Accuracy(), r.Confusion.BalancedAccuracy()
		all := []card{{
			"Test accuracy", percent(accuracy.Value),
			fmt.Sprintf("of %s images; 95%% interval %s", withCommas(images), accuracy.Interval()),
		}}
		if r.Confusion.Imbalanced() {
			all = append(all, card{"Balanced accuracy", percent(balanced.Value),
				"each class counts alike; 95% interval " + balanced.Interval()})
		}
		params, macs := r.Cost()
		return append(all,
			card{"Parameters", compact(params), "in the model's file"},
			card{"Multiply-adds", compact(macs), "an image, over " + phrase.Several(max(r.Views, 1), "view")})
	}
	leader := card{"Leading candidate", "-", "none has a score"}
	if len(ranked) > 0 {
		leader.Value = percent(ranked[0].Val.Accuracy)
		leader.Detail = fmt.Sprintf("trial %d, on validation images", ranked[0].ID)
	}
	elapsed := card{"Time", duration(s.Seconds), "with no budget"}
	if s.Budget > 0 {
		elapsed.Detail = "of a budget of " + duration(s.Budget)
	}
	return []card{leader, {"Candidates", withCommas(len(s.Candidates())), describeStates(s.Candidates())}, elapsed}
}

func describeStates(trials []study.Trial) string {
	states := map[string]int{}
	for _, t := range trials {
		states[kind(t.State)]++
	}
	var parts []string
	for _, k := range []string{"done", "running", "waiting", "stopped", "failed"} {
		if states[k] > 0 {
			parts = append(parts, withCommas(states[k])+" "+k)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none yet")
}
