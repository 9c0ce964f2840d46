"""The stage that builds, from the pack unless the caller brings a build."""

from __future__ import annotations

import platform
import shutil

from compare.paths import ROOT
from compare.system import BenchError

from .check import PACK, UNPACKED, Check
from .machine import gpus, pytorch_cuda_libraries, toolkit_program
from .programs import CORES, run


def unpack() -> None:
    # The files keep their dates, so doing this again rebuilds nothing.
    shutil.rmtree(UNPACKED.parent, ignore_errors=True)
    UNPACKED.parent.mkdir(parents=True)
    run(["tar", "--no-same-owner", "-xzf", PACK, "-C", UNPACKED.parent])
    if not (UNPACKED / f"lib/{platform.machine()}-linux-gnu").is_dir():
        raise BenchError(f"the pack is not for {platform.machine()}; name the architecture to gpu-pack.sh")


def cmake_variables(rehearse: bool) -> dict[str, object]:
    nvcc = toolkit_program("nvcc")
    variables: dict[str, object] = {
        "CMAKE_PREFIX_PATH": UNPACKED,
        "FETCHCONTENT_FULLY_DISCONNECTED": "ON",
        "ANYDNN_WERROR": "OFF",  # a new compiler's warnings should not cost the run
        "ANYDNN_CUDA": "ON" if nvcc else "OFF",
        "ANYDNN_TEST_GPU": "OFF" if rehearse else "ON",
    }
    if nvcc:
        variables["CMAKE_CUDA_COMPILER"] = nvcc
    if architectures := {capability.replace(".", "") for capability in gpus("compute_cap")}:
        variables["CMAKE_CUDA_ARCHITECTURES"] = ";".join(sorted(architectures))
    if cublas := pytorch_cuda_libraries():
        variables["ANYDNN_CUBLAS_ROOT"] = cublas
    return variables


def build(check: Check) -> str:
    folder = check.build.folder
    if not check.own_build:
        unpack()
        settings = [f"-D{name}={value}" for name, value in cmake_variables(check.rehearse).items()]
        run(["cmake", "-S", ROOT, "-B", folder, "--preset=cuda", *settings])
    keep_going = [] if check.own_build else ["--", "-k", "0"]  # so that one run shows every error
    run(["cmake", "--build", folder, f"--parallel={CORES}", "--target", "all", "bench_anydnn", *keep_going])

    machine = check.build.machine(threads=None)
    source = "as configured" if check.own_build else "from the pack"
    return f"{source}, on {machine['name']} ({machine['simd']}, {machine['threads']} threads)"
