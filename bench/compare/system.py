"""Other programs, the machine's load, and messages to the user."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


class BenchError(Exception):
    """A reason to stop, in a sentence for the user."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def busy_cores() -> float:
    """How many cores are at work while we sleep for a moment."""

    def busy_ticks() -> int:
        user, nice, system = Path("/proc/stat").read_text(encoding="ascii").split()[1:4]
        return int(user) + int(nice) + int(system)

    seconds = 0.5
    before = busy_ticks()
    time.sleep(seconds)
    return (busy_ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds


def output_of(command: Command, stdin: str | None = None, env: Mapping[str, str] | None = None) -> str:
    """Runs a program quietly. If it fails, what it said becomes the error."""
    try:
        done = subprocess.run(
            command, input=stdin, env=env, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        said = done.stderr.strip() or done.stdout.strip()
        raise BenchError(f"{Path(command[0]).name} ended with status {done.returncode}:\n{said}")
    return done.stdout


def run_aloud(command: Command) -> None:
    """Runs a long step, such as an installer, with its progress in view."""
    status = subprocess.run(command, stdout=sys.stderr, check=False).returncode
    if status != 0:
        raise BenchError(f"{Path(command[0]).name} ended with status {status}")
