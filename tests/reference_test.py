"""Holds the reference, which every other test trusts, to PyTorch in float64.

Only forward formulas are written here; autograd supplies the gradients.
"""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from torch.nn import functional

PROBLEMS_PER_PASS = 40


def per_axis(fields, key, default):
    return [int(value) for value in fields[key].split("x")] if key in fields else default


def conv(fields, x, w, bias=None, z=0, **_):
    axes = x.dim() - 2
    before = per_axis(fields, "pad", [0] * axes)
    after = per_axis(fields, "pad_after", before)
    padding = [size for pair in zip(before[::-1], after[::-1], strict=True) for size in pair]
    options = {
        "stride": per_axis(fields, "stride", 1),
        "dilation": per_axis(fields, "dilation", 1),
        "groups": int(fields.get("groups", 1)),
    }
    if fields.get("mode") == "convolution":
        w = w.flip(list(range(2, w.dim())))
    if "transposed" in fields:
        extra = per_axis(fields, "output_pad", 0)
        y = getattr(functional, f"conv_transpose{axes}d")(x, w, bias, output_padding=extra, **options)
        y = functional.pad(y, [-size for size in padding])
    else:
        y = getattr(functional, f"conv{axes}d")(functional.pad(x, padding), w, bias, **options)
    return {"y": (y + z).relu() if fields.get("activation") == "relu" else y + z}


def matmul(fields, a, b, **_):
    return {"c": a @ b}


def norm(fields, x, scale, bias, z=0, **given):
    epsilon = float(fields.get("epsilon", 1e-5))
    results = {}
    if fields["pass"] == "inference":
        y = functional.batch_norm(x, given["mean"], given["variance"], scale, bias, eps=epsilon)
    else:
        running = [given.get("running_mean"), given.get("running_variance")]
        y, mean, inv_std = torch.native_batch_norm(x, scale, bias, *running, True, 0.1, epsilon)
        names = ["running_mean", "running_variance", "saved_mean", "saved_inv_std"]
        results = dict(zip(names, [*running, mean, inv_std], strict=True))
    rectified = fields["ops"] != "norm" and fields.get("activation", "relu") == "relu"
    return results | {"y": (y + z).relu() if rectified else y + z}


def activation(fields, x, **_):
    return {"y": x.relu() if fields["kind"] == "relu" else x * 1}


def pool(fields, x, **_):
    window = per_axis(fields, "window", None)
    options = window, per_axis(fields, "stride", window), per_axis(fields, "pad", 0)
    if fields["kind"] == "max":
        return {"y": getattr(functional, f"max_pool{len(window)}d")(x, *options)}
    average = getattr(functional, f"avg_pool{len(window)}d")
    return {"y": average(x, *options, count_include_pad=fields["kind"] == "average")}


def softmax(fields, x, **_):
    return {"y": x.softmax(dim=1)}


FORMULAS = {formula.__name__: formula for formula in (conv, matmul, norm, activation, pool, softmax)}


def forward_inputs(operation, fields, given):
    """The inputs of a forward pass that agrees with what a backward pass was given."""
    inputs = {name: given[name] for name in ("x", "w", "scale", "bias") if name in given}
    if operation == "conv":  # each gradient is independent of the input that its pass leaves out
        inputs.setdefault("x", torch.zeros(per_axis(fields, "x", None), dtype=torch.float64))
        inputs.setdefault("w", torch.zeros(per_axis(fields, "w", None), dtype=torch.float64))
        inputs["bias"] = torch.zeros(given["dy"].shape[1], dtype=torch.float64)
    if operation == "softmax":
        inputs["x"] = given["y"].log()
    if operation == "norm" and "y" in given:
        before_relu = given["y"] if "activation" in fields else given["y"].where(given["y"] > 0, -1)
        inputs["z"] = before_relu - norm(fields | {"ops": "norm"}, **inputs)["y"]
    return inputs


def pytorch_results(operation, fields, given):
    if fields["pass"] in ("forward", "inference"):
        return FORMULAS[operation](fields, **given)
    inputs = {
        name: value.requires_grad_() for name, value in forward_inputs(operation, fields, given).items()
    }
    FORMULAS[operation](fields, **inputs)["y"].backward(given["dy"])
    return {f"d{name}": value.grad for name, value in inputs.items()}


def as_tensors(operands):
    """JSON has null for NaN, which fills the outputs beforehand."""
    return {
        name: torch.tensor([torch.nan if v is None else v for v in it["data"]], dtype=torch.float64).view(
            it["dims"]
        )
        for name, it in operands.items()
    }


@pytest.fixture(scope="module")
def cases():
    dump = Path(os.environ["ANYDNN_BIN"]).with_name("reference_dump")
    by_operation = defaultdict(list)
    for line in subprocess.check_output([dump, str(PROBLEMS_PER_PASS)]).splitlines():
        case = json.loads(line)
        by_operation[case["problem"].split()[0]].append(case)
    return by_operation


def test_every_operation_has_a_formula(cases):
    assert cases.keys() == FORMULAS.keys()


@pytest.mark.parametrize("operation", FORMULAS)
def test_the_reference_agrees_with_pytorch(cases, operation):
    # PyTorch refuses some empty tensors.
    usable = [case for case in cases[operation] if all(it["data"] for it in case["before"].values())]
    assert len(usable) >= PROBLEMS_PER_PASS / 2
    for case in usable:
        fields = dict(field.split("=") for field in case["problem"].split()[1:])
        theirs = pytorch_results(operation, fields, as_tensors(case["before"]))
        for name, ours in as_tensors(case["after"]).items():
            assert ours.shape == theirs[name].shape, f"{name} of {case['problem']}"
            assert torch.allclose(ours, theirs[name], rtol=1e-10, atol=1e-10), f"{name} of {case['problem']}"
