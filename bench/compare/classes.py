"""The classes of cases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .drawing import drawn_layers
from .kinds import KINDS, is_flat_3x3, kind_of
from .paths import LAYER_SHAPES, NORM_SHAPES
from .problems import Problem, listed_layers

CONV_PASSES = ("inference", "forward", "backward_data", "backward_filter")
LISTED = "listed"  # stands for all the base classes
DRAWN, DEMO = "drawn", "demo"
# These measure anydnn against itself.
REAL, GUARD, CHOICE, SCALING, SHARED_CORES = "real", "guard", "choice", "scaling", "shared-cores"
OVERHEAD = "overhead"
NORM, LAYERS = "norm", "layers"


@dataclass(frozen=True)
class BenchClass:
    name: str
    title: str
    source: Path | Sequence[str] = ()  # a file of problems, or its lines
    keeps: Callable[[Problem], bool] = lambda _: True
    passes: Sequence[str] = CONV_PASSES
    # Empty to leave them to the command line.
    layout: str = ""
    dtype: str = ""
    avx2: bool = False  # every contestant is limited to it
    winograd_peer: bool = False


def base_class(kind: str) -> BenchClass:
    return BenchClass(kind, KINDS[kind], listed_layers(), lambda layer: kind_of(layer) == kind)


def variants(base: BenchClass) -> list[BenchClass]:
    return [
        replace(base, name=f"{base.name}-nchw", title=f"{base.title} in NCHW", layout="nchw"),
        replace(base, name=f"{base.name}-f64", title=f"{base.title} in f64", dtype="f64"),
        replace(base, name=f"{base.name}-bf16", title=f"{base.title} in bf16", dtype="bf16"),
    ]


def is_memory_bound(name: str) -> bool:
    return name.startswith(NORM) or name == LAYERS


def norm_classes() -> list[BenchClass]:
    lines = [line for line in NORM_SHAPES.read_text(encoding="utf-8").splitlines() if line.startswith("norm")]
    forms = [
        (NORM, "Batch norm", False, ""),
        (f"{NORM}-relu", "Batch norm + ReLU", False, "ops=norm_activation"),
        (f"{NORM}-add", "Batch norm + add + ReLU", False, "ops=norm_add_activation mask=true"),
        (f"{NORM}-group", "Group norm + swish", True, "ops=norm_activation activation=swish"),
    ]
    return [
        BenchClass(
            name + suffix,
            title + where,
            [f"{line} {fields}" for line in lines if ("kind=group" in line) == has_groups],
            passes=("forward", "backward"),
            layout=layout,
        )
        for name, title, has_groups, fields in forms
        for suffix, where, layout in [("", "", "nhwc"), ("-nchw", " in NCHW", "nchw")]
    ]


def standard_classes(seed: str) -> dict[str, BenchClass]:
    wide, pointwise, *others = map(base_class, KINDS)
    classes = [
        replace(wide, winograd_peer=True),
        *variants(wide),
        replace(wide, name=f"{wide.name}-avx2", title=f"{wide.title} on AVX2", avx2=True),
        pointwise,
        *variants(pointwise),
        *others,
        BenchClass(DRAWN, "Drawn at random", drawn_layers(seed)),
        *norm_classes(),
        BenchClass(LAYERS, "Other layers", LAYER_SHAPES, passes=("all",), layout="nchw"),
        BenchClass(REAL, "Time on real data / on random data"),
        # The filter gradient's guard has one verdict for a whole call, so it cannot send a tenth.
        BenchClass(
            GUARD,
            "Time with a tenth of the tiles direct / of implicit GEMM",
            listed_layers("resnet50", "vgg16"),
            is_flat_3x3,
            ["inference", "forward", "backward_data"],
        ),
        BenchClass(CHOICE, "Time of the default algorithm / of the fastest", listed_layers()),
        BenchClass(SCALING, "Speed on two threads / on one", listed_layers()),
        # Short calls suffer most when cores are shared, so batch 1 goes in beside batch 16.
        BenchClass(
            SHARED_CORES,
            "Time of two processes on the same cores / of one",
            listed_layers("resnet50", "resnet18 and resnet50 at batch 1"),
            is_flat_3x3,
            ["forward", "backward_filter"],
        ),
        BenchClass(OVERHEAD, "Planning, and a tiny convolution", listed_layers()),
        BenchClass(DEMO, "Training on Fashion-MNIST"),
    ]
    return {bench_class.name: bench_class for bench_class in classes}


def file_class(path: Path) -> BenchClass:
    return BenchClass(f"file-{path.stem}", path.name, path, winograd_peer=True)
