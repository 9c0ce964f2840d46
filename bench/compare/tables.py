"""Results as Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .classes import DEMO, SHARED_CORES
from .contestants import OURS, TITLES, WINOGRAD
from .results import Case, Result
from .sharing import ALONE, TOGETHER
from .summary import by_pass, share_of_fma_limit, slowdown, slowdowns, speedup, speedups
from .system import BenchError

NONE = "-"
QUIET_CORES = 0.25


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it reads on a terminal too."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def times(ratio: float | None) -> str:
    return NONE if ratio is None else f"{ratio:.2f}x"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def shape(problem: str) -> str:
    """Without the fields that a table says elsewhere."""
    return "`" + re.sub(r" (pass=\w+|dtype=f32)", "", problem) + "`"


def speedup_summary(result: Result) -> str:
    has_winograd = WINOGRAD in result.versions
    rows = []
    for name, cases in by_pass(result).items():
        spread, share = speedups(cases), share_of_fma_limit(result, cases)
        unmatched = len(cases) - (spread.cases if spread else 0)
        row = [name, str(len(cases)) + (f", {unmatched} without a peer" if unmatched else "")]
        row += (
            [times(spread.geometric_mean), times(spread.worst), shape(spread.worst_problem)]
            if spread
            else [NONE] * 3
        )
        row.append(NONE if share is None else f"{share:.0%}")
        if has_winograd:
            rival = speedups(cases, [WINOGRAD])
            row.append(
                f"{times(rival.geometric_mean)}, worst {times(rival.worst)}, {rival.cases} cases"
                if rival
                else NONE
            )
        rows.append(row)
    header = ["Pass", "Cases", "Geometric mean", "Worst", "Worst case", "Of the FMA limit"]
    return table(header + ["Against oneDNN Winograd"] * has_winograd, rows)


def sharing_summary(result: Result) -> str:
    rows = []
    for name, cases in by_pass(result).items():
        spread = slowdowns(cases)
        rows.append(
            [
                name,
                str(len(cases)),
                times(spread.geometric_mean),
                times(spread.worst),
                shape(spread.worst_problem),
            ]
        )
    return table(["Pass", "Cases", "Time together / alone", "Worst", "Worst case"], rows)


def demo_summary(result: Result) -> str:
    [case] = result.cases
    rows = [
        [
            TITLES[name],
            duration(entry.seconds),
            times(entry.seconds / case.entries[OURS].seconds),
            f"{entry.accuracy}%",
        ]
        for name, entry in case.entries.items()
    ]
    return table(["Library", "Training time", "Relative to ours", "Test accuracy"], rows)


def conditions(result: Result) -> str:
    machine = result.machine
    versions = ", ".join(f"{TITLES[name]} {version}" for name, version in result.versions.items())
    limit = f", FMA limit {result.fma_gflops_per_second:.0f} GFLOP/s" if result.fma_gflops_per_second else ""
    lines = [
        f"`{result.command}` at commit {result.commit}.",
        f"{machine['name']} ({machine['simd']}, L3 {machine['l3']}), {machine['threads']} threads{limit}.",
        f"{versions}.",
    ]
    lines += [
        f"{TITLES[name]} is unavailable: {why.rstrip('.')}." for name, why in result.unavailable.items()
    ]
    if result.busy_cores > QUIET_CORES:
        lines.append(
            f"**Other work kept {result.busy_cores:.1f} cores busy.** If it shared our cores, these ratios "
            "flatter anydnn, since OpenMP suffers more from that."
        )
    return "\n".join(lines)


def summary(result: Result) -> str:
    tabulate = {DEMO: demo_summary, SHARED_CORES: sharing_summary}.get(result.name, speedup_summary)
    return f"{tabulate(result)}\n\n{conditions(result)}"


def details(result: Result) -> str:
    sharing = result.name == SHARED_CORES
    names = [ALONE, TOGETHER] if sharing else list(result.versions)

    def row(name: str, case: Case) -> list[str]:
        cells = [duration(case.entries[who].seconds) if who in case.entries else NONE for who in names]
        ratio = slowdown(case) if sharing else speedup(case)
        return [
            shape(case.problem),
            name,
            case.entries[ALONE if sharing else OURS].route,
            *cells,
            times(ratio),
        ]

    rows = [row(name, case) for name, cases in by_pass(result).items() for case in cases]
    return table(
        ["Problem", "Pass", "Algorithm", *(TITLES.get(who, who.title()) for who in names), "Ratio"], rows
    )


def with_region(page: str, name: str, text: str) -> str:
    """Replaces what stands between a class's two marks."""
    start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    before, found_start, rest = page.partition(start)
    _, found_end, after = rest.partition(end)
    if not (found_start and found_end):
        raise BenchError(f"the page needs the lines {start} and {end}")
    return f"{before}{start}\n{text}\n{end}{after}"
