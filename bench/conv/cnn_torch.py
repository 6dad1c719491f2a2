"""PyTorch's side of cnn.py: cnn_torch.py PEER FILE THREADS SECONDS

Adds the loss to expect to FILE if it has none, and prints {variant: nanoseconds}.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).parents[1] / "peers"))
from peer_torch import autograd_step
from worker import measure
from workloads import CHECKED_STEPS, Call, Variants


def cnn_loss(params: Sequence[Tensor], x: Tensor, labels: Tensor) -> Tensor:
    w1, b1, w2, b2, w3, b3, w4, b4 = params
    x = functional.max_pool2d(functional.conv2d(x, w1, b1, padding=1), 2).relu()
    x = functional.max_pool2d(functional.conv2d(x, w2, b2, padding=1), 2).relu()
    x = torch.addmm(b3, x.flatten(1), w3).relu_()
    return functional.cross_entropy(torch.addmm(b4, x, w4), labels)


def variants(peer: str, args: list[Tensor]) -> Variants:
    last = [t.to(memory_format=torch.channels_last) if t.dim() == 4 else t for t in args]
    if peer == "torch":
        yield "eager", autograd_step(cnn_loss, *args)
        yield "eager, channels last", autograd_step(cnn_loss, *last)
        return
    import peer_inductor as inductor

    inductor.describe()  # raises if the code would be scalar
    yield "compiled loss", autograd_step(inductor.compile_static(cnn_loss), *last)
    yield "compiled step", inductor.whole_step(*last, loss_of=cnn_loss)


def checked_loss(step: Call) -> np.float32:
    return np.float32([step().item() for _ in range(CHECKED_STEPS)][-1])


def main() -> None:
    peer, path, threads, seconds = sys.argv[1:]
    torch.set_num_threads(int(threads))
    data = dict(np.load(path))
    data["one_hot"] = np.eye(10, dtype=np.float32)[data["labels"]]
    names = ["images", "one_hot", *(f"{kind}{i}" for i in range(1, 5) for kind in "wb")]
    args = [torch.from_numpy(data[name]) for name in names]
    if "loss" not in data:
        data["loss"] = checked_loss(autograd_step(cnn_loss, *args))
        np.savez(path, **data)
    times = {}
    for label, step in variants(peer, args):
        np.testing.assert_allclose(checked_loss(step), data["loss"], rtol=1e-5)
        times[label] = measure(step, float(seconds))["ns"]
    print(json.dumps(times))


if __name__ == "__main__":
    main()
