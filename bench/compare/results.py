"""What a class's run found, as it is stored in JSON: the conditions, then a line for each case."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import Any


@dataclass
class Entry:
    """One contestant's result on one case. JSON holds it as a list, less any empty fields at its end."""

    route: str
    seconds: float
    rounds: list[float] = field(default_factory=list)  # none if it was timed on its first call alone
    error: float | None = None
    accuracy: float | None = None  # of a trained network, in percent


@dataclass
class Case:
    problem: str
    flops: float
    entries: dict[str, Entry] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    disqualified: list[str] = field(default_factory=list)  # peers' routes that were wrong, or did not finish
    figures: dict[str, float] = field(default_factory=dict)  # what was counted rather than timed
    label: str = ""  # tells cases with the same problem apart


def rounded(value: Any) -> Any:
    """Digits beyond these are noise."""
    if isinstance(value, list):
        return [rounded(each) for each in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def case_line(case: Case) -> str:
    stored = {key: value for key, value in asdict(case).items() if value or key == "flops"}
    for name, entry in case.entries.items():
        values = stored["entries"][name] = rounded(list(astuple(entry)))
        while values[-1] in (None, []):
            values.pop()
    return json.dumps(stored | {"flops": round(case.flops)}, separators=(",", ":"))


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

    def brief(self) -> Result:
        """Without the rounds, the errors and the peers' reasons to decline."""

        def shortened(case: Case) -> Case:
            entries = {name: replace(entry, rounds=[], error=None) for name, entry in case.entries.items()}
            return replace(case, entries=entries, declined={})

        return replace(self, cases=[shortened(case) for case in self.cases])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        conditions = asdict(replace(self, cases=[]))
        head = "".join(f"{json.dumps(k)}: {json.dumps(v)},\n" for k, v in conditions.items() if k != "cases")
        cases = ",\n".join(map(case_line, self.cases))
        (folder / f"{self.name}.json").write_text(f'{{\n{head}"cases": [\n{cases}\n]}}\n', encoding="utf-8")

    @staticmethod
    def load(path: Path) -> Result:
        stored = json.loads(path.read_text(encoding="utf-8"))
        cases = [
            Case(
                **case | {"entries": {name: Entry(*entry) for name, entry in case.get("entries", {}).items()}}
            )
            for case in stored["cases"]
        ]
        return Result(**stored | {"cases": cases})
