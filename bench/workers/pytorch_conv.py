"""PyTorch's routes through a convolution."""

import itertools
from collections.abc import Callable

import torch
from pytorch_job import CUDNN, LAYOUTS, OWN_KERNELS, Convert, Job, Route, channels_last

Compute = Callable[[], torch.Tensor]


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
            y = torch.convolution(self.x.to("meta"), self.w.to("meta"), None, *self.geometry())
            self.dy = job.activations(list(y.shape))

    def geometry(self) -> tuple[list[int], list[int], list[int], bool, list[int], int]:
        return self.stride, self.padding, self.dilation, False, [0] * len(self.stride), self.groups

    def forward(self, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return torch.convolution(x, w, self.bias, *self.geometry())

    def kernels(self, convert: Convert) -> str:
        backend = torch._C._select_conv_backend(convert(self.x), convert(self.w), self.bias, *self.geometry())
        return CUDNN if backend == torch._C._ConvBackend.Cudnn else OWN_KERNELS

    def eager(self, convert: Convert) -> Compute:
        """Computes in the layout that `convert` gives, which costs nothing if it is the user's."""
        pass_name = self.job.pass_name
        if pass_name == "forward":
            return lambda: self.forward(convert(self.x), convert(self.w))
        if pass_name == "inference":
            weights = itertools.cycle([convert(self.w).clone() for _ in range(self.job.weight_copies)])
            return lambda: self.forward(convert(self.x), next(weights))

        wanted = [pass_name == "backward_data", pass_name == "backward_filter", False]
        backward = torch.ops.aten.convolution_backward.default
        if pass_name == "backward_data":  # only the shape and layout of x matter
            x = convert(self.x)
            return lambda: backward(convert(self.dy), x, convert(self.w), None, *self.geometry(), wanted)[0]
        w = convert(self.w)
        return lambda: backward(convert(self.dy), convert(self.x), w, None, *self.geometry(), wanted)[1]

    def prepacked(self) -> Compute:
        """What torch.compile makes of a frozen model on a CPU: the weights are reordered once."""
        geometry = self.padding, self.stride, self.dilation, self.groups
        pack = torch.ops.mkldnn._reorder_convolution_weight.default
        convolve = torch.ops.mkldnn._convolution_pointwise.default
        copies = range(self.job.weight_copies)
        weights = itertools.cycle([pack(self.w, *geometry, self.x.shape) for _ in copies])
        return lambda: convolve(channels_last(self.x), next(weights), self.bias, *geometry, "none", [], "")

    def routes(self) -> list[Route]:
        if self.job.pass_name == "backward_bias":
            axes = [0, *range(2, self.dy.dim())]
            return [Route(OWN_KERNELS, "sum", lambda: self.dy.sum(axes))]

        def ending_in_user_layout(compute: Compute) -> Compute:
            to_user_layout = LAYOUTS[self.job.layout]
            return lambda: to_user_layout(compute())

        routes = [
            Route(self.kernels(convert), f"in {name}", ending_in_user_layout(self.eager(convert)))
            for name, convert in LAYOUTS.items()
        ]
        packs = self.x.is_cpu and self.x.dim() > 3 and self.x.dtype == torch.float32
        if self.job.pass_name == "inference" and packs and torch.backends.mkldnn.is_available():
            routes.append(Route(OWN_KERNELS, "prepacked", ending_in_user_layout(self.prepacked())))
        return routes


def conv(job: Job) -> list[Route]:
    return Convolution(job).routes()
