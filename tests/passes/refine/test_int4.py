"""4-bit weights: the ops against NumPy, and the preset `int4` against float."""

import itertools
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

LEVELS = np.array([-32, -25, -19, -15, -11, -8, -5, -2, 1, 4, 7, 10, 14, 18, 24, 31])


def sqnr(found, exact):
    return 10 * np.log10(np.sum(exact**2) / np.sum((found - exact) ** 2))


@pytest.mark.parametrize("has_zero_points", [False, True])
def test_the_ops_follow_their_definitions(qcc, has_zero_points):
    """Each block's greatest input is 127, so no input is rounded and the result is exact."""
    random = np.random.default_rng(0)
    x = random.integers(-127, 128, (11, 3, 32))
    x[:, :, 5] = -127
    codes, zero_points = random.integers(0, 16, (70, 3, 32)), random.integers(0, 16, (70, 3))
    scales = random.choice([-2, -0.5, 0, 1], (70, 3))
    integers = codes - zero_points[..., None] if has_zero_points else LEVELS[codes]
    weight = (integers * scales[..., None]).reshape(70, 96)
    path = qcc.folder / "ops.qir"
    path.write_text(f"""module @m {{
      method @forward(%self, %x: f32[m, 96], %w: u8[70, 3, 16], %s: f32[70, 3], %z: u8[70, 3]) {{
        %weight = dequantize_int4 %w, %s {", %z" * has_zero_points}
        %st = transpose %s
        %zt = transpose %z
        %y = linear_int4 %x, %w, %st {", %zt" * has_zero_points}
        return %weight, %y
      }}
    }}""")
    inputs = {
        "x": np.float32(x.reshape(11, 96)),
        "w": np.uint8(codes[..., ::2] + 16 * codes[..., 1::2]),
        "s": np.float32(scales),
        "z": np.uint8(zero_points),
    }
    found = list(qcc.run(path, inputs).values())
    np.testing.assert_array_equal(found[0], weight)
    np.testing.assert_array_equal(found[1], inputs["x"] @ weight.T)


class Network:
    """Three layers, on inputs whose channels are correlated, as a trained model's are."""

    def __init__(self, folder, widths=(128, 192, 80, 70)):
        self.random = np.random.default_rng(0)
        self.mixing = self.random.normal(size=(widths[0],) * 2) * 0.9 ** np.c_[: widths[0]]
        self.weights = [
            np.float32(self.random.normal(size=shape) / np.sqrt(shape[0]))
            for shape in itertools.pairwise(widths)
        ]
        nodes = [
            helper.make_node("MatMul", ["x", "w0"], ["a"], "first"),
            helper.make_node("Relu", ["a"], ["b"]),
            helper.make_node("Gemm", ["b", "w1", "bias"], ["c"], "second"),
            helper.make_node("MatMul", ["c", "w2"], ["y"], "third"),
        ]
        self.bias = np.float32(self.random.normal(size=widths[2]) / 8)
        arrays = {f"w{i}": w for i, w in enumerate(self.weights)} | {"bias": self.bias}
        ports = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", width])]
            for name, width in [("x", widths[0]), ("y", widths[-1])]
        ]
        constants = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
        graph = helper.make_graph(nodes, "network", *ports, constants)
        self.path, self.data = folder / "network.onnx", folder / "data.npy"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), self.path)
        np.save(self.data, self.sample(600))
        self.x = self.sample(40)

    def sample(self, rows):
        return np.float32(self.random.normal(size=(rows, len(self.mixing))) @ self.mixing)

    def exact(self):
        first, second, third = self.weights
        return (np.maximum(self.x @ first, 0) @ second + self.bias) @ third


@pytest.fixture
def network(tmp_path):
    return Network(tmp_path)


def run(qcc, path, x, *options):
    return qcc.run(path, {"x": x}, *options)["y"]


def test_calibration_data_make_up_for_rounding(qcc, network):
    """Two layers of 20.2 dB each, which is the most that 16 levels can give, make 17.2."""
    nearest = run(qcc, network.path, network.x, "--qconfig=int4")
    fed_back = run(qcc, network.path, network.x, "--qconfig=int4", f"--calibrate={network.data}")
    assert 16.5 < sqnr(nearest, network.exact()) < sqnr(fed_back, network.exact()) - 5


def test_layers_stay_dynamic_and_one_with_an_odd_depth_is_int8(qcc, network):
    options = ["--qconfig=int4", f"--calibrate={network.data}", f"--input={network.data}"]
    summary = json.loads(qcc.command(network.path, *options, "--json").stdout)
    assert [layer["op"] for layer in summary["layers"]] == ["linear_int4"] * 2 + ["linear_dynamic"]


def test_the_file_is_small_and_does_not_depend_on_how_it_was_made(qcc, network):
    files = []
    for way in ["--threads=1", "--threads=3", "--interpret"]:
        options = ["--qconfig=int4", f"--calibrate={network.data}", way]
        qcc.command(network.path, *options, "-o", qcc.folder / "saved.qmod")
        files.append((qcc.folder / "saved.qmod").read_bytes())
    assert files[0] == files[1] == files[2]
    assert len(files[0]) < network.path.stat().st_size / 3


def test_a_row_does_not_depend_on_its_batch(qcc, network):
    together = run(qcc, network.path, network.x, "--qconfig=int4")
    alone = run(qcc, network.path, network.x[7:8], "--qconfig=int4")
    np.testing.assert_array_equal(alone, together[7:8])


def test_data_that_say_nothing_give_the_nearest_codes(qcc, network):
    data = np.load(network.data)
    data[3, 5] = np.inf
    np.save(network.data, data)
    nearest = run(qcc, network.path, network.x, "--qconfig=int4")
    found = run(qcc, network.path, network.x, "--qconfig=int4", f"--calibrate={network.data}")
    np.testing.assert_array_equal(found, nearest)


def test_an_export_keeps_the_codes_and_the_results(qcc):
    """Only small weights are written as floats."""
    network = Network(qcc.folder, (320, 448, 320, 5))
    target = qcc.folder / "exported.onnx"
    qcc.command(network.path, "--qconfig=int4", "--qconfig=third=float", "-o", target)
    expected = run(qcc, network.path, network.x, "--qconfig=int4", "--qconfig=third=float")
    found = onnxruntime.InferenceSession(target).run(None, {"x": network.x})[0]
    assert sqnr(found, expected) > 60
    assert target.stat().st_size < network.path.stat().st_size / 5


def test_the_report_covers_4_bit_layers(qcc, network):
    report = qcc.folder / "report.json"
    found = run(qcc, network.path, network.x, "--qconfig=int4", f"--report={report}")
    [output] = json.loads(report.read_text())["outputs"]
    assert output["sqnr_db"] == pytest.approx(sqnr(found, network.exact()), abs=0.1)
