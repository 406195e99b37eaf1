"""Convolutions and pools of one to three axes, with fixed and named sizes."""

import numpy as np
import pytest

from graphs import check, codes, floats, imported, one_node, parse, save

F = np.float32
SIZES = (7, 6, 9)

# Attributes for three axes; a window of fewer has the first of each.
WINDOWS = [
    {},
    {"strides": [2, 1, 3], "before": [1, 0, 1], "after": [0, 1, 1]},
    {"strides": [1, 2, 2], "dilations": [2, 1, 2], "before": [1, 1, 0], "after": [1, 0, 1]},
    {"strides": [2, 2, 1], "auto_pad": "SAME_UPPER"},
    {"strides": [2, 2, 2], "auto_pad": "SAME_LOWER"},
    {"strides": [3, 2, 2], "auto_pad": "VALID"},
]
KERNEL = [2, 3, 3]


def window_model(op, x, constants, window, **more):
    """A model whose spatial sizes are named."""
    axes = x.ndim - 2
    attributes = {k: v if isinstance(v, str) else v[:axes] for k, v in window.items()}
    if "before" in attributes:
        attributes["pads"] = attributes.pop("before") + attributes.pop("after")
    model = one_node(op, {"x": x}, constants, 19, **attributes, **more)
    for axis, size in enumerate(model.graph.input[0].type.tensor_type.shape.dim[2:]):
        size.dim_param = f"size{axis}"
    return model


@pytest.fixture(params=[1, 2, 3])
def axes(request):
    return request.param


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolution(qcc, op, axes, window):
    x = floats(2, 4, *SIZES[:axes])
    weight = floats(6, 2, *KERNEL[:axes]) if op == "Conv" else floats(4, 3, *KERNEL[:axes])
    check(qcc, window_model(op, x, {"w": weight, "b": floats(6)}, window, group=2), {"x": x})


@pytest.mark.parametrize("window", WINDOWS[1:4])
def test_conv_integer(qcc, axes, window):
    x = codes(np.uint8, 2, 4, *SIZES[:axes])
    constants = {"w": codes(np.uint8, 3, 4, *KERNEL[:axes]), "xz": np.uint8(9), "wz": np.uint8(99)}
    check(qcc, window_model("ConvInteger", x, constants, window), {"x": x})


@pytest.mark.parametrize("window", WINDOWS[1:5])
@pytest.mark.parametrize(
    ("op", "more"),
    [
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1, "ceil_mode": 1}),
        ("MaxPool", {"outputs": ["y", "indices"]}),
        ("MaxPool", {"outputs": ["y", "indices"], "storage_order": 1, "ceil_mode": 1}),
    ],
)
def test_pool(qcc, op, more, axes, window):
    x = np.round(floats(2, 3, *SIZES[:axes]))  # With ties, the first maximum counts.
    check(qcc, window_model(op, x, {}, window | {"kernel_shape": KERNEL}, **more), {"x": x})


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8])
def test_a_large_max_pool_whose_windows_overlap(qcc, dtype):
    x = np.abs(floats(2, 3, 9, 14) * 20).astype(dtype)
    window = {"kernel_shape": [5, 7], "pads": [1, 3, 2, 0], "dilations": [1, 2]}
    check(qcc, one_node("MaxPool", {"x": x}, **window), {"x": x})


def test_same_padding_keeps_sizes_simple(qcc):
    model = window_model("Conv", floats(1, 1, 5, 5), {"w": floats(1, 1, 3, 3)}, WINDOWS[3])
    assert "f32[1, 1, (size0 + 1) / 2, (size1 + 1) / 2]" in imported(qcc, model)


@pytest.mark.parametrize("count", [1, 2])
def test_qlinear_conv(qcc, count):
    x = codes(np.uint8, 2, 4, *SIZES[:count])
    constants = {
        "x_scale": F(0.02),
        "x_zero": np.uint8(120),
        "w": codes(np.int8, 3, 4, *KERNEL[:count], low=-63, high=63),
        "w_scale": F([0.01, 0.02, 0.005]),
        "w_zero": np.zeros(3, np.int8),
        "y_scale": F(0.1),
        "y_zero": np.uint8(130),
        "bias": np.int32([900, -5000, 0]),
    }
    check(qcc, window_model("QLinearConv", x, constants, WINDOWS[1]), {"x": x}, codes_apart=1)


def test_qlinear_average_pool(qcc):
    x = codes(np.uint8, 2, 3, 7, 6)
    constants = {"xs": F(0.02), "xz": np.uint8(120), "ys": F(0.03), "yz": np.uint8(100)}
    window = WINDOWS[1] | {"kernel_shape": KERNEL}
    model = window_model("com.microsoft.QLinearAveragePool", x, constants, window)
    check(qcc, model, {"x": x}, codes_apart=1)


def test_padding_is_the_zero_point(qcc):
    inputs = {"x": np.full((1, 1, 2, 2), 101, np.uint8)}
    constants = {"w": np.ones((1, 1, 3, 3), np.uint8), "x_zero": np.uint8(100)}
    model = one_node("ConvInteger", inputs, constants, pads=[1, 1, 1, 1])
    assert qcc.run(save(qcc, model), inputs)["y"].ravel().tolist() == [4, 4, 4, 4]


def test_window_past_the_edge(qcc):
    inputs = {"x": F([[[3, 6, 9, 1, 2, 3, 12]]])}
    attributes = {"kernel_shape": [3], "strides": [3], "ceil_mode": 1, "count_include_pad": 1}
    model = one_node("AveragePool", inputs, **attributes)
    assert qcc.run(save(qcc, model), inputs)["y"].ravel().tolist() == [6, 2, 12]


@pytest.mark.parametrize(("op", "expected"), [("MaxPool", [9, 3]), ("AveragePool", [6, 2])])
def test_valid_pools_have_no_partial_window(qcc, op, expected):
    """With ceil_mode, the specification gives ceil((7 - 3 + 1) / 3). ONNX Runtime has one more."""
    inputs = {"x": F([[[3, 6, 9, 1, 2, 3, 12]]])}
    model = one_node(op, inputs, kernel_shape=[3], strides=[3], ceil_mode=1, auto_pad="VALID")
    assert qcc.run(save(qcc, model), inputs)["y"].ravel().tolist() == expected


def test_zero_padding_before_a_max_pool(qcc):
    model = parse(
        """g (float[1, 1, 2, 2] x) => (y) {
            padded = Pad(x, pads)
            y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(padded)
        }""",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    )
    y = qcc.run(save(qcc, model), {"x": np.full((1, 1, 2, 2), -5, F)})["y"]
    assert y.ravel().tolist() == [0, 0, 0, 0]


def test_batch_norm_leaves_a_shared_weight_alone(qcc):
    model = parse(
        """g (float[1, 1, 1, 1] x) => (y, z) {
            h = Conv(x, w)
            y = BatchNormalization<epsilon = 0.0>(h, three, one, zero, one)
            z = Conv(x, w)
        }""",
        w=F([[[[2]]]]),
        three=F([3]),
        one=F([1]),
        zero=F([0]),
    )
    found = qcc.run(save(qcc, model), {"x": F([[[[1]]]])}, "--quantize=none")
    assert (found["y"].item(), found["z"].item()) == (7, 2)
