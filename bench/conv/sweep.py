#!/usr/bin/env python
"""Time single convolutions in Tadpole and ONNX Runtime, to find the shapes that are slow.

Run it with the Python that peers/setup.sh makes. COMMAND is run with `-onnx DIR -only REGEX -time
DURATION -json` added. A row such as c24to58_k3_s2_g1_i55 has 24 channels in and 58 out, a kernel of
3x3, a stride of 2, one group and an image of 55x55. Each layer keeps the image's size but for its
stride, adds a bias, and takes and gives [N, C, H, W].
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

sys.path.insert(0, str(Path(__file__).parents[1] / "peers"))
from worker import measure

CLIFF = 0.5  # of ONNX Runtime's speed


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    groups: int = 1
    image: int = 55

    @property
    def name(self) -> str:
        window = f"k{self.kernel}_s{self.stride}_g{self.groups}"
        return f"c{self.inputs}to{self.outputs}_{window}_i{self.image}"

    def write(self, folder: Path, batch: int) -> tuple[Path, int]:
        """Write the model and its row, and return the row and its floating-point operations."""
        rng, k = np.random.default_rng(0), self.kernel
        x = rng.standard_normal((batch, self.inputs, self.image, self.image), np.float32)
        w = rng.standard_normal((self.outputs, self.inputs // self.groups, k, k), np.float32)
        w /= w[0].size ** 0.5
        b = rng.standard_normal(self.outputs, np.float32)
        window = {"strides": [self.stride] * 2, "pads": [(k - 1) // 2] * 2 + [k // 2] * 2}
        graph = helper.make_graph(
            [helper.make_node("Conv", ["x", "w", "b"], ["y"], group=self.groups, **window)],
            self.name,
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
            [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None] * 4)],
            [numpy_helper.from_array(w, "w"), numpy_helper.from_array(b, "b")],
        )
        model, row = folder / f"{self.name}.onnx", folder / f"{self.name}.b{batch}.npz"
        opset = helper.make_opsetid("", 20)
        onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=9), model)
        (y,) = ort.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, {"x": x})
        np.savez(row, x=x, y=y)
        return row, 2 * y.size * w[0].size


def layers() -> list[Layer]:
    channels, kernels, strides = (3, 24, 58, 100), range(1, 8), (1, 2)
    rows = [Layer(c, max(c, 24), k, s) for c, k, s in product(channels, kernels, strides)]
    rows += [Layer(c, c, k, s, groups=c) for c, k, s in product(channels, (3, 5, 7), strides)]
    rows += [Layer(c, c, k, groups=g) for c, g in ((24, 3), (58, 2), (100, 4)) for k in (1, 3)]
    rows += [Layer(a, b, k) for a, b in ((24, 3), (24, 100), (100, 58)) for k in (1, 3)]
    rows += [Layer(58, 58, k, s, image=i) for k, s, i in product((1, 3), strides, (7, 13, 27, 111))]
    rows += [Layer(3, 24, k, 2, image=223) for k in (3, 7)]
    # Round shapes, to compare the others' GFLOP/s with.
    rows += [Layer(64, 64, k, s, image=56) for k, s in product((1, 3, 5), strides)]
    return [*rows, Layer(64, 64, 3, groups=64, image=56)]


def time_ours(command: list[str], row: Path, seconds: float) -> float:
    flags = ["-onnx", str(row.parent), "-only", f"^{re.escape(row.stem)}$", "-time", f"{seconds}s"]
    done = subprocess.run([*command, *flags, "-json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)[row.stem]


def time_ort(row: Path, threads: int, seconds: float) -> float:
    """All graph optimisations are on, and inputs and outputs are bound in place."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    model = row.with_suffix("").with_suffix(".onnx")
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    arrays = dict(np.load(row))
    results = {y.name: np.empty_like(arrays[y.name]) for y in session.get_outputs()}
    binding = session.io_binding()
    for x in session.get_inputs():
        binding.bind_cpu_input(x.name, arrays[x.name])
    for name, result in results.items():
        binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_numpy(result))
    ns = measure(lambda: session.run_with_iobinding(binding), seconds)["ns"]
    for name, result in results.items():
        np.testing.assert_allclose(result, arrays[name], rtol=1e-4, atol=1e-4)
    return ns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="rows whose name matches")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.05, help="timed span of each row")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the models")
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    args = parser.parse_args()
    chosen = [layer for layer in layers() if re.search(args.only, layer.name)]
    if not chosen:
        parser.error(f"no row matches {args.only!r}")

    threads, ratios = sorted({1, len(os.sched_getaffinity(0))}), {}
    print(f"{'row':28}{'ours us':>10}{'GFLOP/s':>9}{'ORT us':>10}{'GFLOP/s':>9}{'speed-up':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for layer in chosen:
            row, flops = layer.write(folder, args.batch)
            ours = time_ours(args.command, row, args.seconds)
            theirs = min(time_ort(row, n, args.seconds) for n in threads)
            ratio = ratios[layer.name] = theirs / ours
            times = "".join(f"{ns / 1e3:10.1f}{flops / ns:9.1f}" for ns in (ours, theirs))
            print(f"{layer.name:28}{times}{ratio:10.2f}{'  cliff' * (ratio < CLIFF)}", flush=True)
    worst, mean = min(ratios, key=ratios.__getitem__), statistics.geometric_mean(ratios.values())
    print(f"geometric mean {mean:.2f}; the least is {ratios[worst]:.2f}, at {worst}")


if __name__ == "__main__":
    main()
