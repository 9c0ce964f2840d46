"""Runs classes: starts the workers that each needs, and walks its problems."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from .build import Build, commit
from .classes import DEMO, SHARED_CORES, BenchClass
from .contestants import OURS, PYTORCH, TITLES, Roster, environment
from .demo import race_demo
from .options import Options
from .problems import Problem
from .race import Method, race
from .results import Case, Result
from .sharing import TOGETHER, share_cores
from .summary import slowdown, speedup
from .system import BenchError, Command, busy_cores, output_of, say
from .tables import times
from .worker import Worker

SIZE_UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}


class Runner(ExitStack):
    """Leaving it ends the workers."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self._options = options
        self._build = Build(options.build)
        self._build.configure()
        self._build.make("anydnn_cli")
        self._roster = Roster(self._build, options.onednn, options.python)
        self._machine = self._build.machine(options.threads)
        self._env = environment(int(self._machine["threads"]))
        l3, unit = self._machine["l3"].split()
        rounds, turn_seconds = (2, 0.02) if options.quick else (5, 0.04)
        self._method = Method(rounds, turn_seconds, options.data, round(float(l3) * SIZE_UNITS[unit]))
        self._workers: list[Worker] = []
        self._unavailable: dict[str, str] = {}

    def problems(self, bench_class: BenchClass) -> list[Problem]:
        if bench_class.name == DEMO:
            return []
        options = self._options
        listed = self._build.problems(
            bench_class.source, options.passes or bench_class.passes, options.layout
        )
        kept = [problem for problem in listed if bench_class.keeps(problem) and options.match in problem.text]
        if not kept:
            raise BenchError(f"no problem of {bench_class.title!r} contains {options.match!r}")
        return kept

    def run(self, bench_class: BenchClass, problems: Sequence[Problem]) -> Result:
        command = self._options.command_for(bench_class)
        result = Result(bench_class.name, bench_class.title, command, commit(), self._machine)
        result.versions[OURS] = self._machine["version"]
        busy_before = busy_cores()
        if bench_class.name == DEMO:
            python = self._roster.python() if PYTORCH in self._options.peers else None
            race_demo(self._build.command, python, self._env, self._options, result)
        elif bench_class.name == SHARED_CORES:
            pair = [self._start(OURS), self._start(OURS)]
            self._walk(problems, lambda problem: share_cores(pair, problem, self._method), result)
        else:
            workers = self._contestants()
            result.versions |= {worker.name: worker.version for worker in workers}
            result.unavailable = self._unavailable
            fma_limit: Command = [self._build.make("bench_fma_limit"), self._machine["threads"]]
            before = float(output_of(fma_limit))
            self._walk(problems, lambda problem: race(workers, problem, self._method), result)
            result.fma_gflops_per_second = max(before, float(output_of(fma_limit)))
        result.busy_cores = round(max(busy_before, busy_cores()), 2)
        return result

    def _start(self, name: str) -> Worker:
        worker = Worker(name, self._roster.worker_command(name), self._env)
        self.callback(worker.close)
        if worker.unavailable:
            raise BenchError(f"version {worker.version}: {worker.unavailable}")
        return worker

    def _contestants(self) -> list[Worker]:
        if not self._workers:
            self._workers.append(self._start(OURS))
            for name in self._options.peers:
                try:
                    self._workers.append(self._start(name))
                except BenchError as error:
                    if self._options.needs(name):
                        raise BenchError(f"{TITLES[name]} is unavailable: {error}") from error
                    say(f"{TITLES[name]} is unavailable: {error}")
                    self._unavailable[name] = str(error).splitlines()[0]
        return self._workers

    @staticmethod
    def _walk(problems: Sequence[Problem], measure: Callable[[Problem], Case], result: Result) -> None:
        start = time.monotonic()
        for number, problem in enumerate(problems, 1):
            try:
                case = measure(problem)
            except BenchError as error:
                raise BenchError(f"{problem.text}: {error}") from error
            result.cases.append(case)
            ratio = slowdown(case) if TOGETHER in case.entries else speedup(case)
            elapsed = time.monotonic() - start
            say(
                f"[{result.name} {number}/{len(problems)}, {elapsed:.0f} s] {times(ratio):>6}  {problem.text}"
            )
