"""The anydnn command, as a user runs it. ANYDNN_BIN names the binary."""

import json
import os
import pty
import random
import re
import statistics
import struct
import subprocess
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("ANYDNN_BIN", ROOT / "build/release/bin/anydnn")).absolute()

CONV = "conv x=2x8x9x9 w=4x8x3x3 pad=1"
PRINTED = "conv x=2x8x9x9 w=4x8x3x3 pad=1x1 layout=nchw dtype=f32 pass=forward"
MATMUL = "matmul a=5x7 b=7x3"
FAILED, BAD_INPUT = 1, 2


def anydnn(*arguments: str | Path, stdin: str = "", **env: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [BINARY, *arguments],
        input=stdin,
        env=os.environ | env,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
    )


def results(*arguments: str | Path, stdin: str = "", status: int = 0) -> list[dict[str, Any]]:
    done = anydnn(*arguments, "--json", stdin=stdin)
    assert done.returncode == status, done.stderr
    return list(json.loads(done.stdout)["results"])


def problems(*arguments: str | Path, stdin: str = "") -> list[str]:
    return [row["problem"] for row in results("explain", *arguments, stdin=stdin)]


def refusal(*arguments: str | Path, stdin: str = "") -> str:
    done = anydnn(*arguments, stdin=stdin)
    assert (done.returncode, done.stdout) == (BAD_INPUT, "")
    return done.stderr


# Naming problems


def test_a_problem_may_come_with_or_without_quotes() -> None:
    assert problems(CONV) == [PRINTED]
    assert problems(*CONV.split(), *MATMUL.split()) == problems(CONV, MATMUL) == [PRINTED, *problems(MATMUL)]


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_keep_their_line_numbers_however_they_were_saved(
    tmp_path: Path, start: str, newline: str
) -> None:
    path = tmp_path / "stride=1 layers.txt"
    path.write_bytes(
        (start + newline.join(["# layers", "", f"\t{CONV.upper()} # first", " ", MATMUL])).encode()
    )
    rows = results("explain", path)
    assert [row["source"] for row in rows] == [f"{path}:3", f"{path}:5"]
    assert rows[0]["problem"] == PRINTED


def test_options_fill_in_only_what_a_problem_leaves_out() -> None:
    lines = f"{CONV}\n{CONV} layout=nchw pass=forward\n"
    assert problems("-", "--layout", "nhwc", "--pass", "inference", stdin=lines) == [
        PRINTED.replace("nchw", "nhwc").replace("forward", "inference"),
        PRINTED,
    ]


def test_all_passes_are_each_operation_s_own() -> None:
    passes = [problem.rpartition("=")[2] for problem in problems("--pass", "all", CONV, MATMUL)]
    assert sorted(passes[:-1]) == [
        "backward_bias",
        "backward_data",
        "backward_filter",
        "forward",
        "inference",
    ]
    assert passes[-1] == "forward"
    assert len(problems(CONV, "--pass", "forward,backward_data")) == 2


def test_a_verbose_log_replays_each_problem_once() -> None:
    logged = anydnn("bench", CONV, "--pass", "all", "--seconds", "0.001", ANYDNN_VERBOSE="1").stderr
    assert logged.count("# anydnn") > 5
    replayed = results("check", "-", stdin=logged)
    assert [row["problem"] for row in replayed] == problems(CONV, "--pass", "all")


def test_a_file_s_name_is_only_text(tmp_path: Path) -> None:
    path = tmp_path / os.fsdecode(b'{} "$HOME" \xff.txt')
    path.write_text(CONV)
    assert results("check", path)[0]["source"].endswith('{} "$HOME" \ufffd.txt:1')


# Bad input


def test_a_bad_line_is_named_before_anything_runs(tmp_path: Path) -> None:
    path = tmp_path / "layers.txt"
    path.write_text(f"{CONV}\n\nconv x=1x8x9x9 w=4x7x3x3\n")
    message = refusal("bench", path)
    assert f"{path}:3: " in message
    assert "has 8 channels" in message
    assert "stdin:2: " in refusal("check", "-", stdin=f"{CONV}\nconv x=1x8x9x9\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["train"], "train"),
        (["check"], "problems is required"),
        (["check", "missing.txt"], "missing.txt: No such file"),
        (["check", str(ROOT)], "Is a directory"),
        (["check", "-"], "no problem"),
        (["check", f"{CONV} padding=1"], "padding"),
        (["check", MATMUL, "--pass", "backward_data"], "no such pass"),
        (["check", CONV, "--pass", "sideways"], "sideways"),
        (["check", CONV, "--layout", "hwnc"], "hwnc"),
        (["check", CONV, "--math", "fast"], "fast"),
        (["check", CONV, "--data", "ones"], "ones"),
        (["check", CONV, "--threads", "0"], "whole number from 1"),
        (["check", CONV, "--seed=-1"], "whole number from 0"),
        (["check", CONV, "--workspace-limit=-1"], "16MiB"),
        (["check", CONV, "--workspace-limit", "16M"], "16MiB"),
        (["bench", CONV, "--seconds", "nan"], "above 0"),
        (["demo", "--epochs", "0"], "whole number from 1"),
        (["demo", "--data", "missing"], "missing"),
    ],
)
def test_bad_input_names_its_cause(arguments: list[str], cause: str) -> None:
    assert cause in refusal(*arguments)


def test_output_that_cannot_be_written_is_a_failure() -> None:
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BINARY, "check", CONV], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert done.returncode == FAILED
    assert "cannot write" in done.stderr


# info and explain


def test_info_follows_the_options() -> None:
    worst = json.loads(anydnn("info", "--json").stdout)["simd_targets"][-1]
    machine = json.loads(anydnn("info", "--json", "--threads", "3", "--simd", worst).stdout)
    assert (machine["threads"], machine["simd"]) == (3, worst)
    assert re.search(r"^threads +5$", anydnn("info", ANYDNN_NUM_THREADS="5").stdout, re.MULTILINE)


def test_every_command_takes_the_device() -> None:
    emulated = {"ANYDNN_CUDA_MODULE": str(BINARY.parents[1] / "lib/libanydnn_cuda_emulated.so")}
    assert "sm_90" in anydnn("info", "--device", "cuda", **emulated).stdout
    assert "estimates for the GPU" in anydnn("explain", CONV, "--device", "cuda", **emulated).stdout
    for command in ("check", "bench"):
        done = anydnn(command, CONV, "--device", "cuda", "--algorithm", "all", "--json", **emulated)
        document = json.loads(done.stdout)
        assert document["machine"]["device"] == "cuda"
        statuses = {row["algorithm"]: row["status"] for row in document["results"]}
        assert statuses == {"implicit_gemm": "ok", "im2col": "ok"}


@pytest.mark.parametrize("command", [["info"], ["check", CONV], ["demo"]])
def test_without_a_gpu_one_line_says_why(command: list[str]) -> None:
    done = anydnn(*command, "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert re.fullmatch(r"anydnn: cuda: (there is no|the driver shows no GPU).*\n", done.stderr)


def test_a_missing_simd_target_is_named() -> None:
    done = anydnn("info", "--simd", "mmx")
    assert done.returncode == FAILED
    assert "'mmx'" in done.stderr


def test_explain_marks_the_choice() -> None:
    [row] = results("explain", CONV)
    assert row["flops"] == 2 * (2 * 4 * 9 * 9) * (8 * 3 * 3)
    assert row["algorithm"] == row["candidates"][0]["name"]
    assert f"* {row['algorithm']} " in anydnn("explain", CONV).stdout


@pytest.mark.parametrize(
    ("text", "shown"),
    [("0", "0 B"), ("16MiB", "16.0 MiB"), ("1.5 kib", "1.5 KiB"), ("2kB", "2.0 KiB"), ("none", "none")],
)
def test_workspace_limits_take_units(text: str, shown: str) -> None:
    assert f"workspace limit {shown}," in anydnn("explain", CONV, "--workspace-limit", text).stdout


# check and bench


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_check_covers_every_algorithm_that_can_run(layout: str) -> None:
    selection = ["conv x=2x32x12x12 w=32x32x3x3 pad=1", "--pass", "all", "--layout", layout]
    expected = [
        (row["problem"], candidate["name"])
        for row in results("explain", *selection)
        for candidate in row["candidates"]
        if "declined" not in candidate
    ]
    rows = results("check", *selection, "--algorithm", "all")
    assert [(row["problem"], row["algorithm"]) for row in rows] == expected
    assert all(row["status"] == "ok" and 0 < row["error"] <= 1e-5 for row in rows)
    assert sum(row["preferred"] for row in rows) == 5


def test_the_data_and_the_seed_reach_the_inputs() -> None:
    def error(*options: str) -> float:
        return float(results("check", CONV, "--math", "strict", *options)[0]["error"])

    assert error("--data", "integers") == 0
    assert error("--seed", "7") == error("--seed", "7")
    assert len({error(), error("--seed", "7"), error("--data", "relu")}) == 3


def test_large_problems_are_sampled_unless_told_otherwise() -> None:
    large = "matmul a=512x1600 b=1600x512"
    assert results("check", large)[0]["compared"] < 512 * 512
    assert results("check", large, "--every-output")[0]["compared"] == 512 * 512


def test_a_limit_of_zero_gives_no_workspace() -> None:
    rows = results("check", "conv x=8x64x14x14 w=64x64x3x3 pad=1", "--pass", "all", "--workspace-limit", "0")
    assert {row["workspace_bytes"] for row in rows} == {0}


def test_a_problem_that_cannot_run_fails_the_run_but_not_the_rest() -> None:
    lines = f"conv x=1000x1000x10000x10000 w=1x1000x1x1\n{CONV}\n"
    first, second = results("check", "-", stdin=lines, status=FAILED)
    assert (first["status"], second["status"]) == ("failed", "ok")
    assert "memory" in first["reason"]
    assert "FAILED at stdin:1" in anydnn("check", "-", stdin=lines).stdout


def test_a_run_that_skips_everything_fails() -> None:
    [row] = results("check", CONV, "--algorithm", "magic", status=FAILED)
    assert row["status"] == "skipped"
    assert "no algorithm 'magic'" in row["reason"]


def test_bench_reports_consistent_figures() -> None:
    [row] = results("bench", CONV, "--seconds", "0.01")
    assert row["calls"] >= 3
    assert 0 < row["best_seconds"] <= row["seconds"]
    assert row["gflops_per_second"] == pytest.approx(
        results("explain", CONV)[0]["flops"] / row["seconds"] / 1e9
    )
    assert "GFLOP/s" in anydnn("bench", CONV, "--seconds", "0.01").stdout


@pytest.mark.parametrize("command", ["check", "tune"])
def test_progress_shows_on_a_terminal_and_spares_short_logs(tmp_path: Path, command: str) -> None:
    reader, terminal = pty.openpty()
    subprocess.run([BINARY, command, CONV, MATMUL], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    while b"[2/2" not in shown:  # raises if the output ends first
        shown += os.read(reader, 4096)
    os.close(reader)
    assert b"[1/2" in shown
    assert anydnn(command, CONV, MATMUL, ANYDNN_TUNING_FILE=str(tmp_path / "tuning.txt")).stderr == ""


# tune

LAYER = "conv x=8x64x28x28 w=64x64x3x3 pad=1 layout=nhwc"


def version_1_sample(folder: Path) -> Path:
    """As if this machine had written it. The sample never changes, since every release must read it."""
    machine = json.loads(anydnn("info", "--json").stdout)
    text = (ROOT / "tests/data/tuning-v1.txt").read_text()
    path = folder / "tuning.txt"
    path.write_text(text.replace("Example CPU | avx512", f"{machine['name']} | {machine['simd']}"))
    return path


def test_tune_compares_the_default_with_the_best() -> None:
    report = json.loads(anydnn("tune", CONV, MATMUL, LAYER, "--json").stdout)
    rows = report["results"]
    defaults = results("explain", CONV, MATMUL, LAYER)
    assert [row["default_algorithm"] for row in rows] == [row["algorithm"] for row in defaults]
    ratios = []
    for row in rows:
        times = {one["name"]: one["measured_seconds"] for one in row["candidates"] if "declined" not in one}
        assert row["seconds"] == times[row["algorithm"]] == min(times.values())
        assert row["default_seconds"] == times[row["default_algorithm"]]
        assert row["default_over_best"] == pytest.approx(row["default_seconds"] / row["seconds"])
        if len(times) > 1:
            ratios.append(row["default_over_best"])
    assert report["summary"]["problems"] == len(ratios) >= 2
    assert report["summary"]["geometric_mean"] == pytest.approx(statistics.geometric_mean(ratios))
    assert report["summary"]["worst"] == max(ratios)


def test_tune_ends_with_a_summary_and_says_if_nothing_is_saved() -> None:
    done = anydnn("tune", CONV, "conv x=0x8x9x9 w=4x8x3x3", ANYDNN_TUNING_FILE="")
    assert (done.returncode, done.stdout.count("x  default\n")) == (0, 1)
    assert "nothing to time" in done.stdout
    assert re.search(r"geometric mean \d+\.\d+, worst \d+\.\d+\n\Z", done.stdout)
    assert "not saved" in done.stderr


def test_tune_goes_on_after_a_problem_that_is_too_large() -> None:
    rows = results("tune", "matmul a=16000000x16000000 b=16000000x1", MATMUL, status=FAILED)
    assert "memory" in rows[0]["reason"]
    assert rows[1]["seconds"] > 0


def test_what_tune_saves_is_followed(tmp_path: Path) -> None:
    path = tmp_path / "tuning.txt"
    [tuned] = results("tune", CONV, "--tuning-file", path)
    assert anydnn("tune", MATMUL, ANYDNN_TUNING_FILE=str(path)).stderr == ""
    assert results("explain", CONV, "--tuning-file", path)[0]["algorithm"] == tuned["algorithm"]
    assert anydnn("explain", CONV, MATMUL, ANYDNN_TUNING_FILE=str(path)).stdout.count("is tuned") == 2


@pytest.mark.parametrize("command", ["explain", "check", "bench"])
def test_commands_follow_a_version_1_file(tmp_path: Path, command: str) -> None:
    assert results("explain", LAYER)[0]["algorithm"] != "implicit_gemm"
    [row] = results(command, LAYER, "--tuning-file", version_1_sample(tmp_path))
    assert row["algorithm"] == "implicit_gemm"
    assert "does not exist" in refusal(command, LAYER, "--tuning-file", tmp_path / "mistyped.txt")


def test_every_entry_of_a_version_1_file_outlasts_more_tuning(tmp_path: Path) -> None:
    path = version_1_sample(tmp_path)
    results("tune", MATMUL, "--tuning-file", path)
    assert "Example GPU" in path.read_text()
    for seconds, problem, options in [
        (0.002, LAYER, []),
        (0.004, LAYER, ["--pass", "backward_filter", "--workspace-limit", "1MiB"]),
        (5e-6, "conv x=7x3x9x9 w=8x3x3x3 stride=2 dtype=f64 pass=backward_data", ["--math", "strict"]),
    ]:
        [row] = results("explain", problem, *options, "--tuning-file", path)
        assert row["candidates"][0]["measured_seconds"] == seconds


def test_a_newer_tuning_file_is_reported_and_left_alone(tmp_path: Path) -> None:
    path = tmp_path / "tuning.txt"
    path.write_text("anydnn tuning file, version 2\n")
    for command in ["tune", "explain"]:
        assert "newer anydnn" in refusal(command, CONV, "--tuning-file", path)
    for command, status in [("tune", BAD_INPUT), ("check", 0)]:
        done = anydnn(command, CONV, ANYDNN_TUNING_FILE=str(path))
        assert (done.returncode, done.stderr.count("newer anydnn")) == (status, 1)
    assert path.read_text() == "anydnn tuning file, version 2\n"


# demo


def test_demo_learns_to_tell_bright_images_from_dark_ones(tmp_path: Path) -> None:
    noise = random.Random(1)
    for part, count in [("train", 640), ("t10k", 50)]:
        labels = bytes(sample % 2 for sample in range(count))
        pixels = bytes(150 * label + noise.randrange(100) for label in labels for _ in range(28 * 28))
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 0x803, count, 28, 28) + pixels
        )
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)
    done = anydnn("demo", "--data", tmp_path, "--epochs", "3", "--threads", "1")
    assert done.returncode == 0, done.stderr
    assert "640 images, epochs 3, threads 1" in done.stdout
    assert "test accuracy: 100.0%" in done.stdout
