"""ONNX Runtime's side of the comparison: inference of a convolution, with every graph optimization.

A session has its own threads and buffers, so rotating weights through many sessions would slow it unfairly.
Instead one graph holds a branch for each copy, as a model holds layers, and a sample is the mean of them.
"""

import json
import math
import os
import sys
from typing import Any

import numpy as np
import onnx
import onnxruntime
from protocol import reply, take_turn

DTYPES = {"f32": np.float32, "f16": np.float16}
# Fewer branches than copies leave the weights in the cache, to ONNX Runtime's advantage.
MOST_BRANCHES, MOST_GRAPH_FLOPS, MOST_GRAPH_ELEMENTS = 64, 12e9, 30e6
PATTERN = np.random.default_rng(1).standard_normal(262139, np.float32)


def filled(shape: list[int], dtype: Any, start: int = 0) -> Any:
    """Repeating values is far quicker than drawing them."""
    count = math.prod(shape)
    return np.resize(PATTERN[start : start + count].astype(dtype), shape)


class Layer:
    def __init__(self, request: dict[str, Any]) -> None:
        fields = dict(word.split("=") for word in request["problem"].split()[1:])

        def dims(key: str, usual: int = 0) -> list[int]:
            return [int(size) for size in fields[key].split("x")] if key in fields else [usual] * (len(x) - 2)

        x = dims("x")
        self.w, self.dtype, self.has_bias = dims("w"), DTYPES[fields["dtype"]], request["conv_bias"]
        stride, padding, dilation = dims("stride", 1), dims("pad"), dims("dilation", 1)
        groups = int(fields.get("groups", 1))
        self.geometry = {"strides": stride, "pads": padding * 2, "dilations": dilation, "group": groups}
        axes = zip(x[2:], self.w[2:], stride, padding, dilation, strict=True)
        sizes = [(size + 2 * pad - (taps - 1) * gap - 1) // step + 1 for size, taps, step, pad, gap in axes]
        y = [x[0], self.w[0], *sizes]

        # ONNX's Conv is channels-first. The optimizer folds a model's transposes into its own reorders.
        self.channels_last = fields["layout"] == "nhwc"
        self.user_axes = [0, *range(2, len(x)), 1] if self.channels_last else list(range(len(x)))
        self.x = filled([x[axis] for axis in self.user_axes], self.dtype)
        if request["data"] == "relu":
            np.maximum(self.x, 0, out=self.x)
        self.y: Any = np.zeros([y[axis] for axis in self.user_axes], self.dtype)

        flops = 2 * self.y.size * math.prod(self.w[1:])
        affordable = min(
            MOST_GRAPH_FLOPS / max(flops, 1), MOST_GRAPH_ELEMENTS / max(self.x.size + self.y.size, 1)
        )
        self.branches = max(1, min(request["weight_copies"], MOST_BRANCHES, int(affordable)))

    def branch(self, number: int) -> tuple[list[Any], list[Any]]:
        """Its nodes and its weights. Inputs and weights differ between branches, so that none is merged."""
        x, w, bias, y = (f"{name}{number}" for name in ("x", "w", "bias", "y"))
        shapes = {w: self.w, bias: self.w[:1]} if self.has_bias else {w: self.w}
        weights = [
            onnx.numpy_helper.from_array(filled(shapes[name], self.dtype, number), name) for name in shapes
        ]
        node = onnx.helper.make_node
        if not self.channels_last:
            return [node("Conv", [x, *shapes], [y], **self.geometry)], weights
        return [
            node("Transpose", [x], [f"{x}_first"], perm=np.argsort(self.user_axes).tolist()),
            node("Conv", [f"{x}_first", *shapes], [f"{y}_first"], **self.geometry),
            node("Transpose", [f"{y}_first"], [y], perm=self.user_axes),
        ], weights

    def model(self, branches: int) -> bytes:
        element = onnx.helper.np_dtype_to_tensor_dtype(self.x.dtype)
        model = onnx.helper.make_model_gen_version(
            onnx.helper.make_graph([], "layer", [], []), opset_imports=[onnx.helper.make_opsetid("", 17)]
        )
        for number in range(branches):
            nodes, weights = self.branch(number)
            model.graph.node.extend(nodes)
            model.graph.initializer.extend(weights)
            model.graph.input.append(onnx.helper.make_tensor_value_info(f"x{number}", element, self.x.shape))
            model.graph.output.append(onnx.helper.make_tensor_value_info(f"y{number}", element, self.y.shape))
        return bytes(model.SerializeToString())


class Session:
    """Every branch reads the layer's x and writes its y, in place."""

    def __init__(self, layer: Layer, branches: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        self.branches = branches
        self._session = onnxruntime.InferenceSession(layer.model(branches), options, ["CPUExecutionProvider"])
        self._binding = self._session.io_binding()
        x, y = map(onnxruntime.OrtValue.ortvalue_from_numpy, (layer.x, layer.y))
        for number in range(branches):
            self._binding.bind_ortvalue_input(f"x{number}", x)
            self._binding.bind_ortvalue_output(f"y{number}", y)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)


def main() -> None:
    reply(version=onnxruntime.__version__, unavailable="")
    for request in map(json.loads, sys.stdin):
        if request["do"] == "load":
            session = None  # its threads would spin beside the new ones
            layer = Layer(request)
            session = Session(layer, 1)
            reply(routes=["optimized graph"])
            continue
        assert session
        if request["do"] == "check":
            reply(seconds=take_turn(session.run, 1)[0])
            continue
        if session.branches < layer.branches:  # not before, since it often loses on its first call
            session = None
            session = Session(layer, layer.branches)
            session.run()
        reply(samples=take_turn(session.run, session.branches, request["seconds"], request["samples"]))


if __name__ == "__main__":
    main()
