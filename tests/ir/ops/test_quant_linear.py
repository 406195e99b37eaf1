"""quant_linear gives the bits of Paddle's kernel's formula, written here in NumPy."""

import math

import numpy as np
import pytest
import safetensors.numpy

F32 = np.float32
TYPES = {"float32": "f32", "int8": "i8"}
ROUNDINGS = {
    "even": np.rint,
    "away": lambda t: np.trunc(t.astype(np.float64) + np.copysign(0.5, t)),
    "outward": lambda t: np.where(t > 0, np.ceil(t), np.floor(t)),
}
# The cases of Paddle's own tests: the shape of x, N, the rounding and the shape of the bias.
PADDLE = [
    ((2, 1, 1, 1), 10, "even", None),
    ((16, 10, 4, 4), 16, "outward", None),
    ((2, 8, 1, 1), 10, "even", None),
    ((2, 6, 1, 1), 10, "outward", None),
    ((2, 14, 1, 1), 10, "outward", None),
    ((1, 64, 3, 3), 32, "outward", (32,)),
    ((3, 8, 2, 1), 10, "even", (1, 10)),
    ((1, 4, 128, 128), 4, "outward", (1, 4)),
    ((1, 4, 128, 128), 3, "even", (1, 3)),
]


def formula(x, weight, scale_in, scale_weights, bias=None, **attributes):
    low, high = attributes.get("min_bound", -127), attributes.get("max_bound", 127)
    rows = x.reshape(*x.shape[: attributes.get("num_flatten_dims", 1)], len(weight))
    steps = ROUNDINGS[attributes.get("rounding", "outward")](F32(high) * scale_in * rows)
    codes = np.fmin(np.fmax(steps, low), high).astype(np.int64)
    y = F32(codes @ weight.astype(np.int64)) / (F32(high * high) * scale_in * scale_weights)
    y = y if bias is None else y + bias
    return np.maximum(y, 0) if attributes.get("activation") == "relu" else y


def operands(x, weight, scale_in=1, scale_weights=1):
    weight = np.int8(weight)
    return {
        "x": F32(x),
        "weight": weight,
        "scale_in": np.array(scale_in, F32),
        "scale_weights": np.full(weight.shape[1], scale_weights, F32),
    }


def random_operands(shape, depth, channels):
    random = np.random.default_rng(depth)
    x, weight = random.normal(size=shape), random.integers(-128, 128, (depth, channels))
    return operands(x, weight, 1 / abs(x).max(initial=1), random.uniform(0.5, 2, channels))


def type_of(array, first=None):
    dims = [first or array.shape[0], *array.shape[1:]] if array.ndim else []
    return f"{TYPES[array.dtype.name]}[{', '.join(map(str, dims))}]"


def write_model(path, members, parameters, nodes):
    body = "\n".join(nodes)
    method = f"method @forward(%self, {', '.join(parameters)}) {{\n{body}\nreturn %y\n}}"
    path.write_text("\n".join(['weights "w.safetensors"', "module @m {", *members, method, "}"]))


@pytest.fixture(params=["-O0", "-O2", "--interpret", "--cpu=sm_80", "--cpu=sm_90a"])
def engine(request):
    if request.param.startswith("--cpu"):
        request.getfixturevalue("emulator")
    return request.param


@pytest.fixture(params=["constant-weights", "input-weights"])
def layer(request, qcc, tmp_path, engine):
    """Runs one layer, checks it against the formula, and returns its result."""

    def run(arrays, **attributes):
        inputs = {"x": arrays["x"]} if request.param == "constant-weights" else arrays
        stored = {name: array for name, array in arrays.items() if name not in inputs}
        safetensors.numpy.save_file(stored, tmp_path / "w.safetensors")
        written = ", ".join(f"{name} = {value}" for name, value in attributes.items())
        write_model(
            tmp_path / "model.qir",
            [f'attr @{k}: {type_of(v)} = weights("{k}")' for k, v in stored.items()],
            [f"%{k}: {type_of(v, 'batch' if k == 'x' else None)}" for k, v in inputs.items()],
            [f"%{name} = get_attr %self, @{name}" for name in stored]
            + [f"%y = quant_linear %{', %'.join(arrays)} {{{written}}}"],
        )
        y = qcc.run(tmp_path / "model.qir", inputs, engine)["output"]
        np.testing.assert_array_equal(y, formula(**arrays, **attributes), strict=True)
        return y

    return run


@pytest.mark.parametrize(("shape", "channels", "rounding", "bias"), PADDLE)
def test_paddle_cases(layer, shape, channels, rounding, bias):
    arrays = random_operands(shape, math.prod(shape[1:]), channels)
    if bias:
        arrays["bias"] = np.linspace(-1, 2, channels, dtype=F32).reshape(bias)
    layer(arrays, rounding=rounding, activation="relu" if bias else "none")


def test_flattening_all_but_the_last_axis(layer):
    arrays = random_operands((2, 2, 25), 25, 1)
    y = layer(arrays, num_flatten_dims=-1, rounding="even")
    assert y.shape == (2, 2, 1)
    np.testing.assert_array_equal(y, layer(arrays, num_flatten_dims=2, rounding="even"))


def test_flattening_in_the_middle_with_relu_and_no_bias(layer):
    y = layer(random_operands((2, 3, 4, 5), 20, 7), num_flatten_dims=2, activation="relu")
    assert y.shape == (2, 3, 7)
    assert y.min() == 0


def test_empty_batch(layer):
    assert layer(random_operands((0, 6), 6, 3)).shape == (0, 3)


@pytest.mark.parametrize(
    ("rounding", "codes"),
    [
        ("even", [0, 0, 0, 0, 2, -2, 2, 3, 64, -9, -9]),
        ("away", [0, 0, 0, 1, 2, -3, 2, 3, 64, -9, -9]),
        ("outward", [0, -1, 1, 1, 2, -3, 3, 3, 64, -9, -9]),
    ],
)
def test_roundings_and_bounds(layer, rounding, codes):
    """The scales cancel max_bound, so that the result is the codes themselves."""
    x = [[0, -1e-30, 0.49999997, 0.5, 1.5, -2.5, 2.25, 3, 1e30, -1e30, np.nan]]
    arrays = operands(x, np.eye(len(codes)), 1 / 64, 1 / 64)
    assert layer(arrays, rounding=rounding, min_bound=-9, max_bound=64).tolist() == [codes]


@pytest.mark.parametrize("depth", [65536, 65537, 140001])
def test_long_sums_do_not_wrap(layer, depth):
    arrays = operands(np.tile([[2], [-2]], depth), np.tile([127, -128], (depth, 1)))
    exact = np.outer([127, -128], [127, -128]) * depth / 127**2
    np.testing.assert_allclose(layer(arrays, min_bound=-128), exact, rtol=2**-22)


def test_a_depth_known_only_at_run_time_is_bounded(qcc, tmp_path, engine):
    model = tmp_path / "model.qir"
    safetensors.numpy.save_file({}, tmp_path / "w.safetensors")
    types = ["%x: f32[m, k]", "%weight: i8[k, n]", "%scale_in: f32[]", "%scale_weights: f32[n]"]
    write_model(model, [], types, ["%y = quant_linear %x, %weight, %scale_in, %scale_weights"])
    arrays = operands(np.ones((2, 65536)), np.tile([127, -128], (65536, 1)))
    np.testing.assert_array_equal(qcc.run(model, arrays, engine)["output"], formula(**arrays))
    np.savez(tmp_path / "long.npz", **random_operands((1, 65537), 65537, 2))
    error = qcc.command(model, f"--input={tmp_path / 'long.npz'}", engine, status=1).stderr
    assert "to be at most 65536, found 65537" in error
