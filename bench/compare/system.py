"""Other programs, and messages to the user."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


class BenchError(Exception):
    """A reason to stop, in a sentence for the user."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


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
