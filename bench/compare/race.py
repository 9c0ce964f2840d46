"""Times one problem: the contestants' routes take turns, round after round."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from .contestants import OURS
from .problems import Problem
from .results import Case, Entry
from .system import BenchError
from .worker import Worker

# A peer makes no promise of accuracy. This catches a peer that we have set up to compute something else.
PEER_ERROR_BOUND = 1e-3
# A route leaves the race once its best turn is this much slower than the best of the same contestant. The
# margin narrows as turns add up, and the warm-up allows for what only a first call does.
WARM_UP_MARGIN, FIRST_CALL_SECONDS = 1.3, 0.02
MARGINS = (1.1, 1.02)


@dataclass(frozen=True)
class Method:
    rounds: int
    turn_seconds: float
    data: str
    l3_bytes: int


@dataclass
class Lane:
    """One route of one contestant."""

    worker: Worker
    index: int
    route: str
    best: float = math.inf
    rounds: list[float] = field(default_factory=list)

    def take_turn(self, seconds: float) -> float:
        samples: list[float] = self.worker.ask(do="time", route=self.index, seconds=seconds)["samples"]
        # The first call meets sleeping threads and another process's data in the caches.
        median = statistics.median(samples[1:] or samples)
        self.best = min(self.best, median)
        return median

    def check(self) -> float | None:
        verdict = self.worker.ask(do="check", route=self.index)
        if not verdict:
            return None
        error = math.inf if verdict["error"] is None else float(verdict["error"])  # JSON has no infinity
        bound = verdict["bound"] if self.worker.name == OURS else PEER_ERROR_BOUND
        if error > bound:
            raise BenchError(
                f"{self.worker.name} ({self.route}) has an error of {error:.1e}, above {bound:.0e}"
            )
        return error


def load(workers: Sequence[Worker], problem: Problem, method: Method, case: Case) -> list[Lane]:
    """Loading is not timed, so the workers do it at once. Those that decline are noted in `case`."""
    copies = problem.weight_copies(method.l3_bytes)
    for worker in workers:
        worker.send(do="load", problem=problem.text, data=method.data, weight_copies=copies)
    lanes: list[Lane] = []
    for worker in workers:
        answer = worker.receive()
        if "declined" not in answer:
            lanes += [Lane(worker, index, route) for index, route in enumerate(answer["routes"])]
        elif worker.name == OURS:
            raise BenchError(answer["declined"])
        else:
            case.declined[worker.name] = answer["declined"]
    return lanes


def still_in(lanes: Sequence[Lane], margin: float, allowance: float = 0) -> list[Lane]:
    def leading(worker: Worker) -> float:
        return min(lane.best for lane in lanes if lane.worker is worker)

    return [lane for lane in lanes if lane.best <= margin * leading(lane.worker) + allowance]


def race(workers: Sequence[Worker], problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops)
    lanes = load(workers, problem, method, case)
    our_error = next(lane for lane in lanes if lane.worker.name == OURS).check()

    for lane in lanes:
        lane.take_turn(method.turn_seconds)
    lanes = still_in(lanes, WARM_UP_MARGIN, FIRST_CALL_SECONDS)
    for number in range(method.rounds):
        for lane in lanes:
            lane.rounds.append(lane.take_turn(method.turn_seconds))
        # Reversing the order evens out whatever one contestant leaves behind for the next.
        lanes = still_in(lanes, MARGINS[min(number, len(MARGINS) - 1)])[::-1]

    for worker in workers:
        if own := [lane for lane in lanes if lane.worker is worker]:
            fastest = min(own, key=lambda lane: statistics.median(lane.rounds))
            error = our_error if worker.name == OURS else fastest.check()
            case.entries[worker.name] = Entry(
                fastest.route, statistics.median(fastest.rounds), fastest.rounds, error
            )
    return case
