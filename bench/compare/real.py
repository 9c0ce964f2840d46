"""Times anydnn on a trained network's activations and gradients, against random data of the same shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .build import Build
from .contestants import installed
from .paths import WORKERS
from .problems import Problem
from .race import Method, load, run_lanes
from .results import Case
from .system import run_aloud, say
from .worker import Worker

REAL_DATA, RANDOM_DATA = "real", "random"


def captured_layers(python: str | Path) -> Path:
    def capture(folder: Path) -> None:
        say(f"capturing a training step of ResNet-18 into {folder}")
        run_aloud([python, WORKERS / "pytorch_capture.py", folder])

    return installed("resnet18", capture)


def real_problems(build: Build, folder: Path, passes: Sequence[str]) -> list[Problem]:
    """Each is labelled with its layer's name."""
    return [
        replace(problem, label=path.parent.name)
        for path in sorted(folder.glob("*/problem.txt"))
        for problem in build.problems(path, passes, "nhwc")
    ]


def race_data(pair: Sequence[Worker], folder: Path, problem: Problem, method: Method) -> Case:
    case = Case(problem.text, problem.flops, label=problem.label)
    files = {name: str(folder / problem.label / name) for name in ("x", "w", "dy")}
    [real] = load(pair[:1], problem, method, case, files=files)
    [random] = load(pair[1:], problem, method, case)
    if (share := pair[0].ask(do="inspect").get("direct_share")) is not None:
        case.figures["direct_share"] = round(share, 4)
    return run_lanes([replace(real, name=REAL_DATA), replace(random, name=RANDOM_DATA)], method, case)
