"""Every op's results against NumPy, interpreted and compiled, with fixed and named sizes.

A case is a line of QIR on the inputs below, and the same in NumPy. The accuracy of the
transcendental functions is math_test.c's business, and resizing is test_resize.py's.
"""

import itertools
import math
import re
from types import SimpleNamespace

import numpy as np
import pytest

DTYPES = {
    "f32": "float32",
    "i8": "int8",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}
NAMES = {np.dtype(numpy): name for name, numpy in DTYPES.items()}
NUMBERS = list(DTYPES)[:-1]
MODES = {
    "interpreted": (False, "--interpret"),
    "interpreted-named": (True, "--interpret"),
    "compiled": (False, "-O2"),
    "compiled-named": (True, "-O2"),
}
SYMBOLS = {0: "zero", 3: "three", 5: "five", 19: "nineteen"}
MOST, LEAST = 2**63 - 1, -(2**63)


class Near:
    """An expected f32 result that is computed in f64, and so rounds differently."""

    def __init__(self, value):
        self.value = np.asarray(value, np.float32)


@pytest.fixture(params=MODES)
def check(request, qcc, tmp_path):
    named, option = MODES[request.param]

    def type_of(array):
        dims = [SYMBOLS.get(size, size) if named else size for size in array.shape]
        return f"{NAMES[array.dtype]}[{', '.join(map(str, dims))}]"

    def run(cases, **inputs):
        """The last line of a case makes its results, and those before it may define values."""
        lines, wanted = [], {}
        for i, (text, results) in enumerate(cases.items()):
            *setup, last = text.split("; ")
            results = results if isinstance(results, tuple) else (results,)
            names = [f"y{i}_{j}" for j in range(len(results))]
            lines += [*setup, f"%{', %'.join(names)} = {last}"]
            wanted |= {name: (text, result) for name, result in zip(names, results, strict=True)}
        body = "\n".join(lines)
        if not named:
            for size, symbol in SYMBOLS.items():
                body = re.sub(rf"\b{symbol}\b", str(size), body)
        params = "".join(f", %{name}: {type_of(array)}" for name, array in inputs.items())
        model = tmp_path / "ops.qir"
        model.write_text(
            f"qir 1\nmodule @ops {{\nmethod @forward(%self{params}) {{\n"
            f"{body}\nreturn %{', %'.join(wanted)}\n}}\n}}\n"
        )
        found = qcc.run(model, inputs, "--quantize=none", option).values()
        for y, (text, result) in zip(found, wanted.values(), strict=True):
            if isinstance(result, Near):
                np.testing.assert_allclose(y, result.value, 2e-6, 2e-6, err_msg=text, strict=True)
            else:
                np.testing.assert_array_equal(y, np.asarray(result), err_msg=text, strict=True)

    with np.errstate(all="ignore"):
        yield run


def moderate(dtype, *shape, seed=0):
    """Small values with many ties, whose sums are exact in any order."""
    values = np.random.default_rng(seed).integers(-9, 10, shape)
    return (values > 0 if dtype == "bool" else values / 4 if dtype == "f32" else values).astype(
        DTYPES[dtype]
    )


def extremes(dtype):
    if dtype == "f32":
        sizes = [0, 1e-45, 0.5, 1, 1.5, 2.5, 3, 7.25, 300, 2**31, 1e19, 3.4e38, np.inf]
        return np.array([*sizes, *(-size for size in sizes), -0.0, np.nan], np.float32)
    limits = np.iinfo(DTYPES[dtype])
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 40, limits.max - 1, limits.max]
    return np.array(values).astype(DTYPES[dtype])


def exactly(function, a, b):
    """Applies a function of Python's integers, and wraps its results."""
    wide = [function(int(x), int(y)) % 2**64 for x, y in np.broadcast(a, b)]
    return np.array(wide, np.uint64).astype(a.dtype).reshape(np.broadcast(a, b).shape)


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


@pytest.mark.parametrize("dtype", NUMBERS)
def test_arithmetic(check, dtype):
    b = extremes(dtype)
    a, d = b[:, None], b if dtype == "f32" else b[b != 0]
    cases = {
        "add %a, %b": a + b,
        "sub %a, %b": a - b,
        "mul %a, %b": a * b,
        "div %a, %d": a / d if dtype == "f32" else exactly(truncated_quotient, a, d),
        "remainder %a, %d": np.remainder(a, d),
        "fmod %a, %d": np.fmod(a, d),
        "minimum %a, %b": np.minimum(a, b),
        "maximum %a, %b": np.maximum(a, b),
        "neg %b": -b,
        "abs %b": np.abs(b),
        "sign %b": np.sign(b),
        "relu %b": np.maximum(b, 0),
        "prelu %a, %b": np.where(a < 0, a * b, a),
        "clamp %b, 1, 7": np.clip(b, 1, 7),
        "clamp %b, 7, 1": np.clip(b, 7, 1),
        "eq %a, %b": a == b,
        "ne %a, %b": a != b,
        "lt %a, %b": a < b,
        "le %a, %b": a <= b,
        "gt %a, %b": a > b,
        "ge %a, %b": a >= b,
        "%less = lt %a, %b; where %less, %a, %b": np.where(a < b, a, b),
    }
    if dtype != "f32":
        cases["pow %d, %a"] = exactly(integer_power, d, a)
        cases["%e = relu %b; pow 0, %e"] = (b <= 0).astype(b.dtype)
    check(cases, a=a, b=b, d=d)


def test_float_functions(check):
    x = extremes("f32")
    t = np.linspace(-8, 8, 65, dtype=np.float32)
    w = t.astype(np.float64)
    erf = np.vectorize(math.erf)
    cases = {
        "floor %x": np.floor(x),
        "ceil %x": np.ceil(x),
        "round %x": np.rint(x),
        "sqrt %x": np.sqrt(x),
        "rsqrt %x": 1 / np.sqrt(x),
        "reciprocal %x": 1 / x,
        "isnan %x": np.isnan(x),
        "isinf %x": np.isinf(x),
        "leaky_relu %x": np.where(x < 0, x * np.float32(0.01), x),
        "leaky_relu %x {slope = 3}": np.where(x < 0, x * 3, x),
        "hardtanh %x": np.clip(x, -1, 1),
        "hardtanh %x {min = 0, max = 5}": np.clip(x, 0, 5),
        "hardsigmoid %x": Near(np.clip(x / 6 + 0.5, 0, 1)),
        "hardsigmoid %t {alpha = 0.25, beta = 0.75}": np.clip(t / 4 + 0.75, 0, 1),
        "hardswish %x": Near(np.where(x < -3, 0, x * np.clip(x / 6 + 0.5, 0, 1))),
        "exp %t": Near(np.exp(w)),
        "log %t": Near(np.log(w)),
        "pow %t, 3": t**3,
        "sin %t": Near(np.sin(w)),
        "cos %t": Near(np.cos(w)),
        "erf %t": Near(erf(w)),
        "erfc %t": Near(np.vectorize(math.erfc)(w)),
        "tanh %t": Near(np.tanh(w)),
        "sigmoid %t": Near(1 / (1 + np.exp(-w))),
        "silu %t": Near(w / (1 + np.exp(-w))),
        "gelu %t": Near(w * (1 + erf(w / 2**0.5)) / 2),
        "gelu %t {approximate = tanh}": Near(
            w * (1 + np.tanh((2 / np.pi) ** 0.5 * (w + 0.044715 * w**3))) / 2
        ),
        "softplus %t": Near(np.logaddexp(w, 0)),
        "elu %t {alpha = 2}": Near(np.where(w < 0, 2 * np.expm1(w), w)),
    }
    check(cases, x=x, t=t)


def test_logic(check):
    b = np.array([False, True])
    a = b[:, None]
    cases = {
        "logical_and %a, %b": a & b,
        "logical_or %a, %b": a | b,
        "logical_xor %a, %b": a ^ b,
        "logical_not %b": ~b,
        "eq %a, %b": a == b,
        "ne %a, %b": a != b,
    }
    check(cases, a=a, b=b)


def converted(x, dtype):
    if x.dtype != np.float32 or dtype in ("f32", "bool"):
        return x.astype(DTYPES[dtype])
    limits = np.iinfo(DTYPES[dtype])
    values = [0 if math.isnan(v) else int(max(limits.min, min(v, limits.max))) for v in x.tolist()]
    return np.array(values, DTYPES[dtype])


def test_casts(check):
    inputs = {f"x_{dtype}": extremes(dtype) for dtype in NUMBERS} | {
        "x_bool": np.array([True, False])
    }
    cases = {
        f"cast %{name} {{dtype = {dtype}}}": converted(x, dtype)
        for (name, x), dtype in itertools.product(inputs.items(), DTYPES)
    }
    check(cases, **inputs)


@pytest.mark.parametrize("dtype", ["f32", "u8", "i64"])
def test_shapes(check, dtype):
    x, column = moderate(dtype, 3, 5, 19), moderate(dtype, 5, 1, seed=1)
    cases = {
        "copy %x": x,
        "detach %x": x,
        "expect_shape %x {shape = [3, 5, 19]}": x,
        "reshape %x {shape = [five, -1]}": x.reshape(5, -1),
        "flatten %x {first = 1}": x.reshape(3, -1),
        "unsqueeze %x {axis = -2}": x[:, :, None],
        "squeeze %column {axis = 1}": column[:, 0],
        "permute %x {axes = [2, 0, 1]}": x.transpose(2, 0, 1),
        "transpose %x": x.swapaxes(-1, -2),
        "%t = transpose %x; flatten %t": x.swapaxes(-1, -2).ravel(),
        "narrow %x {axis = 2, start = 17, size = 4, step = -3}": x[..., 17:7:-3],
        "expand %column {shape = [three, five, 2]}": np.broadcast_to(column, (3, 5, 2)),
        "cat %x, %x, %x {axis = 1}": np.concatenate([x, x, x], 1),
        "cat %column, %column {axis = -1}": np.hstack([column, column]),
        "arange {size = nineteen - 2}": np.arange(17),
        "sizes {values = [three * five, 7]}": np.array([15, 7]),
        "%last = slice %x {axis = 1, start = -1, end = five}; mul %x, %last": x * x[:, -1:],
        "%first = slice %x {axis = 2, start = 0, end = 1}; sub %first, %x": x[..., :1] - x,
    }
    check(cases, x=x, column=column)


@pytest.mark.parametrize("step", [1, 2, MOST, -1, -3, LEAST])
def test_slices(check, step):
    x = np.arange(15, dtype=np.int32).reshape(3, 5)
    bounds = {str(bound): bound for bound in (LEAST, -6, -2, -1, 0, 1, 5, MOST)}
    bounds |= {"three": 3, "-three": -3, "three - five": -2}
    cases = {}
    for (start, first), (end, last) in itertools.product(bounds.items(), repeat=2):
        # Going down, ONNX clamps the start to the first element, where Python would take none.
        text = f"slice %x {{axis = 1, start = {start}, end = {end}, step = {step}}}"
        cases[text] = x[:, max(first, -5) : last : step]
        cases[text.replace("%x", "%empty")] = x[:, :0]
    check(cases, x=x, empty=x[:, :0])


@pytest.mark.parametrize("dtype", ["f32", "i8", "bool"])
def test_pads(check, dtype):
    x, value = moderate(dtype, 3, 1, 19), moderate(dtype, seed=4)
    amounts = [
        ([1, 0, 0], [2, 0, 0]),
        ([7, 2, 1], [0, 1, 40]),
        ([-1, 0, 3], [4, 0, -16]),
        ([0, 0, -2], [-3, 0, -1]),
    ]
    cases = {"pad %x {before = [0, 0, three], after = [0, 0, -20]}": np.zeros((3, 1, 2), x.dtype)}
    for (before, after), mode in itertools.product(
        amounts, ["constant", "reflect", "edge", "wrap"]
    ):
        crops = [slice(max(-b, 0), min(a, 0) or None) for b, a in zip(before, after, strict=True)]
        widths = np.maximum([before, after], 0).T
        options = {"constant_values": value} if mode == "constant" else {}
        text = f"pad %x, %value {{before = {before}, after = {after}, mode = {mode}}}"
        cases[text] = np.pad(x[tuple(crops)], widths, mode, **options)
    none = "%none = slice %x {axis = 1, start = 0, end = 0}"
    text = f"{none}; pad %none, %value {{before = [0, 1, 0], after = [0, 1, 1]}}"
    cases[text] = np.full((3, 2, 20), value)
    check(cases, x=x, value=value)


@pytest.mark.parametrize(("dtype", "index"), [("f32", "i64"), ("u8", "i32")])
def test_gathers(check, dtype, index):
    x = moderate(dtype, 3, 5, 19)
    i = moderate(index, 3, 4, 2, seed=1) % 6 - 3
    p, q = i[..., 0], i[..., 1]
    batch = np.arange(3)[:, None]
    cases = {
        "index_select %x, %i": x[i],
        "index_select %x, %i {axis = -1}": x[..., i],
        "index_select %x, -2 {axis = 1}": x[:, -2],
        "gather %x, %i": np.take_along_axis(x[:, :4, :2], i, 0),
        "gather %x, %i {axis = 2}": np.take_along_axis(x[:, :4], i, 2),
        "gather_nd %x, %i": x[p, q],
        "gather_nd %x, %i {batch_axes = 1}": x[batch, p, q],
    }
    check(cases, x=x, i=i)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_scatters(check, dtype):
    x, updates = moderate(dtype, 3, 5, 19), moderate(dtype, 2, 9, 19, seed=1)
    i = moderate("i64", 2, 9, 2, seed=2) % 6 - 3
    if dtype == "f32":
        x[:, :, 0] = updates[0, :, 1] = np.nan
    reductions = {
        "none": lambda _, new: new,
        "add": np.add,
        "mul": np.multiply,
        "min": np.minimum,
        "max": np.maximum,
    }
    cases = {}
    for name, reduce in reductions.items():
        y = cases[f"scatter_nd %x, %i, %updates {{reduction = {name}}}"] = x.copy()
        for (row, column), update in zip(i.reshape(-1, 2), updates.reshape(-1, 19), strict=True):
            y[row, column] = reduce(y[row, column], update)
    check(cases, x=x, i=i, updates=updates)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_running_sums(check, dtype):
    x = moderate(dtype, 3, 5, 19)
    cases = {}
    for axis in range(3):
        up, down = x.cumsum(axis, x.dtype), np.flip(np.flip(x, axis).cumsum(axis, x.dtype), axis)
        cases[f"cumsum %x {{axis = {axis}}}"] = up
        cases[f"cumsum %x {{axis = {axis}, exclusive = true}}"] = up - x
        cases[f"cumsum %x {{axis = {axis}, reverse = true}}"] = down
        cases[f"cumsum %x {{axis = {axis}, exclusive = true, reverse = true}}"] = down - x
    check(cases, x=x)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_orders(check, dtype):
    x = np.random.default_rng(0).choice(extremes(dtype), (3, 5, 19))
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    cases = {}
    for (axis, k), largest in itertools.product(
        [(0, 3), (1, 0), (1, 2), (2, 1), (2, 7), (2, 19)], [True, False]
    ):
        order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
        count = "nineteen" if k == 19 else k
        text = f"topk %x {{k = {count}, axis = {axis}, largest = {str(largest).lower()}}}"
        cases[text] = np.take_along_axis(x, order, axis), order
    for op, axis in itertools.product(["argmax", "argmin"], [0, 2]):
        search = getattr(np, op)
        cases[f"{op} %x {{axis = {axis}, keepdim = true}}"] = search(x, axis, keepdims=True)
        cases[f"{op} %x {{axis = {axis}, last = true}}"] = (
            x.shape[axis] - 1 - search(np.flip(x, axis), axis)
        )
    check(cases, x=x)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_reductions(check, dtype):
    x = moderate(dtype, 3, 5, 19)
    cases = {
        "reduce_rows %x {kind = max}": x.max(-1, keepdims=True),
        "prod %x {axes = [1]}": x.prod(1, x.dtype),
    }
    for axes in ([], [-1], [0], [0, 2]):
        along = tuple(axes) or None
        cases[f"sum %x {{axes = {axes}}}"] = x.sum(along, x.dtype)
        cases[f"amin %x {{axes = {axes}, keepdim = true}}"] = x.min(along, keepdims=True)
        cases[f"amax %x {{axes = {axes}}}"] = x.max(along)
        means = x.mean(along, np.float64)
        cases[f"mean %x {{axes = {axes}}}"] = (
            Near(means) if dtype == "f32" else means.astype(x.dtype)
        )
    check(cases, x=x)


def test_normalizations(check):
    x, weight, bias = (
        moderate("f32", 3, 5, 19),
        moderate("f32", 19, seed=1),
        moderate("f32", 19, seed=2),
    )
    masked = np.array([1001, 1002, -np.inf], np.float32)
    w = x.astype(np.float64)
    centered = w - w.mean(-1, keepdims=True)
    cases = {
        "layer_norm %x, %weight, %bias": Near(
            centered / np.sqrt(w.var(-1, keepdims=True) + 1e-5) * weight + bias
        ),
        "rms_norm %x, %weight {eps = 0.5}": Near(
            w / np.sqrt((w * w).mean(-1, keepdims=True) + 0.5) * weight
        ),
        "softmax %masked": Near([1 / (1 + np.e), np.e / (1 + np.e), 0]),
        "log_softmax %masked": Near(np.array([0, 1, -np.inf]) - np.log(1 + np.e)),
    }
    for axis in range(3):
        logs = w - np.logaddexp.reduce(w, axis, keepdims=True)
        cases[f"softmax %x {{axis = {axis}}}"] = Near(np.exp(logs))
        cases[f"log_softmax %x {{axis = {axis}}}"] = Near(logs)
    check(cases, x=x, weight=weight, bias=bias, masked=masked)


def test_contractions(check):
    rng = np.random.default_rng(0)
    v = SimpleNamespace(
        x=moderate("f32", 3, 5, 20), w=moderate("f32", 7, 20, seed=1), bias=moderate("f32", 7)
    )
    v.right = moderate("f32", 2, 1, 20, 19, seed=2)
    v.codes, v.weights = (
        rng.integers(0, 256, (5, 20), np.uint8),
        rng.integers(-128, 128, (7, 20), np.int8),
    )
    v.zeros = rng.integers(0, 256, (5, 1), np.int32)
    cases = {
        "linear %x, %w": v.x @ v.w.T,
        "linear %x, %w, %bias": v.x @ v.w.T + v.bias,
        "matmul %x, %right": v.x @ v.right,
        "linear_int8 %codes, %weights, %zeros": (v.codes - v.zeros) @ v.weights.T,
    }
    check(cases, **vars(v))


def quantized(x, scale, zero_point, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(x / scale) + zero_point, limits.min, limits.max).astype(dtype)


def dynamic(x, axis):
    """Codes, scale and zero point, by the rule of ONNX's DynamicQuantizeLinear."""
    low = np.minimum(x.min(axis, keepdims=axis is not None), 0)
    scale = (np.maximum(x.max(axis, keepdims=axis is not None), 0) - low) / np.float32(255)
    zero_point = np.rint(-low / scale).astype(np.int32)
    return quantized(x, scale, zero_point, np.uint8), scale, zero_point


def test_quantizing_images(check):
    x = np.random.default_rng(0).normal(size=(2, 5, 3, 4)).astype(np.float32)
    peak = abs(x).max((1, 2, 3), keepdims=True) * np.float32(255 / 127) / np.float32(255)
    top = x.max((1, 2, 3), keepdims=True) / np.float32(255)
    cases = {
        "quantize_image %x": dynamic(x, 1),
        "quantize_image %x {scope = image}": (
            quantized(x, peak, 128, np.uint8),
            peak,
            np.int32(128),
        ),
        "quantize_image %x {scope = positive_image}": (
            quantized(x, top, 0, np.uint8),
            top,
            np.int32(0),
        ),
    }
    check(cases, x=x)


def test_quantization(check):
    rng = np.random.default_rng(0)
    v = SimpleNamespace(
        x=moderate("f32", 4, 19) * 9, noise=rng.normal(size=(5, 20)).astype(np.float32)
    )
    v.scales, v.zeros = (
        np.array([0.125, 0.5, 2, 4], np.float32),
        np.array([-100, 0, 1, 9], np.int32),
    )
    v.codes, v.bias = rng.integers(-128, 128, (4, 20), np.int8), moderate("f32", 4)
    scales, zeros = v.scales[:, None], v.zeros[:, None]
    weight = (v.codes - zeros).astype(np.float32) * scales
    codes, scale, zero_point = dynamic(v.noise, -1)
    pack = "linear_prepack %codes, %scales, %zeros, %bias"
    cases = {
        "quantize %x, 0.5, 3 {dtype = i8}": quantized(v.x, 0.5, 3, np.int8),
        "quantize_per_tensor %x, 0.125, 101 {dtype = u8}": quantized(v.x, 0.125, 101, np.uint8),
        "quantize_per_channel %x, %scales, %zeros {dtype = i8, axis = 0}": quantized(
            v.x, scales, zeros, np.int8
        ),
        "quantize_dynamic %noise": (codes, scale, zero_point),
        "quantize_dynamic %noise {scheme = onnx}": dynamic(v.noise, None),
        "dequantize %codes, %scales, %zeros {axis = 0}": weight,
        "dequantize_product %zeros, 0.5, %scales, %bias": v.zeros.astype(np.float32) / 2 * v.scales
        + v.bias,
        "check_qparams %scales, %zeros {dtype = i8}": v.scales,
        "choose_qparams -1, 62.75 {rule = affine, dtype = u8}": (np.float32(0.25), np.int32(4)),
        "choose_qparams -255, 3 {rule = symmetric, dtype = i8}": (np.float32(2), np.int32(0)),
        f"%p = {pack}; linear_unpack %p": (v.codes, v.scales, v.zeros, v.bias),
        f"%q = {pack}; linear_dynamic %noise, %q": Near(
            (codes - zero_point) @ weight.T * scale + v.bias
        ),
    }
    check(cases, **vars(v))
