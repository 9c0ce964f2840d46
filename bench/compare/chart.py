"""One SVG chart: a bar for each class and pass at its geometric mean, with a tick at its worst case."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.etree import ElementTree

from .classes import CONV_PASSES, DRAWN
from .results import Result
from .summary import SPEEDUP, Row, Spread, by_pass, is_against_peers, rows_of

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 760, 250, 60, 88, 11, 12
INK, GRID, OTHER_PASS = "#24292f", "#d0d7de", "#8c959f"
COLOURS = dict(zip(CONV_PASSES, ["#0072b2", "#56b4e9", "#e69f00", "#009e73"], strict=True))


def groups_of_bars(results: Sequence[Result]) -> list[tuple[str, dict[str, Spread]]]:
    groups = []
    for result in filter(is_against_peers, results):
        for row in [Row(result.title, SPEEDUP, result.cases)] if result.name == DRAWN else rows_of(result):
            bars = {
                name: each for name, cases in by_pass(row.cases).items() if (each := row.ratio.over(cases))
            }
            groups += [(row.title, bars)] if bars else []
    return groups


def chart(results: Sequence[Result]) -> str:
    groups = groups_of_bars(results)
    spreads = [spread for _, bars in groups for spread in bars.values()]
    # The scale is logarithmic, since the classes range from parity to many times that.
    lowest = math.floor(math.log2(min([0.5, *(spread.worst for spread in spreads)])))
    highest = math.ceil(math.log2(max([2, *(spread.geometric_mean for spread in spreads)])))
    bottom = TOP + BAR * len(spreads) + GAP * len(groups)

    size = {"width": str(WIDTH), "height": str(bottom + 30), "viewBox": f"0 0 {WIDTH} {bottom + 30}"}
    font = {"font-family": "sans-serif", "font-size": "13", "fill": INK}
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", **size, **font})

    def add(tag: str, text: str | None = None, **attributes: object) -> None:
        named = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    def x_of(ratio: float) -> int:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(ratio) - lowest) / (highest - lowest))

    add("rect", width="100%", height="100%", fill="white")
    title = "anydnn's speed relative to the fastest current peer"
    add("text", title, x=12, y=24, font_size=16, font_weight="bold")
    add("text", "Bars end at geometric means; ticks are worst cases.", x=12, y=44)
    for index, (name, colour) in enumerate(COLOURS.items()):
        add("rect", x=12 + 130 * index, y=57, width=BAR, height=BAR, fill=colour)
        add("text", name, x=28 + 130 * index, y=67)
    for power in range(lowest, highest + 1):
        x = x_of(2**power)
        add("rect", x=x, y=TOP - GAP // 2, width=1, height=bottom - TOP, fill=GRID if power else INK)
        add(
            "text",
            f"{2**power}x" if power >= 0 else f"1/{2**-power}",
            x=x,
            y=bottom + 14,
            text_anchor="middle",
        )

    y = TOP
    for title, bars in groups:
        add("text", title, x=LEFT - 10, y=y + BAR * len(bars) // 2 + 4, text_anchor="end")
        for name, spread in bars.items():
            start, end = sorted([x_of(1), x_of(spread.geometric_mean)])
            add("rect", x=start, y=y, width=end - start, height=BAR - 1, fill=COLOURS.get(name, OTHER_PASS))
            add("rect", x=x_of(spread.worst) - 1, y=y, width=2, height=BAR - 1)
            add("text", f"{spread.geometric_mean:.2f}x", x=end + 5, y=y + BAR - 2, font_size=10)
            y += BAR
        y += GAP
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
