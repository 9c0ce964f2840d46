"""A contestant's process, kept alive from problem to problem.

It reads requests and writes answers, one JSON object on each line:

    (at the start)                      {version, unavailable}
    {do: "load", problem, data,         {routes: [name, ...]} or {declined: why}
     weight_copies, batch, conv_bias}
    {do: "check", route}                {error, bound}, or {} if there is nothing to check
    {do: "time", route, seconds}        {samples: [seconds for a call, ...]}

A route is one of the contestant's ways from the user's inputs to the user's outputs. A sample is the mean of
`batch` calls in a row and one wait for the device. A timed turn takes at least one sample.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .system import BenchError, Command


class Worker:
    def __init__(self, name: str, command: Command, env: Mapping[str, str]) -> None:
        self.name = name
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, env=env, stdin=pipe, stdout=pipe, stderr=sys.stderr, text=True
            )
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
        try:
            hello = self.receive()
        except BaseException:
            self.close()
            raise
        self.version: str = hello["version"]
        self.unavailable: str = hello["unavailable"]

    def send(self, **request: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # receive() says how the worker ended
            print(json.dumps(request), file=self._process.stdin, flush=True)

    def receive(self) -> dict[str, Any]:
        assert self._process.stdout
        # Libraries print too, as oneDNN does under ONEDNN_VERBOSE.
        line = next((line for line in self._process.stdout if line.startswith("{")), None)
        if line is None:
            raise BenchError(f"the {self.name} worker ended with status {self._process.wait()}")
        self._wait_until_asleep()
        return dict(json.loads(line))

    def ask(self, **request: object) -> dict[str, Any]:
        self.send(**request)
        return self.receive()

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate()

    def _wait_until_asleep(self) -> None:
        """OpenMP's threads spin for some milliseconds after a call, which would slow the next contestant."""
        deadline = time.monotonic() + 0.5
        while self._is_running() and time.monotonic() < deadline:
            time.sleep(0.002)

    def _is_running(self) -> bool:
        for stat in Path(f"/proc/{self._process.pid}/task").glob("*/stat"):
            with contextlib.suppress(OSError):  # the thread may just have ended
                if stat.read_text().rpartition(")")[2].split()[0] == "R":
                    return True
        return False
