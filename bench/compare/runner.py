"""Runs classes: starts the workers that each needs, and walks its problems."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from .build import Build, commit
from .choice import race_algorithms
from .classes import CHOICE, DEMO, GUARD, OVERHEAD, REAL, SCALING, SHARED_CORES, BenchClass, is_memory_bound
from .contestants import (
    AVX2_ONLY,
    COPY,
    ONNXRUNTIME,
    OURS,
    PYTORCH,
    TITLES,
    WINOGRAD,
    Roster,
    environment,
    takes,
)
from .demo import race_demo
from .guard import race_guard
from .markdown import times
from .options import Options
from .overhead import TINY_LAYER, time_planning, time_tiny
from .problems import Problem
from .race import Method, race
from .real import captured_layers, race_data, real_problems
from .results import Case, Result
from .reuse import EarlierRun
from .scaling import race_threads
from .sharing import share_cores
from .summary import gflops_per_second, is_against_peers, ratio_of
from .system import BenchError, Command, busy_cores, output_of, say
from .worker import Worker

SIZE_UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}
# Rounds, the seconds of a turn, and the seconds of calls after which a route has run enough.
QUICK, USUAL, THOROUGH = (1, 0.003, 0.03), (3, 0.006, 0.06), (5, 0.04, 1.0)

Measure = Callable[[Problem], Case]


class Runner(ExitStack):
    """Leaving it ends the workers."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self._options = options
        self._build = Build(options.build)
        self._build.configure()
        self._build.make("anydnn_cli")
        self._roster = Roster(self._build, options.onednn, options.python)
        self._worker_command = functools.cache(self._roster.worker_command)
        self._make = functools.cache(self._build.make)
        self._machine = self._build.machine(options.threads)
        self._env = environment(int(self._machine["threads"]))
        l3, unit = self._machine["l3"].split()
        rounds, turn_seconds, enough = QUICK if options.quick else THOROUGH if options.thorough else USUAL
        l3_bytes = round(float(l3) * SIZE_UNITS[unit])
        self._method = Method(rounds, turn_seconds, options.data, l3_bytes, enough_seconds=enough)
        # Contestants live on from class to class, since starting and touching new memory take seconds.
        self._contestants: dict[str, Worker] = {}
        self._on_avx2 = False

    def schedule(self) -> list[tuple[BenchClass, list[Problem]]]:
        """Every class is read before any is run, so that a bad line costs no waiting."""
        scheduled: list[tuple[BenchClass, list[Problem]]] = []
        for bench_class in self._options.classes:
            if bench_class.avx2 and "avx2" not in self._build.simd_targets():
                if not self._options.all_classes:
                    raise BenchError(f"{bench_class.name} needs a build and a CPU that have the avx2 target")
                say(f"leaving out {bench_class.name}: this build on this CPU has no avx2 target")
            elif bench_class.name == DEMO:
                scheduled.append((bench_class, []))
            elif problems := self._problems(bench_class):
                scheduled.append((bench_class, problems))
        if not scheduled:
            raise BenchError(f"no problem of these classes contains {self._options.match!r}")
        return scheduled

    def run(self, bench_class: BenchClass, problems: Sequence[Problem]) -> Result:
        command = self._options.command_for(bench_class)
        result = Result(bench_class.name, bench_class.title, command, commit(), self._machine)
        result.versions[OURS] = self._machine["version"]
        if not is_against_peers(result) or bench_class.avx2 != self._on_avx2:
            self.close()
            self._contestants.clear()
            self._on_avx2 = bench_class.avx2
        busy_before = busy_cores()
        if bench_class.name == DEMO:
            python = self._roster.python() if PYTORCH in self._options.peers else None
            race_demo(self._build.command, python, self._env, self._options, result)
        elif bench_class.name == OVERHEAD:
            result.cases = time_planning(self._make("bench_planning"), problems, self._env)
            tiny, worker = self._read([TINY_LAYER], bench_class), self._start(OURS, self._env)
            self._walk(tiny, lambda problem: time_tiny(worker, problem, self._method), result)
        elif is_against_peers(result):
            self._race_peers(bench_class, problems, result)
        else:
            self._walk(problems, self._against_itself(bench_class.name), result)
        result.busy_cores = round(max(busy_before, busy_cores()), 2)
        return result

    def _read(self, source: Path | Sequence[str], bench_class: BenchClass) -> list[Problem]:
        options = self._options
        layout, dtype = bench_class.layout or options.layout, bench_class.dtype or options.dtype
        return self._build.problems(source, options.passes or bench_class.passes, layout, dtype)

    def _problems(self, bench_class: BenchClass) -> list[Problem]:
        if bench_class.name == REAL:
            folder = captured_layers(self._roster.python())
            listed = real_problems(self._build, folder, self._options.passes or bench_class.passes)
        else:
            listed = self._read(bench_class.source, bench_class)
        return [each for each in listed if bench_class.keeps(each) and self._options.match in each.text]

    def _against_itself(self, name: str) -> Measure:
        method = self._method
        if name == SCALING:
            on_one, on_two = (self._start(OURS, environment(threads)) for threads in (1, 2))
            return lambda problem: race_threads(on_one, on_two, problem, method)
        worker = self._start(OURS, self._env)
        if name == GUARD:
            return lambda problem: race_guard(worker, problem, method)
        if name == CHOICE:
            return lambda problem: race_algorithms(worker, problem, method)
        pair = [worker, self._start(OURS, self._env)]
        if name == SHARED_CORES:
            return lambda problem: share_cores(pair, problem, method)
        folder = captured_layers(self._roster.python())
        return lambda problem: race_data(pair, folder, problem, method)

    def _race_peers(self, bench_class: BenchClass, problems: Sequence[Problem], result: Result) -> None:
        workers = [self._contestant(OURS)]
        earlier = self._options.reuse and EarlierRun(self._options.reuse, problems, result)
        if not earlier:
            workers += self._peers(bench_class, problems, result)
        if is_memory_bound(bench_class.name):
            workers.append(self._contestant(COPY))

        def measure(problem: Problem) -> Case:
            case = race([worker for worker in workers if takes(worker.name, problem)], problem, self._method)
            return earlier.with_peers(case) if earlier else case

        if bench_class.avx2 or is_memory_bound(
            bench_class.name
        ):  # the FMA limit is that of the widest vectors
            self._walk(problems, measure, result)
            return
        fma_limit: Command = [self._make("bench_fma_limit"), self._machine["threads"]]
        before = float(output_of(fma_limit))
        self._walk(problems, measure, result)
        result.fma_gflops_per_second = max(before, float(output_of(fma_limit)))

    def _start(self, name: str, env: Mapping[str, str]) -> Worker:
        worker = Worker(name, self._worker_command(name), env)
        self.callback(worker.close)
        if worker.unavailable:
            raise BenchError(f"version {worker.version}: {worker.unavailable}")
        return worker

    def _contestant(self, name: str) -> Worker:
        if name not in self._contestants:
            self._contestants[name] = self._start(name, self._env | (AVX2_ONLY if self._on_avx2 else {}))
        return self._contestants[name]

    def _peers(self, bench_class: BenchClass, problems: Sequence[Problem], result: Result) -> list[Worker]:
        sits_out = {WINOGRAD: not bench_class.winograd_peer, ONNXRUNTIME: bench_class.avx2}
        workers = []
        for name in self._options.peers:
            if sits_out.get(name) or not any(takes(name, problem) for problem in problems):
                continue
            try:
                workers.append(self._contestant(name))
                result.versions[name] = workers[-1].version
            except BenchError as error:
                if self._options.needs(name):
                    raise BenchError(f"{TITLES[name]} is unavailable: {error}") from error
                say(f"{TITLES[name]} is unavailable: {error}")
                result.unavailable[name] = str(error).splitlines()[0]
        return workers

    @staticmethod
    def _walk(problems: Sequence[Problem], measure: Measure, result: Result) -> None:
        start = time.monotonic()
        for number, problem in enumerate(problems, 1):
            try:
                case = measure(problem)
            except BenchError as error:
                raise BenchError(f"{problem.text}: {error}") from error
            result.cases.append(case)
            rate = ""
            if ours := next(iter(case.entries), None):
                rate = f"{gflops_per_second(case, ours):5.0f} GFLOP/s  {case.entries[ours].route}"
            progress = f"[{result.name} {number}/{len(problems)}, {time.monotonic() - start:.0f} s]"
            say(f"{progress:<26} {times(ratio_of(result).of(case)):>6} {rate:<32} {problem.text}")
