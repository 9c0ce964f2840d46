"""Times what a call costs apart from its arithmetic: planning it afresh, and a tiny convolution."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .problems import Problem
from .race import Method, race
from .results import Case, Entry
from .system import output_of
from .worker import Worker

PLANNING = "planning"
TINY_LAYER = "conv x=1x4x8x8 w=4x4x3x3 pad=1"
PLANNING_RUNS = 5


def time_planning(program: Path, problems: Sequence[Problem], env: Mapping[str, str]) -> list[Case]:
    """A process can miss its cache only once on a problem, so each run is a new process."""
    lines = "\n".join(problem.text for problem in problems)
    runs = [output_of([program], lines, env).splitlines() for _ in range(PLANNING_RUNS)]
    cases = []
    for problem, *answers in zip(problems, *runs, strict=True):
        times = [float(answer.partition(" ")[0]) for answer in answers]
        entry = Entry(answers[0].partition(" ")[2], statistics.median(times), times)
        cases.append(Case(problem.text, problem.flops, {PLANNING: entry}))
    return cases


def time_tiny(worker: Worker, problem: Problem, method: Method) -> Case:
    """In batches, so that reading the clock adds nothing, and with one copy of the weights."""
    return race([worker], problem, replace(method, batch=100, l3_bytes=0))
