package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/train"
	"github.com/nasgpu/nasgpu/search/pool"
	"github.com/nasgpu/nasgpu/search/study"
)

// look finds which changes keep the labels, as far as the settings leave that open.
func (s *search) look(ctx context.Context) (v train.Invariance, err error) {
	if s.Preset != Paper && (s.Flip == nil || s.Turns == 0 || s.Crop == nil) {
		job := pool.Job{Name: s.asideName("look"), Look: true, Seed: s.Seed, Limit: s.Budget.Seconds()}
		outcomes, err := s.aside(ctx, "looking at the data", []pool.Job{job})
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

// asideName names a job that is no trial. The clock makes the name new, also for a pool that remembers jobs.
func (s *search) asideName(kind string) string { return fmt.Sprintf("%s-%.0f", kind, 1e6*s.w.Clock()) }

// recipe returns the default recipe for seeing so many images, drawn from so many examples.
func (s *search) recipe(v train.Invariance, examples int, images float64) train.Recipe {
	epochs := images / float64(examples)
	course := train.Course{Input: arch.Shape(s.set.Shape), Examples: examples, Epochs: epochs, Invariance: v}
	// A preset does the same on any device.
	course.Wide = s.Budget > 0 && slices.ContainsFunc(s.pool.Devices(), func(d study.Device) bool { return d.Wide })
	return s.adjust(course.Recipe())
}

// adjust applies the settings to a recipe.
func (s *search) adjust(r train.Recipe) train.Recipe {
	r = r.WithBatch(cmp.Or(s.Batch, r.Batch))
	r.Rate, r.Turns = cmp.Or(s.Rate, r.Rate), cmp.Or(s.Turns, r.Turns)
	r.Flip, r.Crop = *cmp.Or(s.Flip, &r.Flip), *cmp.Or(s.Crop, &r.Crop)
	return r
}

// refit returns a job with the recipe that suits seeing so many images. Its length is left to its Steps or its Limit.
func (s *search) refit(d design, j pool.Job, images float64) pool.Job {
	if d.Invariance != nil {
		j.Recipe = s.recipe(*d.Invariance, j.Train, images)
		j.Recipe.Epochs = train.MaxEpochs
	}
	return j
}
