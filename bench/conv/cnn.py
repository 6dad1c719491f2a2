#!/usr/bin/env python
"""Time a training step of the example's CNN in Tadpole, PyTorch eager and torch.compile.

Run it with the Python that peers/setup.sh makes. COMMAND is run with `-cnn FILE -time DURATION
-json` added. Each starts from the same weights and batch of 128, and must reach the same loss.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "peers"))
from peers import environment, prefix


def run(command: Sequence[object], env: dict[str, str] | None = None) -> dict[str, float]:
    done = subprocess.run([*map(str, command)], env=env, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def write_data(path: Path) -> None:
    rng = np.random.default_rng(0)
    data = {"images": rng.random((128, 1, 28, 28), np.float32), "labels": rng.integers(0, 10, 128)}
    layers = ((32, 1, 3, 3), 32), ((64, 32, 3, 3), 64), ((3136, 128), 128), ((128, 10), 10)
    for i, (shape, out) in enumerate(layers, 1):
        bound = (np.prod(shape) / out) ** -0.5
        data[f"w{i}"] = rng.uniform(-bound, bound, shape).astype(np.float32)
        data[f"b{i}"] = rng.uniform(-bound, bound, out).astype(np.float32)
    np.savez(path, **data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default="torch,inductor", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=1, help="timed span of each variant")
    parser.add_argument("--keep", type=Path, metavar="FILE.npz", help="where to leave the data")
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    args = parser.parse_args()

    threads, script = len(os.sched_getaffinity(0)), Path(__file__).with_name("cnn_torch.py")
    with tempfile.TemporaryDirectory() as scratch:
        path = args.keep or Path(scratch, "cnn.npz")
        write_data(path)
        theirs: dict[str, float] = {}
        for peer in args.peers.split(","):
            command = [prefix(peer) / "bin/python", script, peer, path, threads, args.seconds]
            theirs |= run(command, environment(peer, threads, scratch))
        ours = run([*args.command, "-cnn", path, "-time", f"{args.seconds}s", "-json"])["cnn_step"]
    for label, ns in {**theirs, "Tadpole": ours}.items():
        print(f"{label:32}{ns / 1e6:9.2f} ms")
    print(f"{'speed-up over the best':32}{min(theirs.values()) / ours:9.2f}")


if __name__ == "__main__":
    main()
