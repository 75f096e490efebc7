"""Estimates the share of peak multiply-add rate that the NEON kernels' inner loops reach.

    python scripts/neon_loops.py [--llvm SUFFIX] [MODEL ...]

The figures come from llvm-mca's models of processors, with every load hitting the first-level cache.
They are not timings. LLVM 19 has models of Neoverse N1, V1 and V2, but takes every Apple processor for an A7.
On Debian, install llvm-19 and pass --llvm=-19.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "internal" / "kernels" / "simd"
KERNELS = [
    "product",
    "complex",
    "analyseRows",
    "analyseColumns",
    "synthesiseColumns",
    "synthesiseRows",
    "correlate",
    "correlateWeights",
]
PEAK = [f"fmla v{n}.4s, v30.4s, v31.4s" for n in range(24)]
ITERATIONS = 500


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def count(loop: list[str], *mnemonics: str) -> int:
    return sum(instruction.split()[0] in mnemonics for instruction in loop)


def multiply_adds(loop: list[str]) -> int:
    return count(loop, "fmla", "fmls")


def inner_loops(listing: str) -> Iterator[list[str]]:
    """Yields the loops of a disassembly that have no branch but their last."""
    straight: dict[int, str] = {}  # instructions since the last branch, by address
    for address, instruction in re.findall(r"^ +(\w+):\s+(.*)$", listing, re.MULTILINE):
        branch = re.match(r"(b|b\.\w+|cbn?z)\s.*?0x(\w+)", instruction)
        if not branch:
            straight[int(address, 16)] = instruction
            continue
        top = int(branch[2], 16)
        if top in straight:
            yield [text for at, text in straight.items() if at >= top] + [f"{branch[1]} 0"]
        straight = {}


def rate(loop: list[str], model: str, llvm: str) -> float:
    """Returns the loop's multiply-add instructions per cycle."""
    options = ["-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}"]
    report = output("llvm-mca" + llvm, *options, text="\n".join(loop))
    cycles = int(re.findall(r"Total Cycles: +(\d+)", report)[0])
    return multiply_adds(loop) * ITERATIONS / cycles


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", default=["neoverse-n1", "neoverse-v1", "neoverse-v2"])
    parser.add_argument(
        "--llvm", default="", metavar="SUFFIX", help="of the names of LLVM's programs"
    )
    o = parser.parse_args()
    peaks = {model: rate(PEAK, model, o.llvm) for model in o.models}
    print("| Kernel | Multiply-adds | Loads | Instructions |", " | ".join(peaks), "|")
    print("|---" + "|--:" * (3 + len(peaks)) + "|")
    print("| Peak, a cycle | | | |", " | ".join(f"{peak:.1f}" for peak in peaks.values()), "|")
    with tempfile.TemporaryDirectory() as folder:
        binary = folder + "/simd.test"
        subprocess.run(
            ["go", "test", "-c", "-o", binary],
            cwd=PACKAGE,
            env=os.environ | {"GOARCH": "arm64"},
            check=True,
        )
        for kernel in KERNELS:
            symbol = f"--disassemble-symbols=github.com/nasgpu/nasgpu/internal/kernels/simd.{kernel}NEON.abi0"
            loops = list(
                inner_loops(output("llvm-objdump" + o.llvm, "--no-show-raw-insn", symbol, binary))
            )
            largest = max(map(multiply_adds, loops))  # The smaller ones serve the edges.
            for loop in (loop for loop in loops if multiply_adds(loop) == largest):
                shares = " | ".join(
                    f"{rate(loop, model, o.llvm) / peak:.0%}" for model, peak in peaks.items()
                )
                print(
                    f"| {kernel} | {largest} | {count(loop, 'ldr', 'ldp')} | {len(loop)} | {shares} |"
                )


if __name__ == "__main__":
    main()
