"""What a class's run found, as it is stored in JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Entry:
    """One contestant's result on one case."""

    route: str
    seconds: float  # the median of the rounds
    rounds: list[float]
    error: float | None = None
    accuracy: float | None = None  # of a trained network, in percent


@dataclass
class Case:
    problem: str
    flops: float
    entries: dict[str, Entry] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    disqualified: list[str] = field(default_factory=list)  # peers' routes that gave a wrong result


@dataclass
class Result:
    name: str
    title: str
    command: str
    commit: str
    machine: dict[str, str]
    versions: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    busy_cores: float = 0  # with other work, just before or after the class
    fma_gflops_per_second: float = 0
    cases: list[Case] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.json").write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")

    @staticmethod
    def load(path: Path) -> Result:
        stored = json.loads(path.read_text(encoding="utf-8"))
        cases = [
            Case(**case | {"entries": {name: Entry(**entry) for name, entry in case["entries"].items()}})
            for case in stored["cases"]
        ]
        return Result(**stored | {"cases": cases})
