"""Times the planner's default algorithm against every other candidate, as a tuner would."""

from __future__ import annotations

from dataclasses import replace

from .problems import Problem
from .race import Method, load, run_lanes
from .results import Case
from .worker import Worker

DEFAULT, FASTEST = "default", "fastest"


def race_algorithms(worker: Worker, problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops)
    default, *others = load([worker], problem, method, case, every_algorithm=True)
    lanes = [replace(default, name=DEFAULT), *(replace(lane, name=FASTEST) for lane in others)]
    entries = run_lanes(lanes, method, case).entries
    entries[FASTEST] = min(entries.values(), key=lambda entry: entry.seconds)
    return case
