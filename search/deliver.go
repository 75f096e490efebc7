package search

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

const (
	worstMistakes = 24
	mistakeBytes  = 4 << 20 // the most that their pixels may take
)

// A delivery is the end of a search.
type delivery struct {
	best     *trial   // among the candidates
	members  []*trial // whose logits the model averages
	views    int
	findings []string
	front    []*trial // if there are several models: all of them, the cheapest first
}

// deliver saves the study's model. With that every choice is made, and only now does the search look at the test split.
func (s *search) deliver(ctx context.Context, d delivery) error {
	m, test, err := s.test(ctx, d)
	if err != nil {
		return err
	}
	m.Training.TestAccuracy = test.Accuracy
	if m, err = s.finishModel(ctx, d, m); err != nil {
		return err
	}
	result := &study.Result{
		Budget:    s.Budget.Seconds(),
		Best:      d.best.ID,
		Delivered: d.members[0].ID,
		Members:   len(d.members),
		Views:     max(len(m.Views), 1),
		Network:   m.Network,
		Saved:     s.cacheHits,
		Findings:  d.findings,
		Test:      score(test),
		Confusion: test.Confusion(),
		Mistakes:  s.mistakes(test),
		Wrong:     misclassified(test, s.set.Test),
	}
	// The old result's models go only when the disk holds all that a resume needs to deliver the new one.
	if s.past.Result != nil {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	if s.limited() || s.Front > 0 {
		if err := s.describeFront(ctx, result, d, m); err != nil {
			return err
		}
	}
	if err := s.save(study.ModelFile, m); err != nil {
		return err
	}
	if s.Control {
		if result.Comparison, err = s.control(ctx, d.members, test); err != nil {
			return err
		}
	}
	result.Warnings = s.warnings
	if err := s.w.SetResult(result); err != nil {
		return err
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.caughtUp, s.files = true, nil
	if s.Budget > 0 {
		return s.prune(slices.Concat(d.members, d.front)) // A larger budget would go on from these.
	}
	return s.prune(nil)
}

func (s *search) save(file string, m *model.Model) error {
	content, err := m.Encode()
	if err != nil {
		return err
	}
	return s.w.PutModel(file, content)
}

// finishModel gives a scored model its record, after any training on every image.
func (s *search) finishModel(ctx context.Context, d delivery, m *model.Model) (_ *model.Model, err error) {
	learnt := s.trainValLen() // or it has been chosen on them
	if s.All {
		learnt = s.set.All().Len()
		if m, err = s.learnAll(ctx, d, m); err != nil {
			return nil, err
		}
	}
	examples := make([]int32, learnt)
	for i := range examples {
		examples[i] = int32(i)
	}
	m.Seen = s.set.Record(examples)
	if t, ok := d.members[0].candidate.Genome.(transfer); ok {
		m.Training.Pretrained = &t.Provenance
	} else if s.Base != nil {
		m.Training.Pretrained = s.Base.Training.Pretrained
	}
	return m, nil
}

// ensembleName names the model that some trials make together.
func ensembleName(members []*trial) string { return members[0].from + "-whole" }

// assemble makes one model of the weights that a delivery's members kept.
func (s *search) assemble(ctx context.Context, d delivery) (*model.Model, error) {
	var models []*model.Model
	for _, t := range d.members {
		m, err := s.keptModel(ctx, t.from)
		if err != nil {
			return nil, err
		}
		models = append(models, m)
	}
	m, err := model.Merge(models...)
	if err != nil {
		return nil, err
	}
	m.SetViews(d.views)
	m.Calibration = s.calibration(d, m.Training.Recipe)
	if own := d.members[0].last(); own.Val != nil && len(d.members) == 1 {
		m.Training.ValAccuracy, m.Training.ValExamples = own.Val.Accuracy, own.Scored
	}
	return m, nil
}

// test assembles a delivery's model, and scores it.
func (s *search) test(ctx context.Context, d delivery) (m *model.Model, test train.Evaluation, err error) {
	if m, err = s.assemble(ctx, d); err != nil {
		return nil, test, err
	}
	scores, err := s.score(ctx, ensembleName(d.members), m)
	if err == nil {
		err = json.Unmarshal(scores, &test)
	}
	return m, test, err
}

// calibration returns that of a delivery's model. If it has learnt from every validation
// image, it takes the scale of its candidate's last trial. A probe's says nothing of fine-tuning.
func (s *search) calibration(d delivery, r train.Recipe) train.Calibration {
	scale := d.members[0].last().Scale
	if scale == 0 && d.best != nil && d.best.last().Images > 0 {
		scale = d.best.last().Scale
	}
	labels := slices.Concat(s.set.Train.Labels, s.set.Val.Labels)
	return r.Calibration(cmp.Or(scale, train.UsualScale(r.Smoothing)), labels, len(s.set.Classes))
}

// score returns a model's evaluation on the test split, as JSON.
func (s *search) score(ctx context.Context, name string, m *model.Model) ([]byte, error) {
	if err := s.keep(name, m); err != nil {
		return nil, err
	}
	outcomes, err := s.runAuxiliary(ctx, "testing", []pool.Job{{Name: name, From: name, Test: true}})
	if err != nil {
		return nil, err
	}
	if outcomes[0].State.Failure() {
		return nil, fmt.Errorf("scoring the test split: %s", outcomes[0].Error)
	}
	return s.w.Get(pool.TestFile(name))
}

func score(e train.Evaluation) study.Score { return study.Score{Accuracy: e.Accuracy, Loss: e.Loss} }

func (s *search) mistakes(test train.Evaluation) []study.Mistake {
	var all []study.Mistake
	for i, a := range test.Answers {
		if a.Predicted != a.Label {
			all = append(all, study.Mistake{
				Index:       i,
				Label:       int(a.Label),
				Predicted:   int(a.Predicted),
				Probability: float64(a.Probability),
				Pixels:      s.set.Test.Image(i),
			})
		}
	}
	slices.SortStableFunc(all, func(a, b study.Mistake) int { return cmp.Compare(b.Probability, a.Probability) })
	worst := all[:min(len(all), worstMistakes, mistakeBytes/s.set.Shape.Size())]
	for i, m := range worst {
		worst[i].Input = s.set.Inputs([]int32{int32(s.trainValLen() + m.Index)})[0]
	}
	return worst
}
