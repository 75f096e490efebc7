"""The ways to run the other side, and the clock that both sides use."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]

PREDICT_BATCH = {"predict": 256, "predict1": 1}


@dataclass(frozen=True)
class Mode:
    """A mode is named by fp32, bf16 or onnx, and options joined by +, as in bf16+graph+tuned."""

    name: str
    onnx: bool  # ONNX Runtime in fp32; prediction on the CPU only
    bf16: bool
    compile: bool  # torch.compile
    graph: bool  # the whole step, optimiser included, is one CUDA graph
    tuned: bool  # cudnn.benchmark

    @staticmethod
    def parse(name: str, gpu: bool) -> "Mode":
        base, *options = name.split("+")
        bases = ["fp32", "bf16"] if gpu else ["fp32", "bf16", "onnx"]
        known = ["compile", "graph", "tuned"] if gpu else ["compile"]
        if base not in bases or not set(options) <= set(known) or (base == "onnx" and options):
            raise ValueError(
                f"unknown mode {name!r}: on this device use {' or '.join(bases)}, "
                f"and for PyTorch any of +{', +'.join(known)}"
            )
        compiled, graph, tuned = (word in options for word in ("compile", "graph", "tuned"))
        return Mode(name, base == "onnx", base == "bf16", compiled, graph, tuned)


@dataclass(frozen=True)
class Clock:
    """The rule of nasgpu's bench.Clock: at least so many seconds and so many samples."""

    seconds: float
    samples: int

    def measure(self, units: int, work: Callable[[int], None]) -> Record:
        """Times work, which does n calls' worth of units and returns when they are finished."""
        share = self.seconds / max(self.samples, 5)
        rates: list[float] = []
        n, spent = 1, 0.0
        while len(rates) < self.samples or spent < self.seconds:
            start = time.perf_counter()
            work(n)
            took = time.perf_counter() - start
            if not rates and took < share / 2:
                n = math.ceil(n * min(share / took, 20))
                continue
            rates.append(n * units / took)
            spent += took
        if len(rates) == 1:
            return {"rate": rates[0], "spread": 0.0}
        low, median, high = statistics.quantiles(rates, method="inclusive")
        return {"rate": median, "spread": (high - low) / 2 / median}
