package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nasgpu/nasgpu/engine/metrics"
	"github.com/nasgpu/nasgpu/internal/phrase"
)

// metricFlag is read by metric.
func metricFlag() cli.Flag {
	return choiceFlag("metric", "the score to aim for", "accuracy", string(metrics.BalancedAccuracy),
		string(metrics.MacroF1))
}

func metric(c *cli.Context) metrics.Metric {
	if c.String("metric") == "accuracy" {
		return metrics.Accuracy
	}
	return metrics.Metric(c.String("metric"))
}

// withCount writes a score with the number of examples behind it, and its interval.
func withCount(e metrics.Estimate, examples int, noun string) string {
	return fmt.Sprintf("%s of %s (95%% interval %s)", percent(e.Value), phrase.Several(examples, noun), e.Interval())
}

// headlineRows are a table's rows for the scores that a model is known by.
func headlineRows(title string, c metrics.Confusion, aim metrics.Metric, noun string) [][]string {
	examples, _ := c.Totals()
	rows := [][]string{{title, withCount(c.Accuracy(), examples, noun)}}
	if c.Imbalanced() || aim == metrics.BalancedAccuracy {
		balanced := c.BalancedAccuracy()
		text := fmt.Sprintf("%s balanced accuracy (95%% interval %s)", percent(balanced.Value), balanced.Interval())
		rows = append(rows, []string{"", text})
	}
	if aim == metrics.MacroF1 {
		rows = append(rows, []string{"", percent(c.MacroF1()) + " macro-F1"})
	}
	return rows
}

// addHeadline adds those scores to a JSON result, under names with a prefix.
func addHeadline(result map[string]any, prefix string, c metrics.Confusion) {
	accuracy, balanced := c.Accuracy(), c.BalancedAccuracy()
	result[prefix+"examples"], _ = c.Totals()
	result[prefix+"accuracy"] = accuracy.Value
	result[prefix+"accuracy_interval"] = []float64{accuracy.Low, accuracy.High}
	result[prefix+"balanced_accuracy"] = balanced.Value
	result[prefix+"balanced_accuracy_interval"] = []float64{balanced.Low, balanced.High}
	result[prefix+"macro_f1"] = c.MacroF1()
}

// warn adds warnings to a JSON result, and notes them.
func warn(ui *console, result map[string]any, warnings []string) {
	result["warnings"] = append([]string{}, warnings...)
	for _, warning := range warnings {
		if ui.json { // Otherwise they stand beside the scores.
			ui.note("%s", printable(warning))
		}
	}
}

func writeWarnings(w io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(w)
		writeText(w, "Warning: ", "  ", warning)
	}
}

// writeNext says what to do with a model whose answers on the test split were counted.
func writeNext(w io.Writer, model string, c metrics.Confusion, classes []string, aim metrics.Metric) {
	fmt.Fprintln(w)
	switch neglects := len(c.Neglected(classes)) > 0; {
	case neglects && c.Imbalanced() && aim != metrics.BalancedAccuracy:
		say(w, "For the rarer classes, run it again with --metric balanced-accuracy.")
	case neglects || c.Guessing(classes) != "":
		say(w, "Try a longer --budget or more images, and look for wrong labels with nasgpu data audit.")
	}
	fmt.Fprintf(w, "Next: nasgpu predict %s IMAGES\n", printable(phrase.ShellWord(model)))
}

// mostInMatrix is the most classes for which JSON has a whole confusion matrix, whose size is their square.
const mostInMatrix = 1000

// addDetails adds to a JSON result where a model fails, and how far its probabilities can be trusted.
func addDetails(result map[string]any, classes []string, c metrics.Confusion, answers []metrics.Answer) {
	type classScore struct {
		Class     string  `json:"class"`
		Precision float64 `json:"precision"`
		Recall    float64 `json:"recall"`
		F1        float64 `json:"f1"`
		Examples  int     `json:"examples"`
	}
	var perClass []classScore
	for _, k := range c.PerClass() {
		perClass = append(perClass, classScore{classes[k.Label], k.Precision(), k.Recall(), k.F1(), k.Examples})
	}
	result["classes"], result["per_class"] = classes, perClass
	result["confused"] = append([]metrics.Cell{}, c.Errors()...)
	if len(classes) <= mostInMatrix {
		result["confusion"] = c.Matrix()
	}
	result["calibration_error"], result["coverage"] = metrics.CalibrationError(answers), metrics.Coverages(answers)
	if area, defined := metrics.AUC(answers); defined && len(classes) == 2 {
		result["auc"] = area
	}
}

// writeEvaluation writes all that is known of some answers.
func writeEvaluation(w io.Writer, classes []string, answers []metrics.Answer, loss float64, noun string) {
	c := metrics.Count(answers, len(classes))
	rows := append(headlineRows("Accuracy", c, metrics.Accuracy, noun),
		[]string{"Macro-F1", percent(c.MacroF1())},
		[]string{"Loss", fmt.Sprintf("%.4f", loss)},
		[]string{"Calibration", fmt.Sprintf("confidence is off by %.3f on average", metrics.CalibrationError(answers))})
	if area, defined := metrics.AUC(answers); defined && len(classes) == 2 {
		rows = append(rows, []string{"AUC", fmt.Sprintf("%.4f", area)})
	}
	writeTable(w, rows)
	writeWarnings(w, c.Warnings(classes))
	writeClasses(w, classes, c)
	writeConfusion(w, classes, c)

	rows = [][]string{{"--min-confidence", "answered", "accuracy"}}
	for _, at := range metrics.Coverages(answers) {
		rows = append(rows, []string{fmt.Sprint(at.MinConfidence), percent(at.Coverage), percent(at.Accuracy)})
	}
	fmt.Fprintln(w)
	writeTable(w, rows)
}

// writeClasses writes each class's scores or, of many, those of the weakest.
func writeClasses(w io.Writer, names []string, c metrics.Confusion) {
	const most, weakest = 30, 15
	classes, title := c.PerClass(), "class"
	if len(classes) > most {
		classes, title = c.Weakest(weakest), "weakest classes"
	}
	rows := [][]string{{title, "examples", "precision", "recall", "F1"}}
	for _, k := range classes {
		rows = append(rows, []string{
			names[k.Label], strconv.Itoa(k.Examples), percent(k.Precision()), percent(k.Recall()), percent(k.F1()),
		})
	}
	fmt.Fprintln(w)
	writeTable(w, rows)
}

// writeConfusion writes the confusion matrix if it fits, and otherwise the commonest errors.
func writeConfusion(w io.Writer, classes []string, c metrics.Confusion) {
	const mostClasses, mostErrors = 20, 10
	rows := [][]string{slices.Concat([]string{`true \ predicted`}, classes)}
	if len(classes) <= mostClasses {
		for label, counts := range c.Matrix() {
			row := []string{classes[label]}
			for _, n := range counts {
				row = append(row, strconv.Itoa(n))
			}
			rows = append(rows, row)
		}
	}
	if _, width := columnWidths(rows); width > columns || len(rows) == 1 {
		rows = [][]string{{"errors", "commonest confusions"}}
		errors := c.Errors()
		for _, e := range errors[:min(len(errors), mostErrors)] {
			rows = append(rows, []string{strconv.Itoa(e.Count),
				classes[e.Label] + " taken for " + classes[e.Predicted]})
		}
	}
	if len(rows) > 1 {
		fmt.Fprintln(w)
		writeTable(w, rows)
	}
}
