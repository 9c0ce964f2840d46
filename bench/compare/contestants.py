"""Who takes part: installing the peers, and the environment that all of them run in."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .build import Build
from .paths import PEERS, PYTORCH_WORKER
from .system import BenchError, Command, output_of, run_aloud, say

OURS = "anydnn"
ONEDNN = "onednn"
PYTORCH = "pytorch"
WINOGRAD = "onednn-winograd"
CURRENT_PEERS = (ONEDNN, PYTORCH)  # a ratio is against the fastest of these
ALL_PEERS = (*CURRENT_PEERS, WINOGRAD)
TITLES = {OURS: "anydnn", ONEDNN: "oneDNN", PYTORCH: "PyTorch", WINOGRAD: "oneDNN Winograd"}

# The OpenMP build: that is oneDNN's default runtime and its fastest.
ONEDNN_PACKAGE = "onednn=3.*=omp*"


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
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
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


def install_pytorch(folder: Path) -> None:
    say(f"installing PyTorch into {folder}: several GB, unless you name your own with --python")
    run_aloud([sys.executable, "-m", "venv", folder])
    run_aloud([folder / "bin/python", "-m", "pip", "install", "torch", "numpy"])


@dataclass(frozen=True)
class Roster:
    """Makes contestants ready to run. A BenchError says why one cannot be had."""

    build: Build
    own_onednn: Path | None
    own_python: str | None

    def python(self) -> str | Path:
        return self.own_python or installed(PYTORCH, install_pytorch) / "bin/python"

    def worker_command(self, name: str) -> Command:
        if name == PYTORCH:
            return [self.python(), PYTORCH_WORKER]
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
