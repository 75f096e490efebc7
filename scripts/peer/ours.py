"""Runs `nasgpu bench`, which also says which networks to time."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterator

from modes import Record


def bench(o: Namespace, *arguments: str) -> tuple[Record, int]:
    """Returns the command's JSON, or an error, and the peak memory of its process in bytes."""
    command = [o.nasgpu, "bench", "--json", "--seed", str(o.seed), "--device", o.device]
    command += ["--time", f"{o.time}s", "--samples", str(o.samples)]
    if o.family:
        command += ["--family", o.family]
    if o.candidates:
        command += ["--candidates", str(o.candidates)]
    if o.avx2:
        command += ["--isa", "avx2", "--precision", "fp32"]
    environment = os.environ | {"GOMAXPROCS": str(o.threads)}
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*command, *arguments, *o.bench_flags], stdout=output, env=environment
        )
        timer = threading.Timer(o.limit, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    peak = usage.ru_maxrss if sys.platform == "darwin" else 1024 * usage.ru_maxrss
    if not text:
        return {"error": f"nasgpu ended with status {process.returncode}"}, peak
    return json.loads(text), peak


def list_work(o: Namespace) -> list[Record]:
    """Returns the cases, or the searches, with their architectures and recipes."""
    listing, _ = bench(o, "--list", *(["--cases", o.cases] if o.cases else []))
    if "error" in listing:
        raise ValueError(listing["error"])
    work: list[Record] = listing["searches" if o.candidates else "cases"]
    return work


def time_work(work: list[Record], o: Namespace) -> Iterator[Record]:
    """Runs one process for each case. On the CPU training has its own, whose memory is measured."""
    groups = [o.tasks]
    if not o.gpu and "train" in o.tasks and len(o.tasks) > 1:
        groups = [["train"], [task for task in o.tasks if task != "train"]]
    for case in work:
        for tasks in groups:
            chosen = [] if o.candidates else ["--tasks", ",".join(tasks)]
            if not any(flag.lstrip("-").startswith("arch") for flag in o.bench_flags):
                chosen += ["--cases", case["name"]]
            output, peak = bench(o, *chosen)
            result = output["results"][0] if "results" in output else output
            for task in tasks:
                key = {"case": case["name"], "task": task, "mode": "nasgpu"}
                yield key | record_of(result, task, None if o.gpu else peak)


def record_of(result: Record, task: str, process_peak: int | None) -> Record:
    rate = result.get("candidates_per_hour" if task == "candidates" else f"{task}_images_per_s")
    if not rate:
        return {"error": result.get("error", "no candidate finished")}
    record = {"rate": rate, "spread": result.get(f"{task}_spread", 0.0), "bench": result}
    if task == "train":
        record["peak_memory_bytes"] = process_peak or result["peak_memory_bytes"]
        record["setup_seconds"] = sum(
            result.get(f"{part}_seconds", 0.0) for part in ("setup", "fill", "warmup")
        )
    return record
