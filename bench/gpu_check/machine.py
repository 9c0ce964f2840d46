"""What the machine must have. A BenchError says in one line what is missing."""

from __future__ import annotations

import importlib.util
import os
import shutil
from pathlib import Path

from compare.system import BenchError, output_of

from .check import PACK, Check


def gpus(query: str) -> list[str]:
    """One of nvidia-smi's fields for each GPU."""
    try:
        return output_of(["nvidia-smi", f"--query-gpu={query}", "--format=csv,noheader"]).strip().splitlines()
    except BenchError:
        return []


def toolkit_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(
        name, path=f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    )


def pytorch_cuda_libraries() -> Path | None:
    """Where PyTorch's wheels put cuBLAS, which a slim toolkit lacks."""
    package = importlib.util.find_spec("nvidia")
    folders = [Path(root, "cu13") for root in (package and package.submodule_search_locations) or []]
    return next((folder for folder in folders if (folder / "include/cublas_v2.h").exists()), None)


def require_what_is_needed(check: Check) -> None:
    from_pack = not check.own_build
    missing = {
        "a GPU that nvidia-smi lists (--rehearse needs none)": not check.rehearse and not gpus("name"),
        "nvcc": from_pack and not check.rehearse and not toolkit_program("nvcc"),
        "cmake": not shutil.which("cmake"),
        "ninja": from_pack and not shutil.which("ninja"),
        "PyTorch for python3": "cudnn" in check.stages and not importlib.util.find_spec("torch"),
        f"{PACK} (run `make gpu-pack` on a machine with apt)": from_pack and not PACK.exists(),
        f"a CMake build in {check.own_build}": not from_pack
        and not (check.build.folder / "CMakeCache.txt").exists(),
    }
    if any(missing.values()):
        raise BenchError("this machine lacks " + "; ".join(what for what, lacks in missing.items() if lacks))
