"""PyTorch's side of the comparison. It speaks the protocol in compare/worker.py.

Usage: pytorch_worker.py [cpu|cuda]

PyTorch allocates its own outputs. On a CPU, the driver's malloc settings let it reuse pages that are mapped.
"""

import json
import sys
from typing import Any

import pytorch_cuda
import torch
from protocol import reply, take_turn
from pytorch_autograd import affine_grid, ctc, local_norm
from pytorch_conv import conv
from pytorch_job import Job, Route
from pytorch_layers import (
    activation,
    combine,
    dropout,
    fill,
    grid_sample,
    im2col,
    matmul,
    norm,
    pool,
    reduce,
    softmax,
    transform,
)

OPERATIONS = {
    make.__name__: make
    for make in (
        conv,
        matmul,
        norm,
        activation,
        pool,
        softmax,
        dropout,
        local_norm,
        fill,
        transform,
        combine,
        reduce,
        ctc,
        affine_grid,
        grid_sample,
        im2col,
    )
}


def batched(route: Route, batch: int, device: str) -> Route:
    """Its call makes `batch` calls and waits for the last."""

    def calls() -> None:
        for _ in range(batch):
            route.call()

    if device == "cpu":
        return Route(
            route.kernels, f"eager {route.name}", route.call if batch == 1 else calls, route.copy_weights
        )
    try:
        how, launch = "graph", pytorch_cuda.as_graph(calls)
    except RuntimeError as error:
        print(f"PyTorch cannot capture {route.name}, so it runs eagerly: {error}", file=sys.stderr)
        how, launch = "eager", calls

    def launch_and_wait() -> None:
        launch()
        torch.cuda.synchronize()

    return Route(route.kernels, f"{how} {route.name}", launch_and_wait)


def load(request: dict[str, Any], device: str) -> list[Route]:
    operation, *words = request["problem"].split()
    fields = dict(word.split("=") for word in words)
    job = Job(fields, device, request["data"] == "relu", request["weight_copies"], request["conv_bias"])
    return OPERATIONS[operation](job) if operation in OPERATIONS else []


def main(device: str = "cpu") -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    pytorch_cuda.configure()
    unavailable = pytorch_cuda.why_unfit(device)
    cudnn = f" with cuDNN {torch.backends.cudnn.version()}" if device == "cuda" else ""
    reply(version=torch.__version__ + cudnn, unavailable=unavailable)

    # A graph holds only addresses, so the plain routes must live on: they own the inputs.
    plain: list[Route] = []
    routes: list[Route] = []
    batch = 1
    for request in map(json.loads, sys.stdin):
        if request["do"] == "load":
            routes.clear()
            plain.clear()
            batch = request["batch"]
            plain = load(request, device)
            routes = [batched(route, batch, device) for route in plain]
            if routes:
                reply(routes=[f"{route.kernels}: {route.name}" for route in routes])
            else:
                reply(declined="this worker has no route for the problem")
        elif request["do"] == "check":
            # PyTorch allocates and lays out its own results, so there is no wiring to get wrong.
            reply(seconds=take_turn(routes[request["route"]].call, batch)[0])
        else:
            route = routes[request["route"]]
            route.copy_weights()
            reply(samples=take_turn(route.call, batch, request["seconds"], request["samples"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
