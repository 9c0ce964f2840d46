"""The network, the training and the report of examples/fashion_mnist.cc, in eager PyTorch with channels-last.

Usage: pytorch_demo.py FOLDER EPOCHS
"""

import gzip
import sys
import time
from pathlib import Path

import torch
from torch import nn

BATCH = 64
PEAK_RATE, MOMENTUM, WEIGHT_DECAY = 0.1, 0.9, 5e-4
WARM_UP_STEPS = 20


def conv_norm(channels: int, filters: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, filters, 3, padding=1, bias=False), nn.BatchNorm2d(filters)]


def conv_norm_relu(channels: int, filters: int) -> list[nn.Module]:
    return [*conv_norm(channels, filters), nn.ReLU(inplace=True)]


class ResidualBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*conv_norm_relu(channels, channels), *conv_norm(channels, channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(x).relu_()


def build_model() -> nn.Module:
    return nn.Sequential(
        *conv_norm_relu(1, 32),
        nn.MaxPool2d(2),
        *conv_norm_relu(32, 64),
        ResidualBlock(64),
        nn.MaxPool2d(2),
        ResidualBlock(64),
        nn.AvgPool2d(7),
        nn.Flatten(),
        nn.Linear(64, 10),
    ).to(memory_format=torch.channels_last)


def read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    data = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header_bytes)


def read_part(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    pixels = read_idx(folder / f"{part}-images-idx3-ubyte", 16).view(-1, 28, 28, 1).permute(0, 3, 1, 2)
    return (pixels.float() - 73) / 90, read_idx(folder / f"{part}-labels-idx1-ubyte", 8).long()


def learning_rate(progress: float) -> float:
    return PEAK_RATE * min(progress / 0.25, (1 - progress) / 0.75)


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> None:
    parameters = list(model.parameters())
    optimizer = torch.optim.SGD(parameters, lr=PEAK_RATE, momentum=MOMENTUM, fused=True)
    steps = len(images) // BATCH
    for epoch in range(epochs):
        for step, samples in enumerate(torch.randperm(len(images)).split(BATCH)[:steps]):
            rate = learning_rate((epoch + (step + 0.5) / steps) / epochs)
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[samples]), labels[samples]).backward()
            with torch.no_grad():  # the decay stays out of the momentum, unlike SGD's own
                torch._foreach_mul_(parameters, 1 - rate * WEIGHT_DECAY)
            optimizer.step()


def accuracy(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    model.eval()
    with torch.no_grad():
        answers = torch.cat([model(batch).argmax(1) for batch in images.split(BATCH)])
    return float((answers == labels).float().mean())


def main(folder: Path, epochs: int) -> None:
    torch.manual_seed(1)
    images, labels = read_part(folder, "train")
    # A model that is thrown away pays for PyTorch's generation of kernels.
    train(build_model(), images[: WARM_UP_STEPS * BATCH], labels, 1)

    model = build_model()
    start = time.perf_counter()
    train(model, images, labels, epochs)
    print(f"training time: {time.perf_counter() - start:.2f} s")
    print(f"test accuracy: {accuracy(model, *read_part(folder, 't10k')):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
