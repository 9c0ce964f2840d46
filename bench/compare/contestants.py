"""Who takes part: installing the peers, and the environment that all of them run in."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .build import Build
from .kinds import is_flat_3x3
from .paths import PEERS, PYTORCH_WORKER, WORKERS
from .problems import Problem
from .system import BenchError, Command, output_of, run_aloud, say

OURS = "anydnn"
ONEDNN = "onednn"
PYTORCH = "pytorch"
ONNXRUNTIME = "onnxruntime"
WINOGRAD = "onednn-winograd"
COPY = "copy"  # not a peer, but the limit of what waits for memory
CURRENT_PEERS = (ONEDNN, PYTORCH, ONNXRUNTIME)  # a ratio is against the fastest of these
ALL_PEERS = (*CURRENT_PEERS, WINOGRAD)
TITLES = {
    OURS: "anydnn",
    ONEDNN: "oneDNN",
    PYTORCH: "PyTorch",
    ONNXRUNTIME: "ONNX Runtime",
    WINOGRAD: "oneDNN Winograd",
    COPY: "Copy",
}

# The OpenMP build: that is oneDNN's default runtime and its fastest.
ONEDNN_PACKAGE = "onednn=3.*=omp*"
# The last three are for capturing real activations.
PYTHON_PACKAGES = ("torch", "numpy", "onnx", "onnxruntime", "huggingface_hub", "safetensors", "scikit-image")

# ONNX Runtime has no such switch.
AVX2_ONLY = {
    "ANYDNN_SIMD": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def takes(name: str, problem: Problem) -> bool:
    """False where loading the problem would be a waste of time. A worker may still decline it."""
    if name == OURS:
        return True
    if name == COPY:
        return problem.text.split()[0] in ("norm", "activation", "dropout", "fill", "transform", "combine")
    if name == ONEDNN and problem.text.startswith("norm "):
        return problem.field("kind") in ("", "group")
    if not problem.is_plain_conv:
        return name == PYTORCH and not problem.text.startswith("conv ")
    dtype = problem.field("dtype")
    if name == WINOGRAD:
        return dtype == "f32" and is_flat_3x3(problem) and not problem.field("dilation")
    if name == ONNXRUNTIME:
        return dtype in ("f32", "f16") and problem.field("pass") == "inference"
    return name == PYTORCH or dtype != "f64"


def environment(threads: int) -> dict[str, str]:
    """The same for every contestant."""
    # Only OpenMP reads these. Binding helps it, unless the user knows better.
    binding = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "cores"}
    return {
        **binding,
        **os.environ,
        "ANYDNN_NUM_THREADS": str(threads),
        "OMP_NUM_THREADS": str(threads),
        "MKL_NUM_THREADS": str(threads),
        # anydnn asks for huge pages itself; this gives them to whoever uses malloc.
        # Small chunks left in malloc's caches would keep a freed output from being reused for the next.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
        # Freed memory stays mapped, or PyTorch would fault in every output anew.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    }


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """A folder under build/peers. An install that was cut short starts over."""
    folder = PEERS / name
    finished = folder / ".installed"
    if not finished.exists():
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        finished.touch()
    return folder


def install_onednn(folder: Path) -> None:
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if conda is None:
        raise BenchError(
            "it comes from conda-forge, and none of micromamba, mamba and conda is on PATH. "
            "Install one of them, or name the prefix of your own oneDNN 3.x with --onednn."
        )
    say(f"installing oneDNN from conda-forge into {folder}")
    run_aloud(
        [conda, "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", ONEDNN_PACKAGE]
    )


def install_python_peers(folder: Path) -> None:
    say(f"installing the Python peers into {folder}: several GB, unless you name your own with --python")
    run_aloud([sys.executable, "-m", "venv", folder])
    run_aloud([folder / "bin/python", "-m", "pip", "install", *PYTHON_PACKAGES])


@dataclass(frozen=True)
class Roster:
    """Makes contestants ready to run. A BenchError says why one cannot be had."""

    build: Build
    own_onednn: Path | None
    own_python: str | None

    def python(self) -> str | Path:
        return self.own_python or installed("python", install_python_peers) / "bin/python"

    def worker_command(self, name: str) -> Command:
        if name == PYTORCH:
            return [self.python(), PYTORCH_WORKER]
        if name == ONNXRUNTIME:
            return [self.python(), WORKERS / "onnxruntime_worker.py"]
        if name == ONEDNN:
            prefix = self.own_onednn or installed(ONEDNN, install_onednn)
            if not (prefix / "lib/libdnnl.so.3").exists():
                raise BenchError(f"{prefix} has no lib/libdnnl.so.3")
            self.build.configure(ANYDNN_BENCH_ONEDNN=prefix.absolute())
        if name == WINOGRAD and not _system_has_onednn_2():
            raise BenchError("the system has no oneDNN 2.x; on Debian 12, install libdnnl-dev")
        return [self.build.make(f"bench_{name.replace('-', '_')}")]


def _system_has_onednn_2() -> bool:
    # The compiler gives back the bare name of a library that it cannot find.
    found = Path(output_of([os.environ.get("CXX", "c++"), "-print-file-name=libdnnl.so"]).strip())
    return found.is_absolute() and found.resolve().name.startswith("libdnnl.so.2")
