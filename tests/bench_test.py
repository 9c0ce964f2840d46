"""The comparison's logic, with workers whose times are scripted."""

import os
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))

from compare.__main__ import page_regions
from compare.chart import chart
from compare.classes import standard_classes
from compare.contestants import ALL_PEERS, takes
from compare.drawing import drawn_layers
from compare.kinds import KINDS, kind_of
from compare.markdown import with_region
from compare.options import parse_options
from compare.paths import PAGE, RECORDED
from compare.problems import Problem, listed_layers
from compare.race import Method, race
from compare.results import Case, Entry, Result
from compare.reuse import EarlierRun
from compare.summary import rows_of, speedups
from compare.system import BenchError
from compare.worker import Worker

LAYER = Problem("conv x=1x64x56x56 w=64x64x3x3 layout=nhwc dtype=f32 pass=inference", 2e8)
METHOD = Method(rounds=3, turn_seconds=0, data="normal", l3_bytes=32 << 20)
MACHINE = {"name": "some CPU", "simd": "avx2", "l3": "32 MiB", "threads": "2"}


@dataclass
class ScriptedWorker:
    name: str
    routes: dict[str, float]  # seconds for a call
    error: float | None = 1e-7
    turns: list[int] = field(default_factory=list)
    wrong_route: int | None = None
    restart_seconds: float = 1

    def load(self, **request: Any) -> dict[str, Any]:
        return {"routes": list(self.routes)} if self.routes else {"declined": "not mine"}

    def page_faults(self) -> tuple[int, float]:
        return 0, 0

    def ask(self, patience: float | None = None, /, *, do: str, route: int, **_: Any) -> dict[str, Any]:
        seconds = list(self.routes.values())[route]
        if do == "check":
            error = 0.5 if route == self.wrong_route else self.error
            return {"seconds": seconds, "error": error, "bound": 1e-5}
        self.turns.append(route)
        return {"samples": [99, seconds]}  # the first call is cold


def case(problem: str, **seconds: float) -> Case:
    return Case(problem, 1e9, {name: Entry("", time, [time]) for name, time in seconds.items()})


def test_a_peer_is_timed_on_its_fastest_route() -> None:
    peer = ScriptedWorker("onednn", {"slow": 9, "fast": 2, "close": 2.1})
    found = race([ScriptedWorker("anydnn", {"ours": 1}), peer, ScriptedWorker("pytorch", {})], LAYER, METHOD)
    assert found.entries["onednn"] == Entry("fast", 2, [2, 2, 2], 1e-7)
    assert found.declined == {"pytorch": "not mine"}
    assert 0 not in peer.turns


def test_a_beaten_peer_leaves_after_one_call_but_the_winograd_peer_runs_its_own_race() -> None:
    times = {"anydnn": 1, "onednn": 3, "pytorch": 9, "onednn-winograd": 20}
    found = race([ScriptedWorker(name, {"only": time}) for name, time in times.items()], LAYER, METHOD)
    assert {name: entry.seconds for name, entry in found.entries.items()} == times
    assert [len(entry.rounds) for entry in found.entries.values()] == [3, 3, 0, 3]


@pytest.mark.parametrize(("seconds", "rounds"), [(0.001, 3), (0.05, 1), (2, 0)])
def test_long_calls_get_fewer_rounds(seconds: float, rounds: int) -> None:
    ours = ScriptedWorker("anydnn", {"ours": seconds})
    assert race([ours], LAYER, replace(METHOD, enough_seconds=0.06)).entries["anydnn"].seconds == seconds
    assert len(ours.turns) == rounds


FLAKY_PEER = """
import json, os, sys, time
print(json.dumps({"version": "1", "unavailable": ""}), flush=True)
for request in map(json.loads, sys.stdin):
    if request.get("route") == 1:
        time.sleep(600)
    if request.get("route") == 2:
        os._exit(3)
    seconds = 0.001 if request.get("route") == 3 else 0.002
    routes = ["fine", "hangs", "crashes", "best"]
    print(json.dumps({"routes": routes, "seconds": seconds, "samples": [seconds]}), flush=True)
"""


def test_a_peer_goes_on_after_a_route_that_hangs_or_crashes() -> None:
    with closing(Worker("onednn", [sys.executable, "-c", FLAKY_PEER], os.environ)) as peer:
        found = race([ScriptedWorker("anydnn", {"ours": 1}), peer], LAYER, METHOD)
    assert found.entries["onednn"].route == "best"
    assert [why.partition(":")[0] for why in found.disqualified] == ["hangs", "crashes"]


DYING_PEER = """
import json, os, sys
print(json.dumps({"version": "1", "unavailable": ""}), flush=True)
for line in sys.stdin:
    if json.loads(line)["do"] == "time":
        os._exit(3)
    print(json.dumps({"routes": ["only"], "seconds": 0.001}), flush=True)
"""


def test_a_peer_that_keeps_dying_in_its_turns_sits_out() -> None:
    with closing(Worker("onednn", [sys.executable, "-c", DYING_PEER], os.environ)) as peer:
        found = race([ScriptedWorker("anydnn", {"ours": 1}), peer], LAYER, METHOD)
    assert list(found.entries) == ["anydnn"]
    assert found.disqualified == ["the onednn worker ended with status 3"]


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


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ("w=32x32x3x3 dilation=2x2", "3x3"),
        ("w=64x32x5x5", "3x3"),
        ("w=64x64x3x3x3", "3x3"),
        ("w=4x4x1x1 stride=2x2", "1x1"),
        ("w=64x1x3x3 stride=2x2 groups=64", "grouped"),
        ("w=64x4x3x3", "strided"),
        ("w=64x64x3x3 stride=1x2", "strided"),
        ("w=64x1x31 groups=64", "long"),
        ("w=31x64x3x3", "other"),
        ("w=64x64x3", "other"),
    ],
)
def test_kinds(fields: str, kind: str) -> None:
    assert kind_of(Problem(f"conv {fields}", 0)) == kind


def test_every_listed_layer_is_in_exactly_one_base_class() -> None:
    classes = standard_classes(seed="")
    assert len(listed_layers()) > 200
    for layer in listed_layers():
        assert sum(classes[kind].keeps(Problem(layer, 0)) for kind in KINDS) == 1, layer


@pytest.mark.parametrize(
    ("old", "new", "peers"),
    [
        ("", "", "onednn pytorch onnxruntime onednn-winograd"),
        ("inference", "forward", "onednn pytorch onednn-winograd"),
        ("3x3", "3x3 dilation=2x2", "onednn pytorch onnxruntime"),
        ("f32", "bf16", "onednn pytorch"),
        ("f32", "f64", "pytorch"),
        ("3x3", "3x3 activation=relu", ""),
    ],
)
def test_a_peer_is_given_only_what_it_takes(old: str, new: str, peers: str) -> None:
    problem = Problem(LAYER.text.replace(old, new), 0)
    assert [peer for peer in ALL_PEERS if takes(peer, problem)] == peers.split()


def test_drawn_layers_follow_the_seed_are_mostly_awkward_and_reach_every_class() -> None:
    layers = drawn_layers("abc")
    assert layers == drawn_layers("abc") != drawn_layers("abd")
    problems = [Problem(layer, 0) for layer in set(layers)]
    assert len(problems) == 60
    assert sum(problem.dims("x")[1] % 16 == 0 for problem in problems) < 15
    assert min(Counter(map(kind_of, problems))[kind] for kind in KINDS) >= 3
    assert {len(problem.dims("x")) for problem in problems} == {3, 4, 5}

    result = Result("drawn", "", "", "", {}, cases=[case(layer, anydnn=1, onednn=2) for layer in layers])
    assert len(rows_of(result)) == len(KINDS)


def test_reuse_takes_the_peers_times_but_not_ours(tmp_path: Path) -> None:
    Result("3x3", "", "", "", MACHINE, cases=[case(LAYER.text, anydnn=1, onednn=6)]).save(tmp_path)
    earlier = EarlierRun(tmp_path, [LAYER], Result("3x3", "", "", "", MACHINE))
    assert earlier.with_peers(case(LAYER.text, anydnn=2)) == case(LAYER.text, anydnn=2, onednn=6)
    with pytest.raises(BenchError, match="threads=2, not 8"):
        EarlierRun(tmp_path, [LAYER], Result("3x3", "", "", "", MACHINE | {"threads": "8"}))
    with pytest.raises(BenchError, match="run that class without it first"):
        EarlierRun(tmp_path, [LAYER], Result("1x1", "", "", "", MACHINE))


@pytest.mark.parametrize("option", ["--reuse=earlier", "--quick", "--dtype=f64", "--match=56"])
def test_only_whole_fresh_runs_are_recorded(option: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys, "argv", ["bench", "3x3", "--record"])
    assert parse_options().record
    sys.argv.append(option)
    with pytest.raises(SystemExit):
        parse_options()


def test_results_survive_json_and_reach_the_chart_as_text(tmp_path: Path) -> None:
    result = Result("file", "<a> & b.txt", "", "", {}, cases=[case(LAYER.text, anydnn=1, onednn=2.5)])
    result.save(tmp_path)
    assert Result.load(tmp_path / "file.json") == result
    texts = [element.text for element in ElementTree.fromstring(chart([result]))]
    assert {"<a> & b.txt", "2.50x"} <= set(texts)


def test_the_page_shows_what_is_recorded() -> None:
    page = PAGE.read_text(encoding="utf-8")
    paths = [RECORDED / f"{name}.json" for name in standard_classes(seed="")]
    assert set(RECORDED.iterdir()) <= set(paths)
    for name, text in page_regions([Result.load(path) for path in paths if path.exists()]).items():
        assert with_region(page, name, text) == page
