"""Layers that nobody has tuned for, spread over the base classes and no larger than the listed ones."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from .kinds import kind_of
from .problems import Problem

MOST_FLOPS, MOST_ELEMENTS = 20e9, 25e6
# Without dense channels to share the work, every library does far less arithmetic in the same time.
MOST_GROUPED_FLOPS = 2e9
MAP_SIZES = {1: (100, 16000), 2: (5, 300), 3: (5, 64)}  # by the number of axes


@dataclass(frozen=True)
class Quota:
    count: int
    kind: str
    taps: Sequence[int]
    axes: int = 2
    strides: Sequence[int] = (1,)
    channels: tuple[int, int] = (3, 1024)
    group_widths: Sequence[int] = ()  # channels in a group, on both sides


QUOTAS = (
    Quota(12, "3x3", [3]),
    Quota(3, "3x3", [5]),
    Quota(2, "3x3", [3], axes=3),
    Quota(12, "1x1", [1], strides=[1, 1, 1, 2]),
    Quota(1, "1x1", [1], axes=1),
    Quota(7, "grouped", [3, 3, 5, 7], strides=[1, 1, 2], group_widths=[1]),
    Quota(1, "grouped", [3, 5, 9, 15], axes=1, group_widths=[1]),
    Quota(4, "grouped", [3], strides=[1, 1, 2], group_widths=[2, 4, 6, 8, 12, 24]),
    Quota(4, "strided", [3, 5, 7], strides=[1, 2, 2], channels=(1, 4)),
    Quota(5, "strided", [2, 3, 3, 4, 5], strides=[2]),
    Quota(1, "strided", [3, 5, 9], axes=1, strides=[2, 4]),
    Quota(1, "strided", [3], axes=3, strides=[2]),
    Quota(2, "long", range(31, 256), axes=1),
    Quota(1, "long", range(31, 256), axes=1, group_widths=[1]),
    Quota(3, "other", [3, 3, 7]),
    Quota(1, "other", [3, 5, 7], axes=1),
)


def draw(generator: random.Random, quota: Quota) -> str | None:
    """None if the layer is too large or of another kind."""

    def log_uniform(least: int, most: int) -> int:
        return round(math.exp(generator.uniform(math.log(least), math.log(most))))

    batch, channels, filters = log_uniform(1, 32), log_uniform(*quota.channels), log_uniform(3, 1024)
    sizes = [log_uniform(*MAP_SIZES[quota.axes]) for _ in range(quota.axes)]
    taps, stride, groups = generator.choice(quota.taps), generator.choice(quota.strides), 1
    if quota.group_widths:
        width = generator.choice(quota.group_widths)
        groups = max(2, channels // width)
        channels = filters = groups * width

    x, w = [batch, channels, *sizes], [filters, channels // groups, *[taps] * quota.axes]
    layer = f"conv x={'x'.join(map(str, x))} w={'x'.join(map(str, w))} stride={stride} pad={(taps - 1) // 2}"
    layer += f" groups={groups}" * (groups > 1)
    pixels = batch * math.prod(sizes)
    flops = 2 * pixels * math.prod(w) / stride**quota.axes
    fits = flops <= (MOST_GROUPED_FLOPS if groups > 1 else MOST_FLOPS)
    fits &= max(pixels * max(channels, filters), math.prod(w)) <= MOST_ELEMENTS
    return layer if fits and kind_of(Problem(layer, flops)) == quota.kind else None


def drawn_layers(seed: str) -> list[str]:
    generator = random.Random(seed)
    layers: list[str] = []
    for quota in QUOTAS:
        wanted = len(layers) + quota.count
        while len(layers) < wanted:
            if (layer := draw(generator, quota)) and layer not in layers:
                layers.append(layer)
    return layers
