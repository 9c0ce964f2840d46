"""scripts/gpu-check.sh, rehearsed on the emulated module of the build that ANYDNN_BIN is in."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("ANYDNN_BIN", ROOT / "build/release/bin/anydnn")).absolute().parents[1]
sys.path.insert(0, str(ROOT / "bench"))

from compare.results import Case, Entry, Result  # noqa: E402
from gpu_check.report import against_peer, over_threads  # noqa: E402

# What a pretend compute-sanitizer does.
RUN_PROGRAM = 'while [ "${1#--}" != "$1" ]; do shift; done; "$@"'
CLEAN = "echo '========= ERROR SUMMARY: 0 errors'"
SAW_NOTHING = "echo '========= Error: terminated before first instrumented API call'; exit 255"
REFUSE = "echo '========= Error: Device not supported.'; exit 1"


@pytest.fixture
def gpu_check(tmp_path):
    """Runs the script with pretend programs first on the PATH."""

    def run(*arguments, **programs):
        for name, body in programs.items():
            path = tmp_path / name.replace("_", "-")
            path.write_text(f"#!/bin/sh\n{body}\n")
            path.chmod(0o755)
        path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
        output = tmp_path / "it's $HOME"
        command = [ROOT / "scripts/gpu-check.sh", "--build", BUILD, "--output", output, *arguments]
        return subprocess.run(
            command, env=os.environ | {"PATH": path}, capture_output=True, text=True
        ), output

    return run


def statuses(done):
    """Of the last table, which must be the last thing printed."""
    rows = [line.split("|") for line in done.stdout.split("\n\n")[-1].splitlines()[2:]]
    return {row[1].strip(): row[2].strip() for row in rows}


def test_a_rehearsal_runs_every_stage_and_shows_no_figure(gpu_check):
    sanitizer = (
        f"case $1 in *memcheck) {RUN_PROGRAM}; {CLEAN};; *racecheck) {REFUSE};; *) {SAW_NOTHING};; esac"
    )
    done, output = gpu_check("--rehearse", compute_sanitizer=sanitizer)
    assert done.returncode == 0, done.stderr + done.stdout
    passed = ["build", "cpu-tests", "scaling", "demo", "gpu-tests", "cudnn", "memcheck"]
    assert statuses(done) == dict.fromkeys(passed, "passed") | {
        "racecheck": "not run",
        "synccheck": "not run",
    }
    assert done.stdout.startswith("REHEARSAL")
    assert not re.search(r"\d\.\d\dx|\d [mu]s", done.stdout + (output / "report.md").read_text())

    cases = Result.load(output / "cudnn.json").cases
    assert {case.problem.split()[0] for case in cases} == {
        "conv",
        "matmul",
        "norm",
        "activation",
        "pool",
        "softmax",
    }
    assert all(case.entries["anydnn"].error <= 1e-5 and case.entries["pytorch"].seconds > 0 for case in cases)
    assert json.loads((output / "stages.json").read_text())["rehearsal"]
    assert "test accuracy" in (output / "log.txt").read_text()


@pytest.mark.parametrize(
    "sanitizer",
    [
        pytest.param(f"echo '9 ok, 0 failed'; {CLEAN}; exit 1", id="bad status"),
        pytest.param("echo '9 ok, 0 failed'; echo '========= ERROR SUMMARY: 2 errors'", id="findings"),
        pytest.param(CLEAN, id="the program never ran"),
        pytest.param(f'[ "$1" != echo ] || "$@"; {SAW_NOTHING}', id="early crash"),
    ],
)
def test_the_sanitizer_passes_only_on_evidence(gpu_check, sanitizer):
    done, _ = gpu_check("--rehearse", "synccheck", compute_sanitizer=sanitizer)
    assert (done.returncode, statuses(done)) == (1, {"build": "passed", "synccheck": "FAILED"})


def test_a_stage_that_hangs_is_ended_and_the_next_gets_its_turn(gpu_check, tmp_path):
    hang = 'echo stuck; echo $$ >"$0.pid"; exec sleep 600'
    arguments = ["--rehearse", "--seconds=5", "cpu-tests", "memcheck"]
    done, output = gpu_check(*arguments, cmake="", ctest=hang, compute_sanitizer=REFUSE)
    assert done.returncode == 1
    assert statuses(done) == {"build": "passed", "cpu-tests": "OUT OF TIME", "memcheck": "not run"}
    assert "stuck" in (output / "log.txt").read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "ctest.pid").read_text()), 0)


def test_nothing_runs_after_a_failed_build(gpu_check):
    done, _ = gpu_check("--rehearse", "demo", cmake="echo 'a.cu:1: error'; exit 1")
    assert (done.returncode, statuses(done)) == (1, {"build": "FAILED", "demo": "not run"})
    assert "a.cu:1: error" in done.stderr


def test_a_machine_with_no_gpu_gets_one_line(gpu_check):
    done, output = gpu_check(nvidia_smi="exit 9")
    assert (done.returncode, done.stdout, output.exists()) == (1, "", False)
    assert re.fullmatch(r"gpu-check: this machine lacks a GPU[^\n]*\n", done.stderr)


def test_the_tables_give_ratios_and_say_whose_kernels_ran():
    def case(problem, **seconds):
        return Case(problem, 0, {name: Entry("cuDNN: graph", time, []) for name, time in seconds.items()})

    timed = [("nchw", 2), ("nchw", 8), ("nhwc", 0.5)]
    cases = [case(f"conv layout={layout} pass=forward", anydnn=1, pytorch=peer) for layout, peer in timed]
    table = against_peer(Result("", "", "", "", {}, cases=cases), rehearse=False)
    assert re.search(r"conv +\| forward \| 3 +\| 4.00x, worst 2.00x \| 0.50x \| cuDNN", table)

    scaled = Result("", "", "", "", {}, cases=[case("conv", **{"1": 0.006, "4": 0.002})])
    assert re.search(r"6.00 ms +\| 3.00x", over_threads(scaled, rehearse=False))
