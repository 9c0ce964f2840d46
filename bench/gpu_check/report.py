"""What the check found, as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from compare.contestants import PYTORCH, TITLES
from compare.markdown import NONE, duration, table, times
from compare.problems import Problem
from compare.results import Case, Result
from compare.summary import speedups

from .check import Check
from .stages import Outcome

REHEARSAL = "REHEARSAL on the emulated module, against PyTorch on the CPU. Nothing here ran on a GPU."


def against_peer(result: Result, rehearse: bool) -> str:
    groups: dict[tuple[str, str], dict[str, list[Case]]] = {}
    for case in result.cases:
        problem = Problem(case.problem, case.flops)
        key = problem.field("ops") or problem.text.split()[0], problem.field("pass")
        groups.setdefault(key, {"nchw": [], "nhwc": []})[problem.field("layout") or "nchw"].append(case)

    def cell(cases: Sequence[Case]) -> str:
        spread = None if rehearse else speedups(cases, [PYTORCH])
        if not spread:
            return NONE
        return times(spread.geometric_mean) + (f", worst {times(spread.worst)}" if spread.cases > 1 else "")

    rows = []
    for key, layouts in groups.items():
        cases = layouts["nchw"] + layouts["nhwc"]
        kernels = sorted({case.entries[PYTORCH].route.partition(":")[0] for case in cases})
        rows.append([*key, str(len(cases)), *map(cell, layouts.values()), " or ".join(kernels)])
    versions = ", ".join(f"{TITLES[name]} {version}" for name, version in result.versions.items())
    caption = f"Our speed over the peer's in f32 without TF32, as a geometric mean. {versions}."
    return (
        caption + "\n\n" + table(["Operation", "Pass", "Cases", "NCHW", "NHWC", "The peer's kernels"], rows)
    )


def over_threads(result: Result, rehearse: bool) -> str:
    rows = []
    for case in result.cases:
        alone, *others = (entry.seconds for entry in case.entries.values())
        figures = [duration(alone), *(times(alone / seconds) for seconds in others)]
        name = case.problem.replace(" layout=nhwc dtype=f32", "")
        rows.append([name, *([NONE] * len(figures) if rehearse else figures)])
    return table(["CPU back end, NHWC", "1 thread", *list(result.cases[0].entries)[1:]], rows)


def report(check: Check, hardware: str, outcomes: Sequence[Outcome]) -> str:
    parts = [REHEARSAL if check.rehearse else hardware]
    for name, tabulate in (("scaling", over_threads), ("cudnn", against_peer)):
        if name in check.results and check.results[name].cases:
            parts.append(tabulate(check.results[name], check.rehearse))
    rows = [
        [each.stage, each.status, f"{each.seconds:.0f}", textwrap.shorten(each.note, 110)]
        for each in outcomes
    ]
    parts.append(table(["Rehearsed stage" if check.rehearse else "Stage", "Result", "Seconds", "Note"], rows))
    return "\n\n".join(parts)
