"""The functions of ir/formula/math_f64.h against the C library, and f64 layers against NumPy."""

import math

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
SPECIAL = [0, -0.0, 1, -1, 5e-324, 1e-310, 1e22, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
X = np.concatenate(
    [
        SPECIAL,
        RANDOM.uniform(-6, 6, 3000),
        RANDOM.uniform(-760, 760, 1000),
        RANDOM.uniform(-1, 1, 2000) * 2.0 ** RANDOM.integers(-1070, 1024, 2000),
    ]
)
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))


# Each with its bound in ulp, which includes the reference's own error.
FUNCTIONS = {
    "exp": (np.exp, 2),
    "log": (np.log, 2),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "tanh": (np.tanh, 6),
    "erf": (erf, 6),
    "sigmoid": (sigmoid, 6),
    "softplus": (lambda x: np.logaddexp(x, 0), 6),
    "elu": (lambda x: np.where(x < 0, np.expm1(x), x), 2),
}


def run(qcc, lines, *options, **inputs):
    params = "".join(f", %{name}: f64{list(array.shape)}" for name, array in inputs.items())
    model = qcc.folder / "wide.qir"
    body = lines.replace("; ", "\n")
    model.write_text(
        f"module @m {{\nmethod @forward(%self{params}) {{\n{body}\nreturn %y\n}}\n}}\n"
    )
    return qcc.run(model, inputs, *options)["output"]


def assert_within_ulp(found, expected, ulp):
    finite = np.isfinite(expected) & (expected != 0)
    np.testing.assert_allclose(found[~finite], expected[~finite], atol=5e-324)
    np.testing.assert_array_max_ulp(found[finite], expected[finite], ulp)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_functions(qcc, op):
    reference, ulp = FUNCTIONS[op]
    with np.errstate(all="ignore"):
        assert_within_ulp(run(qcc, f"%y = {op} %x", x=X), reference(X), ulp)


def test_gates(qcc):
    x = RANDOM.uniform(-12, 12, 3000)
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    cases = {
        "silu %x": x * sigmoid(x),
        "gelu %x": x * erfc(-x / math.sqrt(2)) / 2,
        "gelu %x {approximate = tanh}": x * sigmoid(2 * inner),
    }
    for text, expected in cases.items():
        np.testing.assert_allclose(run(qcc, f"%y = {text}", x=x), expected, 1e-15, 1e-15)


def test_powers(qcc):
    a = np.concatenate([np.repeat(SPECIAL, len(SPECIAL)), RANDOM.uniform(-3, 3, 4000)])
    b = np.concatenate([np.tile(SPECIAL, len(SPECIAL)), RANDOM.integers(-2000, 2000, 4000) / 4])
    with np.errstate(all="ignore"):
        assert_within_ulp(run(qcc, "%y = pow %a, %b", a=a, b=b), np.power(a, b), 2)
    exact = run(qcc, "%y = pow %a, %b", a=np.full(23, 10.0), b=np.arange(23.0))
    assert exact.tolist() == [10**n for n in range(23)]


def test_layers(qcc):
    x, w = RANDOM.normal(size=(2, 4, 5, 6)) + 1e6, RANDOM.normal(size=(3, 4, 2, 3))
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2]
    centred = x - x.mean(-1, keepdims=True)
    cases = {
        "%y = conv2d %x, %w {stride = [2, 1], pads = [1, 0, 0, 2]}": np.einsum(
            "nchwij,ocij->nohw", windows, w
        ),
        "%y = max_pool2d %x {kernel = [2, 3], stride = [2, 1], pads = [1, 0, 0, 2]}": windows.max(
            (4, 5)
        ),
        "%y = adaptive_avg_pool2d %x {size = [1, 1]}": x.mean((2, 3), keepdims=True),
        "%t = transpose %x; %y = matmul %x, %t": x @ x.swapaxes(2, 3),
        "%y = layer_norm %x {eps = 0.0}": centred / x.std(-1, keepdims=True),
        "%y = cumsum %x {axis = 1}": x.cumsum(1),
    }
    for text, expected in cases.items():
        found = run(qcc, text, x=x, w=w)
        np.testing.assert_allclose(found, expected, 1e-13, 1e-8, err_msg=text, strict=True)


@pytest.mark.parametrize("suffix", [".qir", ".qmod", ".onnx"])
def test_saved_constants_keep_every_digit(qcc, suffix):
    values = RANDOM.normal(size=100)
    lines = (
        f"%small = constant 0.1 : f64[]; %large = constant {values.tolist()} : f64[100]; "
        "%t = mul %x, %small; %y = add %t, %large"
    )
    saved = qcc.folder / f"saved{suffix}"
    run(qcc, lines, x=values)
    qcc.command(qcc.folder / "wide.qir", "-o", saved)
    assert qcc.run(saved, {"x": values})["output"].tolist() == (values * 0.1 + values).tolist()
