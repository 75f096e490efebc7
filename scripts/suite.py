#!/usr/bin/env python3
"""Runs two commands on each data set in turn, and prints their test scores as a Markdown table.

In a command, {data} stands for the data set, {seed} for the seed and {out} for a path that does
not exist yet. It must print JSON with "test_accuracy", as `nasgpu train --json` does:

  scripts/suite.py 'old train --arch baseline --data {data} --budget 30s --out {out} --json' \\
                   'new train --arch baseline --data {data} --budget 30s --out {out} --json' suite/*
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LEAST_ERROR = 1e-4  # a perfect score counts as this, so that every ratio exists


def run(command: str, data: Path, seed: int) -> tuple[float, float]:
    """Returns a command's test error, and its seconds from start to exit."""
    with tempfile.TemporaryDirectory() as folder:
        fields = {"data": data, "seed": seed, "out": Path(folder, "out")}
        words = [word.format(**fields) for word in shlex.split(command)]
        began = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True)
        seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stderr}")
    return 1 - json.loads(done.stdout)["test_accuracy"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first", help="the command to compare against")
    parser.add_argument("second", help="the command to judge")
    parser.add_argument("data", type=Path, nargs="+", help="the data sets")
    parser.add_argument("--seeds", type=int, default=1, help="average over seeds 1 to this")
    args = parser.parse_args()
    print("| Data | First | Seconds | Second | Seconds | Ratio of errors |\n|---|" + "--:|" * 5)
    ratios = []
    for data in args.data:
        errors, cells = [], []
        for command in (args.first, args.second):
            runs = [run(command, data, seed) for seed in range(1, args.seeds + 1)]
            error, seconds = map(statistics.mean, zip(*runs, strict=True))
            errors.append(max(error, LEAST_ERROR))
            cells.append(f"{1 - error:.2%} | {seconds:.1f}")
        ratios.append(errors[1] / errors[0])
        print(f"| {data.stem} | {' | '.join(cells)} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
