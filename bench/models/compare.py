#!/usr/bin/env python
"""Time Tadpole and ONNX Runtime in turn on export.py's rows, and fail if Tadpole is slower.

COMMAND is run with `-onnx DIR -only REGEX -time DURATION -json` added.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort

sys.path.insert(0, str(Path(__file__).parents[1] / "peers"))
from worker import measure

SECONDS = 0.5


def time_ours(command: list[str], row: Path, seconds: float = SECONDS) -> float:
    flags = ["-onnx", str(row.parent), "-only", f"^{re.escape(row.stem)}$", "-time", f"{seconds}s"]
    done = subprocess.run([*command, *flags, "-json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)[row.stem]


def time_ort(row: Path, threads: int, seconds: float = SECONDS) -> float:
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="passes; the fastest counts")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    args = parser.parse_args()
    rows = sorted(args.folder.glob("*.*.npz"))
    if not rows:
        parser.error(f"{args.folder} has no rows; run export.py")

    threads = sorted({1, len(os.sched_getaffinity(0))})
    print(f"{'row':20}{'ours us':>11}{'ORT us':>11}{'threads':>9}{'speed-up':>10}")
    slower = False
    for row in rows:
        ours, theirs = [], []
        for _ in range(args.rounds):
            ours.append(time_ours(args.command, row))
            theirs += [(time_ort(row, n), n) for n in threads]
        best, (peer, n) = min(ours), min(theirs)
        times = f"{best / 1e3:11.1f}{peer / 1e3:11.1f}"
        print(f"{row.stem:20}{times}{n:9}{peer / best:10.2f}", flush=True)
        slower |= best > peer
    return int(slower)


if __name__ == "__main__":
    sys.exit(main())
