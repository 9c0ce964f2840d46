"""What makes PyTorch a fair peer on a GPU: full f32 precision, cuDNN's tuner, and no Python between calls."""

import torch
from pytorch_job import Call

# f32 stays below 1e-5 here, and TF32 gives about 3e-4.
F32_ERROR_BOUND = 5e-5


def configure() -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def why_unfit(device: str) -> str:
    """Empty if the device is there and computes in f32. The settings alone do not prove that."""
    if device == "cuda" and not (torch.cuda.is_available() and torch.backends.cudnn.is_available()):
        return "it finds no GPU, or has no cuDNN"
    probes = {torch.conv2d: [[8, 64, 16, 16], [64, 64, 3, 3]], torch.mm: [[256, 256], [256, 256]]}
    for compute, shapes in probes.items():
        inputs = [torch.randn(shape) for shape in shapes]
        exact = compute(*(tensor.double() for tensor in inputs))
        result = compute(*(tensor.to(device) for tensor in inputs)).cpu()
        error = float((result - exact).norm() / exact.norm())
        if not error < F32_ERROR_BOUND:
            return f"its {compute.__name__} has an error of {error:.0e}, so it is not computing in f32"
    return ""


def as_graph(calls: Call) -> Call:
    """A replay launches the same kernels on the same memory, and allocates nothing."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        calls()  # tuning and creating handles cannot be captured
        with torch.cuda.graph(graph, stream=stream):
            calls()
    replay: Call = graph.replay
    return replay
