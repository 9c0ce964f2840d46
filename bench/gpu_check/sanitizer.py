"""The stages that run compute-sanitizer. They pass only if it and the program both say that all went well."""

from __future__ import annotations

import re
from collections.abc import Sequence

from compare.system import BenchError, Command

from .check import SMALL_SHAPES, Check, NotRunError
from .machine import toolkit_program
from .programs import Ending, run_together

# memcheck is fast enough for these too. They add odd strides, blending and operands that share memory.
# cuda_test is not among them: it holds up streams and takes all the GPU's memory.
MEMCHECKED_TESTS = ("conv", "matmul", "norm", "pool", "softmax", "activation", "promise_accuracy")
# On a large GPU it takes these to reach the large tiles, and odd-sized sums that are cut across blocks.
LARGER_SHAPES = ("conv x=4x32x64x64 w=128x32x1x1", "norm x=9x3x45x45 ops=norm_activation")
FIRST_PORT = 49152  # compute-sanitizer's default; those that run together get a range each

TOOL_IS_CONTENT = re.compile(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards")
PROGRAM_IS_CONTENT = re.compile(r"^\[  PASSED  \] [1-9]|^[1-9]\d* ok, 0 failed", re.MULTILINE)


def programs(check: Check, tool: str) -> dict[str, Command]:
    shapes = [
        *SMALL_SHAPES.read_text(encoding="utf-8").splitlines(),
        *(() if check.rehearse else LARGER_SHAPES),
    ]
    chosen: dict[str, Command] = {}
    for layout in ("nchw", "nhwc"):
        texts = [problem.text for problem in check.problems(shapes, layout)]
        chosen[f"check in {layout}"] = [
            check.build.command,
            "check",
            *texts,
            "--device=cuda",
            "--algorithm=all",
        ]
    if tool == "memcheck":
        for name in ("activation",) if check.rehearse else MEMCHECKED_TESTS:
            chosen[f"{name}_test"] = [check.build.folder / f"bin/{name}_test", "--gtest_brief=1"]
    return chosen


def flags(tool: str) -> list[str]:
    common = [f"--tool={tool}", "--error-exitcode=1", "--print-limit=20"]
    if tool == "memcheck":
        # The library checks every status itself. Padding keeps an overrun from landing in the next array.
        return [*common, "--report-api-errors=no", "--padding=256"]
    return [*common, "--kernel-name=kns=anydnn"]  # cuBLAS's kernels are slow to check, and not ours


def is_clean(ending: Ending) -> bool:
    return ending.status == 0 and all(
        said.search(ending.output) for said in (TOOL_IS_CONTENT, PROGRAM_IS_CONTENT)
    )


def why_unchecked(sanitizer: str, endings: Sequence[Ending]) -> str:
    """Empty unless the tool never got to look, through no fault of the programs."""
    if all("Device not supported" in ending.output for ending in endings):
        return "compute-sanitizer does not support this device"
    if not all("terminated before first instrumented" in ending.output for ending in endings):
        return ""
    if all(PROGRAM_IS_CONTENT.search(ending.output) for ending in endings):
        return "compute-sanitizer saw no use of a GPU"
    [control] = run_together([[sanitizer, "echo", "started"]])
    return (
        "" if "started" in control.output.splitlines() else "compute-sanitizer cannot start any program here"
    )


def sanitize(check: Check, tool: str) -> str:
    sanitizer = toolkit_program("compute-sanitizer")
    if not sanitizer:
        raise NotRunError("compute-sanitizer is not installed")
    chosen = programs(check, tool)
    commands: list[Command] = [
        [sanitizer, *flags(tool), f"--port={FIRST_PORT + 100 * number}", *program]
        for number, program in enumerate(chosen.values())
    ]
    endings = run_together(commands, ANYDNN_TEST_DEVICE="cuda", ANYDNN_TEST_ROUNDS="5", **check.module)

    if why := why_unchecked(sanitizer, endings):
        raise NotRunError(why)
    if failed := [name for name, ending in zip(chosen, endings, strict=True) if not is_clean(ending)]:
        raise BenchError(", ".join(failed))
    return f"no finding in {len(endings)} programs"
