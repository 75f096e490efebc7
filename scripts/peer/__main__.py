"""Times nasgpu and PyTorch on the same networks. See docs/benchmarks.md.

Flags after -- go to `nasgpu bench`, as in: python scripts/peer -- --arch baseline --batch 64
"""

import argparse
import hashlib
import itertools
import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ours
import tables
import theirs
from modes import Mode, Record

REPORT_VERSION = 1
TASKS = ["train", "predict", "predict1"]
SIDES = ["nasgpu", "pytorch"]
AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# Without these, glibc returns each large tensor to the system, and every step pays for new pages.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


def default_modes(o: argparse.Namespace) -> str:
    if o.gpu and o.candidates:
        return "bf16,bf16+graph,bf16+graph+tuned"
    if o.gpu:
        return "bf16,fp32+graph,bf16+graph,bf16+graph+tuned,bf16+compile+graph+tuned"
    if o.avx2:
        return "fp32"
    return "fp32,bf16" if o.candidates else "fp32,bf16,onnx"


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser("python scripts/peer", description=__doc__)
    add = parser.add_argument
    add("--nasgpu", default="nasgpu", help="the program (default: nasgpu on the PATH)")
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--seed", type=int, default=1, help="draws the networks (default: 1)")
    add("--family", choices=["random", "delivered"], help="of networks (default: random)")
    add("--cases", help="names from `nasgpu bench --list`, joined by commas (default: all)")
    add("--tasks", help="of train,predict,predict1 (default: all on the CPU, train on a GPU)")
    add("--sides", default="nasgpu,pytorch", help="default: nasgpu,pytorch")
    add(
        "--modes", help="fp32, bf16 or onnx, with any of +compile, +graph, +tuned, joined by commas"
    )
    add("--candidates", type=int, default=0, metavar="N", help="time searches of N candidates")
    add("--processes", help="PyTorch processes that share a search (default: 1; 4 on a GPU)")
    add("--time", type=float, default=1, help="least seconds for each figure (default: 1)")
    add("--samples", type=int, default=3, help="least samples for each figure (default: 3)")
    add("--limit", type=float, default=300, help="seconds to wait for any one thing (default: 300)")
    add("--threads", type=int, default=cores, help="for both sides (default: every core)")
    add("--avx2", action="store_true", help="keep both sides from using AVX-512")
    add(
        "--reuse",
        type=Path,
        metavar="FILE",
        help="take figures not measured now from an --out file",
    )
    add("--out", type=Path, metavar="FILE", help="write JSON to this new file after every figure")
    add("--json", action="store_true", help="print JSON in place of tables")
    add("bench_flags", nargs="*", help=argparse.SUPPRESS)
    o = parser.parse_args()
    o.device = "cuda:0" if o.device == "cuda" else o.device
    o.gpu = o.device != "cpu"
    o.tasks = (o.tasks or ("train" if o.gpu else ",".join(TASKS))).split(",")
    o.sides = o.sides.split(",")
    try:
        o.modes = [Mode.parse(name, o.gpu) for name in (o.modes or default_modes(o)).split(",")]
        o.processes = [int(n) for n in (o.processes or ("4" if o.gpu else "1")).split(",")]
    except ValueError as error:
        parser.error(str(error))
    faults = {
        "--device must be cpu, cuda or cuda:N": o.gpu
        and not (o.device.startswith("cuda:") and o.device[5:].isdigit()),
        f"--tasks takes {', '.join(TASKS)}": not set(o.tasks) <= set(TASKS),
        f"--sides takes {', '.join(SIDES)}": not set(o.sides) <= set(SIDES),
        "ONNX Runtime serves neither --avx2 nor --candidates": (o.avx2 or o.candidates)
        and any(mode.onnx for mode in o.modes),
        "counts and times must be above 0": min(o.time, o.samples, o.limit, o.threads, *o.processes)
        <= 0,
        f"{o.out} exists; choose a new name": o.out and o.out.exists(),
        f"cannot run {o.nasgpu}; build it and name it with --nasgpu": not shutil.which(o.nasgpu),
    }
    for message, found in faults.items():
        if found:
            parser.error(message)
    o.tasks = ["candidates"] if o.candidates else [task for task in TASKS if task in o.tasks]
    return o


def measure(report: Record, work: list[Record], o: argparse.Namespace) -> Iterator[Record]:
    """On the CPU the sides take turns case by case, so that both meet the same noise."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", folder)
        os.environ["TORCHINDUCTOR_FREEZING"] = "1"
        os.environ.update(AVX2_ONLY if o.avx2 else {})
        os.environ.update({} if o.gpu else KEEP_MEMORY)
        time_theirs = theirs.time_searches if o.candidates else theirs.time_cases
        if "pytorch" in o.sides and not o.candidates:
            report["machine"] = theirs.measure_ceilings(o)
        for turn in [work] if o.gpu else [[case] for case in work]:
            if "nasgpu" in o.sides:
                yield from ours.time_work(turn, o)
            if "pytorch" in o.sides:
                yield from time_theirs(turn, o, folder)


def start_report(work: list[Record], o: argparse.Namespace) -> Record:
    report: Record = {
        "version": REPORT_VERSION,
        "settings": {"device": o.device, "seed": o.seed, "threads": o.threads, "avx2": o.avx2},
        "work": {w["name"]: hashlib.sha256(json.dumps(w).encode()).hexdigest()[:16] for w in work},
        "machine": {},
        "records": [],
        "ratios": [],
    }
    if o.reuse:
        old = json.loads(o.reuse.read_text())
        if old.get("version") != REPORT_VERSION or old["settings"] != report["settings"]:
            raise ValueError(f"{o.reuse} was made with another version, device, seed or threads")
        same = [name for name, digest in report["work"].items() if old["work"].get(name) == digest]
        report["records"] = [r for r in old["records"] if r["case"] in same]
        report |= {"machine": old["machine"], "reused": str(o.reuse)}
    return report


def main() -> int:
    o = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        work = ours.list_work(o)
        report = start_report(work, o)
        if o.out:
            o.out.write_text(json.dumps(report))
    except (OSError, ValueError) as error:
        print(f"peer: {error}", file=sys.stderr)
        return 1
    status = 0
    try:
        for record in measure(report, work, o):
            print(tables.describe(record), file=sys.stderr, flush=True)
            status |= "error" in record
            records = itertools.chain(report["records"], [record])
            report["records"] = list(
                {(r["case"], r["task"], r["mode"]): r for r in records}.values()
            )
            report["ratios"] = tables.ratios(report["records"])
            if o.out:
                o.out.write_text(json.dumps(report, indent=1))
    except KeyboardInterrupt:
        status = 130
    print(json.dumps(report, indent=1) if o.json else tables.render(report))
    return status


if __name__ == "__main__":
    sys.exit(main())
