"""Objects for each kind of ARM64 core, run under qemu, give exact sums and this machine's bits.

Each runs on an emulated core with no more features than it asks for, at 1, 2 and 3 threads.
To compare a model of your own, set QCC_ARM64_MODEL to its path and QCC_ARM64_INPUT to an .npz of
its inputs, in order.
"""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CC, QEMU = "aarch64-linux-gnu-gcc", "qemu-aarch64"
FLAGS = "-O2 -std=c11 -Wall -Wextra -Wpedantic -Werror -Wno-missing-field-initializers"
FLAGS += " -Wno-unused-parameter -D_GNU_SOURCE -fno-math-errno"
# qcc's name for a core, and qemu's.
CORES = {"cortex-a72": "cortex-a72", "neoverse-n1": "neoverse-n1", "neoverse-v1": "max,sve=off"}
RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.skipif(
    not (shutil.which(CC) and shutil.which(QEMU)), reason=f"needs {CC} and {QEMU}"
)


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    sources = sorted((ROOT / "runtime").rglob("*.c"))
    command = [CC, *FLAGS.split(), "-I", ROOT, "-r", *sources, "-o", folder / "runtime.o"]
    subprocess.run(command, check=True)
    return folder / "runtime.o"


class Arm:
    def __init__(self, qcc, runtime):
        self.qcc, self.runtime, self.host = qcc, runtime, qcc.folder / "host"

    def build(self, model, *options, target="aarch64-linux-gnu"):
        folder = self.qcc.folder
        self.qcc.command(model, f"--target={target}", "-o", folder / "model.o", *options)
        parts = [HERE / "Inputs" / "arm64_host.c", folder / "model.o", self.runtime]
        command = [CC, "-static", "-I", folder, *parts, "-lm", "-pthread", "-o", self.host]
        subprocess.run(command, check=True)

    def run(self, core, cases):
        arrays = [x for inputs in cases for x in inputs.values()]
        stream = b"".join(np.array(x.shape, np.int64).tobytes() + x.tobytes() for x in arrays)
        command = [QEMU, "-cpu", CORES[core], self.host]
        return subprocess.run(command, input=stream, capture_output=True, timeout=3000)

    def expect(self, core, cases, expected):
        done = self.run(core, cases)
        assert done.returncode == 0, done.stderr.decode()
        at = 0
        for inputs, outputs in zip(cases, expected, strict=True):
            wanted = b"".join(y.tobytes() for y in outputs)
            for threads in [1, 2, 3]:
                same = done.stdout[at : at + len(wanted)] == wanted
                assert same, f"{core}, {threads} threads, {[x.shape for x in inputs.values()]}"
                at += len(wanted)
        assert at == len(done.stdout) > 0

    def expect_on_each_core(self, model, cases, expected, *options):
        for core in CORES:
            self.build(model, f"--cpu={core}", *options)
            self.expect(core, cases, expected)

    def compare(self, model, cases, *options):
        expected = [list(self.qcc.run(model, inputs, *options).values()) for inputs in cases]
        self.expect_on_each_core(model, cases, expected, *options)


@pytest.fixture
def arm(qcc, runtime):
    return Arm(qcc, runtime)


# ---- Kernels, against NumPy's 64-bit integers ----


def codes(dtype, fill, *shape):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    choices = {"low": [low], "high": [high], "ends": [low, high], "any": range(low, high + 1)}
    return RANDOM.choice(choices[fill], shape).astype(dtype)


# Of the input, then of the weights.
FILLS = [("any", "any"), ("low", "low"), ("high", "low"), ("ends", "ends"), ("low", "ends")]


def save_method(folder, signature, node):
    path = folder / "kernel.qir"
    method = f"method @forward(%self, {signature}) {{\n%y = {node}\nreturn %y\n}}"
    path.write_text(f"module @kernel {{\n{method}\n}}\n")
    return path


def test_linear_is_exact_at_every_edge(arm, tmp_path):
    model = save_method(tmp_path, "%x: u8[m, k], %w: i8[n, k]", "linear_int8 %x, %w, 3")
    shapes = [
        (m, k, [1, 15, 16, 17, 33, 48, 65][(m + k) % 7])
        for m in [0, 1, 2, 3, 4, 5, 6, 7, 13, 131]
        for k in [0, 1, 3, 7, 31, 32, 33, 100, 2049]
    ]
    cases = []
    for turn, (m, k, n) in enumerate([*shapes, (1, 4200, 530), (40, 64, 700)]):
        x, w = FILLS[turn % len(FILLS)]
        cases.append({"x": codes(np.uint8, x, m, k), "w": codes(np.int8, w, n, k)})
    sums = [(c["x"].astype(np.int64) - 3) @ c["w"].T.astype(np.int64) for c in cases]
    arm.expect_on_each_core(model, cases, [[y.astype(np.int32)] for y in sums])


@pytest.mark.parametrize("zero_points", ["", ", %z"])
def test_4_bit_layers_give_this_machines_bits(arm, tmp_path, zero_points):
    signature = "%x: f32[m, 96], %w: u8[70, 2, 24], %s: f32[2, 70], %z: u8[2, 70]"
    model = save_method(tmp_path, signature, f"linear_int4 %x, %w, %s{zero_points}")
    cases = [
        {
            "x": codes(np.int8, fill, rows, 96).astype(np.float32),
            "w": codes(np.uint8, fill, 70, 2, 24),
            "s": np.float32(RANDOM.normal(size=(2, 70))),
            "z": codes(np.uint8, "any", 2, 70),
        }
        for rows, fill in [(1, "any"), (2, "high"), (7, "any"), (11, "any"), (13, "ends")]
    ]
    arm.compare(model, cases)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_codes_round_to_even_and_saturate(arm, tmp_path, dtype):
    model = save_method(tmp_path, "%x: f32[n]", f"quantize %x, 0.5, 3 {{dtype = {dtype}}}")
    x = np.float32([*np.arange(-150, 150, 0.25), -1e10, 1e10, 4e4])
    limits = np.iinfo(np.int8 if dtype == "i8" else np.uint8)
    y = np.clip(np.rint(2 * x) + 3, limits.min, limits.max).astype(limits.dtype)
    arm.build(model, "--cpu=cortex-a72")
    arm.expect("cortex-a72", [{"x": x}], [[y]])


def windows(x):
    """The 3 by 3 patches of an image whose zero point is 3, padded to keep its size."""
    padded = np.pad(x.astype(np.int64) - 3, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))


def test_pairs_of_codes_wrap(arm, tmp_path):
    node = "convolve_int16 %x, %w {kernel = [1, 3], size = [1, 9]}"
    model = save_method(tmp_path, "%x: i32[1, 1, 11, 4], %w: i32[20, 1, 3, 4]", node)
    x, w = (RANDOM.integers(-(2**15), 2**15, s, np.int16) for s in [(1, 1, 11, 8), (20, 1, 3, 8)])
    patches = np.lib.stride_tricks.sliding_window_view(x.astype(np.int64), 3, axis=2)
    sums = np.einsum("nhwck,okc->nhwo", patches, w[:, 0], order="C").astype(np.int32)
    arm.build(model)
    arm.expect("cortex-a72", [{"x": x.view(np.int32), "w": w.view(np.int32)}], [[sums]])


def test_depthwise_is_exact(arm, tmp_path):
    node = "conv2d_int8 %x, %w, 3 {groups = 51, pads = [1, 1, 1, 1]}"
    model = save_method(tmp_path, "%x: u8[n, 51, h, w], %w: i8[51, 1, 3, 3]", node)
    cases = [
        {"x": codes(np.uint8, x, 2, 51, *size), "w": codes(np.int8, w, 51, 1, 3, 3)}
        for x, w in FILLS
        for size in [(1, 1), (9, 14)]
    ]
    sums = [np.einsum("nchwij,cij->nchw", windows(c["x"]), c["w"][:, 0]) for c in cases]
    arm.build(model)
    arm.expect("cortex-a72", cases, [[y.astype(np.int32)] for y in sums])


@pytest.mark.parametrize("channels", [114, 115], ids=["winograd4", "winograd2"])
def test_winograd_is_exact(arm, tmp_path, channels):
    """Weights of -128 are the most that the larger transform takes at 114 channels."""
    w = np.concatenate([codes(np.int8, fill, 6, channels, 3, 3) for fill in ["low", "ends", "any"]])
    graph = f"""g (uint8[n, {channels}, h, v] x) => (int32[n, 18, h, v] y) {{
        y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, zero_point)
    }}"""
    model = save_onnx(tmp_path, graph, w=w, zero_point=np.array(3, np.uint8))
    cases = [
        {"x": codes(np.uint8, fill, 1, channels, 3 + 3 * i, 18 - i)}
        for i, fill in enumerate(["any", "ends", "low", "high", "any"])
    ]
    sums = [np.einsum("nchwij,ocij->nohw", windows(c["x"]), w, optimize=True) for c in cases]
    np.savez(tmp_path / "example.npz", **cases[-1])
    arm.build(model, f"--input={tmp_path / 'example.npz'}")
    # Transformed weights take several times the room of plain ones.
    assert (tmp_path / "model.o").stat().st_size > 6 * w.size
    arm.expect("cortex-a72", cases, [[y.astype(np.int32)] for y in sums])


# ---- Whole models, against the JIT ----


def floats(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def save_onnx(folder, graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def transformer(folder):
    graph = """g (float[batch, length, 72] x) => (float[batch, length, 72] y) {
        heads = Constant<value_ints = [0, 0, 3, 24]>()
        merged = Constant<value_ints = [0, 0, 72]>()
        n = LayerNormalization(x, gain, shift)
        qkv = MatMul(n, w_qkv)
        q0, k0, v0 = Split<axis = 2, num_outputs = 3>(qkv)
        q1 = Reshape(q0, heads)
        k1 = Reshape(k0, heads)
        v1 = Reshape(v0, heads)
        q = Transpose<perm = [0, 2, 1, 3]>(q1)
        k = Transpose<perm = [0, 2, 3, 1]>(k1)
        v = Transpose<perm = [0, 2, 1, 3]>(v1)
        scores = MatMul(q, k)
        shares = Softmax(scores)
        a0 = MatMul(shares, v)
        a1 = Transpose<perm = [0, 2, 1, 3]>(a0)
        a = Reshape(a1, merged)
        r = Add(x, a)
        up = MatMul(r, w_up)
        h = Gelu(up)
        down = MatMul(h, w_down)
        y = Add(r, down)
    }"""
    shapes = {"w_qkv": (72, 216), "w_up": (72, 150), "w_down": (150, 72), "shift": (72,)}
    weights = {name: floats(*shape, scale=0.1) for name, shape in shapes.items()}
    cases = [{"x": floats(*size, 72)} for size in [(1, 1), (1, 5), (3, 37)]]
    return save_onnx(folder, graph, gain=floats(72), **weights), cases


def cnn(folder):
    graph = """g (float[n, 3, h, w] x) => (float[n, 10] y) {
        a0 = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w_strided, bias)
        a = Relu(a0)
        b0 = Conv<pads = [1, 1, 1, 1]>(a, w_dense)
        b1 = Add(a, b0)
        b = MaxPool<kernel_shape = [2, 2], pads = [1, 1, 0, 0]>(b1)
        c0 = Conv<group = 24, pads = [1, 1, 1, 1]>(b, w_depthwise)
        c = HardSwish(c0)
        d = Conv(c, w_pointwise)
        e0 = GlobalAveragePool(d)
        e = Flatten(e0)
        y = MatMul(e, w_last)
    }"""
    shapes = {
        "w_strided": (24, 3, 3, 3),
        "bias": (24,),
        "w_dense": (24, 24, 3, 3),
        "w_depthwise": (24, 1, 3, 3),
        "w_pointwise": (43, 24, 1, 1),
        "w_last": (43, 10),
    }
    weights = {name: floats(*shape, scale=0.2) for name, shape in shapes.items()}
    cases = [{"x": floats(n, 3, h, w)} for n, h, w in [(1, 2, 3), (2, 37, 42)]]
    return save_onnx(folder, graph, **weights), cases


@pytest.mark.parametrize("quantize", ["dynamic", "static"])
@pytest.mark.parametrize("make", [transformer, cnn])
def test_models_give_this_machines_bits(arm, qcc, tmp_path, make, quantize):
    model, cases = make(tmp_path)
    data, saved = tmp_path / "data.npz", tmp_path / "model.qmod"
    np.savez(data, **cases[-1])
    options = [f"--calibrate={data}"] if quantize == "static" else []
    qcc.command(model, f"--quantize={quantize}", f"--input={data}", "-o", saved, *options)
    arm.compare(saved, cases)


def test_an_object_for_android(arm, qcc, tmp_path):
    """Its calls are those of Linux, so it links with this C library too."""
    model, cases = transformer(tmp_path)
    expected = [list(qcc.run(model, inputs).values()) for inputs in cases]
    arm.build(model, target="aarch64-linux-android24")
    arm.expect("cortex-a72", cases, expected)


def test_a_core_that_lacks_a_feature_is_refused(arm, examples):
    arm.build(examples / "digits.qir", "--cpu=neoverse-v1")
    for core, missing in [("cortex-a72", "dotprod i8mm"), ("neoverse-n1", "i8mm")]:
        done = arm.run(core, [])
        assert done.returncode == 1
        assert done.stderr.decode().endswith(f"lacks: {missing}\n")


@pytest.mark.skipif("QCC_ARM64_MODEL" not in os.environ, reason="QCC_ARM64_MODEL is not set")
def test_a_model_of_your_own(arm):
    with np.load(os.environ["QCC_ARM64_INPUT"]) as inputs:
        arm.compare(os.environ["QCC_ARM64_MODEL"], [dict(inputs)])
