"""One SVG chart: a bar for each class and pass at its geometric mean, with a tick at its worst case."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.etree import ElementTree

from .results import Result
from .summary import Spread, by_pass, speedups

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 150, 150, 62, 22
INK, GRID, BAR = "#24292f", "#d0d7de", "#5b9bd5"


def chart(results: Sequence[Result]) -> str:
    rows: list[tuple[str, Spread | None]] = []  # a heading has no bar
    for result in results:
        bars = [(name, spread) for name, cases in by_pass(result).items() if (spread := speedups(cases))]
        if bars:
            rows += [(result.title, None), *bars]
    longest = math.ceil(max([1, *(spread.geometric_mean for _, spread in rows if spread)]))
    bottom = TOP + ROW * len(rows)

    size = {"width": str(WIDTH), "height": str(bottom + 30), "viewBox": f"0 0 {WIDTH} {bottom + 30}"}
    font = {"font-family": "sans-serif", "font-size": "13", "fill": INK}
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", **size, **font})

    def add(tag: str, text: str | None = None, **attributes: object) -> None:
        named = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    def x_of(ratio: float) -> int:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * ratio / longest)

    add("rect", width="100%", height="100%", fill="white")
    add(
        "text",
        "anydnn's speed relative to the fastest current peer",
        x=12,
        y=24,
        font_size=16,
        font_weight="bold",
    )
    add("text", "Bars are geometric means; ticks are worst cases.", x=12, y=44)
    marks = sorted({1, *range(0, longest + 1, math.ceil(longest / 8))})
    for ratio in marks:
        add("text", f"{ratio}x", x=x_of(ratio), y=bottom + 18, text_anchor="middle")
    for index, (label, spread) in enumerate(rows):
        y = TOP + ROW * index
        if spread is None:
            add("text", label, x=12, y=y + 16, font_weight="bold")
            continue
        for ratio in marks:
            add("rect", x=x_of(ratio), y=y, width=1, height=ROW, fill=GRID)
        add("text", label, x=LEFT - 8, y=y + 15, text_anchor="end")
        add("rect", x=LEFT, y=y + 4, width=x_of(spread.geometric_mean) - LEFT, height=ROW - 8, fill=BAR)
        add("rect", x=x_of(spread.worst) - 1, y=y + 2, width=2, height=ROW - 4)
        add(
            "text", f"{spread.geometric_mean:.2f}x, worst {spread.worst:.2f}x", x=WIDTH - RIGHT + 10, y=y + 15
        )
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
