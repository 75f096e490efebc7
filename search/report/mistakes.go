package report

import (
	"cmp"
	"fmt"
	"html/template"
	"math"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/search/study"
)

// testErrors shows where the delivered model goes wrong on the test split.
type testErrors struct {
	Classes  []classRow // all of them, or the weakest of many
	Weakest  bool
	Numbered bool           // the classes' names are too long to head the matrix's columns
	Pairs    []confusedPair // the commonest, where there is no matrix
	Mistakes []mistake
	Wrong    int
}

type classRow struct {
	metrics.Class
	Name   string
	Number int
	Cells  []confusionCell // its row of the matrix, if there is one
}

type confusionCell struct {
	Count int
	Style template.CSS
}

type confusedPair struct {
	Class, Predicted string
	Count            int
}

type mistake struct {
	study.Mistake
	Class, Guess string
	Picture      template.URL
}

func newTestErrors(s *study.Study) *testErrors {
	const maxInMatrix, maxWeakest, maxPairs, maxHeading = 20, 15, 15, 3
	if s.Result == nil {
		return nil
	}
	c, names := s.Result.Confusion, s.Data.Classes
	images, right := c.Totals()
	e := &testErrors{Weakest: c.Classes > maxInMatrix, Wrong: images - right, Mistakes: mistakes(s)}
	if e.Weakest {
		for _, class := range c.Weakest(maxWeakest) {
			e.Classes = append(e.Classes, classRow{Class: class, Name: names[class.Label]})
		}
		for _, cell := range first(c.Errors(), maxPairs) {
			e.Pairs = append(e.Pairs, confusedPair{names[cell.Label], names[cell.Predicted], cell.Count})
		}
		return e
	}
	matrix := c.Matrix()
	for label, class := range c.PerClass() {
		row := classRow{Class: class, Name: names[label], Number: label + 1}
		for guess, count := range matrix[label] {
			share := float64(count) / float64(max(class.Examples, 1))
			strength := -math.Sqrt(share) // so that a few errors show
			if guess == label {
				strength = share
			}
			row.Cells = append(row.Cells, confusionCell{count, cellStyle(strength)})
		}
		e.Classes = append(e.Classes, row)
		e.Numbered = e.Numbered || len([]rune(row.Name)) > maxHeading
	}
	return e
}

func mistakes(s *study.Study) (shown []mistake) {
	const most, maxSide = 24, 128
	name := func(label int) string {
		if label < 0 || label >= len(s.Data.Classes) {
			return fmt.Sprint(label)
		}
		return s.Data.Classes[label]
	}
	shape := s.Data.Shape
	small := data.Shape{H: shape.H, W: shape.W, C: 3}
	if shape.C < 3 {
		small.C = 1
	}
	if long := max(shape.H, shape.W); long > maxSide {
		small.H, small.W = max(1, shape.H*maxSide/long), max(1, shape.W*maxSide/long)
	}
	for _, m := range first(s.Result.Mistakes, most) {
		if len(m.Pixels) == shape.Size() && shape.C > 0 {
			pixels := make([]byte, small.Size())
			data.Fit(pixels, data.ToImage(m.Pixels, shape), small)
			m.Input = cmp.Or(m.Input, fmt.Sprint("test image ", m.Index))
			shown = append(shown, mistake{m, name(m.Label), name(m.Predicted), dataURL(data.ToImage(pixels, small))})
		}
	}
	return shown
}

func cellStyle(strength float64) template.CSS {
	c := divergingColour(strength)
	return template.CSS(fmt.Sprintf("background:#%02x%02x%02x%02x", c.R, c.G, c.B, c.A))
}
