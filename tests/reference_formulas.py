"""Each operation's forward pass in PyTorch, from a problem's fields and its named operands."""

import torch
from torch.nn import functional


def per_axis(fields, key, default):
    return [int(value) for value in fields[key].split("x")] if key in fields else default


def activate(kind, fields, x):
    c = float(fields.get("coefficient", "nan"))
    functions = {
        "identity": lambda: x * 1,
        "relu": x.relu,
        "sigmoid": x.sigmoid,
        "tanh": x.tanh,
        "clipped_relu": lambda: functional.hardtanh(x, 0, c),
        "elu": lambda: functional.elu(x, c),
        "swish": lambda: functional.silu(c * x) / c,
        "leaky_relu": lambda: functional.leaky_relu(x, c),
        "gelu": lambda: functional.gelu(x),
        "hard_swish": lambda: functional.hardswish(x),
    }
    return functions[kind]()


def bits_of(fields, mask, shape):
    """A mask as a tensor of booleans."""
    bits = (mask.long()[:, None] >> torch.arange(32) & 1).flatten()[: shape.numel()].bool()
    if fields["layout"] == "nchw" or len(shape) < 3:
        return bits.view(shape)
    return bits.view(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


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
    return {"y": activate(fields.get("activation", "identity"), fields, y + z)}


def matmul(fields, a, b, **_):
    return {"c": a @ b}


def batch_norm(fields, x, scale, bias, given):
    epsilon = float(fields.get("epsilon", 1e-5))
    shape, scale_shape = x.shape, scale.shape
    if fields.get("kind") == "per_activation":
        x = x.flatten(1)
    names = ["mean", "variance"] if "variance" in given else ["running_mean", "running_variance"]
    kept = [given[name].flatten() if name in given else None for name in names]
    y, *saved = torch.native_batch_norm(
        x, scale.flatten(), bias.flatten(), *kept, "variance" not in given, 0.1, epsilon
    )
    results = zip([*names, "saved_mean", "saved_inv_std"], [*kept, *saved], strict=True)
    return {"y": y.view(shape)} | {
        name: it.view(scale_shape) for name, it in results if it is not None and it.numel()
    }


def plain_norm(fields, x, scale, bias, given):
    kind, epsilon = fields.get("kind", "batch"), float(fields.get("epsilon", 1e-5))
    if kind in ("batch", "per_activation"):
        return batch_norm(fields, x, scale, bias, given)
    if kind == "rms":
        squares = x.square().flatten(-scale.dim()).mean(-1)
        return {
            "y": functional.rms_norm(x, scale.shape, scale, epsilon),
            "saved_inv_std": (squares + epsilon).rsqrt(),
        }
    if kind == "layer":
        y, mean, inv_std = torch.native_layer_norm(x, scale.shape, scale, bias, epsilon)
        mean, inv_std = (it.view(x.shape[: -scale.dim()]) for it in (mean, inv_std))
    else:
        groups = x.shape[1] if kind == "instance" else int(fields.get("groups", 1))
        y, mean, inv_std = torch.native_group_norm(
            x.contiguous(), scale, bias, *x.shape[:2], x[0, 0].numel(), groups, epsilon
        )
    return {"y": y, "saved_mean": mean, "saved_inv_std": inv_std}


def ragged_norm(fields, x, scale, bias, given):
    """A batch norm gets the samples end to end, and the others one at a time."""
    lengths = given["lengths"].int().tolist()
    pieces = [x[n : n + 1, :, :length] for n, length in enumerate(lengths)]
    if "kind" in fields:
        each = [plain_norm(fields, piece, scale, bias, given) for piece in pieces]
        results = {name: torch.cat([it[name] for it in each], 2 if name == "y" else 0) for name in each[0]}
    else:
        results = plain_norm(fields, torch.cat(pieces, 2), scale, bias, given)
    y = torch.zeros_like(x)
    for n, piece in enumerate(results["y"].split(lengths, 2)):
        y[n, :, : lengths[n]] = piece[0]
    return results | {"y": y}


def norm(fields, x, scale, bias=None, z=0, **given):
    results = (ragged_norm if "ragged" in fields else plain_norm)(fields, x, scale, bias, given)
    y = activate(
        "identity" if fields["ops"] == "norm" else fields.get("activation", "relu"), fields, results["y"] + z
    )
    if "ragged" in fields:
        y = (
            (y.movedim(2, -1).movedim(0, -2) * (torch.arange(x.shape[2]) < given["lengths"][:, None]))
            .movedim(-2, 0)
            .movedim(-1, 2)
        )
    return results | {"y": y, "mask": y > 0}


def activation(fields, x, **_):
    return {"y": activate(fields["kind"], fields, x)}


def pool(fields, x, **_):
    window = per_axis(fields, "window", None)
    options = window, per_axis(fields, "stride", window), per_axis(fields, "pad", 0)
    if fields["kind"] == "max":
        return {"y": getattr(functional, f"max_pool{len(window)}d")(x, *options)}
    average = getattr(functional, f"avg_pool{len(window)}d")
    return {"y": average(x, *options, count_include_pad=fields["kind"] == "average")}


def softmax(fields, x, **_):
    flat = x.flatten(1) if "whole_samples" in fields else x
    return {"y": (flat.log_softmax(dim=1) if "log" in fields else flat.softmax(dim=1)).view(x.shape)}


def dropout(fields, x, mask, **_):
    """PyTorch draws other numbers, so the mask is the reference's own."""
    kept, p = bits_of(fields, mask, x.shape), float(fields["probability"])
    return {"y": torch.ops.aten.native_dropout_backward(x, kept, 1 / (1 - p) if p < 1 else 0), "mask": kept}


def local_norm(fields, x, means, **_):
    """sum((x - mean)^2) is sum(x^2) - 2 mean sum(x) + mean^2 count."""
    n = int(fields["window"])
    axes = [1] if fields["kind"] == "channels" else range(2, x.dim())

    def window_sum(values):
        for axis in axes:
            padded = functional.pad(values.movedim(axis, -1), [(n - 1) // 2, n // 2])
            values = padded.unfold(-1, n, 1).sum(-1).movedim(-1, axis)
        return values

    squares = window_sum(x * x) - 2 * means * window_sum(x) + means**2 * window_sum(torch.ones_like(x))
    base = float(fields.get("offset", 2)) + float(fields.get("strength", 1e-4)) * squares / n ** len(axes)
    return {"y": x / base ** float(fields.get("power", 0.75))}


def fill(fields, y, **_):
    return {"y": torch.ones_like(y)}


def transform(fields, x, y, **_):
    return {"y": x.expand_as(y)}


def combine(fields, a, b=None, **_):
    binary = {"add": torch.add, "multiply": torch.mul, "min": torch.minimum, "max": torch.maximum}
    if fields["kind"] in binary:
        return {"c": binary[fields["kind"]](a, b)}
    return {"c": a.sqrt() if fields["kind"] == "sqrt" else 1 - a}


def reduce(fields, x, y, **_):
    kept = [axis for axis in range(x.dim()) if y.shape[axis] != 1]
    rows = x.movedim(kept, list(range(len(kept)))).reshape(y.numel(), -1)
    extremes = {"min": rows.min, "max": rows.max, "max_abs": rows.abs().max}
    if fields["kind"] in extremes:
        values, indices = extremes[fields["kind"]](1)
        return {"y": values.view(y.shape), "indices": indices.view(y.shape).double()}
    functions = {
        "sum": rows.sum,
        "product": rows.prod,
        "mean": rows.mean,
        "norm1": rows.abs().sum,
        "norm2": lambda axis: rows.norm(dim=axis),
        "product_of_nonzeros": rows.where(rows != 0, 1).prod,
    }
    return {"y": functions[fields["kind"]](1).view(y.shape)}


def ctc(fields, x, labels, label_lengths, lengths, **_):
    """x holds logits."""

    def loss(zero_infinity):
        integers = labels.long(), lengths.long(), label_lengths.long()
        return functional.ctc_loss(
            x.log_softmax(2), *integers, int(fields.get("blank", 0)), "none", zero_infinity
        )

    return {"loss": loss("zero_infinity" in fields), "finite_loss": loss(True)}


def affine_grid(fields, theta, **_):
    batch, height, width = per_axis(fields, "size", None)
    return {"grid": functional.affine_grid(theta, [batch, 1, height, width], "align_corners" not in fields)}


def grid_sample(fields, x, grid, **_):
    return {"y": functional.grid_sample(x, grid, align_corners="align_corners" not in fields)}


def im2col(fields, x, **_):
    window = per_axis(fields, "window", None)
    axes = len(window)
    padding = [size for size in per_axis(fields, "pad", [0] * axes)[::-1] for _ in range(2)]
    x = functional.pad(x, padding)
    steps = zip(
        window, per_axis(fields, "stride", [1] * axes), per_axis(fields, "dilation", [1] * axes), strict=True
    )
    for axis, (taps, stride, dilation) in enumerate(steps):
        x = x.unfold(2 + axis, (taps - 1) * dilation + 1, stride)[..., ::dilation]
    return {"y": x.flatten(2, 1 + axes).movedim(2, -1).flatten(1, -2)}


FORMULAS = {
    formula.__name__: formula
    for formula in (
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
