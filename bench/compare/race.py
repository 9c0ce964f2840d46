"""Times one problem: the contestants' routes take turns, round after round."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from .contestants import OURS
from .problems import Problem
from .results import Case, Entry
from .system import BenchError, say
from .worker import Worker

# A peer makes no promise of accuracy. This catches a route that computes something else.
PEER_ERROR_BOUND = 1e-3
# A route leaves the race once its best turn is this much slower than the best of the same contestant. The
# margin narrows as turns add up, and the warm-up allows for what only a first call does.
WARM_UP_MARGIN, FIRST_CALL_SECONDS = 1.3, 0.02
MARGINS = (1.1, 1.02)


class WrongResultError(BenchError):
    pass


@dataclass(frozen=True)
class Method:
    rounds: int
    turn_seconds: float
    data: str
    l3_bytes: int
    batch: int = 1  # calls in a row, before waiting for the device
    conv_bias: bool = True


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
            raise WrongResultError(
                f"{self.worker.name} ({self.route}) has an error of {error:.1e}, above {bound:.0e}"
            )
        return error


def load(workers: Sequence[Worker], problem: Problem, method: Method, case: Case) -> list[Lane]:
    """Loading is not timed, so the workers do it at once. Those that decline are noted in `case`."""
    copies = problem.weight_copies(method.l3_bytes)
    for worker in workers:
        worker.send(
            do="load",
            problem=problem.text,
            data=method.data,
            weight_copies=copies,
            batch=method.batch,
            conv_bias=method.conv_bias,
        )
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


def finalists(lanes: Sequence[Lane], method: Method) -> list[Lane]:
    """Each contestant's fastest route."""
    for lane in lanes:
        lane.best, lane.rounds = math.inf, []
        lane.take_turn(method.turn_seconds)
    left = still_in(lanes, WARM_UP_MARGIN, FIRST_CALL_SECONDS)
    for number in range(method.rounds):
        for lane in left:
            lane.rounds.append(lane.take_turn(method.turn_seconds))
        # Reversing the order evens out whatever one contestant leaves behind for the next.
        left = still_in(left, MARGINS[min(number, len(MARGINS) - 1)])[::-1]
    slowest_first = sorted(left, key=lambda lane: statistics.median(lane.rounds), reverse=True)
    return list({lane.worker.name: lane for lane in slowest_first}.values())


def race(workers: Sequence[Worker], problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops)
    lanes = load(workers, problem, method, case)
    our_error = next(lane for lane in lanes if lane.worker.name == OURS).check()

    # A peer's wrong route may have knocked out its right ones, so the race is run again without it.
    while not case.entries:
        for lane in finalists(lanes, method):
            try:
                error = our_error if lane.worker.name == OURS else lane.check()
            except WrongResultError as wrong:
                say(f"{problem.text}: {wrong}; that route does not count")
                case.disqualified.append(str(wrong))
                case.entries.clear()
                lanes = [other for other in lanes if other is not lane]
                break
            case.entries[lane.worker.name] = Entry(
                lane.route, statistics.median(lane.rounds), lane.rounds, error
            )
    return case
