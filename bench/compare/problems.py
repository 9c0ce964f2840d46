"""Problems, and where the classes get theirs."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .paths import CONV_SHAPES

ELEMENT_BYTES = {"f64": 8, "f32": 4, "bf16": 2, "f16": 2}
MOST_WEIGHT_COPIES = 512
PLAIN_CONV_FIELDS = {"x", "w", "stride", "pad", "dilation", "groups", "layout", "dtype", "pass"}


@dataclass(frozen=True)
class Problem:
    text: str  # as the library prints it
    flops: float
    label: str = ""

    @property
    def is_plain_conv(self) -> bool:
        """Not transposed, fused, flipped or unevenly padded."""
        operation, *words = self.text.split()
        return operation == "conv" and {word.partition("=")[0] for word in words} <= PLAIN_CONV_FIELDS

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
    """The lines of shapes/conv.txt under the given headings, or under all."""
    sections: dict[str, list[str]] = {}
    for paragraph in CONV_SHAPES.read_text(encoding="utf-8").split("\n\n"):
        heading, *lines = paragraph.strip().splitlines()
        sections[heading.removeprefix("# ")] = [line for line in lines if not line.startswith("#")]
    return [line for network in networks or sections for line in sections[network]]
