"""Where the comparison's files are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONV_SHAPES = ROOT / "bench/shapes/conv.txt"
NORM_SHAPES = ROOT / "bench/shapes/norm.txt"
LAYER_SHAPES = ROOT / "bench/shapes/layers.txt"
WORKERS = ROOT / "bench/workers"
PYTORCH_WORKER = WORKERS / "pytorch_worker.py"
DATASET = Path("/usr/share/datasets/fashion-mnist")
PEERS = ROOT / "build/peers"
RECORDED = ROOT / "bench/results"
PAGE = ROOT / "docs/benchmarks.md"
CHART = ROOT / "docs/benchmarks.svg"
