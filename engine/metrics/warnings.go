package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/nasgpu/nasgpu/internal/phrase"
)

// Neglected names the classes that a model never or hardly ever predicts, a sentence for each kind.
func (c Confusion) Neglected(names []string) (sentences []string) {
	const hardly = 4 // times fewer predictions, or right answers, than examples
	overall := c.Accuracy().Value
	var never, seldom, missed []string
	classes := c.present()
	slices.SortStableFunc(classes, func(a, b Class) int { return cmp.Compare(b.Examples, a.Examples) })
	for _, class := range classes {
		name := strconv.Quote(names[class.Label])
		switch {
		case class.Predicted == 0:
			never = append(never, fmt.Sprintf("%s (%d in the test)", name, class.Examples))
		case hardly*class.Predicted <= class.Examples:
			seldom = append(seldom,
				fmt.Sprintf("%s (%d in the test, %d predicted)", name, class.Examples, class.Predicted))
		case hardly*class.Recall() < overall:
			missed = append(missed, fmt.Sprintf("%s (%d right of %d)", name, class.Right, class.Examples))
		}
	}
	say := func(what string, classes []string) {
		if len(classes) > 0 {
			sentences = append(sentences, fmt.Sprintf("The model %s %s.", what, phrase.Some(classes)))
		}
	}
	say("never predicts", never)
	say("hardly ever predicts", seldom)
	say("misses most examples of", missed)
	return sentences
}

// Guessing says so if a model is not clearly better than always giving the commonest answer, and else returns "".
// One that trades accuracy for the rarer classes is better.
func (c Confusion) Guessing(names []string) string {
	classes := c.present()
	if len(classes) < 2 {
		return ""
	}
	commonest := slices.MaxFunc(classes, func(a, b Class) int { return cmp.Compare(a.Examples, b.Examples) })
	examples, right := c.Totals()
	constant, accuracy := ratio(commonest.Examples, examples), c.Accuracy()
	if right == examples || accuracy.Low > constant || c.BalancedAccuracy().Low > 1/float64(len(classes)) {
		return ""
	}
	subject := "The model"
	if accuracy.Value > constant {
		subject = "Within chance, the model"
	}
	return fmt.Sprintf("%s does no better than always answering %q, which scores %.2f%%.",
		subject, names[commonest.Label], 100*constant)
}

// Warnings returns all that a user should hear before relying on the scores.
func (c Confusion) Warnings(names []string) []string {
	if guessing := c.Guessing(names); guessing != "" {
		return append([]string{guessing}, c.Neglected(names)...)
	}
	return c.Neglected(names)
}
