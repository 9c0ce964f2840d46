"""The list of stages, and how they share the time."""

from __future__ import annotations

import signal
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from compare.system import BenchError, say

from . import building, testing, timing
from .check import Check, NotRunError
from .sanitizer import sanitize

PASSED, FAILED, OUT_OF_TIME, NOT_RUN = "passed", "FAILED", "OUT OF TIME", "not run"


@dataclass(frozen=True)
class Stage:
    name: str
    weight: float  # its claim on the time that the build leaves
    run: Callable[[Check], str]  # returns a note for the table, or raises BenchError or NotRunError


BUILD = Stage("build", 0, building.build)
# The short and predictable come first, so that what they leave goes to the others.
AFTER_BUILD = [
    Stage("cpu-tests", 3, testing.cpu_tests),
    Stage("scaling", 2, timing.scaling),
    Stage("demo", 2, testing.demo),
    Stage("gpu-tests", 6, testing.gpu_tests),
    Stage("racecheck", 2, partial(sanitize, tool="racecheck")),
    Stage("synccheck", 1, partial(sanitize, tool="synccheck")),
    Stage("cudnn", 9, timing.cudnn),
    Stage("memcheck", 4, partial(sanitize, tool="memcheck")),
]


@dataclass(frozen=True)
class Outcome:
    stage: str
    status: str
    seconds: float
    note: str

    @property
    def is_failure(self) -> bool:
        return self.status in (FAILED, OUT_OF_TIME)


class OutOfTime(BaseException):
    """Like an interrupt, it passes through whatever handles a stage's errors."""


def time_share(stage: Stage, later: Sequence[Stage], seconds_left: float) -> float:
    """Nothing runs without the build, so it may take all. Later stages count half, since most end early."""
    if stage is BUILD:
        return seconds_left
    return seconds_left * stage.weight / (stage.weight + sum(each.weight for each in later) / 2)


def run_stage(stage: Stage, check: Check, seconds: float) -> Outcome:
    def stop(*_: object) -> None:
        raise OutOfTime

    start = time.monotonic()
    signal.signal(signal.SIGALRM, stop)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
            status, note = PASSED, stage.run(check)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except OutOfTime:
        status, note = OUT_OF_TIME, "name fewer stages, or give more --seconds"
    except NotRunError as error:
        status, note = NOT_RUN, str(error)
    except Exception as error:  # even a bug here must not cost the other stages their turn
        say(str(error) if isinstance(error, BenchError) else traceback.format_exc())
        status, note = FAILED, str(error).partition("\n")[0]
    return Outcome(stage.name, status, round(time.monotonic() - start, 1), note)
