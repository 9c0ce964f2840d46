"""A contestant's process, kept alive from problem to problem.

It reads requests and writes answers, one JSON object on each line:

    (at the start)                          {version, unavailable}
    {do: "load", problem, plain_conv, data, {routes: [name, ...]} or {declined: why}
     weight_copies, batch, conv_bias}
    {do: "check", route}                    {seconds, error, bound} of one call; {seconds} if it has no judge
    {do: "time", route, seconds, samples}   {samples: [seconds for a call, ...]}
    {do: "inspect"}                         {tasks, workspace_bytes, direct_share}; anydnn only

A route is one of the contestant's ways from the user's inputs to the user's outputs. A sample is the mean of
`batch` calls in a row and one wait for the device. A turn lasts until it has its seconds and its samples.
anydnn's load may also have every_algorithm, files and outliers; see workers/worker.h and conv_inputs.h.

Between requests the process is stopped, since the peers' idle threads spin and would slow the others.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .system import BenchError, Command


class WorkerLostError(BenchError):
    def __init__(self, worker: Worker, how: str) -> None:
        super().__init__(f"the {worker.name} worker {how}")
        self.worker = worker


class Worker:
    def __init__(self, name: str, command: Command, env: Mapping[str, str]) -> None:
        self.name = name
        self._command, self._env = command, env
        self._loaded: dict[str, object] = {}
        self._load_seconds = 0.0
        start = time.monotonic()
        hello = self._start()
        self._start_seconds = time.monotonic() - start
        self.version: str = hello["version"]
        self.unavailable: str = hello["unavailable"]

    @property
    def restart_seconds(self) -> float:
        return self._start_seconds + self._load_seconds + 0.25

    def start_afresh(self) -> None:
        self.close()
        self._start()

    def restart(self) -> None:
        """With the same problem loaded."""
        self.start_afresh()
        self.load(**self._loaded)

    def load(self, **request: object) -> dict[str, Any]:
        self._loaded, start = request, time.monotonic()
        answer = self.ask(None, do="load", **request)
        self._load_seconds = time.monotonic() - start
        return answer

    def send(self, **request: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # receive() says how the worker ended
            print(json.dumps(request), file=self._process.stdin, flush=True)
        self._process.send_signal(signal.SIGCONT)

    def receive(self) -> dict[str, Any]:
        assert self._process.stdout
        # Libraries print too, as oneDNN does under ONEDNN_VERBOSE.
        line = next((line for line in self._process.stdout if line.startswith("{")), None)
        if line is None:
            raise WorkerLostError(self, f"ended with status {self._process.wait()}")
        self._process.send_signal(signal.SIGSTOP)
        with contextlib.suppress(ChildProcessError):  # it has just ended, as the next request will find
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return dict(json.loads(line))

    def ask(self, patience: float | None = None, /, **request: object) -> dict[str, Any]:
        """The process is killed if it takes more than `patience` seconds."""
        if patience is None or math.isinf(patience):
            self.send(**request)
            return self.receive()
        overdue = threading.Event()

        def cut_off() -> None:
            overdue.set()
            self._process.kill()

        timer = threading.Timer(patience, cut_off)
        timer.start()
        try:
            return self.ask(None, **request)
        finally:
            timer.cancel()
            timer.join()
            if overdue.is_set():
                raise WorkerLostError(self, f"was cut off after {patience:.1f} s")

    def page_faults(self) -> tuple[int, float]:
        """How many so far, and the seconds spent in the kernel, which is mostly on them."""
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[7]), int(fields[12]) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()

    def _start(self) -> dict[str, Any]:
        pipe = subprocess.PIPE
        try:
            # In a process group of its own, a stopped worker is ended by the kernel if the driver dies.
            self._process = subprocess.Popen(
                self._command,
                env=self._env,
                stdin=pipe,
                stdout=pipe,
                stderr=sys.stderr,
                text=True,
                preexec_fn=os.setpgrp,
            )
        except OSError as error:
            raise BenchError(f"cannot run {self._command[0]}: {error.strerror}") from error
        try:
            return self.receive()
        except BaseException:
            self.close()
            raise
