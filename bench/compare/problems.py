"""Problems, and where the classes get theirs."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass

from .paths import CONV_SHAPES

ELEMENT_BYTES = {"f64": 8, "f32": 4, "bf16": 2, "f16": 2}
MOST_WEIGHT_COPIES = 8192


@dataclass(frozen=True)
class Problem:
    text: str  # as the library prints it
    flops: float

    def field(self, key: str) -> str:
        return dict(word.split("=") for word in self.text.split()[1:]).get(key, "")

    def dims(self, key: str) -> list[int]:
        return [int(size) for size in self.field(key).split("x") if size]

    def weight_copies(self, l3_bytes: int) -> int:
        """At batch 1 a model's other layers evict these weights between calls, and so do copies."""
        if self.field("pass") != "inference" or not self.field("w") or self.dims("x")[0] != 1:
            return 1
        weight_bytes = math.prod(self.dims("w")) * ELEMENT_BYTES[self.field("dtype")]
        return min(max(math.ceil(1.5 * l3_bytes / weight_bytes), 1), MOST_WEIGHT_COPIES)


def listed_layers(*networks: str) -> list[str]:
    """The lines of shapes/conv.txt under the given headings."""
    sections: dict[str, list[str]] = {}
    for paragraph in CONV_SHAPES.read_text(encoding="utf-8").split("\n\n"):
        heading, *lines = paragraph.strip().splitlines()
        sections[heading.removeprefix("# ")] = lines
    return [line for network in networks for line in sections[network]]


def drawn_layers(seed: str, count: int) -> list[str]:
    """Layers that nobody has tuned for, no larger than the listed ones."""
    generator = random.Random(seed)

    def log_uniform(least: int, most: int) -> int:
        return round(math.exp(generator.uniform(math.log(least), math.log(most))))

    layers: list[str] = []
    while len(layers) < count:
        batch, channels, filters = log_uniform(1, 32), log_uniform(3, 1024), log_uniform(3, 1024)
        height, width = log_uniform(5, 300), log_uniform(5, 300)
        size = generator.choices([1, 3, 5, 7], weights=[3, 6, 1, 1])[0]
        stride = generator.choices([1, 2], weights=[4, 1])[0]
        pixels = batch * height * width
        if (
            2 * pixels * channels * filters * size**2 / stride**2 > 20e9
            or pixels * max(channels, filters) > 25e6
        ):
            continue
        layers.append(
            f"conv x={batch}x{channels}x{height}x{width} w={filters}x{channels}x{size}x{size} "
            f"stride={stride} pad={size // 2}"
        )
    return layers
