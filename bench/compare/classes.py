"""The classes of cases. Each has a region of its own in docs/benchmarks.md."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .problems import Problem, drawn_layers, listed_layers

CONV_PASSES = ("inference", "forward", "backward_data", "backward_filter")
DEMO = "demo"
SHARED_CORES = "shared-cores"
DRAWN_LAYERS = 24


@dataclass(frozen=True)
class BenchClass:
    name: str
    title: str
    source: Path | Sequence[str] = ()  # a file of problems, or its lines
    keeps: Callable[[Problem], bool] = lambda _: True
    passes: Sequence[str] = CONV_PASSES


def is_wide_3x3(layer: Problem) -> bool:
    filters, channels, *size = layer.dims("w")
    return size == [3, 3] and not layer.field("stride") and min(filters, channels) >= 32


def is_1x1(layer: Problem) -> bool:
    return layer.dims("w")[2:] == [1, 1]


def standard_classes(seed: str) -> dict[str, BenchClass]:
    classes = [
        BenchClass(
            "conv3x3",
            "3x3 layers of ResNet-50, VGG-16 and U-Net",
            listed_layers("resnet50", "vgg16", "unet"),
            is_wide_3x3,
        ),
        BenchClass("conv1x1", "1x1 layers of ResNet-50", listed_layers("resnet50"), is_1x1),
        BenchClass("drawn", "Layers drawn at random", drawn_layers(seed, DRAWN_LAYERS)),
        # Short calls suffer most when cores are shared, so batch 1 goes in beside batch 16.
        BenchClass(
            SHARED_CORES,
            "Two processes on the same cores",
            listed_layers("resnet50", "resnet18 and resnet50 at batch 1"),
            is_wide_3x3,
            ["forward", "backward_filter"],
        ),
        BenchClass(DEMO, "Training on Fashion-MNIST"),
    ]
    return {bench_class.name: bench_class for bench_class in classes}


def file_class(path: Path) -> BenchClass:
    return BenchClass(f"file-{path.stem}", path.name, path)
