"""The comparison's logic, with workers whose times are scripted."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))

from compare import tables
from compare.chart import chart
from compare.classes import standard_classes
from compare.paths import PAGE
from compare.problems import Problem, drawn_layers
from compare.race import Method, race
from compare.results import Case, Entry, Result
from compare.summary import speedups
from compare.system import BenchError

LAYER = Problem("conv x=1x64x56x56 w=64x64x3x3 layout=nhwc dtype=f32 pass=inference", 2e8)
METHOD = Method(rounds=3, turn_seconds=0, data="normal", l3_bytes=32 << 20)


@dataclass
class ScriptedWorker:
    name: str
    routes: dict[str, float]  # seconds for a call
    error: float | None = 1e-7
    turns: list[int] = field(default_factory=list)
    wrong_route: int | None = None

    def send(self, **request: Any) -> None:
        pass

    def receive(self) -> dict[str, Any]:
        return {"routes": list(self.routes)} if self.routes else {"declined": "not mine"}

    def ask(self, do: str, route: int, **_: Any) -> dict[str, Any]:
        if do == "check":
            return {"error": 0.5 if route == self.wrong_route else self.error, "bound": 1e-5}
        self.turns.append(route)
        return {"samples": [99, list(self.routes.values())[route]]}  # the first call is cold


def case(problem: str, **seconds: float) -> Case:
    return Case(problem, 1e9, {name: Entry("", time, [time]) for name, time in seconds.items()})


def test_a_peer_is_timed_on_its_fastest_route() -> None:
    peer = ScriptedWorker("onednn", {"slow": 9, "fast": 2, "close": 2.1})
    found = race([ScriptedWorker("anydnn", {"ours": 1}), peer, ScriptedWorker("pytorch", {})], LAYER, METHOD)
    assert found.entries["onednn"] == Entry("fast", 2, [2, 2, 2], 1e-7)
    assert found.declined == {"pytorch": "not mine"}
    assert peer.turns.count(0) == 1


def test_a_wrong_route_of_a_peer_gives_way_to_its_best_right_one() -> None:
    peer = ScriptedWorker("onednn", {"slow": 9, "wrong": 2, "right": 5}, wrong_route=1)
    found = race([ScriptedWorker("anydnn", {"ours": 1}), peer], LAYER, METHOD)
    assert found.entries["onednn"] == Entry("right", 5, [5, 5, 5], 1e-7)
    assert found.disqualified == ["onednn (wrong) has an error of 5.0e-01, above 1e-03"]


@pytest.mark.parametrize("error", [2e-5, None])
def test_a_wrong_result_of_ours_is_never_timed(error: float | None) -> None:
    ours = ScriptedWorker("anydnn", {"ours": 1}, error)
    with pytest.raises(BenchError, match="has an error of"):
        race([ours], LAYER, METHOD)
    assert not ours.turns


def test_ratios_are_against_the_fastest_current_peer_on_each_case() -> None:
    cases = [
        case("a", anydnn=1, onednn=8, pytorch=9),
        case("b", anydnn=1, onednn=3, pytorch=2),
        case("c", anydnn=1),
    ]
    cases[0].entries["onednn-winograd"] = Entry("", 1, [1])
    spread = speedups(cases)
    assert spread
    assert (spread.geometric_mean, spread.worst, spread.worst_problem, spread.cases) == (
        pytest.approx(4),
        2,
        "b",
        2,
    )


def test_only_inference_at_batch_1_rotates_weights_past_l3() -> None:
    assert LAYER.weight_copies(METHOD.l3_bytes) * 64 * 64 * 9 * 4 > METHOD.l3_bytes
    for old, new in [("x=1x", "x=2x"), ("inference", "forward")]:
        assert Problem(LAYER.text.replace(old, new), 0).weight_copies(METHOD.l3_bytes) == 1


def test_drawn_layers_follow_the_seed_and_are_mostly_awkward() -> None:
    layers = drawn_layers("abc", 100)
    assert layers == drawn_layers("abc", 100) != drawn_layers("abd", 100)
    channels = [Problem(layer, 0).dims("x")[1] for layer in layers]
    assert 3 <= min(channels) < max(channels) <= 1024
    assert sum(count % 16 == 0 for count in channels) < 25


def test_results_survive_json_and_reach_the_chart_as_text(tmp_path: Path) -> None:
    result = Result("file", "<a> & b.txt", "", "", {}, cases=[case(LAYER.text, anydnn=1, onednn=2.5)])
    result.save(tmp_path)
    assert Result.load(tmp_path / "file.json") == result
    texts = [element.text for element in ElementTree.fromstring(chart([result]))]
    assert {"<a> & b.txt", "2.50x, worst 2.50x"} <= set(texts)


@pytest.mark.parametrize("name", ["chart", *standard_classes(seed="")])
def test_the_page_has_a_region_for_each_class(name: str) -> None:
    once = tables.with_region(PAGE.read_text(encoding="utf-8"), name, "FIGURES")
    assert tables.with_region(once, name, "FIGURES") == once
    assert once.count("FIGURES") == 1
    assert "## Method" in once
