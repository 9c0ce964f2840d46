"""PyTorch's routes through a convolution."""

from collections.abc import Callable

import torch
from pytorch_job import CUDNN, LAYOUTS, OWN_KERNELS, Convert, Job, Route, channels_last

Compute = Callable[[], torch.Tensor]


class Rotation:
    """Copies of prepared weights, each used in turn."""

    def __init__(self, prepare: Compute, count: int) -> None:
        self._prepare, self._count = prepare, count
        self._copies, self._calls = [prepare()], 0

    def complete(self) -> None:
        self._copies += [self._prepare() for _ in range(len(self._copies), self._count)]

    def next(self) -> torch.Tensor:
        self._calls += 1
        return self._copies[self._calls % len(self._copies)]


class Convolution:
    """A problem's tensors in the user's layout, and the ways to compute its pass."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.stride, self.padding, self.dilation = (
            job.dims("stride", 1),
            job.dims("pad"),
            job.dims("dilation", 1),
        )
        self.groups = int(job.fields.get("groups", 1))
        self.x, self.w = job.activations(job.dims("x")), job.weights(job.dims("w"))
        self.bias = job.weights(job.dims("w")[:1]) if job.conv_bias else None
        if job.pass_name.startswith("backward"):
            axes = zip(
                self.x.shape[2:], self.w.shape[2:], self.stride, self.padding, self.dilation, strict=True
            )
            sizes = [
                (size + 2 * pad - (taps - 1) * gap - 1) // step + 1 for size, taps, step, pad, gap in axes
            ]
            self.dy = job.activations([len(self.x), len(self.w), *sizes])

    def geometry(self) -> tuple[list[int], list[int], list[int], bool, list[int], int]:
        return self.stride, self.padding, self.dilation, False, [0] * len(self.stride), self.groups

    def forward(self, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return torch.convolution(x, w, self.bias, *self.geometry())

    def kernels(self, convert: Convert) -> str:
        if self.x.is_cpu:
            return OWN_KERNELS
        backend = torch._C._select_conv_backend(convert(self.x), convert(self.w), self.bias, *self.geometry())
        return CUDNN if backend == torch._C._ConvBackend.Cudnn else OWN_KERNELS

    def eager(self, convert: Convert) -> Compute:
        """Computes in the layout that `convert` gives, which costs nothing if it is the user's."""
        pass_name = self.job.pass_name
        if pass_name == "forward":
            return lambda: self.forward(convert(self.x), convert(self.w))

        wanted = [pass_name == "backward_data", pass_name == "backward_filter", False]
        backward = torch.ops.aten.convolution_backward.default
        if pass_name == "backward_data":  # only the shape and layout of x matter
            x = convert(self.x)
            return lambda: backward(convert(self.dy), x, convert(self.w), None, *self.geometry(), wanted)[0]
        w = convert(self.w)
        return lambda: backward(convert(self.dy), convert(self.x), w, None, *self.geometry(), wanted)[1]

    def route(self, kernels: str, name: str, compute: Compute, weights: Rotation | None = None) -> Route:
        to_user_layout = LAYOUTS[self.job.layout]
        return Route(
            kernels, name, lambda: to_user_layout(compute()), weights.complete if weights else lambda: None
        )

    def in_layout(self, layout: str) -> Route:
        convert = LAYOUTS[layout]
        kernels, name = self.kernels(convert), f"in {layout}"
        if self.job.pass_name != "inference":
            return self.route(kernels, name, self.eager(convert))
        converted = convert(self.w)
        weights = Rotation(converted.clone, self.job.weight_copies)
        return self.route(kernels, name, lambda: self.forward(convert(self.x), weights.next()), weights)

    def can_prepack(self) -> bool:
        if not (self.x.is_cpu and self.x.dim() > 3 and torch.backends.mkldnn.is_available()):
            return False
        if self.x.dtype == torch.bfloat16:
            return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
        if self.x.dtype == torch.float16:
            return bool(torch.ops.mkldnn._is_mkldnn_fp16_supported())
        return bool(self.x.dtype == torch.float32)

    def prepacked(self) -> Route:
        """What torch.compile makes of a frozen model on a CPU: the weights are reordered once."""
        geometry = self.padding, self.stride, self.dilation, self.groups
        pack = torch.ops.mkldnn._reorder_convolution_weight.default
        convolve = torch.ops.mkldnn._convolution_pointwise.default
        weights = Rotation(lambda: pack(self.w, *geometry, self.x.shape), self.job.weight_copies)

        def compute() -> torch.Tensor:
            return convolve(channels_last(self.x), weights.next(), self.bias, *geometry, "none", [], "")

        return self.route(OWN_KERNELS, "prepacked", compute, weights)

    def routes(self) -> list[Route]:
        if self.job.pass_name == "backward_bias":
            axes = [0, *range(2, self.dy.dim())]
            return [Route(OWN_KERNELS, "sum", lambda: self.dy.sum(axes))]
        routes = [self.in_layout(layout) for layout in LAYOUTS]
        if self.job.pass_name == "inference" and self.can_prepack():
            routes.append(self.prepacked())
        return routes


def conv(job: Job) -> list[Route]:
    return Convolution(job).routes()
