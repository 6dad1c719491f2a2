"""Check exported models with onnx.checker, and run them in ONNX Runtime: python run_exports.py DIR

Each DIR/NAME.onnx is run on each DIR/NAME.K.feeds.npz, and its outputs go to DIR/NAME.K.results.npz. A model that needs
a kernel which ONNX Runtime lacks gets no results. It prints a line for each model that is wrong.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

options = ort.SessionOptions()
options.intra_op_num_threads = 1
options.log_severity_level = 4

for path in sorted(Path(sys.argv[1]).glob("*.onnx")):
    try:
        onnx.checker.check_model(onnx.load(path), full_check=True)
        for feeds in path.parent.glob(f"{path.stem}.*.feeds.npz"):
            session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            results = session.run(None, dict(np.load(feeds)))
            names = [output.name for output in session.get_outputs()]
            np.savez(str(feeds).replace(".feeds.", ".results."), **dict(zip(names, results, strict=True)))
    except NoKernel:
        continue
    except Exception as error:
        print(path.name, error)
