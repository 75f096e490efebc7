"""Drives the workers that time PyTorch and ONNX Runtime."""

import os
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from multiprocessing.connection import wait

from modes import Clock, Mode, Record
from worker import Worker


def time_cases(cases: list[Record], o: Namespace, folder: str) -> Iterator[Record]:
    """Times every mode on every case, one at a time.

    On a GPU all processes start, tune and compile side by side first, and then wait their turn.
    """
    clock, lock = Clock(o.time, o.samples), os.path.join(folder, "tuning.lock")
    jobs = [
        (case, tasks, mode)
        for case in cases
        for mode in o.modes
        if (tasks := [task for task in o.tasks if task != "train" or not mode.onnx])
    ]
    compiling = sum(mode.compile for _, _, mode in jobs) if o.gpu else 1
    use_compile_threads(o.threads, compiling)
    for group in [jobs] if o.gpu else [[job] for job in jobs]:
        with ExitStack() as stack:
            workers = [
                stack.enter_context(
                    closing(Worker("steady", *job, clock, o.device, o.threads, lock))
                )
                for job in group
            ]
            deadline = time.monotonic() + o.limit
            for worker in workers:
                worker.reply(deadline - time.monotonic())
            for (case, tasks, mode), worker in zip(group, workers, strict=True):
                for task in tasks:
                    worker.send({})
                    key = {"case": case["name"], "task": task, "mode": mode.name}
                    yield key | worker.reply(o.limit)
                worker.close()


def time_searches(searches: list[Record], o: Namespace, folder: str) -> Iterator[Record]:
    """Times every mode with every number of processes. Nothing compiled passes between them."""
    for search in searches:
        for mode in o.modes:
            for processes in o.processes:
                name = f"{mode.name} x{processes}"
                os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(
                    folder, f"{search['name']}-{mode.name}-{processes}"
                )
                use_compile_threads(o.threads, processes)
                key = {"case": search["name"], "task": "candidates", "mode": name}
                yield key | time_search(search, mode, processes, o)


def time_search(search: Record, mode: Mode, processes: int, o: Namespace) -> Record:
    """Hands each network to the next free process. The clock starts once all are ready."""
    threads = max(o.threads // processes, 1)
    with ExitStack() as stack:
        free = [
            stack.enter_context(closing(Worker("candidates", search, mode, o.device, threads)))
            for _ in range(processes)
        ]
        for worker in free:
            if "error" in (reply := worker.reply(o.limit)):
                return reply
        waiting = list(enumerate(search["networks"]))
        busy: dict[Worker, int] = {}
        results: dict[int, Record] = {}
        start = time.monotonic()
        while waiting or busy:
            while waiting and free:
                worker = free.pop()
                busy[worker], network = waiting.pop(0)
                worker.send(network)
            left = start + o.limit - time.monotonic()
            answered = wait([worker.connection for worker in busy], max(left, 0))
            if not answered:
                return {"error": f"ran past --limit with {len(results)} candidates finished"}
            for worker in [worker for worker in busy if worker.connection in answered]:
                if "error" in (reply := worker.reply(0)):
                    return reply
                results[busy.pop(worker)] = reply
                free.append(worker)
        seconds = time.monotonic() - start
    # A diverged candidate counts here, though not for nasgpu, which may stop it early.
    return {
        "rate": 3600 * len(results) / seconds,
        "seconds": seconds,
        "candidates": [results[i] for i in sorted(results)],
    }


def use_compile_threads(cores: int, processes: int) -> None:
    """Shares the cores among processes that compile at once, since each would start one per core."""
    share = min(max(2 * cores // max(processes, 1), 2), cores)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(share)


def measure_ceilings(o: Namespace) -> Record:
    with closing(Worker("ceilings", o.device, o.threads, not o.avx2)) as worker:
        return worker.reply(o.limit)
