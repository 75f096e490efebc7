package report

import (
	"fmt"
	"html/template"
	"image"
	"math"
	"slices"

	"github.com/nasgpu/nasgpu/data"
	"github.com/nasgpu/nasgpu/search/study"
)

// testErrors shows where the delivered model goes wrong on the test split.
type testErrors struct {
	Rows     []confusionRow // with few classes
	Map      template.URL   // with many: a pixel for each cell
	Pairs    []confusedPair // the commonest, beside Map
	Turned   bool           // the class names are too long to head columns unturned
	Mistakes []mistake
	Wrong    int
}

type confusionRow struct {
	Class, Recall string
	Cells         []confusionCell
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
	const mostInTable, mostPairs, mostMistakes, mostSide = 20, 12, 24, 128
	if s.Result == nil {
		return nil
	}
	name := func(label int) string {
		if label < 0 || label >= len(s.Data.Classes) {
			return fmt.Sprint(label)
		}
		return s.Data.Classes[label]
	}
	e, n := new(testErrors), len(s.Result.Confusion)
	img := image.NewNRGBA(image.Rect(0, 0, n, n))
	for label, counts := range s.Result.Confusion {
		row, total := confusionRow{Class: name(label)}, 0
		for _, count := range counts {
			total += count
		}
		for guess, count := range counts {
			share := float64(count) / float64(max(total, 1))
			strength := -math.Sqrt(share) // so that a few errors show
			if guess == label {
				strength = share
				if total > 0 {
					row.Recall = fmt.Sprintf("%.1f%%", 100*share)
				}
			} else if count > 0 {
				e.Pairs, e.Wrong = append(e.Pairs, confusedPair{name(label), name(guess), count}), e.Wrong+count
			}
			img.SetNRGBA(guess, label, tint(strength))
			if n <= mostInTable {
				row.Cells = append(row.Cells, confusionCell{count, cellStyle(strength)})
			}
		}
		e.Rows, e.Turned = append(e.Rows, row), e.Turned || len([]rune(row.Class)) > 3
	}
	slices.SortStableFunc(e.Pairs, func(a, b confusedPair) int { return b.Count - a.Count })
	if e.Pairs = first(e.Pairs, mostPairs); n > mostInTable {
		e.Rows, e.Map = nil, inline(img)
	}

	shape := data.Shape(s.Data.Shape)
	small := data.Shape{H: shape.H, W: shape.W, C: 3}
	if shape.C < 3 {
		small.C = 1
	}
	if long := max(shape.H, shape.W); long > mostSide {
		small.H, small.W = max(1, shape.H*mostSide/long), max(1, shape.W*mostSide/long)
	}
	for _, m := range first(s.Result.Mistakes, mostMistakes) {
		if len(m.Pixels) == shape.Size() && shape.C > 0 {
			pixels := make([]byte, small.Size())
			data.Fit(pixels, data.ToImage(m.Pixels, shape), small)
			e.Mistakes = append(e.Mistakes, mistake{m, name(m.Label), name(m.Predicted), inline(data.ToImage(pixels, small))})
		}
	}
	return e
}

func cellStyle(strength float64) template.CSS {
	c := tint(strength)
	style := fmt.Sprintf("background:#%02x%02x%02x", c.R, c.G, c.B)
	if strength > 0.7 {
		style += ";color:#fff"
	}
	return template.CSS(style)
}
