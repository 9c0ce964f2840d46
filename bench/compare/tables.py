"""Results as Markdown tables."""

from __future__ import annotations

from collections.abc import Sequence

from .classes import CONV_PASSES, DEMO, OVERHEAD
from .contestants import OURS, TITLES
from .markdown import NONE, duration, shape, table, times
from .notes import conditions, findings
from .results import Case, Result
from .summary import Row, by_pass, is_against_peers, ratio_of, rows_of, share_of_fma_limit


def fma_share(result: Result, cases: Sequence[Case]) -> str:
    share = share_of_fma_limit(result, cases)
    return NONE if share is None else f"{share:.0%}"


def bullets(results: Sequence[Result]) -> str:
    return "\n".join(f"- {note}" for result in results for note in findings(result))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def pass_table(result: Result, row: Row) -> str:
    lines = []
    for name, cases in by_pass(row.cases).items():
        spread = row.ratio.over(cases)
        unmatched = len(cases) - (spread.cases if spread else 0)
        figures = [NONE] * 3
        if spread:
            figures = [times(spread.geometric_mean), times(spread.worst), shape(spread.worst_problem)]
        count = str(len(cases)) + (f", {unmatched} without a ratio" if unmatched else "")
        lines.append([name, count, *figures, fma_share(result, cases)])
    header = ["Pass", "Cases", "Geometric mean", "Worst", "Worst case", "Of the FMA limit"]
    columns = len(header) - (not result.fma_gflops_per_second)
    return table(header[:columns], [line[:columns] for line in lines])


def demo_summary(result: Result) -> str:
    [case] = result.cases
    rows = [
        [
            TITLES[name],
            duration(entry.seconds),
            times(entry.seconds / case.entries[OURS].seconds),
            f"{entry.accuracy}%",
        ]
        for name, entry in case.entries.items()
    ]
    return table(["Library", "Training time", "Relative to ours", "Test accuracy"], rows)


def summary(result: Result) -> str:
    """Of one class, with its worst cases."""
    if result.name in (DEMO, OVERHEAD):
        parts = [f"## {result.title}", demo_summary(result) if result.name == DEMO else ""]
    else:
        parts = [f"## {row.title}\n\n{pass_table(result, row)}" for row in rows_of(result)]
    return paragraphs(*parts, bullets([result]), conditions([result]))


def overview(results: Sequence[Result]) -> str:
    """A line for each class, with the geometric mean and the worst case of each pass."""
    has_limit = any(result.fma_gflops_per_second for result in results)
    lines = []
    for result in results:
        for row in rows_of(result) if result.name != OVERHEAD else []:
            layers = {(case.label, case.problem.partition(" pass=")[0]) for case in row.cases}
            spreads = [row.ratio.over(by_pass(row.cases).get(name, [])) for name in CONV_PASSES]
            cells = [
                f"{times(each.geometric_mean)} ({times(each.worst)})" if each else NONE for each in spreads
            ]
            share = [fma_share(result, row.cases)] * has_limit
            lines.append([f"`{result.name}`", row.title, str(len(layers)), *cells, *share])
    what = "Layers" if all(map(is_against_peers, results)) else "Ratio"
    header = ["Class", what, "Count", *CONV_PASSES, *["Of the FMA limit"] * has_limit]
    return paragraphs(table(header, lines) if lines else "", bullets(results))


def details(result: Result) -> str:
    names = list(dict.fromkeys(name for case in result.cases for name in case.entries))
    counted = list(dict.fromkeys(name for case in result.cases for name in case.figures))

    def line(name: str, case: Case) -> list[str]:
        return [
            f"{case.label} {shape(case.problem)}".strip(),
            name,
            next((entry.route for entry in case.entries.values()), NONE),
            *(duration(case.entries[who].seconds) if who in case.entries else NONE for who in names),
            times(ratio_of(result).of(case)),
            *(str(case.figures.get(figure, NONE)) for figure in counted),
        ]

    lines = [line(name, case) for name, cases in by_pass(result.cases).items() for case in cases]
    return table(
        ["Problem", "Pass", "Algorithm", *(TITLES.get(who, who) for who in names), "Ratio", *counted], lines
    )
