"""Holds the reference, which every other test trusts, to PyTorch in float64.

Only forward formulas are written, in reference_formulas.py; autograd supplies the gradients.
"""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from reference_formulas import FORMULAS, bits_of, per_axis

PROBLEMS_PER_PASS = 40


def forward_inputs(operation, fields, given):
    """The inputs of a forward pass that agrees with what a backward pass was given."""

    def zeros(key):
        return torch.zeros(per_axis(fields, key, None), dtype=torch.float64)

    inputs = {
        name: given[name] for name in ("x", "w", "z", "scale", "bias", "means", "grid") if name in given
    }
    if operation == "conv":  # each gradient is independent of the input that its pass leaves out
        inputs = {
            "x": zeros("x"),
            "w": zeros("w"),
            "bias": given["dy"].new_zeros(given["dy"].shape[1]),
        } | inputs
    if operation in ("dropout", "im2col"):
        inputs["x"] = zeros("x")
    if operation == "affine_grid":
        inputs["theta"] = torch.zeros_like(given["dtheta"])
    if operation == "softmax":
        inputs["x"] = given["y"] if "log" in fields else given["y"].log()
    if operation == "norm" and "dz" in given and "z" not in given:
        passes = (
            bits_of(fields, given["mask"], given["x"].shape) if "mask" in given else given.get("y", 1) > 0
        )
        inputs["z"] = 2.0 * passes - 1 - FORMULAS["norm"](fields | {"ops": "norm"}, **given)["y"]
    return inputs


def pytorch_results(operation, fields, given):
    if "probabilities" in fields:
        given["x"] = given["x"].log()
    if fields["pass"] in ("forward", "inference"):
        return FORMULAS[operation](fields, **given)
    inputs = {
        name: value.requires_grad_() for name, value in forward_inputs(operation, fields, given).items()
    }
    results = FORMULAS[operation](fields, **given | inputs)
    output, gradient = {"ctc": ("finite_loss", "dloss"), "affine_grid": ("grid", "dgrid")}.get(
        operation, ("y", "dy")
    )
    results[output].backward(given[gradient])
    return results | {f"d{name}": value.grad for name, value in inputs.items()}


def is_usable(case):
    """PyTorch refuses some empty tensors, and has no phases. norm_kinds_test covers those."""
    if case["problem"].startswith("norm") and not case["problem"].endswith(
        ("forward", "inference", "backward")
    ):
        return False
    lengths = case["before"].get("lengths", {"data": [1]})["data"]
    return all(it["data"] for it in case["before"].values()) and all(lengths)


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
    usable = list(filter(is_usable, cases[operation]))
    assert len(usable) >= PROBLEMS_PER_PASS / 2
    for case in usable:
        fields = dict(field.split("=") for field in case["problem"].split()[1:])
        before, after = as_tensors(case["before"]), as_tensors(case["after"])
        if operation == "dropout" and "mask" in after:
            before["mask"] = after["mask"]
        theirs = pytorch_results(operation, fields, before)
        for name, values in after.items():
            ours = bits_of(fields, values, before["x"].shape) if name == "mask" else values
            where = f"{name} of {case['problem']}"
            assert ours.shape == theirs[name].shape, where
            # JSON has no infinity either.
            expected = theirs[name].detach().double().nan_to_num(torch.nan, torch.nan)
            assert torch.allclose(ours.double(), expected, rtol=1e-9, atol=1e-9, equal_nan=True), where
