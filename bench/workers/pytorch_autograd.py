"""PyTorch's routes through the layers whose backward pass is several kernels, and so is left to autograd."""

from collections.abc import Callable

import torch
from pytorch_job import OWN_KERNELS, Job, Route
from torch.nn import functional


def either_pass(
    job: Job, name: str, layer: Callable[..., torch.Tensor], *inputs: torch.Tensor
) -> list[Route]:
    if job.pass_name == "forward":
        return [Route(OWN_KERNELS, name, lambda: layer(*inputs))]
    with torch.enable_grad():
        y = layer(*(each.requires_grad_() for each in inputs))
    dy = torch.empty_like(y).normal_()

    def gradient() -> object:
        return torch.autograd.grad(y, inputs, dy, retain_graph=True)

    gradient()  # autograd's first call imports for a second, and would pass for a hopeless route
    return [Route(OWN_KERNELS, f"{name} by autograd", gradient)]


def norm_of_samples(job: Job) -> list[Route]:
    kind, shape, activation = job.fields["kind"], job.dims("x"), job.fields.get("activation")
    is_usual = job.fields["ops"] == "norm" or (job.fields["ops"], activation) == ("norm_activation", "swish")
    if kind == "per_activation" or not is_usual:
        return []
    last = shape[-int(job.fields.get("axes", 1)) :]
    groups = shape[1] if kind == "instance" else int(job.fields.get("groups", 1))
    scale, bias = (
        job.weights(last if kind in ("layer", "rms") else shape[1:2]).contiguous() for _ in range(2)
    )

    def layer(x: torch.Tensor, *parameters: torch.Tensor) -> torch.Tensor:
        if kind == "rms":
            t = functional.rms_norm(x, last, parameters[0], 1e-5)
        else:
            t = (
                functional.layer_norm(x, last, *parameters)
                if kind == "layer"
                else functional.group_norm(x, groups, *parameters)
            )
        return functional.silu(t) if activation else t

    return either_pass(
        job, f"{kind}_norm", layer, job.activations(shape), *[scale, bias][: 1 if kind == "rms" else 2]
    )


def local_norm(job: Job) -> list[Route]:
    if job.fields["kind"] != "channels":
        return []
    window = int(job.fields["window"])
    return either_pass(
        job,
        "local_response_norm",
        lambda x: functional.local_response_norm(x, window, k=2),
        job.activations(job.dims("x")),
    )


def ctc(job: Job) -> list[Route]:
    """anydnn's backward pass needs no forward one, so it is set against both of PyTorch's."""
    frames, batch, classes = job.dims("x")
    most = int(job.fields["labels"])
    x, labels = (
        job.activations([frames, batch, classes]).requires_grad_(),
        torch.randint(1, classes, (batch, most)),
    )

    def loss() -> torch.Tensor:
        return functional.ctc_loss(
            x.log_softmax(2), labels, [frames] * batch, [most] * batch, reduction="sum"
        )

    def gradient() -> object:
        with torch.enable_grad():
            return torch.autograd.grad(loss(), x)

    gradient()
    return [Route(OWN_KERNELS, "ctc_loss", loss if job.pass_name == "forward" else gradient)]


def affine_grid(job: Job) -> list[Route]:
    batch, height, width = job.dims("size")
    return either_pass(
        job,
        "affine_grid",
        lambda theta: functional.affine_grid(theta, [batch, 1, height, width], True),
        job.weights([batch, 6]).view(-1, 2, 3),
    )
