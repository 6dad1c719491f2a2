"""PyTorch's side of main.go, written as its users would: fused attention and a fused optimiser."""

import argparse
import statistics
import time

import torch
from torch import Tensor, nn
from torch.nn import functional as F

parser = argparse.ArgumentParser()
sizes = {"layers": 4, "width": 128, "heads": 4, "length": 128, "batch": 12, "vocab": 512, "steps": 20}
for name, value in sizes.items():
    parser.add_argument(f"-{name}", type=int, default=value)
for name in ("cuda", "bf16", "compile"):
    parser.add_argument(f"-{name}", action="store_true")
o = parser.parse_args()
device = "cuda" if o.cuda else "cpu"


class Block(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.n1, self.n2 = nn.LayerNorm(d), nn.LayerNorm(d)
        self.qkv, self.out = nn.Linear(d, 3 * d), nn.Linear(d, d)
        self.up, self.down = nn.Linear(d, 4 * d), nn.Linear(4 * d, d)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (p.unflatten(2, (o.heads, -1)).transpose(1, 2) for p in self.qkv(self.n1(x)).chunk(3, 2))
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.n2(x)), approximate="tanh"))


class GPT(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(o.vocab, d) * 0.02)
        self.places = nn.Parameter(torch.randn(o.length, d) * 0.02)
        self.blocks = nn.Sequential(*(Block(d) for _ in range(o.layers)), nn.LayerNorm(d))

    def forward(self, tokens: Tensor, following: Tensor) -> Tensor:
        logits = self.blocks(F.embedding(tokens, self.table) + self.places) @ self.table.T
        return F.cross_entropy(logits.flatten(0, 1), following.flatten())


model = GPT(o.width).to(device)
optimiser = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
forward = torch.compile(model, mode="reduce-overhead" if o.cuda else None) if o.compile else model
data = torch.randint(o.vocab, (2, o.batch, o.length), device=device)
times = []
for _ in range(o.steps):
    start = time.perf_counter()
    with torch.autocast(device, torch.bfloat16, o.bf16):
        loss = forward(*data)
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    loss.item()
    times.append((time.perf_counter() - start) * 1e3)
print(f"{'compile' if o.compile else 'eager'} first_ms {times[0]:.0f} step_ms {statistics.median(times[3:]):.3f}")
