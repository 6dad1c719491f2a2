"""Draws operands, has a runtime judge each case, and writes it out."""

import contextlib
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FOLDER = Path(sys.argv[1])
END = np.iinfo(np.int64).max
MICROSOFT = "com.microsoft."
ROUNDS = 60
rng = np.random.default_rng(0)
counts: Counter[str] = Counter()


class Known:
    """An operand that the model holds as an initializer."""

    def __init__(self, value: Any, dtype: Any = np.int64) -> None:
        self.value = np.array(value, dtype)


def draw(*shape: int, dtype: Any = np.float32, low: float = -4, high: float = 4) -> np.ndarray:
    if dtype is bool:
        return np.array(rng.uniform(size=shape) < 0.5)
    return np.array(rng.uniform(max(low, 0) if np.dtype(dtype).kind == "u" else low, high, shape), dtype)


def versions(op: str, low: int = 1, high: int = 99) -> list[int]:
    if op.startswith(MICROSOFT) or op == "SimplifiedLayerNormalization":
        return [21]
    schemas = onnx.defs.get_all_schemas_with_history()
    every = {s.since_version for s in schemas if s.name == op and not s.domain}
    return sorted(v for v in every if low <= v <= high)


def build(op: str, opset: int, operands: tuple, outputs: list[int], attributes: dict, dynamic: bool) -> Any:
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    inputs, weights = [], []
    for name, x in zip(names, operands, strict=True):
        if isinstance(x, Known):
            weights.append(numpy_helper.from_array(x.value, name))
        elif x is not None:
            shape = [f"n{n}" if dynamic else n for n in x.shape]
            inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape))
    results = [f"y{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
    domain, _, name = op.rpartition(".")
    node = helper.make_node(name, names, results, domain=domain, **attributes)
    graph = helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=y) for y in results if y], weights)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT[:-1], 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def judge(model: Any, feeds: dict, first: str) -> tuple[str, list]:
    if first == "both":
        (_, ours), (_, theirs) = (judge(model, feeds, name) for name in ("ort", "reference"))
        agree = all(a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-6) for a, b in zip(ours, theirs))
        return ("both", ours) if agree else ("disputed", [])
    judges = {"ort": lambda: ort.InferenceSession(model.SerializeToString()), "reference": lambda: ReferenceEvaluator(model)}
    for name in dict.fromkeys((first, "reference")):
        with contextlib.suppress(Exception):
            return name, judges[name]().run(None, feeds)
    return "neither", []


def case(
    op: str, *operands: Any, low: int = 1, high: int = 99, outputs: Any = 1, by: str = "ort", **attributes: Any
) -> None:
    """The outputs are a count, or a list of those that are wanted."""
    outputs = list(range(outputs)) if isinstance(outputs, int) else outputs
    feeds = {f"x{i}": x for i, x in enumerate(operands) if isinstance(x, np.ndarray)}
    for opset in versions(op, low, high):
        name, results = judge(build(op, opset, operands, outputs, attributes, False), feeds, by)
        counts[name] += 1
        if name == "neither":
            print("no judge for", op, opset, attributes)
        if not results:
            continue
        for dynamic in (False, True):
            folder = FOLDER / f"{op}_{opset}_{name}_{counts.total()}{'_dynamic' * dynamic}"
            (folder / "test_data_set_0").mkdir(parents=True)
            onnx.save(build(op, opset, operands, outputs, attributes, dynamic), folder / "model.onnx")
            for role, arrays in (("input", feeds.values()), ("output", results)):
                for i, a in enumerate(arrays):
                    path = folder / "test_data_set_0" / f"{role}_{i}.pb"
                    onnx.save_tensor(numpy_helper.from_array(np.asarray(a)), path)


def pick(*options: Any) -> Any:
    return options[rng.integers(len(options))]


def numbers(count: int, low: int, high: int) -> list[int]:
    return rng.integers(low, high + 1, count).tolist()
