"""Runs programs so that their output reaches the log and none outlives its stage."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compare.system import BenchError, Command, say

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Ending:
    status: int
    output: str


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _log(command: Command, output: Path) -> None:
    say(f"$ {shlex.join(map(str, command))}\n{_text(output)}")


def _start(command: Command, output: Path, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    env = os.environ | variables
    with output.open("ab") as file:
        try:
            return subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Politely first, since Ninja keeps its compilers in process groups of their own."""
    for how in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.5)


def run_together(commands: Sequence[Command], **variables: str) -> list[Ending]:
    with contextlib.ExitStack() as stack:
        started = []
        for command in commands:
            output = Path(stack.enter_context(tempfile.NamedTemporaryFile()).name)
            stack.callback(_log, command, output)
            process = _start(command, output, variables)
            stack.callback(_stop, process)
            started.append((process, output))
        return [Ending(process.wait(), _text(output)) for process, output in started]


def run(command: Command, **variables: str) -> str:
    [ending] = run_together([command], **variables)
    if ending.status != 0:
        raise BenchError(f"{Path(command[0]).name} ended with status {ending.status}")
    return ending.output
