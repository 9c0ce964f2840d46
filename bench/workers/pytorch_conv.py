"""PyTorch's side of the convolution classes. It speaks the protocol in compare/worker.py.

PyTorch allocates its own outputs; the driver's malloc settings let it reuse pages that are already mapped.
"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

Route = Callable[[], torch.Tensor]
Convert = Callable[[torch.Tensor], torch.Tensor]

DTYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.float16}


def channels_first(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous()


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dim() == 3:  # PyTorch has no memory format for one spatial axis
        return tensor.transpose(1, 2).contiguous().transpose(1, 2)
    # Unlike contiguous(), this also marks a tensor with one channel, so that the result is channels-last.
    return tensor.to(memory_format=torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d)


LAYOUTS: dict[str, Convert] = {"nchw": channels_first, "nhwc": channels_last}


class Convolution:
    """A problem's tensors in the user's layout, and the ways to compute its pass."""

    def __init__(self, fields: dict[str, str], relu: bool, weight_copies: int) -> None:
        def dims(key: str, usual: int = 0) -> list[int]:
            if key not in fields:
                return [usual] * (len(dims("x")) - 2)
            return [int(value) for value in fields[key].split("x")]

        def draw(shape: list[int], relu: bool = False) -> torch.Tensor:
            values = torch.randn(shape, dtype=DTYPES[fields["dtype"]])
            return self.to_user_layout(values.relu_() if relu else values)

        self.pass_name = fields["pass"]
        self.to_user_layout = LAYOUTS[fields["layout"]]
        self.weight_copies = weight_copies
        self.stride, self.padding, self.dilation = dims("stride", 1), dims("pad", 0), dims("dilation", 1)
        self.groups = int(fields.get("groups", 1))
        self.x, self.w = draw(dims("x"), relu), draw(dims("w"))
        self.bias = torch.randn(self.w.shape[0], dtype=self.w.dtype)
        if self.pass_name.startswith("backward"):
            y = self.forward(*(tensor.to("meta") for tensor in (self.x, self.w, self.bias)))
            self.dy = draw(list(y.shape), relu)

    def geometry(self) -> tuple[list[int], list[int], list[int], bool, list[int], int]:
        return self.stride, self.padding, self.dilation, False, [0] * len(self.stride), self.groups

    def forward(self, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return torch.convolution(x, w, bias, *self.geometry())

    def eager(self, convert: Convert) -> Route:
        """Computes in the layout that `convert` gives, which costs nothing if it is the user's."""
        if self.pass_name == "forward":
            return lambda: self.forward(convert(self.x), convert(self.w), self.bias)
        if self.pass_name == "inference":
            weights = itertools.cycle([convert(self.w).clone() for _ in range(self.weight_copies)])
            return lambda: self.forward(convert(self.x), next(weights), self.bias)

        wanted = [self.pass_name == "backward_data", self.pass_name == "backward_filter", False]
        backward = torch.ops.aten.convolution_backward.default
        index = wanted.index(True)
        if self.pass_name == "backward_data":  # only the shape and layout of x matter
            x = convert(self.x)
            return lambda: backward(convert(self.dy), x, convert(self.w), None, *self.geometry(), wanted)[
                index
            ]
        w = convert(self.w)
        return lambda: backward(convert(self.dy), convert(self.x), w, None, *self.geometry(), wanted)[index]

    def prepacked(self) -> Route:
        """What torch.compile makes of a frozen model: the weights are reordered once."""
        geometry = self.padding, self.stride, self.dilation, self.groups
        pack = torch.ops.mkldnn._reorder_convolution_weight.default
        convolve = torch.ops.mkldnn._convolution_pointwise.default
        weights = itertools.cycle([pack(self.w, *geometry, self.x.shape) for _ in range(self.weight_copies)])
        return lambda: convolve(channels_last(self.x), next(weights), self.bias, *geometry, "none", [], "")

    def routes(self) -> dict[str, Route]:
        def ending_in_user_layout(route: Route) -> Route:
            return lambda: self.to_user_layout(route())

        routes = {f"eager in {name}": self.eager(convert) for name, convert in LAYOUTS.items()}
        packs = self.x.dim() > 3 and self.x.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        if self.pass_name == "inference" and packs:
            routes["prepacked"] = self.prepacked()
        return {name: ending_in_user_layout(route) for name, route in routes.items()}


def load(request: dict[str, Any]) -> dict[str, Route]:
    operation, *words = request["problem"].split()
    fields = dict(word.split("=") for word in words)
    if operation != "conv" or fields["pass"] == "backward_bias":
        return {}
    return Convolution(fields, request["data"] == "relu", request["weight_copies"]).routes()


def take_turn(route: Route, seconds: float) -> list[float]:
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while not samples or time.perf_counter() < end:
        start = time.perf_counter()
        route()
        samples.append(time.perf_counter() - start)
    return samples


def reply(**answer: object) -> None:
    print(json.dumps(answer), flush=True)


def main() -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    reply(version=torch.__version__, unavailable="")
    routes: dict[str, Route] = {}
    for request in map(json.loads, sys.stdin):
        if request["do"] == "load":
            routes.clear()
            routes = load(request)
            if routes:
                reply(routes=list(routes))
            else:
                reply(declined="this worker takes convolution, other than the bias gradient")
        elif request["do"] == "check":
            reply()  # PyTorch allocates and lays out its own results, so there is no wiring to get wrong
        else:
            reply(samples=take_turn(list(routes.values())[request["route"]], request["seconds"]))


if __name__ == "__main__":
    main()
