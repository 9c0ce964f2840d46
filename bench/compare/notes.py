"""Sentences on what a class counted, and on the conditions that it ran under."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from .classes import DRAWN, GUARD, OVERHEAD, REAL, SCALING
from .contestants import OURS, TITLES
from .markdown import duration, shape
from .overhead import PLANNING
from .results import Case, Result
from .summary import by_pass, problem_of

QUIET_CORES = 0.25
LARGE_FLOPS, SMALL_FILTER_ELEMENTS = 1e9, 1 << 18


def naming(case: Case) -> str:
    return f"{shape(case.problem)}, {problem_of(case).field('pass')}"


def direct_shares(result: Result) -> list[str]:
    parts = []
    for name, cases in by_pass(result.cases).items():
        if shares := [case.figures["direct_share"] for case in cases if "direct_share" in case.figures]:
            parts.append(f"{name} {statistics.fmean(shares):.1%} (at most {max(shares):.1%})")
    return [f"Tiles that went direct in `{result.name}`: {', '.join(parts) or 'no algorithm had tiles'}."]


def tasks_and_workspace(result: Result) -> list[str]:
    notes = []
    if large := [case for case in result.cases if case.flops > LARGE_FLOPS]:
        case = min(large, key=lambda case: case.figures["tasks"])
        notes.append(
            f"Fewest tasks for 64 threads, over 1 GFLOP: {case.figures['tasks']:.0f} ({naming(case)})."
        )
    small = [case for case in result.cases if math.prod(problem_of(case).dims("w")) <= SMALL_FILTER_ELEMENTS]
    for among, cases in (("", result.cases), (" with 2^18 weights or fewer", small)):
        if cases:
            case = max(cases, key=lambda case: case.figures["workspace_bytes"])
            mebibytes = case.figures["workspace_bytes"] / 2**20
            notes.append(f"Largest default workspace{among}: {mebibytes:.1f} MiB ({naming(case)}).")
    return notes


def overheads(result: Result) -> list[str]:
    planning = [case.entries[PLANNING].seconds for case in result.cases if PLANNING in case.entries]
    tiny = [case for case in result.cases if OURS in case.entries]
    calls = ", ".join(
        f"{problem_of(case).field('pass')} {duration(case.entries[OURS].seconds)}" for case in tiny
    )
    return [
        f"Planning a new problem: {duration(statistics.median(planning))} at the median of {len(planning)}, "
        f"{duration(max(planning))} at worst.",
        f"A call of {shape(tiny[0].problem)}: {calls}.",
    ]


def findings(result: Result) -> list[str]:
    describe = {REAL: direct_shares, GUARD: direct_shares, SCALING: tasks_and_workspace, OVERHEAD: overheads}
    return describe[result.name](result) if result.name in describe else []


def conditions(results: Sequence[Result]) -> str:
    """One paragraph for the classes that share a commit and a machine."""
    runs: dict[str, list[Result]] = {}
    for result in results:
        machine = result.machine
        where = f"{machine['name']} ({machine['simd']}, L3 {machine['l3']}), {machine['threads']} threads"
        runs.setdefault(f"at commit {result.commit}.\n{where}", []).append(result)
    return "\n\n".join(paragraph(run, setting) for setting, run in runs.items())


def paragraph(run: Sequence[Result], setting: str) -> str:
    options = next((result for result in run if result.name == DRAWN), run[0]).command.split()[2:]
    command = " ".join(["bench/run.sh", *(result.command.split()[1] for result in run), *options])
    limit = max(result.fma_gflops_per_second for result in run)
    versions = {TITLES[name]: version for result in run for name, version in result.versions.items()}
    unavailable = {TITLES[name]: why for result in run for name, why in result.unavailable.items()}
    lines = [
        f"`{command}` {setting}" + (f", FMA limit {limit:.0f} GFLOP/s." if limit else "."),
        ", ".join(f"{title} {version}" for title, version in versions.items()) + ".",
        *(f"{title} is unavailable: {why.rstrip('.')}." for title, why in unavailable.items()),
    ]
    if busy := [result for result in run if result.busy_cores > QUIET_CORES]:
        lines.append(
            f"**Other work kept up to {max(result.busy_cores for result in busy):.1f} cores busy** around "
            f"{', '.join(result.name for result in busy)}. If it shared our cores, the ratios are off: "
            "OpenMP suffers more from that than anydnn."
        )
    return "\n".join(lines)
