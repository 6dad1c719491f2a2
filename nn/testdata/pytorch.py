"""Write the files that the tests hold package nn to: python pytorch.py, in this folder.

state.npz is a model's state dict, as it is. results.npz has each case's operands, its result y, and the
gradients of y.sin().sum().
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
model = nn.ModuleDict(
    {
        "linear": nn.Linear(4, 3),
        "unbiased": nn.Linear(4, 3, bias=False),
        "conv1": nn.Conv1d(2, 3, 4, padding="same", bias=False),
        "conv2": nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2),
        "conv3": nn.Conv3d(1, 2, 2),
        "embedding": nn.Embedding(5, 3, padding_idx=1),
        "layer": nn.LayerNorm(4),
        "loose": nn.LayerNorm(4, eps=0.5, bias=False),
        "rms": nn.RMSNorm(4),
        "batch": nn.BatchNorm2d(3),
        "trained": nn.BatchNorm1d(3, eps=0.5, momentum=0.25),
    }
)
for name, value in model.state_dict().items():
    if value.is_floating_point():
        value.copy_(torch.rand_like(value) + 0.5 if name.endswith("var") else torch.randn_like(value) / 2)
    else:
        value.fill_(7)
state = {name: value.clone() for name, value in model.state_dict().items()}

results = {}


def record(name, f, x, *others):
    x.requires_grad_(x.is_floating_point())
    y = f(x, *others)
    y.sin().sum().backward()
    values = {"x": x, "y": y, "x.grad": x.grad, "target": others[0] if others else None}
    if isinstance(f, nn.Module):
        values |= {f"{key}.grad": p.grad for key, p in f.named_parameters()} | dict(f.named_buffers())
    results.update({f"{name}.{key}": value.detach() for key, value in values.items() if value is not None})


model["batch"].eval()
for name, x in {
    "linear": torch.randn(2, 5, 4),
    "unbiased": torch.randn(4),
    "conv1": torch.randn(2, 2, 6),
    "conv2": torch.randn(2, 4, 5, 4),
    "conv3": torch.randn(2, 1, 3, 2, 3),
    "embedding": torch.tensor([[4, 1, 0], [4, 4, 2]]),
    "layer": torch.randn(2, 3, 4),
    "loose": torch.randn(2, 4),
    "rms": torch.randn(3, 4) * torch.tensor([[1], [1e-4], [0]]),
    "batch": torch.randn(2, 3, 2, 2),
    "trained": torch.randn(4, 3, 2) * 2 + 1,
}.items():
    record(name, model[name], x)

weights = torch.tensor([0.5, 2, 1, 3])
labels, padded = torch.tensor([[0, 3, 1], [2, 1, 1]]), torch.tensor([[0, 3, -100], [2, -100, 1]])
for name, target, options in [
    ("entropy", labels, {}),
    ("ignoring", labels, dict(ignore_index=1)),
    ("smoothed", padded, dict(label_smoothing=0.2)),
    ("weighted", padded, dict(weight=weights, label_smoothing=0.2)),
    ("each", padded, dict(weight=weights, label_smoothing=0.2, reduction="none")),
]:
    record(name, lambda x, t: F.cross_entropy(x.movedim(-1, 1), t, **options), torch.randn(2, 3, 4), target)

extremes = torch.tensor([[-200, 0, 200, 30.0], [200, 0.5, -200, -30]])
record("binary", F.binary_cross_entropy_with_logits, torch.randn(2, 4), torch.rand(2, 4))
record(
    "positive",
    lambda x, t: F.binary_cross_entropy_with_logits(x, t, pos_weight=weights, reduction="none"),
    extremes,
    torch.tensor([[1.0, 1, 1, 1], [0, 0, 0, 0]]),
)
record("huber", F.huber_loss, torch.randn(2, 4) * 2, torch.randn(2, 4))
record("delta", lambda x, t: F.huber_loss(x, t, delta=0.5, reduction="none"), torch.tensor([-2, -0.5, 0, 0.25, 0.5]), torch.zeros(5))


class Attention(nn.MultiheadAttention):
    """PyTorch's layer, on one sequence or, with a target, from that to x."""

    def forward(self, x, target=None):
        if target is None:
            future = torch.ones(x.shape[1], x.shape[1]).triu(1).bool()
            return super().forward(x, x, x, attn_mask=future)[0]
        return super().forward(target, x, x, key_padding_mask=x[..., 0] > 1)[0]


class Rotary(nn.Module):
    """Four heads of width 4 with two key heads and rotary positions, which PyTorch's layer does not have."""

    def __init__(self):
        super().__init__()
        self.in_proj_weight = nn.Parameter(torch.empty(32, 16))
        self.out_proj = nn.Linear(16, 16, bias=False)

    def forward(self, x):
        q, k, v = F.linear(x, self.in_proj_weight).unflatten(-1, (8, 4)).transpose(1, 2).split([4, 2, 2], 1)
        turns = torch.exp(1j * torch.outer(torch.arange(x.shape[1]), torch.tensor([1, 100**-0.5])))
        q, k = (torch.complex(*h.chunk(2, -1)) * turns for h in (q, k))
        q, k = (torch.cat([h.real, h.imag], -1) for h in (q, k))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.out_proj(y.transpose(1, 2).flatten(2))


class LSTM(nn.LSTM):
    """All of the layer's results as one vector, from states that are cut from x."""

    def forward(self, x):
        y, state = super().forward(x, (x[..., :2], x[..., 1:]))
        return torch.cat([value.flatten() for value in (y, *state)])


class GRU(nn.GRU):
    def forward(self, x):
        return torch.cat([value.flatten() for value in super().forward(x)])


for name, layer, *operands in [
    ("attention", Attention(6, 2, batch_first=True), torch.randn(2, 4, 6)),
    ("cross", Attention(6, 3, batch_first=True), torch.randn(2, 5, 6), torch.randn(2, 3, 6)),
    ("rotary", Rotary(), torch.randn(2, 5, 16)),
    ("lstm", LSTM(3, 2, 2, bidirectional=True), torch.randn(4, 2, 3)),
    ("gru", GRU(3, 4, batch_first=True), torch.randn(2, 5, 3)),
    ("gru2", GRU(3, 2, 2, bias=False, bidirectional=True), torch.randn(3, 2, 3)),
]:
    for key, value in layer.state_dict().items():
        state[f"{name}.{key}"] = value.copy_(torch.randn_like(value) / 5)
    record(name, layer, *operands)

np.savez("state.npz", **state)
np.savez_compressed("results.npz", **results)
