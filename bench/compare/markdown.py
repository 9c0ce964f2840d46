"""The pieces that reports are made of."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .system import BenchError

NONE = "-"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it reads on a terminal too."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def times(ratio: float | None) -> str:
    return NONE if ratio is None else f"{ratio:.2f}x"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def shape(problem: str) -> str:
    """Without the fields that a table says elsewhere."""
    return "`" + re.sub(r" (pass=\w+|dtype=f32)", "", problem) + "`"


def with_region(page: str, name: str, text: str) -> str:
    """Replaces what stands between a region's two marks."""
    start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    before, found_start, rest = page.partition(start)
    _, found_end, after = rest.partition(end)
    if not (found_start and found_end):
        raise BenchError(f"the page needs the lines {start} and {end}")
    return f"{before}{start}\n{text}\n{end}{after}"
