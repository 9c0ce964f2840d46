"""PyTorch's routes through the operations other than convolution. An empty list declines the job.

Backward passes call what autograd would call, without its bookkeeping.
"""

import torch
from pytorch_autograd import norm_of_samples
from pytorch_job import CUDNN, DTYPES, LAYOUTS, OWN_KERNELS, Job, Route

aten = torch.ops.aten
CUDNN_NORM_INDEX = 1  # among the implementations that _batch_norm_impl_index chooses from


def matmul(job: Job) -> list[Route]:
    a, b = job.activations(job.dims("a")), job.weights(job.dims("b"))
    return [Route("cuBLAS" if a.is_cuda else OWN_KERNELS, "mm", lambda: torch.mm(a, b))]


def norm(job: Job) -> list[Route]:
    """PyTorch does not reach cuDNN's fused forms, so the add and the activation are kernels of its own."""
    if job.fields.keys() & {"ragged", "frozen"} or job.pass_name not in ("forward", "inference", "backward"):
        return []
    if "kind" in job.fields:
        return norm_of_samples(job)
    if job.fields.get("activation", "relu") not in ("relu", "identity"):
        return []
    shape, epsilon = job.dims("x"), float(job.fields.get("epsilon", 1e-5))
    adds = job.fields.get("ops") == "norm_add_activation"
    clips = job.fields.get("ops", "norm") != "norm" and job.fields.get("activation", "relu") == "relu"
    x, z, dy = (job.activations(shape) for _ in range(3))
    scale, bias, mean, variance = (job.weights(shape[1:2]) for _ in range(4))
    variance.abs_()
    training = job.pass_name != "inference"

    def forward() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, int]:
        y, saved_mean, saved_inv_std, reserve, index = aten._batch_norm_impl_index.default(
            x, scale, bias, mean, variance, training, 0.1, epsilon, True
        )
        if adds:
            y.add_(z)
        return y.relu_() if clips else y, saved_mean, saved_inv_std, reserve, index

    y, saved_mean, saved_inv_std, reserve, index = forward()

    def backward() -> object:
        g = aten.threshold_backward.default(dy, y, 0) if clips else dy  # also the gradient of z
        return aten._batch_norm_impl_index_backward.default(
            index, x, g, scale, mean, variance, saved_mean, saved_inv_std, True, epsilon, [True] * 3, reserve
        )

    kernels = OWN_KERNELS
    if index == CUDNN_NORM_INDEX:
        kernels = f"{CUDNN} and {OWN_KERNELS}" if adds or clips else CUDNN
    return [Route(kernels, "batch_norm", backward if job.pass_name == "backward" else forward)]


def activation(job: Job) -> list[Route]:
    x, dy = job.activations(job.dims("x")), job.activations(job.dims("x"))
    c = float(job.fields.get("coefficient", 1))
    passes = {
        "relu": (x.relu, lambda: aten.threshold_backward.default(dy, x, 0)),
        "sigmoid": (x.sigmoid, lambda: aten.sigmoid_backward.default(dy, x)),
        "tanh": (x.tanh, lambda: aten.tanh_backward.default(dy, x)),
        "clipped_relu": (lambda: x.clamp(0, c), lambda: aten.hardtanh_backward.default(dy, x, 0, c)),
        "elu": (lambda: aten.elu.default(x, c), lambda: aten.elu_backward.default(dy, c, 1, 1, True, x)),
        "swish": (lambda: aten.silu.default(x), lambda: aten.silu_backward.default(dy, x)),
        "leaky_relu": (
            lambda: aten.leaky_relu.default(x, c),
            lambda: aten.leaky_relu_backward.default(dy, x, c, False),
        ),
        "gelu": (lambda: aten.gelu.default(x), lambda: aten.gelu_backward.default(dy, x)),
        "hard_swish": (lambda: aten.hardswish.default(x), lambda: aten.hardswish_backward.default(dy, x)),
    }
    kind = job.fields["kind"]
    return [Route(OWN_KERNELS, kind, passes[kind][job.pass_name == "backward"])] if kind in passes else []


def pool(job: Job) -> list[Route]:
    window, padding = job.dims("window"), job.dims("pad")
    if len(window) != 2 or any(2 * pad > size for pad, size in zip(padding, window, strict=True)):
        return []
    x = job.activations(job.dims("x"))
    geometry = window, job.dims("stride"), padding

    if job.fields["kind"] == "max":
        y, winners = aten.max_pool2d_with_indices.default(x, *geometry)
        forward, backward = aten.max_pool2d.default, aten.max_pool2d_with_indices_backward.default
        settings: tuple[object, ...] = (*geometry, [1, 1], False)
        saved = [winners]
    else:
        forward, backward = aten.avg_pool2d.default, aten.avg_pool2d_backward.default
        settings = (*geometry, False, job.fields["kind"] == "average", None)
        y, saved = forward(x, *settings), []

    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "pool2d", lambda: forward(x, *settings))]
    dy = job.activations(list(y.shape))
    return [Route(OWN_KERNELS, "pool2d", lambda: backward(dy, x, *settings, *saved))]


def softmax(job: Job) -> list[Route]:
    # PyTorch would copy a channels-last tensor first, so it gets a view in memory order.
    axis = -1 if job.layout == "nhwc" else 1
    x, dy = (job.activations(job.dims("x")).movedim(1, axis) for _ in range(2))
    if "whole_samples" in job.fields:
        x, dy, axis = x.flatten(1), dy.flatten(1), 1
    forward = x.log_softmax if "log" in job.fields else x.softmax
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "softmax", lambda: forward(axis))]
    y = forward(axis)
    backward = aten._log_softmax_backward_data if "log" in job.fields else aten._softmax_backward_data
    return [Route(OWN_KERNELS, "softmax", lambda: backward.default(dy, y, axis, y.dtype))]


def dropout(job: Job) -> list[Route]:
    x, p = job.activations(job.dims("x")), float(job.fields["probability"])
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "dropout", lambda: torch.dropout(x, p, True))]
    noise = torch.dropout(torch.ones_like(x), p, True)
    return [Route(OWN_KERNELS, "mul", lambda: x * noise)]


def fill(job: Job) -> list[Route]:
    y = job.activations(job.dims("y"))
    return [Route(OWN_KERNELS, "fill_", lambda: y.fill_(1))]


def transform(job: Job) -> list[Route]:
    x = job.activations(job.dims("x"))
    dtype = DTYPES[job.fields.get("y_dtype", job.fields["dtype"])]
    y = LAYOUTS[job.fields.get("y_layout", job.layout)](x.new_zeros(job.dims("y"), dtype=dtype))
    return [Route(OWN_KERNELS, "copy_", lambda: y.copy_(x))]


def combine(job: Job) -> list[Route]:
    functions = {"add": torch.add, "multiply": torch.mul, "min": torch.minimum, "max": torch.maximum}
    if (function := functions.get(job.fields["kind"])) is None:
        return []
    a, b = job.activations(job.dims("a")), job.activations(job.dims("b"))
    return [Route(OWN_KERNELS, job.fields["kind"], lambda: function(a, b))]


def reduce(job: Job) -> list[Route]:
    x, kind = job.activations(job.dims("x")), job.fields["kind"]
    axes = [axis for axis, size in enumerate(job.dims("y")) if size == 1]
    calls = {
        "sum": lambda: x.sum(axes, True),
        "mean": lambda: x.mean(axes, True),
        "max": (lambda: x.max(axes[0], True)) if "indices" in job.fields else (lambda: x.amax(axes, True)),
        "norm2": lambda: torch.linalg.vector_norm(x, 2, axes, True),
    }
    has_route = kind in calls and ("indices" not in job.fields or len(axes) == 1)
    return [Route(OWN_KERNELS, kind, calls[kind])] if has_route else []


def grid_sample(job: Job) -> list[Route]:
    shape, size = job.dims("x"), job.dims("size")
    x, dy = job.activations(shape), job.activations([*shape[:2], *size])
    grid = job.weights([shape[0] * size[0] * size[1], 2]).view(-1, *size, 2)
    settings = 0, 0, "align_corners" not in job.fields
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "grid_sampler", lambda: aten.grid_sampler_2d.default(x, grid, *settings))]
    backward = aten.grid_sampler_2d_backward.default
    return [Route(OWN_KERNELS, "grid_sampler", lambda: backward(dy, x, grid, *settings, [True, True]))]


def im2col(job: Job) -> list[Route]:
    if len(job.dims("x")) != 4:
        return []
    x = job.activations(job.dims("x"))
    geometry = job.dims("window"), job.dims("dilation", 1), job.dims("pad"), job.dims("stride", 1)
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "im2col", lambda: aten.im2col.default(x, *geometry))]
    dy = aten.im2col.default(x, *geometry)
    return [Route(OWN_KERNELS, "col2im", lambda: aten.col2im.default(dy, x.shape[2:], *geometry))]
