"""Cases for the ops of networks, signals and control flow."""

import itertools
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from writer import (
    MICROSOFT,
    ROUNDS,
    Known,
    case,
    draw,
    numbers,
    pick,
    rng,
)


def activations() -> None:
    x = draw(3, 5)
    for op in "Tan Atan Sinh Cosh Asinh Selu Celu HardSigmoid HardSwish Mish Softsign ThresholdedRelu Shrink".split():
        case(op, x)
    for op in ("Asin", "Acos", "Atanh", "Acosh"):
        case(op, draw(20, low=-2, high=2))
    for op in ("Selu", "Celu", "HardSigmoid", "ThresholdedRelu", "Swish"):
        case(op, x, alpha=0.3)
    case("Shrink", draw(9, dtype=np.int32), lambd=1.5, bias=1.5)


def normalisations() -> None:
    for x in (draw(2, 6, 5), draw(2, 6, 3, 2), draw(1, 6, 2, 2, 3)):
        case("InstanceNormalization", x, draw(6), draw(6), low=6, epsilon=0.1)
        case("GroupNormalization", x, draw(3), draw(3), high=18, num_groups=3)
        case("GroupNormalization", x, draw(6), draw(6), low=21, num_groups=2, epsilon=0.1)
        case("RMSNormalization", x, draw(*x.shape[1:]), axis=1)
        case("MeanVarianceNormalization", x, axes=[0, 2])
        for p, axis in ((1, 1), (2, 0), (2, -1)):
            case("LpNormalization", x * (x > -1), high=1 if p == 1 else 99, p=p, axis=axis)  # the reference omits abs


def sampling() -> None:
    case("DepthToSpace", draw(2, 18, 2, 3), blocksize=3)
    case("DepthToSpace", draw(2, 8, 2, 3), low=11, blocksize=2, mode="CRD")
    case("SpaceToDepth", draw(2, 3, 4, 6), blocksize=2)
    for mode, padding, aligned in itertools.product(("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1)):
        attributes = {"padding_mode": padding, "align_corners": aligned}
        x, grid = draw(2, 3, 4, 5, low=1), draw(2, 3, 6, 2, low=-2.5, high=2.5)
        case("GridSample", x, grid, high=16, mode=mode if mode == "nearest" else "bi" + mode, **attributes)
        if mode != "cubic":
            case("GridSample", draw(2, 2, 3, 2, 4), draw(2, 2, 3, 2, 3, low=-2, high=2), low=22, mode=mode, **attributes)
    operands = draw(2, 4, 5, 6, low=0), draw(6, 2, 2, 3, low=0), draw(2, 24, 3, 3), draw(6, low=0), draw(2, 12, 3, 3, low=0)
    case("DeformConv", *operands, group=2, offset_group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 1])
    for size, aligned in itertools.product(([2, 3, 4, 5], [2, 1, 3, 2, 4]), (0, 1)):
        case("AffineGrid", draw(2, len(size) - 2, len(size) - 1), Known(size), align_corners=aligned)
    for mode, ratio in (("avg", 0), ("avg", 0), ("avg", 1), ("avg", 3), ("max", 1), ("max", 2)):
        corners = draw(40, 2, low=-6, high=12)
        rois = np.concatenate([corners, corners + draw(40, 2, low=0, high=4) ** 2], 1)
        operands = draw(2, 3, 7, 9, low=1), rois, rng.integers(0, 2, 40)
        attributes = {"output_height": 2, "output_width": 3, "spatial_scale": pick(0.5, 1.0)}
        case("RoiAlign", *operands, low=16, mode=mode, sampling_ratio=ratio, **attributes)
        attributes["coordinate_transformation_mode"] = "output_half_pixel"
        case("RoiAlign", *operands, low=22, mode=mode, sampling_ratio=ratio, **attributes)


def padding(rank: int, size: list[int]) -> dict:
    if rng.uniform() < 0.4:
        return {"auto_pad": pick("VALID", "SAME_UPPER", "SAME_LOWER")}
    return {"pads": [int(rng.integers(k)) for k in size * 2]}


def windows() -> None:
    """Random attributes, less the ones at which ONNX Runtime departs from the specification."""
    for _ in range(ROUNDS):
        rank, groups = pick(1, 2, 2, 3), pick(1, 1, 2)
        size, dilations = numbers(rank, 1, 3), pick([1] * rank, numbers(rank, 1, 2))
        x = draw(2, 2 * groups, *numbers(rank, 5, 8), low=1)
        window = {"strides": numbers(rank, 1, 3), "dilations": dilations, **padding(rank, size)}
        same = window.get("auto_pad", "").startswith("SAME")
        if same:  # ONNX Runtime lets the pads go negative, and finds them without the dilations
            window |= {"strides": np.minimum(window["strides"], size).tolist(), "dilations": [1] * rank}
        kernel = draw(3 * groups, 2, *size, low=0)
        case("Conv", x, kernel, pick(None, draw(3 * groups, low=0)), low=22, group=groups, **window)
        extra = [int(rng.integers(s)) for s in window["strides"]]
        operands = x, draw(2 * groups, 3, *size, low=0), draw(3 * groups, low=0)
        case("ConvTranspose", *operands, low=22, group=groups, output_padding=extra, **window)
        shape = [(n - 1) * s + k - int(rng.integers(3)) for n, s, k in zip(x.shape[2:], window["strides"], size)]
        case("ConvTranspose", *operands, low=22, group=groups, output_shape=shape, **window | {"dilations": [1] * rank})

        window |= {"kernel_shape": size, "ceil_mode": pick(0, 1) if "pads" in window else 0}
        case("MaxPool", np.round(x) - 5, low=22, outputs=2, storage_order=pick(0, 1), **window)
        case("MaxPool", draw(*x.shape, dtype=np.int8), low=22, **window)
        case("AveragePool", x, low=22, by="both", count_include_pad=pick(0, 1), **window)
        case("LpPool", x - 2, low=22, p=pick(1, 2, 3), **window)

        del window["kernel_shape"], window["ceil_mode"]
        if pads := window.get("pads"):
            reach = (np.array(size) - 1) * window["dilations"] + 1
            counts = (np.add(x.shape[2:], pads[:rank]) + pads[rank:] - reach) // window["strides"] + 1
            columns = draw(2, 2 * np.prod(size), counts.prod(), low=0)
            case("Col2Im", columns, Known(x.shape[2:]), Known(size), by="reference", **window)
    x = draw(2, 5, 6, 7, low=1)
    for op in ("MaxPool", "AveragePool", "LpPool"):
        case(op, x, low=2, kernel_shape=[2, 3], pads=[1, 0, 0, 2])
    for op in ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"):
        case(op, x, low=2 if "Lp" in op else 1, high=21)
    case("GlobalLpPool", -x, low=2, high=2, p=3)
    case("LRN", x, size=3, alpha=0.5, beta=0.6, bias=2.0)
    case("MaxUnpool", x, rng.integers(0, 900, x.shape), kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 1])


def resizing() -> None:
    coordinates = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize"
    for _ in range(4 * ROUNDS):
        x, mode = draw(2, 2, *numbers(2, 4, 9), low=8, high=12), pick("nearest", "linear", "cubic")
        modes = {"mode": mode, "coordinate_transformation_mode": (where := pick(*coordinates.split()))}
        if mode == "nearest":
            modes["nearest_mode"] = pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
            if where == "half_pixel_symmetric":  # its ties fall as each judge's arithmetic rounds
                continue
        else:
            modes |= {"antialias": pick(0, 0, 1), "cubic_coeff_a": pick(-0.75, -0.5)}
            modes["exclude_outside"] = pick(0, 1) if mode == "cubic" else 0
        roi = None
        if where == "tf_crop_and_resize":
            roi = Known([*draw(2, low=-0.2, high=0.4), *draw(2, low=0.6, high=1.2)], np.float32)
            modes["extrapolation_value"] = 3.0
        if pick(0, 1):
            target = Known([pick(0.5, 0.6, 1, 1.5, 1.7, 2, 3) for _ in range(2)], np.float32), None
        else:
            target = None, Known(numbers(2, 2, 14))
            modes["keep_aspect_ratio_policy"] = pick("stretch", "stretch", "not_larger", "not_smaller")
        case("Resize", x, roi, *target, low=19, by="both", axes=[2, 3], **modes)
    for mode, scales in itertools.product(("nearest", "linear"), ([1, 1, 2, 3], [1, 1, 1.5, 2.2], [1, 1, 0.6, 2])):
        x, known = draw(1, 2, 5, 4, low=1), Known(scales, np.float32)
        case("Resize", x, known, high=10, mode=mode)
        case("Resize", x, Known([], np.float32), known, low=11, mode=mode)
        if min(scales) >= 1:
            case("Upsample", x, known, low=9, high=9, mode=mode)
            case("Upsample", x, low=7, high=7, mode=mode, scales=[float(s) for s in scales])
    for _ in range(ROUNDS):
        x, mode = draw(6, 5, 7), pick("constant", "reflect", "edge", "wrap")
        pads = numbers(6, 0 if mode == "wrap" else -1, 3)
        case("Pad", x, Known(pads), draw(), low=19, high=19, mode=mode)
        case("Pad", x, Known(numbers(4, 0, 15)), None, Known([2, -3]), low=19, high=19, by="reference", mode=mode)
    case("Pad", x, low=2, high=2, pads=[0, 1, -1, 2, 0, 3], value=1.5)
    case("CenterCropPad", x, Known([9, 2]), axes=[0, -1])


def quantised() -> None:
    def integers(*shape: int, dtype: Any) -> np.ndarray:
        limits = ml_dtypes.iinfo(dtype)
        return rng.integers(limits.min, int(limits.max) + 1, shape).astype(dtype)

    layouts = (((), {}), ((1,), {}), ((5,), {"axis": -2}), ((3, 3, 7), {"block_size": 2}), ((3, 5, 1), {"axis": 2, "block_size": 7}))
    for dtype, (shape, layout) in itertools.product((np.uint8, np.int8, np.int16, ml_dtypes.int4, ml_dtypes.uint4), layouts):
        scale, zero = draw(*shape, low=0.1, high=2), Known(integers(*shape, dtype=dtype), dtype)
        weights = Known(integers(3, 5, 7, dtype=dtype), dtype)
        case("DequantizeLinear", weights, scale, zero, low=21, high=21, **layout)
        case("DequantizeLinear", weights, scale.astype(np.float16), low=21, high=21, **layout)
        if np.dtype(dtype).kind in "iu":
            case("QuantizeLinear", draw(3, 5, 7, low=-200, high=200), scale, zero, low=21, high=21, **layout)
    case("QuantizeLinear", np.arange(-3, 9, dtype=np.float32), Known(2, np.float32), high=21)
    for x in (draw(4, 5), draw(9, low=1), draw(9, high=-1), np.zeros(3, np.float32)):
        case("DynamicQuantizeLinear", x, outputs=3)
    for left, right in itertools.product((np.uint8, np.int8), repeat=2):
        a, b = integers(2, 3, 9, dtype=left), integers(9, 4, dtype=right)
        a_zero, b_zero = integers(dtype=left), integers(4, dtype=right)
        for zeros in ((), (a_zero,), (None, b_zero), (a_zero, b_zero)):
            case("MatMulInteger", a, b, *zeros, by="reference")
        case("MatMulInteger", a[0, 0], b, a_zero, b_zero, by="reference")
        image, kernel = integers(2, 4, 5, 6, dtype=left), integers(4, 2, 3, 2, dtype=right)
        window = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1]}
        case("ConvInteger", image, kernel, a_zero, b_zero[:1].reshape(()), **window)
        if left == right:
            scales, result = draw(4, low=0.01, high=0.03), (np.array(0.7, np.float32), a_zero)
            case("QLinearMatMul", a, scales[:1].reshape(()), a_zero, b, scales, b_zero, *result, high=10)
            operands = image, scales[:1].reshape(()), a_zero, kernel, scales, b_zero[:1].repeat(4), *result
            case("QLinearConv", *operands, draw(4, dtype=np.int32, low=-999, high=999), **window)
    for bits, k, zeros in itertools.product((2, 4, 8), (32, 40), ("none", "packed", "float")):
        blocks = -(-k // 16)
        zero = {"none": None, "packed": integers(5, -(-blocks * bits // 8), dtype=np.uint8), "float": draw(5, blocks, low=0)}[zeros]
        weights = Known(integers(5, blocks, 2 * bits, dtype=np.uint8), np.uint8), Known(draw(5, blocks), np.float32)
        if zeros != "float" or bits == 4:
            case(MICROSOFT + "MatMulNBits", draw(2, 3, k), *weights, zero, None, draw(5), K=k, N=5, bits=bits, block_size=16)
    for (dtype, bits), zeros in itertools.product(((np.uint8, 4), (np.uint8, 8), (ml_dtypes.int4, 4), (ml_dtypes.uint4, 4)), (0, 1)):
        per_element = 8 // bits if dtype == np.uint8 else 1
        table = Known(integers(6, 64 // per_element, dtype=dtype), dtype)
        zero = Known(integers(6, 4 // per_element, dtype=dtype), dtype) if zeros else None
        case(MICROSOFT + "GatherBlockQuantized", table, rng.integers(-6, 6, (2, 3)), draw(6, 4), zero, bits=bits, block_size=16)


def attention() -> None:
    def heads(*shape: int) -> np.ndarray:
        return draw(*shape, low=0, high=1)

    for _ in range(ROUNDS // 2):
        past = pick((), (heads(2, 2, 4, 8), heads(2, 2, 4, 6)))
        keys = 7 if past else 3
        mask = pick(None, draw(3, keys), draw(2, 1, 3, keys), draw(2, 4, 3, keys, dtype=bool) | (np.arange(keys) == 0))
        # With is_causal both judges let a softcap unmask the future, and neither handles a mask of bools.
        options = {"is_causal": pick(0, 1) if mask is None or mask.dtype != bool else 0, **pick({}, {"scale": 0.7})}
        if not options["is_causal"] and (mask is None or mask.dtype != bool):
            options["softcap"] = pick(0.0, 0.5)
        case("Attention", heads(2, 4, 3, 8), heads(2, 2, 3, 8), heads(2, 2, 3, 6), mask, *past, outputs=3 if past else 1, **options)

        mask = pick(None, np.array([keys, 2], np.int32), *((draw(*s, low=-1) > 0).astype(np.int32) for s in ((2, keys), (2, 3, keys))))
        options = {"num_heads": 2, "unidirectional": pick(0, 1) if mask is None or mask.ndim == 1 else 0, **pick({}, {"scale": 0.7})}
        past, bias = past and (past[0], heads(2, 2, 4, 8)), pick(None, draw(1, 2, 3, keys))
        operands = heads(2, 3, 16), heads(2, 3, 16), heads(2, 3, 16), heads(48), mask, bias, *past
        case(MICROSOFT + "MultiHeadAttention", *operands, outputs=3 if past else 1, **options)
        operands = heads(2, 3, 5), heads(5, 48), heads(48), mask, np.stack(past) if past else None, None if past else bias
        case(MICROSOFT + "Attention", *operands, outputs=2 if past else 1, **options)

        # A prompt, a token that makes the cache grow, a token in a cache with room to spare, and a second prompt.
        length, room, total, ends = pick((3, 0, 3, [2, 2]), (1, 4, 5, [4, 2]), (1, 9, 5, [3, 4]), (3, 4, 7, [6]))
        batch, rotary = len(ends), pick(0, 1)
        fresh = pick([heads(batch, length, n) for n in (64, 32, 32)], [heads(batch, length, 128), None, None])
        cache = [heads(batch, 2, room, 16) for _ in range(2)]
        tables = [heads(12, 8) if rotary else None for _ in range(2)]
        extras = None, pick(None, draw(batch, 1, length, total)), pick(None, draw(4))
        options = {"do_rotary": rotary, "rotary_interleaved": pick(0, 1), "local_window_size": pick(-1, 2)}
        options |= {"softcap": pick(0.0, 0.5), "smooth_softmax": pick(0, 0, 1), "num_heads": 4, "kv_num_heads": 2}
        lengths = np.array(ends, np.int32), np.array(total, np.int32)
        case(MICROSOFT + "GroupQueryAttention", *fresh, *cache, *lengths, *tables, *extras, outputs=3, **options)
    bounds = np.array([3, 2, 1, 0], np.int32)
    case(MICROSOFT + "Attention", heads(2, 3, 5), heads(5, 22), heads(22), bounds, num_heads=2, qkv_hidden_sizes=[8, 8, 6])
    case(MICROSOFT + "MultiHeadAttention", heads(2, 3, 16), heads(2, 2, 5, 8), heads(2, 2, 5, 8), heads(48), num_heads=2)
    for interleaved, x, width in itertools.product((0, 1), (draw(2, 3, 16), draw(2, 2, 3, 8)), (0, 4)):
        tables, positions = (draw(9, width // 2 or 4), draw(9, width // 2 or 4)), rng.integers(0, 9, (2, 3))
        options = {"interleaved": interleaved, "rotary_embedding_dim": width, "num_heads": 2}
        case("RotaryEmbedding", x, *tables, positions, **options)
        case(MICROSOFT + "RotaryEmbedding", x, positions, *tables, **options | {"num_heads": 2 if width else 0})
        case(MICROSOFT + "RotaryEmbedding", x, np.array([5]), *tables, **options)
    x, row = draw(2, 3, 8, low=-2, high=2), draw(8, low=0, high=1)
    case("SimplifiedLayerNormalization", x, row)
    for skip in (draw(2, 3, 8), draw(3, 8)):
        case(MICROSOFT + "SkipLayerNormalization", x, skip, row, draw(8), draw(8), outputs=[0, 3])
        case(MICROSOFT + "SkipSimplifiedLayerNormalization", x, skip, row, draw(8), outputs=[0, 3], epsilon=0.1)
    tokens, mask = draw(2, 3, dtype=np.int32, low=0), np.array([[1, 1, 0], [1, 0, 0]], np.int32)
    case(MICROSOFT + "EmbedLayerNormalization", tokens, mask, draw(4, 8), draw(5, 8), draw(2, 8), row, row, mask, outputs=3)
    case(MICROSOFT + "EmbedLayerNormalization", tokens, None, draw(4, 8), draw(5, 8), None, row, row, None, tokens, outputs=2)
    for op, operands in (("Gelu", ()), ("QuickGelu", ()), ("FastGelu", ()), ("FastGelu", (row,)), ("BiasGelu", (row,))):
        case(MICROSOFT + op, x, *operands)


def algebra() -> None:
    for _ in range(2 * ROUNDS):
        lengths = dict(zip("abcdE", numbers(5, 2, 4), strict=True))
        terms = ["".join(pick(*lengths) for _ in range(pick(1, 2, 3))) for _ in range(pick(1, 2, 2, 3))]
        result, dots = "".join(rng.permutation(sorted(set("".join(terms))))[: pick(0, 1, 2, 3)]), pick("", "...")
        operands = [draw(*(pick([2, 3], [3], [2, 1]) if dots else []), *map(lengths.get, t), low=0) for t in terms]
        case("Einsum", *operands, by="reference", equation=",".join(dots + t for t in terms) + pick("", f" -> {result}{dots}"))
    for x in (draw(5, 5), draw(2, 3, 4, 4), draw(1, 1), np.ones((2, 3, 3), np.float32), np.eye(3, dtype=np.float32)[::-1]):
        case("Det", x)
    for reverse, exclusive in itertools.product((0, 1), repeat=2):
        for op in ("CumSum", "CumProd"):
            case(op, draw(3, 4, low=0), Known(-2), reverse=reverse, exclusive=exclusive)
    x = draw(4, 5, 3, low=1)
    case("Trilu", x, np.array(-1), upper=0)
    case("EyeLike", x[0], k=-1, dtype=7)
    for reduction in ("none", "add", "max", "min"):
        case("ScatterElements", x, rng.integers(-5, 5, (3, 9, 2)), draw(3, 9, 2, low=0), low=18, axis=1, reduction=reduction)
        case("ScatterND", x, rng.integers(-4, 4, (3, 4, 2)), draw(3, 4, 3, low=0), low=18, reduction=reduction)
    case("ScatterND", x, np.zeros((0, 1), np.int64), draw(0, 5, 3))
    case("TensorScatter", x, draw(4, 2, 3), np.array([0, 3, 4, 9]), mode="circular", by="reference")
    case("ReverseSequence", x, np.array([1, 4, 2, 3, 4]))
    case("ReverseSequence", x, np.array([1, 5, 2, 3]), batch_axis=0, time_axis=1)
    for op, reduction in itertools.product(("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"), ("none", "sum", "mean")):
        case(op, x, rng.integers(0, 5, (4, 3)), draw(5, low=0), by="reference", reduction=reduction, ignore_index=2)


def signals() -> None:
    for n, inverse, onesided in itertools.product((1, 2, 7, 64, 400, 67 * 2, 521, 4096 * 3), (0, 1), (0, 1)):
        x = draw(2, pick(n, n + 3, max(n - 3, 1)), 3, 1 if onesided and not inverse else 2, dtype=np.float64)
        case("DFT", x, Known(n), Known(1), low=20, by="reference", inverse=inverse, onesided=onesided)
    case("DFT", draw(2, 9, 1, dtype=np.float64), by="reference", high=17)
    case("STFT", draw(2, 90, 1, dtype=np.float64), Known(7), draw(20, dtype=np.float64))
    for op, periodic in itertools.product(("HannWindow", "HammingWindow", "BlackmanWindow"), (0, 1)):
        case(op, Known(9), by="reference", periodic=periodic)
    for bands, n, rate, high in ((80, 400, 16000, 8000), (13, 512, 22050, 7000)):
        case("MelWeightMatrix", Known(bands), Known(n), Known(rate), Known(20, np.float32), Known(high, np.float32))


def recurrent() -> None:
    functions = "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus".split()
    for _ in range(ROUNDS):
        op, gates, count = pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
        direction = pick("forward", "reverse", "bidirectional")
        d, time, batch, width, hidden = 1 + (direction == "bidirectional"), pick(1, 2, 5), pick(1, 3, 9), 4, pick(3, 17)

        def small(*shape: int) -> np.ndarray:
            return draw(*shape, low=-0.5, high=0.5)

        def maybe(x: Any) -> Any:
            return x if pick(0, 1) else None

        operands = [small(time, batch, width), Known(small(d, gates * hidden, width), np.float32)]
        operands += [Known(small(d, gates * hidden, hidden), np.float32), maybe(small(d, 2 * gates * hidden))]
        shortest = int(op == "RNN")  # ONNX Runtime's RNN does not set the last state of an empty sequence
        operands += [maybe(rng.integers(shortest, time + 1, batch).astype(np.int32)), maybe(small(d, batch, hidden))]
        attributes = {"direction": direction, "hidden_size": hidden, "clip": maybe(0.4)}
        if op == "LSTM":
            operands += [maybe(small(d, batch, hidden)), maybe(small(d, 3 * hidden))]
            attributes["input_forget"] = pick(0, 0, 1)
        if op == "GRU":
            attributes["linear_before_reset"] = pick(0, 1)
        if pick(0, 1):
            attributes["activations"] = [pick(*functions) for _ in range(d * count)]
            attributes["activation_alpha"], attributes["activation_beta"] = [0.3] * (d * count), [0.6] * (d * count)
        case(op, *operands, low=7, high=14, outputs=2 + (op == "LSTM"), **attributes)


def control() -> None:
    def body(text: str) -> Any:
        return onnx.parser.parse_graph(text)

    x, state = draw(4, 2, 3), draw(2, 3)
    for taken, other in itertools.product((True, False), ("Neg(k)", "Concat<axis=0>(k, k)")):
        k = "k = Constant<value=float[1,2] {1, -2}>()"
        then, otherwise = (body(f"b () => (float[?,?] r) {{{k} r = {text}}}") for text in ("Abs(k)", other))
        case("If", np.array([taken]), low=11, high=16, then_branch=then, else_branch=otherwise)
    counted = body("""b (int64 i, bool c, float[?,?] s) => (bool d, float[?,?] t, float[2,3] y) {
        d = Identity(c) f = Cast<to=1>(i) t = Add(s, f) y = Sin(t)}""")
    stopping = body("""b (int64 i, bool c, float[?,?] s) => (bool d, float[?,?] t, float[2,3] y) {
        k = Constant<value=float {40}>() a = Abs(s) t = Add(a, a) m = ReduceMax<keepdims=0>(t) d = Less(m, k) y = Neg(t)}""")
    growing = body("""b (int64 i, bool c, float[?,?] s) => (bool d, float[?,?] t, float y) {
        d = Identity(c) t = Concat<axis=0>(s, s) y = ReduceMax<keepdims=0>(t)}""")
    for loop, limit, cond in itertools.product((counted, stopping, growing), (0, 1, 3), (True, False)):
        case("Loop", np.array(limit), np.array(cond), state, low=11, high=16, outputs=2, body=loop)
        case("Loop", Known(limit), Known(cond, bool), state, low=16, high=16, outputs=2, body=loop)
    case("Loop", None, np.array(True), state, low=11, high=16, outputs=2, body=stopping)
    step = body("b (float[?,?] s, float[?,?] x) => (float[?,?] t, float[?,?] y) {t = Add(s, x) y = Mul(t, x)}")
    for axis, backwards, out_axis, out_backwards in itertools.product((0, -1), (0, 1), (0, 1, -1), (0, 1)):
        case(
            "Scan", state, np.moveaxis(x, 0, axis), low=11, high=16, outputs=2, body=step, num_scan_inputs=1,
            scan_input_axes=[axis], scan_input_directions=[backwards],
            scan_output_axes=[out_axis], scan_output_directions=[out_backwards],
        )
    case("Scan", None, draw(5, 2, 3), draw(5, 4, 2, 3), high=8, outputs=2, body=step, num_scan_inputs=1, directions=[1])


def selections() -> None:
    for _ in range(ROUNDS // 2):
        x = draw(*(pick(1, 2, 5) for _ in range(pick(1, 2, 3))), dtype=np.int64, low=0, high=3)
        axis = pick(None, 0, -1)
        case("NonZero", x)
        case("Compress", x, draw(x.size if axis is None else x.shape[axis], dtype=bool), low=11, axis=axis)
        case("Unique", x, outputs=4, axis=axis, sorted=pick(0, 1))
        batch, count, centred = pick(1, 2), pick(1, 6, 40), pick(0, 1)
        limits = np.array([pick(0, 2, 100)]), draw(1, low=0, high=0.6), pick(None, draw(1, low=0))
        boxes, scores = draw(batch, count, 4, low=0), draw(batch, pick(1, 3), count).round()
        case("NonMaxSuppression", boxes, scores, *limits, center_point_box=centred)
