"""The peers' times from an earlier run, so that only anydnn need be timed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .contestants import OURS
from .problems import Problem
from .results import Case, Result
from .system import BenchError


class EarlierRun:
    def __init__(self, folder: Path, problems: Sequence[Problem], result: Result) -> None:
        """Notes in `result` where its peers' times come from."""
        path = folder / f"{result.name}.json"
        try:
            earlier = Result.load(path)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise BenchError(
                f"--reuse cannot read {path} ({error}); run that class without it first"
            ) from error
        for key in ("name", "threads"):
            if earlier.machine[key] != result.machine[key]:
                raise BenchError(f"{path} is from {key}={earlier.machine[key]}, not {result.machine[key]}")
        self._cases = {case.problem: case for case in earlier.cases}
        if not any(problem.text in self._cases for problem in problems):
            raise BenchError(f"{path} has none of these problems; it came from `{earlier.command}`")
        result.versions = earlier.versions | result.versions

    def with_peers(self, case: Case) -> Case:
        if earlier := self._cases.get(case.problem):
            case.entries |= {name: entry for name, entry in earlier.entries.items() if name != OURS}
        return case
