"""From times to ratios, and from ratios to one row for each pass."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .contestants import CURRENT_PEERS, OURS
from .problems import Problem
from .results import Case, Result
from .sharing import ALONE, TOGETHER


@dataclass(frozen=True)
class Spread:
    geometric_mean: float
    worst: float
    worst_problem: str
    cases: int


def speedup(case: Case, peers: Sequence[str] = CURRENT_PEERS) -> float | None:
    """How many times as fast we are as the fastest of `peers`."""
    times = [case.entries[peer].seconds for peer in peers if peer in case.entries]
    return min(times) / case.entries[OURS].seconds if times else None


def slowdown(case: Case) -> float:
    return case.entries[TOGETHER].seconds / case.entries[ALONE].seconds


def gflops_per_second(case: Case, contestant: str) -> float:
    return case.flops / case.entries[contestant].seconds / 1e9


def speedups(cases: Sequence[Case], peers: Sequence[str] = CURRENT_PEERS) -> Spread | None:
    ratios = [(ratio, case.problem) for case in cases if (ratio := speedup(case, peers))]
    if not ratios:
        return None
    return Spread(statistics.geometric_mean(ratio for ratio, _ in ratios), *min(ratios), len(ratios))


def slowdowns(cases: Sequence[Case]) -> Spread:
    ratios = [(slowdown(case), case.problem) for case in cases]
    return Spread(statistics.geometric_mean(ratio for ratio, _ in ratios), *max(ratios), len(ratios))


def share_of_fma_limit(result: Result, cases: Sequence[Case]) -> float | None:
    """Of our f32 cases, counting the direct formula's operations. Winograd can therefore exceed 1."""
    rates = [
        gflops_per_second(case, OURS)
        for case in cases
        if case.flops > 0 and Problem(case.problem, case.flops).field("dtype") == "f32"
    ]
    return statistics.geometric_mean(rates) / result.fma_gflops_per_second if rates else None


def by_pass(result: Result) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in result.cases:
        groups.setdefault(case.problem.partition(" pass=")[2] or "training", []).append(case)
    return groups
