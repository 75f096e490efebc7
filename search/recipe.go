package search

import (
	"cmp"
	"context"
	"math"

	"github.com/nasgpu/nasgpu/engine/model"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
)

// findInvariance finds which changes keep the labels, as far as the settings leave that open.
func (s *search) findInvariance(ctx context.Context) (v train.Invariance, err error) {
	undecided := s.Flip == nil || s.Turns == 0 || s.Crop == nil
	if s.Preset != Paper && s.Base == nil && undecided {
		job := pool.Job{Name: s.auxiliaryName("look"), Look: true, Seed: s.Seed, Limit: s.Budget.Seconds()}
		outcomes, err := s.runAuxiliary(ctx, "looking at the data", []pool.Job{job})
		if err != nil {
			return v, err
		}
		if found := outcomes[0].Invariance; found != nil {
			v = *found
		} else {
			v.Shift = true
			s.Log("could not find which changes keep the labels: " + outcomes[0].Error)
		}
	}
	v.Flip, v.Turns = *cmp.Or(s.Flip, &v.Flip), cmp.Or(s.Turns, v.Turns)
	if s.Crop != nil {
		v.Shift = *s.Crop > 0
	}
	return v, nil
}

func (s *search) invariance(c Candidate) train.Invariance {
	return *cmp.Or(c.Recipe.Invariance, &s.problem.Invariance)
}

// recipe returns a candidate's recipe for seeing so many images, drawn from so many examples.
func (s *search) recipe(c Candidate, examples int, images float64) train.Recipe {
	course := train.Course{
		Input:      c.Input,
		Examples:   examples,
		Epochs:     images / float64(examples),
		Invariance: s.invariance(c),
		Wide:       s.timing.Wide,
	}
	r := course.Recipe()
	if isTransfer(c) {
		r = pretrained.Recipe(course)
	} else if s.Base != nil && s.Base.Training.Recipe.Check() == nil {
		r = model.UpdateRecipe(s.Base.Training.Recipe)
	}
	return s.Adjust(c.Recipe.Apply(r))
}

// Adjust applies the settings to a recipe.
func (s Settings) Adjust(r train.Recipe) train.Recipe {
	r = r.WithBatch(cmp.Or(s.Batch, r.Batch))
	r.Rate, r.Turns = cmp.Or(s.Rate, r.Rate), cmp.Or(s.Turns, r.Turns)
	r.Metric = s.Metric
	r.Flip, r.Crop = *cmp.Or(s.Flip, &r.Flip), *cmp.Or(s.Crop, &r.Crop)
	return r
}

// withImages returns the recipe with as many steps as show so many images.
func withImages(r train.Recipe, examples int, images float64) train.Recipe {
	steps := math.Ceil(images / float64(min(r.Batch, examples)))
	r.Steps = int(min(max(steps, 1), math.MaxInt32))
	return r
}
