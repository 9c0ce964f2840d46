"""The stages that run the test suite and the demo."""

from __future__ import annotations

import random
import re
import struct
import tempfile
from pathlib import Path

from compare.demo import reported
from compare.paths import DATASET
from compare.system import BenchError

from .check import UNPACKED, Check
from .programs import CORES, run, run_together

REHEARSED_TEST = "activation_test"
LEAST_ACCURACY = 90  # percent; the CPU back end is a point and a half above this


def run_tests(check: Check, label: str) -> str:
    command = ["ctest", "--test-dir", str(check.build.folder), "-L", f"^{label}$", "-j", str(CORES)]
    command += ["--output-on-failure", "--no-tests=error", *["-R", REHEARSED_TEST] * check.rehearse]
    [ending] = run_together([command])
    if ending.status != 0:
        failed = re.findall(r"^\s+\d+ - (\S+) \(", ending.output, re.MULTILINE)
        raise BenchError(", ".join(failed) or f"ctest ended with status {ending.status}")
    passed = re.findall(r"Test +#\d+: .* Passed ", ending.output)
    return f"test programs labelled {label}: {len(passed)}"


def cpu_tests(check: Check) -> str:
    return run_tests(check, "cpu")


def gpu_tests(check: Check) -> str:
    return run_tests(check, "emulated" if check.rehearse else "gpu")


def write_one_batch_of_noise(folder: Path) -> None:
    """In Fashion-MNIST's format. The real set would take the emulation hours."""
    count, side, generator = 64, 28, random.Random(1)
    for part in ("train", "t10k"):
        images = struct.pack(">4i", 0x803, count, side, side) + generator.randbytes(count * side * side)
        labels = struct.pack(">2i", 0x801, count) + bytes(generator.choices(range(10), k=count))
        (folder / f"{part}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(labels)


def demo(check: Check) -> str:
    command = [str(check.build.command), "demo", "--device=cuda"]
    if check.rehearse:
        with tempfile.TemporaryDirectory() as folder:
            write_one_batch_of_noise(Path(folder))
            reported("test accuracy", run([*command, f"--data={folder}", "--epochs=1"], **check.module))
        return "one step on noise"

    output = run(
        [*command, f"--data={DATASET if check.own_build else UNPACKED / 'share/datasets/fashion-mnist'}"]
    )
    accuracy = reported("test accuracy", output)
    if accuracy < LEAST_ACCURACY:
        raise BenchError(f"the test accuracy is {accuracy}%, below {LEAST_ACCURACY}%")
    return f"{accuracy}% after {reported('training time', output)} s of training"
