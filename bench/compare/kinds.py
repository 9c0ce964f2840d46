"""Sorts convolutions into the base classes: each is of exactly one kind."""

from __future__ import annotations

from .problems import Problem

KINDS = {
    "3x3": "3x3, 5x5 and 3x3x3",
    "1x1": "1x1",
    "grouped": "Depthwise and grouped",
    "strided": "Stems and strided",
    "long": "31 taps or more",
    "other": "Other layers",
}


def kind_of(layer: Problem) -> str:
    filters, channels, *window = layer.dims("w")
    if max(window) >= 31:
        return "long"
    if layer.field("groups"):
        return "grouped"
    if max(window) == 1:
        return "1x1"
    if channels <= 4 or max(layer.dims("stride"), default=1) > 1:
        return "strided"
    return "3x3" if window in ([3, 3], [5, 5], [3, 3, 3]) and min(filters, channels) >= 32 else "other"


def is_flat_3x3(layer: Problem) -> bool:
    """Whether it is among the 2-D 3x3 layers of the 3x3 class."""
    return layer.dims("w")[2:] == [3, 3] and kind_of(layer) == "3x3"
