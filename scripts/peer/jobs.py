"""What a worker process does. Each job is a generator: it yields a reply and waits to go on."""

import dataclasses
import fcntl
import gc
import math
import resource
import sys
import time
from collections.abc import Callable, Generator

import steps
import torch
from modes import PREDICT_BATCH, Clock, Mode, Record

Job = Generator[Record, Record, None]

TINY_LAYERS = [
    {"op": "conv", "kernel": 3, "channels": 16},
    {"op": "batchnorm"},
    {"op": "relu"},
    {"op": "conv", "kernel": 3, "channels": 16},
    {"op": "globalpool"},
    {"op": "dense"},
]


def start(device_name: str, threads: int, tuned: bool) -> torch.device:
    torch.manual_seed(1)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    device = torch.device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = tuned
        torch.set_float32_matmul_precision("high")  # TF32, which convolutions use by default
    return device


def warm_up(case: Record, mode: Mode, device: torch.device) -> None:
    """Trains a tiny network, so that loading libraries is not counted against the real one."""
    tiny = {"recipe": case["recipe"], "network": case["network"] | {"layers": TINY_LAYERS}}
    plain = dataclasses.replace(mode, compile=False)
    steps.trainer(tiny, plain, device, 1)(steps.STEPS_BEFORE_CAPTURE + 1)


def prepare(
    case: Record, task: str, mode: Mode, device: torch.device, lock: str
) -> tuple[Callable[[int], None], Record]:
    """Builds, tunes, compiles and captures a task, and runs it once in its final form."""

    def make(mode: Mode) -> Callable[[int], None]:
        if task == "train":
            batches = steps.BATCHES_PER_GATHER if device.type == "cuda" else 8
            return steps.trainer(case, mode, device, batches)
        return steps.predictor(case, mode, device, PREDICT_BATCH[task])

    facts: Record = {"setup_seconds": 0.0}
    if mode.tuned:
        # cuDNN's choices are kept by shape. One process at a time makes them, on a quiet card.
        with open(lock, "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            began = time.perf_counter()
            make(dataclasses.replace(mode, compile=False, graph=False))(1)
            facts["setup_seconds"] = time.perf_counter() - began
        gc.collect()
    held = 0
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
    began = time.perf_counter()
    work = make(mode)
    work(steps.STEPS_BEFORE_CAPTURE + 1 if device.type == "cuda" else 1)
    facts["setup_seconds"] += time.perf_counter() - began
    if device.type == "cuda":
        facts["peak_memory_bytes"] = torch.cuda.max_memory_allocated() - held
        torch.cuda.empty_cache()
    return work, facts


def steady(
    case: Record,
    tasks: list[str],
    mode: Mode,
    clock: Clock,
    device_name: str,
    threads: int,
    lock: str,
) -> Job:
    """Replies when ready, then once for each task. On a GPU, slow set-up comes before ready."""
    device = start(device_name, threads, mode.tuned)
    ready: dict[str, tuple[Callable[[int], None], Record]] = {}
    if device.type == "cuda":
        warm_up(case, mode, device)
        if mode.compile or mode.tuned:
            ready = {task: prepare(case, task, mode, device, lock) for task in tasks}
    yield {}
    for task in tasks:
        work, facts = ready.pop(task) if ready else prepare(case, task, mode, device, lock)
        facts |= clock.measure(PREDICT_BATCH.get(task, case["recipe"]["batch"]), work)
        if device.type == "cpu" and task == "train":
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            facts["peak_memory_bytes"] = peak if sys.platform == "darwin" else 1024 * peak
        del work
        yield facts


def candidates(search: Record, mode: Mode, device_name: str, threads: int) -> Job:
    """Replies when its images are ready, then trains and scores each network that it is sent."""
    device = start(device_name, threads, mode.tuned)
    recipe, like = search["recipe"], search["networks"][0]
    feed = steps.Feed(*steps.synthetic(like, search["train_images"], mode, device), recipe)
    val_images, val_labels = steps.synthetic(like, search["val_images"], mode, device)
    val_batch = 500 if device.type == "cuda" else recipe["batch"]

    def run(architecture: Record) -> Record:
        network = steps.build(architecture, device)
        step = steps.training_step(network, recipe, mode, device)
        for batch in feed.epoch():
            total = step(*batch)
        if not math.isfinite(total.item()):
            return {"diverged": True}
        del step
        network = steps.for_prediction(network, mode)
        with torch.no_grad():
            logits = [network(x.permute(0, 3, 1, 2)) for x in val_images.split(val_batch)]
        return {"val_accuracy": (torch.cat(logits).argmax(1) == val_labels).float().mean().item()}

    next(feed.epoch())
    warm_up({"recipe": recipe, "network": like}, mode, device)
    reply: Record = {}
    while True:
        architecture = yield reply
        began = time.perf_counter()
        reply = run(architecture)
        if mode.compile:
            torch.compiler.reset()  # or it would give up compiling after a few networks
            gc.collect()
        reply["seconds"] = time.perf_counter() - began


def ceilings(device_name: str, threads: int, bf16: bool) -> Job:
    """Replies with the software's versions and what the device reaches on a product and a copy."""
    device = start(device_name, threads, False)
    gpu, clock = device.type == "cuda", Clock(0.3, 3)
    facts: Record = {"pytorch": str(torch.__version__)}
    if gpu:
        facts["card"] = torch.cuda.get_device_name()
        facts["cudnn"] = torch.backends.cudnn.version()
        torch.set_float32_matmul_precision("highest")

    def best_rate(units: int, operation: Callable[..., object], *operands: torch.Tensor) -> float:
        def work(n: int) -> None:
            for _ in range(n):
                operation(*operands)
            steps.synchronise(device)

        work(1)
        return float(clock.measure(units, work)["rate"])

    side = 8192 if gpu else 1536
    for name, dtype in [("fp32", torch.float32), ("bf16", torch.bfloat16)][: 1 + bf16]:
        a, b = torch.randn(2, side, side, dtype=dtype, device=device)
        facts[f"{name}_flops_per_s"] = best_rate(2 * side**3, torch.mm, a, b)
    size = 1 << (30 if gpu else 28)
    source, target = torch.ones(2, size // 4, device=device)
    facts["copy_bytes_per_s"] = best_rate(2 * size, torch.Tensor.copy_, target, source)
    yield facts
