"""Write cases for TestConformance that cover each version of each op, with static and dynamic axes.

    python onnx/testdata/crosscheck DIR [GROUP...] && TADPOLE_ONNX_CASES=DIR go test ./onnx -run Conformance

The outputs are ONNX Runtime's or, where it has no kernel, those of onnx's reference evaluator.
Where each of them has faults of its own, only the cases on which they agree are kept.
"""

import sys

import network_ops
import numpy as np
import onnxruntime as ort
import tensor_ops
from writer import counts

GROUPS = (
    tensor_ops.elementwise, tensor_ops.layers, tensor_ops.reductions, tensor_ops.indexing, tensor_ops.shapes,
    network_ops.activations, network_ops.normalisations, network_ops.sampling, network_ops.windows,
    network_ops.resizing, network_ops.quantised, network_ops.attention, network_ops.algebra, network_ops.signals,
    network_ops.recurrent, network_ops.control, network_ops.selections,
)

ort.set_default_logger_severity(4)
np.seterr(all="ignore")
for group in GROUPS:
    if group.__name__ in sys.argv[2:] or not sys.argv[2:]:
        group()
print(dict(counts))
