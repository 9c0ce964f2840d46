"""Runs the chosen stages, and prints the report last whatever became of them."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import sys
import time
from dataclasses import asdict
from pathlib import Path

from compare import tables
from compare.build import commit
from compare.options import positive
from compare.system import BenchError, say

from .check import WORK, Check
from .machine import gpus, require_what_is_needed
from .report import report
from .stages import AFTER_BUILD, BUILD, FAILED, NOT_RUN, PASSED, Outcome, Stage, run_stage, time_share

LOG = "log.txt"
FILES = (LOG, "report.md", "stages.json", "cudnn.json", "scaling.json")


def parse_options() -> Check:
    names = [stage.name for stage in (BUILD, *AFTER_BUILD)]
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check.sh", description="Build, test and time the CUDA back end, with no network."
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"{', '.join(names)} (default: all; build always runs)")
    add("--seconds", type=positive, default=530, help="for all stages together (default: 530)")
    add("--output", type=Path, default=WORK / "results", metavar="DIR", help="for the log, JSON and tables")
    add("--build", dest="own_build", type=Path, metavar="DIR", help="use this CMake build, not the pack")
    add("--rehearse", action="store_true", help="with no GPU: emulated, on tiny shapes, with no figures")
    arguments = parser.parse_intermixed_args()
    for name in set(arguments.stages) - set(names):
        parser.error(f"{name!r} is not one of {', '.join(names)}")
    if arguments.seconds > 86400:
        parser.error("--seconds must be at most 86400")
    arguments.stages = arguments.stages or names
    return Check(**vars(arguments))


def run_logged(stage: Stage, check: Check, seconds: float) -> Outcome:
    """The log gets all that the stage says, and the terminal its end if it failed."""
    say(f"{stage.name}: at most {seconds:.0f} s")
    path = check.output / LOG
    with path.open("a", encoding="utf-8", errors="replace") as log, contextlib.redirect_stderr(log):
        start = log.tell()
        say(f"==== {stage.name}")
        outcome = run_stage(stage, check, seconds)
    if outcome.is_failure:
        for line in path.read_bytes()[start:].decode(errors="replace").strip().splitlines()[-12:]:
            say(f"  {line[:160]}")
    return outcome


def run_stages(check: Check) -> list[Outcome]:
    deadline = time.monotonic() + check.seconds
    waiting = [BUILD, *(stage for stage in AFTER_BUILD if stage.name in check.stages)]
    outcomes: list[Outcome] = []
    while waiting:
        stage, start = waiting.pop(0), time.monotonic()
        try:
            outcomes.append(run_logged(stage, check, time_share(stage, waiting, deadline - start)))
        except KeyboardInterrupt:
            outcomes.append(Outcome(stage.name, FAILED, round(time.monotonic() - start, 1), "interrupted"))
            break
        if outcomes[0].status != PASSED:
            break
    return outcomes + [
        Outcome(stage.name, NOT_RUN, 0, f"stopped at {outcomes[-1].stage}") for stage in waiting
    ]


def save(check: Check, hardware: str, outcomes: list[Outcome], summary: str) -> None:
    for result in check.results.values():
        result.save(check.output)
    stages = {"rehearsal": check.rehearse, "hardware": hardware, "stages": list(map(asdict, outcomes))}
    (check.output / "stages.json").write_text(json.dumps(stages, indent=1) + "\n", encoding="utf-8")
    if "cudnn" in check.results and not check.rehearse:
        summary += "\n\n" + tables.details(check.results["cudnn"])
    (check.output / "report.md").write_text(summary + "\n", encoding="utf-8", errors="replace")


def main() -> int:
    check = parse_options()
    require_what_is_needed(check)
    check.output.mkdir(parents=True, exist_ok=True)
    for name in FILES:  # an earlier run's figures must not pass for this one's
        (check.output / name).unlink(missing_ok=True)
    for name in ("ANYDNN_CUDA_MODULE", "ANYDNN_TEST_DEVICE"):  # nor an emulation for the GPU
        os.environ.pop(name, None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    cards = "No GPU" if check.rehearse else "; ".join(gpus("name,driver_version")).replace(", ", ", driver ")
    hardware = f"{cards}, at commit {commit()}."
    outcomes = run_stages(check)
    summary = report(check, hardware, outcomes)
    try:
        save(check, hardware, outcomes, summary)
        say(f"the log and every case's figures are in {check.output}\n")
    finally:
        print(summary)
    return int(any(outcome.is_failure for outcome in outcomes))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"gpu-check: {error}")
