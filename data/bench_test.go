package data

import (
	"flag"
	"testing"
)

var benchData = flag.String("data", Sample, "the data set of the benchmarks")

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		open(b, *benchData, Options{})
	}
}
