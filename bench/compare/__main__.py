"""Runs the chosen classes and writes what they found."""

from __future__ import annotations

import sys

from . import tables
from .chart import chart
from .classes import standard_classes
from .options import Options, parse_options
from .paths import CHART, PAGE, RECORDED
from .results import Result
from .runner import Runner
from .system import BenchError, say


def record(results: list[Result]) -> None:
    """The page and the chart show the last recorded run of every class."""
    for result in results:
        result.save(RECORDED)
    paths = [RECORDED / f"{name}.json" for name in standard_classes(seed="")]
    recorded = [Result.load(path) for path in paths if path.exists()]
    page = PAGE.read_text(encoding="utf-8")
    for result in recorded:
        page = tables.with_region(page, result.name, tables.summary(result))
    page = tables.with_region(page, "chart", f"![Speed relative to the fastest current peer]({CHART.name})")
    PAGE.write_text(page, encoding="utf-8")
    CHART.write_text(chart(recorded), encoding="utf-8")
    say(f"updated {PAGE}, {CHART} and {RECORDED}")


def compare(options: Options) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    with Runner(options) as runner:
        # Every class is read before any is run, so that a bad line costs no waiting.
        for bench_class, problems in [(each, runner.problems(each)) for each in options.classes]:
            result = runner.run(bench_class, problems)
            results.append(result)
            summary = f"## {result.title}\n\n{tables.summary(result)}\n"
            print(summary, flush=True)
            result.save(options.output)
            (options.output / f"{result.name}.md").write_text(
                f"{summary}\n{tables.details(result)}\n", "utf-8"
            )
    (options.output / "chart.svg").write_text(chart(results), encoding="utf-8")
    say(f"every case's figures are in {options.output}")
    if options.record:
        record(results)


if __name__ == "__main__":
    try:
        compare(parse_options())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
