"""Reads cases of samples as JSON and prints SciPy's tests of each."""

import json
import sys

from scipy import stats

results = []
for samples in json.load(sys.stdin):
    tests = stats.kruskal(*samples), stats.wilcoxon(samples[0], samples[1])
    results.append([{"statistic": float(t.statistic), "p": float(t.pvalue)} for t in tests])
json.dump(results, sys.stdout)
