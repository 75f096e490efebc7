package pretrained

import (
	"math"
	"slices"
)

// absentLogPrior is the log prior of a class without examples, which is so never predicted.
const absentLogPrior = -30

// moments are the sums over some points that linear discriminant analysis needs.
type moments struct {
	products matrix // the upper triangle of the sum of outer products
	sums     matrix // (class, coordinate)
	counts   []int  // of each class
}

func momentsOf(points matrix, labels []int32, classes int) moments {
	m := moments{products: points.gram(), sums: newMatrix(classes, points.columns), counts: make([]int, classes)}
	for i, label := range labels {
		addScaled(m.sums.row(int(label)), 1, points.row(i))
		m.counts[label]++
	}
	return m
}

func (m moments) clone() moments {
	return moments{m.products.clone(), m.sums.clone(), slices.Clone(m.counts)}
}

// add adds the points of other, or with sign -1 takes them away.
func (m moments) add(sign int, other moments) {
	addScaled(m.products.values, float32(sign), other.products.values)
	addScaled(m.sums.values, float32(sign), other.sums.values)
	for class, count := range other.counts {
		m.counts[class] += sign * count
	}
}

// A gaussians models each class as a normal distribution around its own mean, with one covariance for all.
type gaussians struct {
	means     matrix // (coordinate, class)
	scatter   matrix // the upper triangle of the sum of outer products around the means
	examples  int
	logPriors []float32
}

// gaussians uses up m. The class weights may be nil.
func (m moments) gaussians(classWeights []float32) gaussians {
	classes, width := len(m.counts), m.sums.columns
	g := gaussians{means: newMatrix(width, classes), scatter: m.products, logPriors: make([]float32, classes)}
	for _, count := range m.counts {
		g.examples += count
	}
	for class, count := range m.counts {
		prior := float64(count) / float64(g.examples)
		if classWeights != nil {
			prior *= float64(classWeights[class])
		}
		g.logPriors[class] = float32(max(math.Log(prior), absentLogPrior))
		for j, sum := range m.sums.row(class) {
			g.means.row(j)[class] = sum / float32(max(count, 1))
		}
	}
	g.scatter.addProduct(g.means, m.sums.scaled(-1))
	return g
}

// A discriminant gives a point x the score x·weights + offset for each class.
// Its logits are those scores times a logit scale, plus the log priors.
type discriminant struct {
	weights   matrix // (coordinate, class)
	offsets   []float32
	logPriors []float32
}

// discriminant returns the Gaussians' log densities, less what all classes
// share, after adding shrinkage to each variance of their covariance.
func (g gaussians) discriminant(shrinkage float32) discriminant {
	d := discriminant{weights: g.means.clone(), offsets: make([]float32, len(g.logPriors)), logPriors: g.logPriors}
	factor := g.scatter.clone()
	factor.cholesky(shrinkage * float32(g.examples))
	factor.solveLower(d.weights)
	factor.solveUpper(d.weights)
	scale(d.weights.values, float32(g.examples))
	for j := range d.weights.rows {
		for class := range d.offsets {
			d.offsets[class] -= d.weights.row(j)[class] * g.means.row(j)[class] / 2
		}
	}
	return d
}

// scores returns a row of scores for each point.
func (d discriminant) scores(points matrix) [][]float32 {
	scores, rows := newMatrix(points.rows, len(d.offsets)), make([][]float32, points.rows)
	scores.addProduct(points, d.weights)
	for i := range rows {
		rows[i] = scores.row(i)[:len(d.offsets)]
		addScaled(rows[i], 1, d.offsets)
	}
	return rows
}
