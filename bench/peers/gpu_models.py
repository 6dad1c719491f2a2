#!/usr/bin/env python3
"""Time three image classifiers in Tadpole and in PyTorch, on one device.

Each is exported to ONNX with seeded random weights. COMMAND, which is bench, is run with
`-device DEVICE -onnx DIR -json` added, and checks its results against PyTorch's on the CPU.
Every call takes its images from the host and returns its scores there.
It needs torch, torchvision and onnx.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision import models

NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "resnet50": models.resnet50,
    "mobilenet_v2": models.mobilenet_v2,
    "vit_tiny": lambda: models.VisionTransformer(224, 16, 12, 3, 192, 768),
}
WARM_UP_CALLS, TIMED_CALLS = 3, 20


def build(name: str, images: Tensor) -> nn.Module:
    """Stock initial values give scores that are all but zero, which would pass any check."""
    network = NETWORKS[name]()
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None  # so that one call sets its statistics
            layer.bias.fill_(1)  # or a deep random network magnifies every rounding error
        elif isinstance(layer, nn.Linear):
            layer.weight.normal_(0, layer.in_features**-0.5)
    network.train()(images)
    return network.eval()


def time_tadpole(command: list[str], network: nn.Module, images: Tensor) -> float:
    with tempfile.TemporaryDirectory() as folder:
        names = {"input_names": ["images"], "output_names": ["scores"]}
        torch.onnx.export(network, (images,), Path(folder, "net.onnx"), dynamo=False, **names)
        np.savez(Path(folder, "net.row.npz"), images=images, scores=network(images))
        flags = ["-onnx", folder, "-json"]
        done = subprocess.run([*command, *flags], stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)["net.row"] / 1e6 if done.returncode == 0 else np.nan


def time_torch(forward: Callable[[Tensor], Tensor], images: Tensor, device: str) -> float:
    times = []
    for _ in range(WARM_UP_CALLS + TIMED_CALLS):
        start = time.perf_counter()
        forward(images.to(device)).cpu()
        times.append(time.perf_counter() - start)
    return statistics.median(times[WARM_UP_CALLS:]) * 1e3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)  # which ONNX has no op for
    print("| model | Tadpole ms | PyTorch ms | PyTorch with TF32 ms |\n| --- | --- | --- | --- |")
    failed = False
    for name in NETWORKS:
        images = torch.randn(args.batch, 3, 224, 224)
        network = build(name, images)
        times = [time_tadpole([*args.command, "-device", args.device], network, images)]
        failed |= bool(np.isnan(times[0]))
        for tf32 in False, True:
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
            times.append(time_torch(network.to(args.device), images, args.device))
        print(f"| {name} |", *(f"{ms:.2f} |" for ms in times), flush=True)
    return int(failed)


if __name__ == "__main__":
    with torch.no_grad():
        sys.exit(main())
