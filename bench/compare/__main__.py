"""Runs the chosen classes and writes what they found."""

from __future__ import annotations

import sys

from . import layers, tables
from .chart import chart
from .classes import DEMO, is_memory_bound, standard_classes
from .markdown import with_region
from .notes import conditions
from .options import Options, parse_options
from .paths import CHART, PAGE, RECORDED
from .results import Result
from .runner import Runner
from .summary import is_against_peers
from .system import BenchError, say


def convolutions(results: list[Result]) -> list[Result]:
    return [result for result in results if is_against_peers(result) and not is_memory_bound(result.name)]


def layers_table(results: list[Result]) -> str:
    return layers.overview([result for result in results if is_memory_bound(result.name)])


def page_regions(results: list[Result]) -> dict[str, str]:
    against_peers = convolutions(results)
    against_itself = [result for result in results if not is_against_peers(result) and result.name != DEMO]
    regions = {
        "chart": f"![Speed relative to the fastest current peer]({CHART.name})" if against_peers else "",
        "peers": tables.overview(against_peers) or "Not recorded.",
        "layers": layers_table(results) or "Not recorded.",
        "itself": tables.overview(against_itself) or "Not recorded.",
        "demo": "".join(tables.demo_summary(each) for each in results if each.name == DEMO)
        or "Not recorded.",
    }
    return regions | {"conditions": conditions(results)}


def update_page() -> None:
    """The page and the chart show the last recorded run of every class."""
    paths = [RECORDED / f"{name}.json" for name in standard_classes(seed="")]
    recorded = [Result.load(path) for path in paths if path.exists()]
    page = PAGE.read_text(encoding="utf-8")
    for name, text in page_regions(recorded).items():
        page = with_region(page, name, text)
    PAGE.write_text(page, encoding="utf-8")
    CHART.write_text(chart(convolutions(recorded)), encoding="utf-8")


def compare(options: Options) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    with Runner(options) as runner:
        for bench_class, problems in runner.schedule():
            result = runner.run(bench_class, problems)
            results.append(result)
            summary = tables.summary(result) + "\n"
            print(summary, flush=True)
            result.save(options.output)
            (options.output / f"{result.name}.md").write_text(
                f"{summary}\n{tables.details(result)}\n", "utf-8"
            )
            if options.record:  # at once, so that a later class's failure does not cost this one
                result.brief().save(RECORDED)
                update_page()
                say(f"updated {PAGE}, {CHART} and {RECORDED}")
    if len(against_peers := convolutions(results)) > 1:
        print(tables.overview(against_peers))
    print(layers_table(results))
    (options.output / "chart.svg").write_text(chart(results), encoding="utf-8")
    say(f"every case's figures are in {options.output}")


if __name__ == "__main__":
    try:
        compare(parse_options())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
