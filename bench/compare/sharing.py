"""Times one problem in two of our processes at once, each with every thread, against one process alone."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from .problems import Problem
from .race import Method, load
from .results import Case, Entry
from .worker import Worker

ALONE, TOGETHER = "alone", "together"
# Many of the scheduler's time slices, and several of the longest calls.
TURN_SECONDS = 0.4


def mean_call_seconds(workers: Sequence[Worker]) -> float:
    """Of the slower process. A median would hide the few calls during which a process was off the cores."""
    for worker in workers:
        worker.send(do="time", route=0, seconds=TURN_SECONDS, samples=1)
    return max(statistics.fmean(worker.receive()["samples"]) for worker in workers)


def share_cores(pair: Sequence[Worker], problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops)
    lanes = load(pair, problem, method, case)
    errors = [lane.check() for lane in lanes]
    rounds: dict[str, list[float]] = {ALONE: [], TOGETHER: []}
    for _ in range(method.rounds):
        rounds[ALONE].append(mean_call_seconds(pair[:1]))
        rounds[TOGETHER].append(mean_call_seconds(pair))
    for name, times in rounds.items():
        case.entries[name] = Entry(lanes[0].route, statistics.median(times), times, errors[0])
    return case
