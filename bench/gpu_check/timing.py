"""The stages that measure, with the comparison's workers and its way of taking turns."""

from __future__ import annotations

import statistics
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from compare.build import commit
from compare.contestants import OURS, PYTORCH, environment
from compare.paths import PYTORCH_WORKER, ROOT
from compare.problems import Problem
from compare.race import Method, load, race
from compare.results import Case, Entry, Result
from compare.system import BenchError, Command, say
from compare.worker import Worker

from .check import SMALL_SHAPES, Check
from .programs import CORES

GPU_SHAPES = ROOT / "bench/shapes/gpu.txt"
# PyTorch adds a bias with a kernel of its own after cuDNN's, so neither side gets one.
ON_GPU = Method(rounds=3, turn_seconds=0.02, data="normal", l3_bytes=0, batch=20, conv_bias=False)
ON_CPU = Method(rounds=5, turn_seconds=0.04, data="normal", l3_bytes=0)
REHEARSED = Method(rounds=1, turn_seconds=0, data="normal", l3_bytes=0, batch=2, conv_bias=False)

SCALED_PROBLEMS = [
    "conv x=16x64x56x56 w=64x64x3x3 pad=1",
    "conv x=16x64x56x56 w=64x64x3x3 pad=1 pass=backward_filter",
    "conv x=16x1024x14x14 w=256x1024x1x1",
    "conv x=1x256x14x14 w=256x256x3x3 pad=1 pass=inference",
    "norm x=16x64x56x56 ops=norm_activation",
]


def begin(check: Check, name: str, title: str) -> Result:
    if check.rehearse:
        title = f"Rehearsal with no GPU, whose times mean nothing: {title}"
    result = Result(name, title, f"scripts/gpu-check.sh {name}", commit(), check.build.machine(threads=None))
    check.results[name] = result
    return result


def start(stack: ExitStack, name: str, command: Command, env: dict[str, str]) -> Worker:
    worker = stack.enter_context(closing(Worker(name, command, env)))
    if worker.unavailable:
        raise BenchError(f"{name} {worker.version}: {worker.unavailable}")
    return worker


def our_worker(check: Check) -> Path:
    return check.build.folder / "bin/bench_anydnn"


def gpu_problems(check: Check) -> list[Problem]:
    """In the file's order with both layouts side by side, so that a run cut short is still of use."""
    shapes = SMALL_SHAPES if check.rehearse else GPU_SHAPES
    layouts = [check.problems(shapes, layout) for layout in ("nchw", "nhwc")]
    return list(dict.fromkeys(problem for pair in zip(*layouts, strict=True) for problem in pair))


def cudnn(check: Check) -> str:
    result = begin(check, "cudnn", "The CUDA back end beside PyTorch")
    # Binding would put every worker's one busy thread on the same core.
    env = environment(CORES) | {"OMP_PROC_BIND": "false"} | check.module
    commands: dict[str, Command] = {
        OURS: [our_worker(check), "cuda"],
        PYTORCH: [sys.executable, PYTORCH_WORKER, "cpu" if check.rehearse else "cuda"],
    }
    problems, failures = gpu_problems(check), []
    workers: list[Worker] = []
    with ExitStack() as stack:
        for problem in problems:
            if not workers:
                workers = [start(stack, name, command, env) for name, command in commands.items()]
                result.versions = {worker.name: worker.version for worker in workers}
            try:
                case = race(workers, problem, REHEARSED if check.rehearse else ON_GPU)
                if refusals := [*case.declined.values(), *case.disqualified]:
                    raise BenchError(f"PyTorch: {refusals[0]}")
                result.cases.append(case)
                say(f"timed {problem.text}")
            except BenchError as error:
                say(f"FAILED {problem.text}: {error}")
                failures.append(problem.text)
                # A fault can spoil a process's CUDA context for good.
                stack.close()
                workers = []
    if failures:
        raise BenchError(f"{len(failures)} of {len(problems)} cases, first {failures[0]}")
    note = f"{len(problems)} cases, each checked first"
    eager = sum(": eager" in case.entries[PYTORCH].route for case in result.cases)
    return f"{note}; in {eager}, Python's overhead slows the peer" if eager and not check.rehearse else note


def thread_counts() -> list[int]:
    return [*(1 << power for power in range((CORES - 1).bit_length())), CORES]


def scaling(check: Check) -> str:
    result = begin(check, "scaling", "The CPU back end at each thread count")
    method = REHEARSED if check.rehearse else ON_CPU
    source = ["conv x=2x8x9x9 w=4x8x3x3"] if check.rehearse else SCALED_PROBLEMS
    counts = thread_counts()
    with ExitStack() as stack:
        workers = [start(stack, OURS, [our_worker(check)], environment(count)) for count in counts]
        for problem in check.build.problems(source, ["forward"], "nhwc"):
            case = Case(problem.text, problem.flops)
            lanes = load(workers, problem, method, case)
            errors = [lane.check() for lane in lanes]
            for _ in range(method.rounds):
                for lane in lanes:
                    lane.rounds.append(lane.take_turn(method.turn_seconds))
            for count, lane, error in zip(counts, lanes, errors, strict=True):
                case.entries[str(count)] = Entry(
                    lane.route, statistics.median(lane.rounds), lane.rounds, error
                )
            result.cases.append(case)
    return f"threads: {', '.join(map(str, counts))}"
