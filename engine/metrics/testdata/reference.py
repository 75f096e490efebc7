"""Reads cases of labels and probabilities as JSON, and writes scikit-learn's scores of each."""

import json
import sys
import warnings
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

BINS = 15


def score(labels: Any, probabilities: Any) -> dict[str, Any]:
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    right, classes = predicted == labels, range(probabilities.shape[1])
    interval = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    accuracies, confidences = calibration_curve(right, confidence, n_bins=BINS, pos_label=True)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=0
    )
    sure = confidence >= 0.7
    scores = {
        "accuracy": [metrics.accuracy_score(labels, predicted), interval.low, interval.high],
        "balanced": [metrics.balanced_accuracy_score(labels, predicted)],
        "macro": [metrics.f1_score(labels, predicted, average="macro", zero_division=0)],
        "calibration": [np.average(abs(accuracies - confidences), weights=counts[counts > 0])],
        "coverage": [sure.mean(), right[sure].mean()],
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "confusion": metrics.confusion_matrix(labels, predicted, labels=classes).ravel(),
    }
    if len(classes) == 2:
        scores["auc"] = [metrics.roc_auc_score(labels, probabilities[:, 1])]
    else:
        scores["top"] = [metrics.top_k_accuracy_score(labels, probabilities, k=2, labels=classes)]
    return {name: [float(v) for v in values] for name, values in scores.items()}


warnings.simplefilter("ignore")  # Some cases lack a class on purpose.
cases = json.load(sys.stdin)
print(json.dumps([score(np.array(c["Labels"]), np.array(c["Probabilities"])) for c in cases]))
