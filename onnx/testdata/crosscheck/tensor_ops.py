"""Cases for the ops on plain tensors."""


import itertools

import numpy as np
from onnx import numpy_helper
from writer import END, Known, case, draw


def elementwise() -> None:
    special = np.array([0, -0.0, 0.5, -1.5, 2.5, 30, -30, np.inf, -np.inf, np.nan], np.float32)
    for op in "Abs Neg Sqrt Reciprocal Exp Log Tanh Floor Ceil Round IsNaN IsInf LeakyRelu Elu Identity".split():
        case(op, special)
    for op in "Erf Sign Sigmoid Sin Cos Relu Softplus Gelu".split():
        case(op, draw(3, 4, low=-2, high=2))
    for op in "Abs Neg Sign Relu BitwiseNot".split():
        case(op, draw(7, dtype=np.int32), low=6)
    for op, dtype in itertools.product(
        "Add Sub Mul Div Equal Less Greater LessOrEqual GreaterOrEqual Min Max".split(),
        (np.float16, np.float64, np.int32, np.uint8),
    ):
        case(op, draw(2, 1, 4, dtype=dtype), draw(3, 1, dtype=dtype, low=1), low=7)
    for op in ("And", "Or", "Xor", "Equal"):
        case(op, draw(2, 1, 4, dtype=bool), draw(3, 1, dtype=bool), low=7)
    for op in ("Sum", "Mean", "Min", "Max"):
        case(op, draw(3, 2), draw(3, 2), draw(3, 2))
        case(op, draw(3, 2), draw(2), draw(3, 1), low=8)
    types = (np.float16, np.float32, np.float64, np.int32, np.int64)
    for base, exponent in itertools.product(types, repeat=2):
        case("Pow", draw(6, dtype=base, low=1), draw(2, 6, dtype=exponent, low=-2, high=3), low=12)
    for exponent in (2, 3, -1, 0.5):
        case("Pow", special, Known([[exponent]], np.float32), low=7)
    for dtype, fmod in ((np.int32, 0), (np.int32, 1), (np.float32, 1), (np.uint8, 0)):
        case("Mod", draw(9, dtype=dtype, low=-50, high=50), np.array([3, -3, 7] * 3).astype(dtype), fmod=fmod)
    for positive, negative in itertools.product((0, 1), repeat=2):
        case("IsInf", special, detect_positive=positive, detect_negative=negative)
    for bounds in ({}, {"min": -1.0}, {"max": 1.0}, {"min": -1.0, "max": 2.0}):
        case("Clip", special, low=6, high=6, **bounds)
    case("Clip", special, None, Known(1, np.float32), low=11)
    case("Clip", special, draw(), low=11)
    case("PRelu", draw(2, 3, 4), draw(3, 1), low=7)
    case("PRelu", draw(2, 4, dtype=np.int32), draw(4, dtype=np.int32), low=9)
    case("Where", draw(3, 1, dtype=bool), draw(4), draw(2, 1, 1))
    for source, to in itertools.product((bool, np.int8, np.uint64, np.float16, np.float64), (1, 2, 6, 9, 10)):
        case("Cast", draw(8, dtype=source, low=0, high=100), low=6, high=19, to=to)


def layers() -> None:
    x = draw(2, 3, 4)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        for attributes in ({}, {"axis": 0}, {"axis": -2}, {"axis": 2}):
            case(op, x, **attributes)
    case("LayerNormalization", x, draw(4), outputs=3)
    case("LayerNormalization", x, draw(3, 1), draw(4), axis=1, epsilon=0.1)
    case("LayerNormalization", draw(2, 4, dtype=np.float64), draw(4, dtype=np.float64))
    for data in (x, draw(5, 3), draw(2, 3, 2, 2)):
        case("BatchNormalization", data, draw(3), draw(3), draw(3), draw(3, low=0), low=7, epsilon=0.01)
    case("BatchNormalization", draw(5), draw(1), draw(1), draw(1), draw(1, low=0), low=9)
    case("BatchNormalization", x, *(draw(3, 4, low=0) for _ in range(4)), low=7, high=7, spatial=0)
    case("Dropout", x, low=7)
    case("Dropout", x, Known(0.5, np.float32), Known(False, bool), low=12, outputs=2)
    case("Dropout", x, Known(0, np.float32), Known(True, bool), low=12, outputs=2)
    for a, b in (((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2)), ((2, 0), (0, 3))):
        case("MatMul", draw(*a), draw(*b))
        case("MatMul", draw(*a, dtype=np.int32), draw(*b, dtype=np.int32), low=9)
    for bias in ((), (1,), (3, 1), (1, 5), (3, 5)):
        case("Gemm", draw(4, 3), draw(5, 4), draw(*bias), low=7, transA=1, transB=1, alpha=0.5, beta=-2.0)
    case("Gemm", *(draw(3, 3, dtype=np.int32) for _ in range(3)), low=9, alpha=0.5, beta=-2.0)


def reductions() -> None:
    for name in "Sum Prod Max Min Mean L1 L2 SumSquare LogSum LogSumExp".split():
        op, change = "Reduce" + name, 13 if name == "Sum" else 18
        x = draw(2, 3, 4, low=0.1 if name == "LogSum" else -4)
        case(op, x)
        case(op, draw(low=1), low=change)
        case(op, draw(2, 3, dtype=np.int32, low=1, high=9), keepdims=0)
        case(op, x, high=change - 1, axes=[-1, 0], keepdims=0)
        case(op, x, Known([2, -3]), low=change)
        case(op, x, np.array([1]), low=change, keepdims=0)
        case(op, x, Known([]), low=change)
        case(op, x, low=change, noop_with_empty_axes=1)
        if name != "Mean":
            case(op, draw(2, 0, 3), Known([1]), low=change)
    ties = draw(3, 6, 2, dtype=np.int32, low=0, high=3)
    for op in ("ArgMax", "ArgMin"):
        case(op, ties.astype(np.float32), axis=1)
        case(op, ties, low=12, axis=-2, keepdims=0, select_last_index=1)
    case("TopK", draw(3, 5), high=1, outputs=2, k=2, axis=0)
    case("TopK", draw(3, 5), Known([2]), low=10, outputs=2)
    case("TopK", draw(3, 5), Known([0]), low=10, outputs=2)
    case("TopK", ties, np.array([4]), low=11, outputs=2, axis=1, largest=0)


def indexing() -> None:
    x = draw(3, 4, 5)
    for axis, indices in itertools.product((0, -1), (Known(-1), Known([[2]]), Known([0, -3]), np.array(-2, np.int32))):
        case("Gather", x, indices, axis=axis)
    case("Gather", x, np.zeros((0, 2), np.int64), axis=1)
    case("GatherElements", x, draw(2, 7, 3, dtype=np.int32), axis=1)
    case("GatherElements", x, draw(3, 4, 2, dtype=np.int64), axis=-1)
    for shape in ((1,), (3,), (6, 2), (2, 2, 3)):
        case("GatherND", x, draw(*shape, dtype=np.int64, low=-3.9, high=3))
    for batch, shape in ((1, (3, 1)), (1, (3, 6, 2)), (2, (3, 4, 1)), (2, (3, 4, 2, 1))):
        case("GatherND", x, draw(*shape, dtype=np.int64), low=12, batch_dims=batch)
    for axis in (0, 1, -1, -3):
        case("OneHot", draw(2, 3, dtype=np.int64, low=-7, high=7), Known(4), draw(2), low=11, axis=axis)
        case("OneHot", draw(2, 3, low=0, high=7).round(), Known([4], np.float32), draw(2), axis=axis)
    bounds = (-END - 1, -7, -2, -1, 0, 1, 3, 7, END)
    for start, end, step in itertools.product(bounds, bounds, (1, 2, -1, -3)):
        if end != END or step > 0:  # ONNX Runtime reads that as "to the front", against the spec
            case("Slice", draw(5), Known([start]), Known([end]), None, Known([step]), low=13)
    case("Slice", x, high=1, starts=[1, -3], ends=[100, -1], axes=[2, 1])
    case("Slice", x, high=1, starts=[1], ends=[2])
    case("Slice", x, *(np.array(v, np.int32) for v in ([1, 3], [9, 0], [-3, 2], [1, -2])), low=10)
    case("Slice", draw(1), Known([1]), Known([-1]), low=10)
    case("Slice", draw(0), Known([-1]), Known([-END]), None, Known([-1]), low=10)
    case("Split", x, low=2, high=13, outputs=2, axis=1)
    case("Split", x, low=2, high=11, outputs=2, axis=-1, split=[1, 4])
    case("Split", x, Known([3, 0, 2]), low=13, outputs=3, axis=2)
    case("Split", x, low=18, outputs=3, axis=2, num_outputs=3)


def shapes() -> None:
    x = draw(2, 1, 3)
    case("Reshape", x, Known([0, -1]), low=5)
    case("Reshape", draw(1, 1), Known([]), low=5)
    case("Reshape", draw(0, 3), Known([3, 0]), low=14, allowzero=1)
    for axis in (0, 1, 3):
        case("Flatten", x, axis=axis)
    case("Squeeze", x)
    case("Squeeze", x, high=11, axes=[1])
    case("Squeeze", x, Known([-2]), low=13)
    case("Unsqueeze", x, high=11, axes=[4, 0])
    case("Unsqueeze", x, Known([-1, 1]), low=13)
    case("Transpose", x)
    case("Transpose", x, perm=[2, 0, 1])
    for shape in ([], [1], [4, 1], [2, 1, 5, 3], [0, 1]):
        case("Expand", x, Known(shape))
    case("Concat", x, draw(2, 0, 3), draw(2, 4, 3), low=4, axis=1)
    for repeats in ([2, 3, 1], [1, 1, 1], [0, 2, 2]):
        case("Tile", x, Known(repeats), low=6)
    case("Size", x)
    case("Shape", x)
    case("Shape", x, low=15, start=-9, end=-1)
    case("ConstantOfShape", Known([2, 3]))
    case("ConstantOfShape", Known([]), value=numpy_helper.from_array(np.array([True])))
    for value in ({"value_int": 3}, {"value_ints": [1, 2]}, {"value_float": 0.5}, {"value_floats": [0.5]}):
        case("Constant", low=12, **value)
    for dtype, values in itertools.product((np.int16, np.int64, np.float64), ((0, 7, 3), (5, -5, -4), (3, 1, 1))):
        case("Range", *(Known(v, dtype) for v in values))
    case("Range", *(np.array(v, np.float32) for v in (0.5, 2.1, 0.3)))
