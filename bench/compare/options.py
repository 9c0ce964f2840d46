"""The command line."""

from __future__ import annotations

import argparse
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from .build import commit
from .classes import CONV_PASSES, DEMO, DRAWN, LISTED, BenchClass, file_class, standard_classes
from .contestants import ALL_PEERS, CURRENT_PEERS
from .kinds import KINDS
from .paths import DATASET, ROOT


@dataclass(frozen=True)
class Options:
    classes: list[BenchClass]
    all_classes: bool  # none was named
    passes: list[str]  # empty for each class's own
    chosen_peers: list[str]  # empty for all that can be had
    match: str
    layout: str
    dtype: str
    data: str
    seed: str
    threads: int | None
    quick: bool
    thorough: bool
    dataset: Path
    build: Path
    onednn: Path | None
    python: str | None
    output: Path
    reuse: Path | None
    record: bool

    @property
    def peers(self) -> list[str]:
        return [peer for peer in ALL_PEERS if peer in self.chosen_peers or not self.chosen_peers]

    def needs(self, peer: str) -> bool:
        """Whether to stop if the peer cannot be had, rather than go on and say so."""
        return peer in self.chosen_peers or (self.record and peer in CURRENT_PEERS)

    def command_for(self, bench_class: BenchClass) -> str:
        """What repeats the class's run, less the paths of this machine."""
        source = bench_class.source
        words = ["bench/run.sh", source.name if isinstance(source, Path) else bench_class.name]
        words += [f"--pass={name}" for name in self.passes] + [f"--peer={name}" for name in self.chosen_peers]
        words += [f"--match={self.match}"] * bool(self.match) + ["--quick"] * self.quick
        words += ["--thorough"] * self.thorough
        if bench_class.name != DEMO:
            words += [f"--layout={self.layout}"] * (self.layout != "nhwc")
            words += [f"--dtype={self.dtype}"] * (self.dtype != "f32")
            words += [f"--data={self.data}"] * (self.data != "normal")
        words += [f"--seed={self.seed}"] * (bench_class.name == DRAWN)
        words += [f"--reuse={self.reuse.name}"] if self.reuse else []
        return shlex.join(words)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} must be a whole number of at least 1")
    return int(text)


def make_parser(class_names: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/run.sh", description="Compare anydnn with oneDNN, PyTorch and ONNX Runtime."
    )
    add = parser.add_argument
    add(
        "classes",
        nargs="*",
        metavar="CLASS",
        help=f"{class_names}, or a file of problems (default: all classes)",
    )
    add(
        "--pass",
        dest="passes",
        action="append",
        default=[],
        choices=[*CONV_PASSES, "backward", "backward_bias", "all"],
        metavar="PASS",
        help="only this pass; may be repeated",
    )
    add(
        "--peer",
        dest="chosen_peers",
        action="append",
        default=[],
        choices=ALL_PEERS,
        help="only this peer; may be repeated",
    )
    add("--match", default="", metavar="TEXT", help="only problems that contain this, such as 56x56")
    add(
        "--layout",
        choices=["nhwc", "nchw"],
        default="nhwc",
        help="for problems that name none (default: nhwc)",
    )
    add("--dtype", choices=["f32", "f64", "bf16", "f16"], default="f32", help="likewise (default: f32)")
    add("--data", choices=["normal", "relu"], default="normal", help="of activations and gradients")
    add("--seed", default=commit().removesuffix("-dirty"), help="of the drawn class (default: the commit)")
    add("--threads", type=positive, help="for every contestant (default: every usable core)")
    pace = parser.add_mutually_exclusive_group()
    pace.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    pace.add_argument("--thorough", action="store_true", help="more and longer rounds")
    add(
        "--dataset",
        type=Path,
        default=DATASET,
        metavar="DIR",
        help="Fashion-MNIST's files, for the demo class",
    )
    add(
        "--build", type=Path, default=ROOT / "build/release", metavar="DIR", help="the CMake build to measure"
    )
    add(
        "--onednn",
        type=Path,
        default=os.environ.get("ANYDNN_BENCH_ONEDNN") or None,
        metavar="PREFIX",
        help="use this oneDNN 3.x (default: $ANYDNN_BENCH_ONEDNN, or install one)",
    )
    add(
        "--python",
        default=os.environ.get("ANYDNN_BENCH_PYTHON") or None,
        help="use this interpreter's peers (default: $ANYDNN_BENCH_PYTHON, or install them)",
    )
    add(
        "--output",
        type=Path,
        default=ROOT / "build/bench",
        metavar="DIR",
        help="for JSON, tables and the chart",
    )
    add(
        "--reuse",
        type=Path,
        metavar="DIR",
        help="time only anydnn, against the peers' times in this --output",
    )
    add("--record", action="store_true", help="also update bench/results/ and docs/benchmarks.md")
    return parser


def parse_options() -> Options:
    class_names = ", ".join([LISTED, *standard_classes(seed="")])
    parser = make_parser(class_names)
    arguments = parser.parse_intermixed_args()

    standard = standard_classes(arguments.seed)
    arguments.all_classes = not arguments.classes
    asked = [each for name in arguments.classes for each in (KINDS if name == LISTED else [name])]
    names = list(dict.fromkeys(asked or standard))
    for name in names:
        if name not in standard and not Path(name).exists():
            parser.error(f"{name!r} is neither a file nor one of {class_names}")
    arguments.classes = [standard.get(name) or file_class(Path(name)) for name in names]
    if len({bench_class.name for bench_class in arguments.classes}) < len(names):
        parser.error("two files have the same name, so one's results would overwrite the other's")

    if DEMO in names and not arguments.dataset.is_dir():
        parser.error(
            f"the demo class needs Fashion-MNIST in {arguments.dataset}: install Debian's "
            "dataset-fashion-mnist, name its folder with --dataset, or list the other classes"
        )

    partial = arguments.quick or arguments.match or arguments.passes or arguments.chosen_peers
    altered = (arguments.layout, arguments.dtype, arguments.data) != ("nhwc", "f32", "normal")
    if arguments.record and (partial or altered or arguments.reuse or not standard.keys() >= set(names)):
        parser.error(
            "--record takes whole classes as they are defined, measured afresh: no files, --quick, --match, "
            "--pass, --peer, --layout, --dtype, --data or --reuse"
        )
    if arguments.reuse and arguments.reuse.resolve() == arguments.output.resolve():
        arguments.output /= "reused"  # or a few cases would replace the whole run that they draw on
    return Options(**vars(arguments))
