"""A problem as PyTorch's worker sees it: its fields, and tensors in the user's layout."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

Call = Callable[[], object]
Convert = Callable[[torch.Tensor], torch.Tensor]

DTYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.float16}
CUDNN, OWN_KERNELS = "cuDNN", "PyTorch's own"


def channels_first(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous()


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dim() in (4, 5):
        # Unlike contiguous(), this also marks a tensor with one channel, so that the result is channels-last.
        return tensor.to(memory_format=torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d)
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.dim() > 2 else tensor


LAYOUTS: dict[str, Convert] = {"nchw": channels_first, "nhwc": channels_last}


@functools.cache
def pattern(dtype: torch.dtype, device: str, relu: bool) -> torch.Tensor:
    """Values for tensors to repeat, which is far quicker than drawing them. Their number is prime."""
    values = torch.randn(262139, dtype=dtype, device=device)
    return values.relu_() if relu else values


@dataclass(frozen=True)
class Route:
    kernels: str  # whose they are
    name: str
    call: Call
    copy_weights: Call = lambda: None  # most routes lose while they have only one copy


@dataclass(frozen=True)
class Job:
    fields: dict[str, str]
    device: str
    relu: bool
    weight_copies: int
    conv_bias: bool

    @property
    def pass_name(self) -> str:
        return self.fields["pass"]

    @property
    def layout(self) -> str:
        return self.fields.get("layout", "nchw")

    def dims(self, key: str, usual: int = 0) -> list[int]:
        """A field that is left out has the usual value on each spatial axis."""
        if key not in self.fields:
            return [usual] * (len(self.dims("x")) - 2)
        return [int(value) for value in self.fields[key].split("x")]

    def weights(self, shape: list[int], relu: bool = False) -> torch.Tensor:
        period = pattern(DTYPES[self.fields["dtype"]], self.device, relu)
        count = math.prod(shape)
        values = period.repeat(count // len(period) + 1)[:count]
        if self.layout == "nhwc" and len(shape) > 2:
            values = values.view(shape[0], *shape[2:], shape[1]).movedim(-1, 1)
        return LAYOUTS[self.layout](values.reshape(shape))

    def activations(self, shape: list[int]) -> torch.Tensor:
        return self.weights(shape, self.relu)
