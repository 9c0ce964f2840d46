"""Times one problem: the contestants' routes take turns, round after round."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from .contestants import CURRENT_PEERS, OURS
from .problems import Problem
from .results import Case, Entry
from .system import BenchError, say
from .worker import Worker, WorkerLostError

# A peer makes no promise of accuracy. This catches a route that computes something else.
PEER_ERROR_BOUND, PEER_ERROR_FACTOR = 1e-3, 8
# A route leaves the race once its best time is this much worse than its rivals' best. The margin narrows as
# turns add up.
SHORT_FIRST_CALL_MARGIN, LONG_FIRST_CALL_MARGIN, MARGINS = 1.3, 1.15, (1.1, 1.03)
# What only a first call does. One that touches new memory may have generated kernels too, and the kernel's
# clock is too coarse to show all of its time.
FIRST_CALL_SECONDS, FAULTING_CALL_SECONDS = 0.001, 0.012
# Shorter calls are repeated within a turn, since the first ones find another process's data in the caches.
LONG_CALL_SECONDS, SHORT_CALL_SECONDS = 0.015, 0.004
# A first call is cut off once it has taken this many times the best rival's, and a restart's worth more.
PATIENCE = 3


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
    enough_seconds: float = math.inf  # a route takes no more turns once its calls add up to this


@dataclass(eq=False)
class Lane:
    """One route of one contestant."""

    worker: Worker
    index: int
    route: str
    name: str  # of the entry that it runs for
    error: float | None = None
    first_call: float = math.inf
    first_call_excuse: float = 0  # how much of it later calls may be spared
    rounds: list[float] = field(default_factory=list)

    @property
    def best(self) -> float:
        """A short first call is unlike the rest: its weights were just made, and are still in the cache."""
        if self.rounds and self.first_call < LONG_CALL_SECONDS:
            return min(self.rounds)
        return min([self.first_call, *self.rounds])

    @property
    def seconds(self) -> float:
        """Too few rounds have no median to speak of, and noise only ever adds time."""
        return statistics.median(self.rounds) if len(self.rounds) >= 3 else self.best

    def rivals(self, other: Lane) -> bool:
        """Only the fastest current peer counts, so their routes are all in one race."""
        return self.name == other.name or {self.name, other.name} <= set(CURRENT_PEERS)

    def check(self, patience: float | None = None) -> float | None:
        """Makes the first call, and judges its result."""
        faults_before, seconds_before = self.worker.page_faults()
        verdict = self.worker.ask(patience, do="check", route=self.index)
        self.first_call = verdict["seconds"]
        faults, seconds = self.worker.page_faults()
        self.first_call_excuse = FIRST_CALL_SECONDS
        if faults > faults_before:
            self.first_call_excuse = FAULTING_CALL_SECONDS + seconds - seconds_before
        if "error" not in verdict:
            return None
        self.error = math.inf if verdict["error"] is None else float(verdict["error"])  # JSON has no infinity
        bound = verdict["bound"]
        if self.worker.name != OURS:
            bound = max(PEER_ERROR_BOUND, PEER_ERROR_FACTOR * bound)
        if self.error > bound:
            raise WrongResultError(
                f"{self.worker.name} ({self.route}) has an error of {self.error:.1e}, above {bound:.0e}"
            )
        return self.error

    def take_turn(self, seconds: float) -> float:
        fewest = 1 + (self.best < LONG_CALL_SECONDS) + (self.best < SHORT_CALL_SECONDS)
        for _attempt in range(2):  # a turn of few calls is retaken if one may have waited for memory
            faults_before, _ = self.worker.page_faults()
            answer = self.worker.ask(do="time", route=self.index, seconds=seconds, samples=fewest)
            samples: list[float] = answer["samples"]
            as_expected = samples[-1] < MARGINS[0] * min(
                [self.first_call - self.first_call_excuse, *self.rounds]
            )
            if as_expected or len(samples) > 3 or self.worker.page_faults()[0] == faults_before:
                break
        return statistics.median(samples[len(samples) // 2 :])

    def survives_first_call(self, best_rival: float) -> bool:
        margin = LONG_FIRST_CALL_MARGIN if best_rival > LONG_CALL_SECONDS else SHORT_FIRST_CALL_MARGIN
        return self.first_call - self.first_call_excuse <= margin * best_rival

    def has_run_for(self, seconds: float) -> bool:
        if not self.rounds:  # a very long first call stands, unless much of it went on setting up
            return self.first_call > 2 * seconds + 25 * self.first_call_excuse
        return self.best * (len(self.rounds) + 1) > seconds


def load(
    workers: Sequence[Worker], problem: Problem, method: Method, case: Case, **extras: object
) -> list[Lane]:
    """Those that decline are noted in `case`."""
    lanes: list[Lane] = []
    for worker in workers:
        answer = worker.load(
            problem=problem.text,
            plain_conv=problem.is_plain_conv,
            data=method.data,
            weight_copies=problem.weight_copies(method.l3_bytes),
            batch=method.batch,
            conv_bias=method.conv_bias,
            **extras,
        )
        if "declined" not in answer:
            lanes += [Lane(worker, index, route, worker.name) for index, route in enumerate(answer["routes"])]
        elif worker.name == OURS:
            raise BenchError(answer["declined"])
        else:
            case.declined[worker.name] = answer["declined"]
    return lanes


def best_rival(lane: Lane, lanes: Sequence[Lane]) -> float:
    return min(other.best for other in lanes if lane.rivals(other))


def is_contender(lane: Lane, lanes: Sequence[Lane], margin: float) -> bool:
    """Several routes often run the same kernel, and two of them are enough to time it."""
    ahead = sum(lane.rivals(other) and other.best < lane.best for other in lanes)
    return ahead < 2 and lane.best <= margin * best_rival(lane, lanes)


def qualified(lanes: Sequence[Lane], case: Case) -> list[Lane]:
    """Gives each its first call. A peer goes on without a route that is wrong, crashes or is hopeless."""
    sound: list[Lane] = []
    for lane in lanes:
        if lane.worker.name == OURS:
            lane.check()
            sound.append(lane)
            continue
        try:
            lane.check(PATIENCE * best_rival(lane, [lane, *sound]) + lane.worker.restart_seconds)
            sound.append(lane)
        except (WrongResultError, WorkerLostError) as fault:
            case.disqualified.append(
                f"{lane.route}: {fault}" if isinstance(fault, WorkerLostError) else str(fault)
            )
            say(f"{case.problem}: {case.disqualified[-1]}; that route does not count")
            if isinstance(fault, WorkerLostError):
                lane.worker.restart()
    return sound


def run_lanes(lanes: Sequence[Lane], method: Method, case: Case) -> Case:
    """Gives `case` an entry for each name among the lanes: its fastest."""
    lanes = qualified(lanes, case)
    left = [lane for lane in lanes if lane.survives_first_call(best_rival(lane, lanes))]
    for number in range(method.rounds):
        for lane in left:
            if not lane.has_run_for(method.enough_seconds):
                lane.rounds.append(lane.take_turn(method.turn_seconds))
        margin = MARGINS[min(number, len(MARGINS) - 1)]
        # Reversing the order evens out whatever one contestant leaves behind for the next.
        left = [lane for lane in reversed(left) if is_contender(lane, left, margin)]

    for name in dict.fromkeys(lane.name for lane in lanes):
        lane = min((lane for lane in lanes if lane.name == name), key=lambda lane: lane.seconds)
        case.entries[name] = Entry(lane.route, lane.seconds, lane.rounds, lane.error)
    return case


def race(workers: Sequence[Worker], problem: Problem, method: Method) -> Case:
    """A peer that has spoilt its own heap may die at any time. It gets one fresh start, and then sits out."""
    losses: dict[str, list[str]] = {worker.name: [] for worker in workers}
    while True:
        case = Case(problem.text, problem.flops)
        case.disqualified = [faults[-1] for faults in losses.values() if len(faults) > 1]
        try:
            left = [worker for worker in workers if len(losses[worker.name]) <= 1]
            return run_lanes(load(left, problem, method, case), method, case)
        except WorkerLostError as fault:
            if fault.worker.name == OURS:
                raise
            say(f"{problem.text}: {fault}")
            losses[fault.worker.name].append(str(fault))
            fault.worker.start_afresh()
