"""The CMake build that is being measured."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .paths import ROOT
from .problems import Problem
from .system import BenchError, Command, output_of, say


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def command(self) -> Path:
        return self.folder / "bin/anydnn"

    def configure(self, **variables: Path) -> None:
        if not (self.folder / "CMakeCache.txt").exists():
            raise BenchError(
                f"{self.folder} is not a CMake build. Run `make bench`, or name one with --build."
            )
        output_of(["cmake", "-B", self.folder, "-S", ROOT, *(f"-D{k}={v}" for k, v in variables.items())])

    def make(self, target: str) -> Path:
        say(f"building {target}")
        output_of(["cmake", "--build", self.folder, "--target", target])
        return self.folder / "bin" / target

    def machine(self, threads: int | None) -> dict[str, str]:
        info = output_of([self.command, "info", "--json", *([f"--threads={threads}"] if threads else [])])
        return {name: str(value) for name, value in json.loads(info).items() if name != "simd_targets"}

    def simd_targets(self) -> str:
        return str(json.loads(output_of([self.command, "info", "--json"]))["simd_targets"])

    def problems(
        self, source: Path | Sequence[str], passes: Sequence[str], layout: str, dtype: str = "f32"
    ) -> list[Problem]:
        """Has the command read a file or lines, so that the notation has one parser."""
        name, text = (source.absolute(), None) if isinstance(source, Path) else ("-", "\n".join(source))
        options = ["--json", f"--layout={layout}", f"--dtype={dtype}", f"--pass={','.join(passes)}"]
        rows = json.loads(output_of([self.command, "explain", name, *options], stdin=text))["results"]
        return [Problem(row["problem"], row["flops"]) for row in rows]


def commit() -> str:
    """The checkout's commit, with `-dirty` after it if anything but docs and results has changed."""
    if not (ROOT / ".git").exists():
        return "unknown"
    git: Command = ["git", "-C", ROOT]
    try:
        changes = output_of([*git, "status", "--porcelain", "--", ":!docs", ":!bench/results"])
        return output_of([*git, "rev-parse", "--short=12", "HEAD"]).strip() + ("-dirty" if changes else "")
    except BenchError:  # there is no git, or it distrusts a copied checkout
        return "unknown"
