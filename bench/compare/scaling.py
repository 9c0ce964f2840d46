"""Counts a problem's tasks and workspace, and times it on one thread and on two if it is compute-bound."""

from __future__ import annotations

import math
from dataclasses import replace

from .problems import ELEMENT_BYTES, Problem
from .race import Method, load, run_lanes
from .results import Case
from .worker import Worker

ONE_THREAD, TWO_THREADS = "1 thread", "2 threads"
# Several times what a core does while a byte arrives from memory, so that Winograd is compute-bound too.
COMPUTE_BOUND_FLOPS_PER_BYTE = 32
SHORTEST_SECONDS = 1e-3


def is_compute_bound(problem: Problem) -> bool:
    weights = problem.dims("w")
    outputs = problem.flops / 2 / math.prod(weights[1:])
    elements = math.prod(problem.dims("x")) + math.prod(weights) + outputs
    return problem.flops >= COMPUTE_BOUND_FLOPS_PER_BYTE * elements * ELEMENT_BYTES[problem.field("dtype")]


def race_threads(on_one: Worker, on_two: Worker, problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops)
    [two] = load([on_two], problem, method, case)
    figures = on_two.ask(do="inspect")
    case.figures = {name: round(figures[name]) for name in ("tasks", "workspace_bytes")}
    if is_compute_bound(problem):
        [one] = load([on_one], problem, method, case)
        run_lanes([replace(one, name=ONE_THREAD), replace(two, name=TWO_THREADS)], method, case)
        if case.entries[TWO_THREADS].seconds < SHORTEST_SECONDS:
            case.entries.clear()
    return case
