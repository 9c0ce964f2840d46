"""PyTorch's routes through the operations other than convolution. An empty list declines the job.

Backward passes call what autograd would call, without its bookkeeping.
"""

import torch
from pytorch_job import CUDNN, OWN_KERNELS, Job, Route

aten = torch.ops.aten
CUDNN_NORM_INDEX = 1  # among the implementations that _batch_norm_impl_index chooses from


def matmul(job: Job) -> list[Route]:
    a, b = job.activations(job.dims("a")), job.weights(job.dims("b"))
    return [Route("cuBLAS" if a.is_cuda else OWN_KERNELS, "mm", lambda: torch.mm(a, b))]


def norm(job: Job) -> list[Route]:
    """PyTorch does not reach cuDNN's fused forms, so the add and the activation are kernels of its own."""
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
    if job.fields["kind"] != "relu":
        return []
    x, dy = job.activations(job.dims("x")), job.activations(job.dims("x"))
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "relu", x.relu)]
    return [Route(OWN_KERNELS, "relu", lambda: aten.threshold_backward.default(dy, x, 0))]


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
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, "softmax", lambda: x.softmax(axis))]
    y = x.softmax(axis)
    return [Route(OWN_KERNELS, "softmax", lambda: aten._softmax_backward_data.default(dy, y, axis, y.dtype))]
