"""Times the default algorithm against implicit GEMM, with outliers that send a tenth of its tiles direct."""

from __future__ import annotations

from dataclasses import replace

from .problems import Problem
from .race import Method, load, run_lanes
from .results import Case
from .worker import Worker

GUARDED, IMPLICIT_GEMM = "guarded", "implicit_gemm"
WANTED_SHARE, TOLERANCE, TRIES = 0.1, 0.01, 5


def race_guard(worker: Worker, problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops)
    outliers = WANTED_SHARE / 40  # a large tile reads about that many pixels
    for _ in range(TRIES):
        lanes = load([worker], problem, method, case, outliers=outliers, every_algorithm=True)
        figures = worker.ask(do="inspect")
        if "direct_share" not in figures:  # the default algorithm has no tiles
            return case
        share = figures["direct_share"]
        if abs(share - WANTED_SHARE) <= TOLERANCE:
            break
        outliers *= WANTED_SHARE / max(share, TOLERANCE)
    case.figures["direct_share"] = round(share, 4)
    direct = [replace(lane, name=IMPLICIT_GEMM) for lane in lanes if lane.route == IMPLICIT_GEMM]
    return run_lanes([replace(lanes[0], name=GUARDED), *direct], method, case)
