"""The report on normalization and the other layers, which wait for memory rather than for arithmetic."""

from __future__ import annotations

from collections.abc import Sequence

from .contestants import COPY, OURS
from .markdown import NONE, table, times
from .results import Case, Entry, Result
from .summary import SPEEDUP, Ratio, Spread, by_pass, rows_of

SHARE_OF_COPY = Ratio([COPY], OURS)


def both_passes(cases: Sequence[Case]) -> list[Case]:
    """Each layer's forward and backward times added up, for the contestants that have both."""
    passes = by_pass(cases)
    backward = {case.problem.partition(" pass=")[0]: case for case in passes.get("backward", [])}
    steps = []
    for forward in passes.get("forward", []):
        layer = forward.problem.partition(" pass=")[0]
        later = backward[layer].entries if layer in backward else {}
        entries = {
            name: Entry(entry.route, entry.seconds + later[name].seconds)
            for name, entry in forward.entries.items()
            if name in later
        }
        steps.append(Case(layer, forward.flops, entries))
    return steps


def overview(results: Sequence[Result]) -> str:
    def speed(spread: Spread | None) -> str:
        return f"{times(spread.geometric_mean)} ({times(spread.worst)})" if spread else NONE

    lines = []
    for result in results:
        for row in rows_of(result):
            passes = by_pass(row.cases)
            groups = [passes.get("forward", []), passes.get("backward", []), both_passes(row.cases)]
            share = SHARE_OF_COPY.over(row.cases)
            lines.append(
                [
                    f"`{result.name}`",
                    row.title,
                    str(len(groups[0])),
                    *(speed(SPEEDUP.over(cases)) for cases in groups),
                    f"{share.geometric_mean:.0%} ({share.worst:.0%})" if share else NONE,
                ]
            )
    header = ["Class", "Layers", "Count", "forward", "backward", "Both", "Of the copy limit"]
    return table(header, lines) if lines else ""
