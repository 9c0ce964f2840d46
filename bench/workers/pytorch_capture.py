"""Saves what the stride-1 3x3 layers of a trained ResNet-18 read during one training step on photographs.

Usage: pytorch_capture.py FOLDER

Each layer gets a folder with problem.txt, and x, w and dy as bare f32 values in NHWC.
"""

import sys
from pathlib import Path

import huggingface_hub
import safetensors.torch
import skimage
import torch
from torch.nn import functional

MODEL = "timm/resnet18.a1_in1k"
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")  # they come with scikit-image
SIDE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def images() -> torch.Tensor:
    """The four corners of each photograph."""
    crops = []
    for name in PHOTOGRAPHS:
        pixels = torch.from_numpy(getattr(skimage.data, name)()) / 255
        pixels = ((pixels - torch.tensor(MEAN)) / torch.tensor(DEVIATION)).permute(2, 0, 1)
        scale = 1.25 * SIDE / min(pixels.shape[1:])
        scaled = functional.interpolate(pixels[None], scale_factor=scale, mode="bilinear", antialias=True)
        ends = slice(None, SIDE), slice(-SIDE, None)
        crops += [scaled[:, :, rows, columns] for rows in ends for columns in ends]
    return torch.cat(crops)


class ResNet:
    def __init__(self) -> None:
        self.weights = safetensors.torch.load_file(
            huggingface_hub.hf_hub_download(MODEL, "model.safetensors")
        )
        self.captured: dict[str, tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = {}  # x, w and y

    def conv_norm(self, x: torch.Tensor, conv: str, norm: str, stride: int = 1) -> torch.Tensor:
        w = self.weights[f"{conv}.weight"]
        y = functional.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)
        if stride == 1:
            y.retain_grad()
            self.captured[conv] = x, w, y
        scale, bias = self.weights[f"{norm}.weight"], self.weights[f"{norm}.bias"]
        return functional.batch_norm(y, None, None, scale, bias, training=True)

    def block(self, x: torch.Tensor, name: str) -> torch.Tensor:
        shrinks = f"{name}.downsample.0.weight" in self.weights
        inner = self.conv_norm(x, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1).relu()
        shortcut = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if shrinks else x
        return (self.conv_norm(inner, f"{name}.conv2", f"{name}.bn2") + shortcut).relu()

    def logits(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(self.conv_norm(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
            x = self.block(x, name)
        return functional.linear(x.mean((2, 3)), self.weights["fc.weight"], self.weights["fc.bias"])


def main(folder: Path) -> None:
    network = ResNet()
    logits = network.logits(images().requires_grad_())
    # Each photograph is labelled with the network's verdict on its four crops together.
    labels = logits.view(len(PHOTOGRAPHS), 4, -1).mean(1).argmax(1).repeat_interleave(4)
    functional.cross_entropy(logits, labels).backward()

    for name, (x, w, y) in network.captured.items():
        (folder / name).mkdir(parents=True)
        x_dims, w_dims = ("x".join(map(str, tensor.shape)) for tensor in (x, w))
        (folder / name / "problem.txt").write_text(f"conv x={x_dims} w={w_dims} pad=1\n", encoding="utf-8")
        for operand, tensor in {"x": x, "w": w, "dy": y.grad}.items():
            tensor.detach().permute(0, 2, 3, 1).contiguous().numpy().tofile(folder / name / operand)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
