"""Times whole runs of `anydnn demo` and of its twin in PyTorch, in turns."""

from __future__ import annotations

import re
import statistics
from collections.abc import Mapping
from pathlib import Path

from .contestants import OURS, PYTORCH, TITLES
from .options import Options
from .paths import WORKERS
from .results import Case, Entry, Result
from .system import BenchError, Command, output_of, say

# Both sides do the same arithmetic, so a larger gap means that one of them did not learn what the other did.
ACCURACY_GAP = 2.0


def reported(name: str, output: str) -> float:
    found = re.search(rf"^{name}: ([\d.]+)", output, re.MULTILINE)
    if not found:
        raise BenchError(f"the demo did not report its {name}:\n{output}")
    return float(found[1])


def race_demo(
    anydnn: Path, python: str | Path | None, env: Mapping[str, str], options: Options, result: Result
) -> None:
    rounds, epochs = (1, 1) if options.quick else (3, 2)
    commands: dict[str, Command] = {OURS: [anydnn, "demo", f"--data={options.dataset}", f"--epochs={epochs}"]}
    if python:
        commands[PYTORCH] = [python, WORKERS / "pytorch_demo.py", options.dataset, str(epochs)]
        result.versions[PYTORCH] = output_of([python, "-c", "import torch; print(torch.__version__)"]).strip()

    times: dict[str, list[float]] = {name: [] for name in commands}
    accuracies: dict[str, float] = {}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            say(f"[demo {number}/{rounds}] training with {TITLES[name]}")
            output = output_of(command, env=env)
            times[name].append(reported("training time", output))
            accuracies[name] = reported("test accuracy", output)
        if max(accuracies.values()) - min(accuracies.values()) > ACCURACY_GAP:
            raise BenchError(f"the test accuracies differ too much to compare times: {accuracies}")

    entries = {
        name: Entry("", statistics.median(times[name]), times[name], accuracy=accuracies[name])
        for name in times
    }
    result.cases.append(Case(f"demo epochs={epochs}", 0, entries))
