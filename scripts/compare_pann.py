"""Compares PANN with scikit-learn's MLP and logistic regression. See docs/pann.md.

Both sides train and are scored on the same rows. The result is a Markdown table.
"""

import argparse
import csv
import gzip
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

IRIS = Path(__file__).parent.parent / "data/table/iris.csv"
EARLY_STOPPING_ROWS = 50_000


@dataclass
class Split:
    train_x: NDArray[Any]
    test_x: NDArray[Any]
    train_y: NDArray[Any]
    test_y: NDArray[Any]
    train_flags: list[str]  # for nasgpu pann train
    test_data: Path  # for nasgpu eval


@dataclass
class Result:
    method: str
    accuracy: float
    fit: float
    tuning: float = 0


def split_table(path: Path, label: int, seed: int, work: Path) -> Split:
    """Holds out a fifth of a table that has a header."""
    with path.open(newline="") as file:
        header, *body = (row for row in csv.reader(file) if row)
    rows = np.array(body)
    parts = train_test_split(rows, test_size=0.2, stratify=rows[:, label], random_state=seed)
    train, test = work / "train.csv", work / "test.csv"
    for target, part in zip([train, test], parts, strict=True):
        with target.open("w", newline="") as file:
            csv.writer(file).writerows([header, *part.tolist()])
    x = [np.delete(part, label, axis=1).astype(np.float32) for part in parts]
    y = [part[:, label] for part in parts]
    scaler = StandardScaler().fit(x[0])
    flags = ["--data", str(train), "--label", header[label], "--all"]
    return Split(scaler.transform(x[0]), scaler.transform(x[1]), y[0], y[1], flags, test)


def split_mnist(folder: Path) -> Split:
    def read(name: str, header: int) -> NDArray[np.uint8]:
        content = gzip.decompress((folder / name).read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    parts = ["train", "t10k"]
    images = [read(f"{part}-images-idx3-ubyte.gz", 16) for part in parts]
    x = [pixels.reshape(-1, 784).astype(np.float32) / 255 for pixels in images]
    y = [read(f"{part}-labels-idx1-ubyte.gz", 8) for part in parts]
    return Split(x[0], x[1], y[0], y[1], ["--data", str(folder)], folder)


def run_pann(program: str, split: Split, seed: int, work: Path) -> Iterator[Result]:
    def nasgpu(*args: str) -> Any:
        command = [program, *args, "--device", "cpu", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return json.loads(done.stdout)

    model = str(work / "model.safetensors")
    for preset in ["paper", "tuned"]:
        flags = ["--preset", preset, "--seed", str(seed), "--out", model, "--force"]
        trained = nasgpu("pann", "train", *split.train_flags, *flags)
        accuracy = nasgpu("eval", "--data", str(split.test_data), model)["accuracy"]
        times = trained["train_seconds"], trained["tune_seconds"]
        yield Result(f"PANN, {preset}", accuracy, *times)


def run_sklearn(split: Split, seed: int) -> Iterator[Result]:
    early = len(split.train_y) >= EARLY_STOPPING_ROWS
    for name, model in [
        ("Logistic regression", LogisticRegression()),
        ("MLP", MLPClassifier(early_stopping=early, random_state=seed)),
    ]:
        start = time.perf_counter()
        model.fit(split.train_x, split.train_y)
        seconds = time.perf_counter() - start
        yield Result(name, model.score(split.test_x, split.test_y), seconds)


def duration(seconds: float) -> str:
    if seconds == 0:
        return ""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def report(data: str, results: list[Result]) -> None:
    by_method: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_method[result.method].append(result)
    for method, runs in by_method.items():
        accuracy = statistics.mean(run.accuracy for run in runs)
        fit = duration(statistics.median(run.fit for run in runs))
        tuning = duration(statistics.median(run.tuning for run in runs))
        print(f"| {data} | {method} | {accuracy:.1%} | {fit} | {tuning} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nasgpu", default="nasgpu", help="the program")
    parser.add_argument(
        "--letters", type=Path, help="UCI's letter-recognition table, with a header"
    )
    parser.add_argument("--mnist", type=Path, help="the folder of MNIST's .gz files")
    args = parser.parse_args()
    # The peers keep their default limits on iterations.
    warnings.simplefilter("ignore", ConvergenceWarning)

    print("| Data | Method | Accuracy | One fit | Tuning |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)

        def compare(split: Split, seed: int) -> list[Result]:
            ours = run_pann(args.nasgpu, split, seed, work)
            return [*ours, *run_sklearn(split, seed)]

        seeds = range(1, 11)
        runs = [compare(split_table(IRIS, 4, seed, work), seed) for seed in seeds]
        report("Iris", [result for run in runs for result in run])
        if args.letters:
            report("Letters", compare(split_table(args.letters, 0, 1, work), 1))
        if args.mnist:
            report("MNIST", compare(split_mnist(args.mnist), 1))


if __name__ == "__main__":
    main()
