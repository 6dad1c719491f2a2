"""Print windows.jsonl, PyTorch's values and gradients for random windows: python windows.py > windows.jsonl

A line is one call, with the options under their Go names. Element i of operand k is a function of i and k, as in
window_pytorch_test.go. A result is given by its shape and a few weighted sums, which keeps the file small.
"""

import json
import math
import random

import torch
import torch.nn.functional as F

torch.set_default_dtype(torch.float64)
random.seed(15)
pick, between = random.choice, random.randint


def numbers(k, shape):
    """Halves from -2 to 2, which tie often."""
    i = torch.arange(math.prod(shape))
    return (((i * i * 7 + i * 13 + k * 29) % 101 % 9 - 4) / 2).reshape(shape)


def digest(t):
    i = torch.arange(1, t.numel() + 1).double()
    return [float(f"{(t.flatten() * (i * k).sin()).sum().item():.13g}") for k in (1, 2, 3)]


def some(n, low, high):
    return [between(low, high) for _ in range(n)]


def conv(n):
    groups, size, strides, dilations, pads = between(1, 3), some(n, 1, 4), some(n, 1, 3), some(n, 1, 2), some(2 * n, 0, 3)
    per_group, f = between(1, 3), getattr(F, f"conv{n}d")
    shapes = [[between(1, 2), groups * per_group, *some(n, 3, 9)], [groups * between(1, 3), per_group, *size]]
    o = {"Strides": strides, "Dilations": dilations, "Groups": groups}
    if between(0, 3) == 0:
        return shapes, o | {"Strides": [1] * n, "Same": True}, lambda x, w: f(x, w, None, 1, "same", dilations, groups)
    last_first = [p for i in reversed(range(n)) for p in (pads[i], pads[n + i])]
    return shapes, o | {"Pads": pads}, lambda x, w: f(F.pad(x, last_first), w, None, strides, 0, dilations, groups)


def conv_transpose(n):
    groups, strides, dilations, pads = between(1, 3), some(n, 1, 3), some(n, 1, 2), some(n, 0, 2)
    extra, channels = [between(0, max(pair) - 1) for pair in zip(strides, dilations, strict=True)], groups * between(1, 3)
    shapes = [[between(1, 2), channels, *some(n, 1, 6)], [channels, between(1, 3), *some(n, 1, 4)]]
    o = {"Strides": strides, "Dilations": dilations, "Groups": groups, "Pads": pads, "OutputPadding": extra}
    return shapes, o, lambda x, w: getattr(F, f"conv_transpose{n}d")(x, w, None, strides, pads, extra, groups, dilations)


def pool(n):
    size = some(n, 1, 4)
    o = {"Size": size, "Strides": some(n, 1, 3), "Pads": [between(0, k // 2) for k in size], "CeilMode": pick([False, True])}
    return [[between(1, 2), between(1, 3), *some(n, 2, 9)]], o


def max_pool(n):
    shapes, o = pool(n)
    o["Dilations"] = some(n, 1, 2)
    return shapes, o, lambda x: getattr(F, f"max_pool{n}d")(x, o["Size"], o["Strides"], o["Pads"], o["Dilations"], o["CeilMode"])


def average_pool(n):
    shapes, o = pool(n)
    o["CountPads"] = pick([False, True])
    return shapes, o, lambda x: getattr(F, f"avg_pool{n}d")(x, o["Size"], o["Strides"], o["Pads"], o["CeilMode"], o["CountPads"])


def resize(n):
    mode = between(0, 2 if n == 2 else 1)
    name = ["nearest", ["linear", "bilinear", "trilinear"][n - 1], "bicubic"][mode]
    corners = pick([False, False, True]) if mode else None
    antialias = mode > 0 and n == 2 and not corners and pick([False, True])
    o = {"Size": some(n, 1 + antialias, 13), "Mode": mode, "AlignCorners": bool(corners), "Antialias": antialias}
    shapes = [[between(1, 2), between(1, 2), *some(n, 1, 11)]]
    return shapes, o, lambda x: F.interpolate(x, o["Size"], mode=name, align_corners=corners, antialias=antialias)


def pad(mode):
    def case(n):
        pads = some(2, 0, 4)
        return [[2, 2, *some(n, 1, 6)]], {"Pads": pads}, lambda x: F.pad(x, pads + [0, 0] * (n - 1), mode)

    return case


ops = {
    "Conv": (conv, 30), "ConvTranspose": (conv_transpose, 30), "MaxPool": (max_pool, 30), "AveragePool": (average_pool, 30),
    "Resize": (resize, 48), "PadReflect": (pad("reflect"), 4), "PadEdge": (pad("replicate"), 4), "PadWrap": (pad("circular"), 4),
}
for op, (case, count) in ops.items():
    while count > 0:
        shapes, options, f = case(pick([1, 2, 2, 3]))
        operands = [numbers(k, shape).requires_grad_() for k, shape in enumerate(shapes)]
        try:
            y = f(*operands)
        except RuntimeError:  # the window does not fit
            continue
        if y.numel() == 0 or not y.isfinite().all():
            continue
        y.backward(numbers(2, y.shape))
        sums = [digest(t) for t in (y.detach(), *(x.grad for x in operands))]
        print(json.dumps({"Op": op, "Operands": shapes, "Options": options, "Shape": y.shape, "Sums": sums}, separators=(",", ":")))
        count -= 1
