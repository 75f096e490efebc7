"""Prints the records of both sides as tables."""

import statistics

from modes import Record

TITLES = {
    "train": "Training, images a second",
    "predict": "Prediction at batch 256, images a second",
    "predict1": "Prediction at batch 1, images a second",
    "candidates": "Candidates an hour, set-up included",
}


def figure(record: Record | None) -> str:
    if record is None:
        return "-"
    if "error" in record:
        return "failed"
    rate = record["rate"]
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def describe(record: Record) -> str:
    outcome = record.get("error") or figure(record)
    if record.get("spread"):
        outcome += f" ±{record['spread']:.1%}"
    return f"{record['case']}, {record['task']}, {record['mode']}: {outcome}"


def best(records: list[Record], compiled: bool) -> Record | None:
    """Returns the other side's fastest record, with or without torch.compile allowed."""
    rivals = [
        r
        for r in records
        if "rate" in r and r["mode"] != "nasgpu" and (compiled or "compile" not in r["mode"])
    ]
    return max(rivals, key=lambda r: r["rate"], default=None)


def ratios(records: list[Record]) -> list[Record]:
    """Returns, for each task, nasgpu's rate over the best rival's in the cases where both ran."""
    summaries = []
    for task in TITLES:
        of_task = [r for r in records if r["task"] == task]
        kinds = {"best": True}
        if any("compile" in r["mode"] for r in of_task):
            kinds["best uncompiled"] = False
        for against, compiled in kinds.items():
            by_case = {}
            for ours in (r for r in of_task if r["mode"] == "nasgpu" and "rate" in r):
                if rival := best([r for r in of_task if r["case"] == ours["case"]], compiled):
                    by_case[ours["case"]] = ours["rate"] / rival["rate"]
            if by_case:
                mean = statistics.geometric_mean(by_case.values())
                summaries.append({"task": task, "against": against, "mean": mean, "cases": by_case})
    return summaries


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def rate_table(task: str, records: list[Record], summaries: list[Record]) -> str:
    cells = {(r["case"], r["mode"]): r for r in records}
    cases, modes = (list(dict.fromkeys(key[i] for key in cells)) for i in (0, 1))
    modes.sort(key=lambda mode: mode != "nasgpu")
    rows = [["case", *modes, *(f"/ {s['against']}" for s in summaries)]]
    for case in cases:
        row = [case, *(figure(cells.get((case, mode))) for mode in modes)]
        row += [f"{s['cases'][case]:.2f}x" if case in s["cases"] else "-" for s in summaries]
        rows.append(row)
    if summaries:
        means = [f"{s['mean']:.2f}x of {len(s['cases'])}" for s in summaries]
        rows.append(["geometric mean", *[""] * len(modes), *means])
    return f"{TITLES[task]}\n{aligned(rows)}"


def cost_table(records: list[Record], machine: Record) -> str:
    """Shows memory and set-up beside the fastest rival's, and the share of the ceilings reached."""
    rows = [["case", "rival", "MiB", "its MiB", "set-up s", "its s", "of matrix", "of copy"]]
    for ours in (r for r in records if r["mode"] == "nasgpu" and "rate" in r):
        if rival := best([r for r in records if r["case"] == ours["case"]], True):
            bench, pair = ours["bench"], (ours, rival)
            matrix = machine.get(f"{bench['precision']}_flops_per_s")
            copy = machine.get("copy_bytes_per_s")
            moved = bench["step_bytes"] * ours["rate"] / bench["batch"]
            row = [ours["case"], rival["mode"]]
            row += [f"{r['peak_memory_bytes'] / 2**20:,.0f}" for r in pair]
            row += [f"{r['setup_seconds']:.2f}" for r in pair]
            row.append(f"{6 * bench['macs'] * ours['rate'] / matrix:.0%}" if matrix else "-")
            row.append(f"{moved / copy:.0%}" if copy else "-")
            rows.append(row)
    title = "Training: peak memory, time to the end of warm-up, and nasgpu's share of the ceilings"
    return f"{title}\n{aligned(rows)}" if len(rows) > 1 else ""


def render(report: Record) -> str:
    records, machine = report["records"], report["machine"]
    facts = (f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in machine.items())
    parts = [", ".join([f"{k} {v}" for k, v in report["settings"].items()] + list(facts))]
    for task in TITLES:
        if of_task := [r for r in records if r["task"] == task]:
            parts.append(
                rate_table(task, of_task, [s for s in report["ratios"] if s["task"] == task])
            )
    parts.append(cost_table([r for r in records if r["task"] == "train"], machine))
    parts.append("\n".join(describe(r) for r in records if "error" in r))
    if "reused" in report:
        parts.append(
            f"Some figures were not measured in this run; they come from {report['reused']}."
        )
    return "\n\n".join(part for part in parts if part)
