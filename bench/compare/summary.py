"""From times to ratios, and from a class's ratios to the rows that report them."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .choice import DEFAULT, FASTEST
from .classes import CHOICE, DEMO, DRAWN, GUARD, LAYERS, OVERHEAD, REAL, SCALING, SHARED_CORES
from .contestants import CURRENT_PEERS, OURS, WINOGRAD
from .guard import GUARDED, IMPLICIT_GEMM
from .kinds import KINDS, kind_of
from .problems import Problem
from .real import RANDOM_DATA, REAL_DATA
from .results import Case, Result
from .scaling import ONE_THREAD, TWO_THREADS
from .sharing import ALONE, TOGETHER


@dataclass(frozen=True)
class Spread:
    geometric_mean: float
    worst: float
    worst_problem: str
    cases: int


@dataclass(frozen=True)
class Ratio:
    """The least time among the entries `above`, over that of the entry `below`."""

    above: Sequence[str]
    below: str
    worst: Callable[[list[tuple[float, str]]], tuple[float, str]] = min

    def of(self, case: Case) -> float | None:
        times = [case.entries[name].seconds for name in self.above if name in case.entries]
        return min(times) / case.entries[self.below].seconds if times and self.below in case.entries else None

    def over(self, cases: Sequence[Case]) -> Spread | None:
        ratios = [(ratio, case.problem) for case in cases if (ratio := self.of(case))]
        if not ratios:
            return None
        return Spread(
            statistics.geometric_mean(ratio for ratio, _ in ratios), *self.worst(ratios), len(ratios)
        )


SPEEDUP = Ratio(CURRENT_PEERS, OURS)
AGAINST_ITSELF = {
    REAL: Ratio([REAL_DATA], RANDOM_DATA, max),
    GUARD: Ratio([GUARDED], IMPLICIT_GEMM, max),
    CHOICE: Ratio([DEFAULT], FASTEST, max),
    SCALING: Ratio([ONE_THREAD], TWO_THREADS),
    SHARED_CORES: Ratio([TOGETHER], ALONE, max),
}


@dataclass(frozen=True)
class Row:
    title: str
    ratio: Ratio
    cases: Sequence[Case]


def ratio_of(result: Result) -> Ratio:
    return AGAINST_ITSELF.get(result.name, SPEEDUP)


def is_against_peers(result: Result) -> bool:
    return result.name not in (*AGAINST_ITSELF, OVERHEAD, DEMO)


def problem_of(case: Case) -> Problem:
    return Problem(case.problem, case.flops)


def rows_of(result: Result) -> list[Row]:
    if result.name == DRAWN:
        rows = [
            Row(
                f"Drawn: {title}",
                SPEEDUP,
                [case for case in result.cases if kind_of(problem_of(case)) == kind],
            )
            for kind, title in KINDS.items()
        ]
    elif result.name == LAYERS:
        names = dict.fromkeys(case.problem.split()[0] for case in result.cases)
        rows = [
            Row(f"`{name}`", SPEEDUP, [case for case in result.cases if case.problem.startswith(f"{name} ")])
            for name in names
        ]
    else:
        rows = [
            Row(result.title, ratio_of(result), [case for case in result.cases if case.entries]),
            Row(
                "2-D 3x3 against oneDNN Winograd",
                Ratio([WINOGRAD], OURS),
                [case for case in result.cases if WINOGRAD in case.entries],
            ),
        ]
    return [row for row in rows if row.cases]


def speedups(cases: Sequence[Case], peers: Sequence[str] = CURRENT_PEERS) -> Spread | None:
    """How many times as fast we are as the fastest of `peers`."""
    return Ratio(peers, OURS).over(cases)


def gflops_per_second(case: Case, contestant: str) -> float:
    return case.flops / case.entries[contestant].seconds / 1e9


def share_of_fma_limit(result: Result, cases: Sequence[Case]) -> float | None:
    """Of our f32 cases, counting the direct formula's operations. Winograd can therefore exceed 1."""
    rates = [
        gflops_per_second(case, OURS)
        for case in cases
        if result.fma_gflops_per_second and case.flops > 0 and problem_of(case).field("dtype") == "f32"
    ]
    return statistics.geometric_mean(rates) / result.fma_gflops_per_second if rates else None


def by_pass(cases: Sequence[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.problem.partition(" pass=")[2] or "training", []).append(case)
    return groups
