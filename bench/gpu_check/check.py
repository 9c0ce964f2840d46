"""One run of the check: what it was asked for, and the figures that it has so far."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compare.build import Build
from compare.paths import ROOT
from compare.problems import Problem
from compare.results import Result

PACK = ROOT / "build/gpu-pack.tar.gz"
WORK = ROOT / "build/gpu-check"
UNPACKED = WORK / "pack/usr"
SMALL_SHAPES = ROOT / "bench/shapes/gpu-small.txt"
NORM_PHASES = ("statistics", "merge", "backward_parameters", "backward_data")


class NotRunError(Exception):
    """The machine cannot run the stage. That is neither a pass nor a failure."""


@dataclass(frozen=True)
class Check:
    stages: list[str]
    seconds: int
    output: Path
    own_build: Path | None
    rehearse: bool
    # Filled case by case, so that a stage that is stopped keeps what it has measured.
    results: dict[str, Result] = field(default_factory=dict)

    @property
    def build(self) -> Build:
        return Build((self.own_build or WORK / ("rehearsal" if self.rehearse else "cmake")).absolute())

    @property
    def module(self) -> dict[str, str]:
        """The variables that put the right module behind `--device cuda`."""
        emulated = self.build.folder / "lib/libanydnn_cuda_emulated.so"
        return {"ANYDNN_CUDA_MODULE": str(emulated)} if self.rehearse else {}

    def problems(self, shapes: Path | Sequence[str], layout: str) -> list[Problem]:
        """In every pass that the CUDA back end has."""
        return [
            problem
            for problem in self.build.problems(shapes, ["all"], layout)
            if not (problem.text.startswith("norm") and problem.text.endswith(NORM_PHASES))
        ]
