"""ONNX Runtime with qcc as its provider, against ONNX Runtime alone."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import qcc
from graphs import assert_same, floats, parse, reference

try:
    onnxruntime.register_execution_provider_library("qcc", qcc.ort.library_path())
except qcc.UnsupportedError as lack:
    pytest.skip(str(lack), allow_module_level=True)

REGION = "region"
PASSES_IMPLICIT_INPUTS = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 27)
W = floats(16, 16) / 4
X = floats(5, 16)


class Session:
    def __init__(self, model, folder, threads=1, optimized=False, settings=None, **options):
        settings = settings or onnxruntime.SessionOptions()
        if not optimized:
            settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        settings.intra_op_num_threads = threads
        settings.enable_profiling, settings.profile_file_prefix = True, str(folder / "profile")
        devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == qcc.ort.PROVIDER]
        settings.add_provider_for_devices(devices, options)
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        self._session = onnxruntime.InferenceSession(source, settings, enable_fallback=False)

    def run(self, **inputs):
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(None, inputs), strict=True))

    def run_bound(self, x, y):
        binding = self._session.io_binding()
        binding.bind_input("x", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        self._session.run_with_iobinding(binding)

    def kernels(self):
        """What ONNX Runtime's profile says that it has run, in order."""
        events = json.loads(Path(self._session.end_profiling()).read_text())
        nodes = [event["args"] for event in events if event["cat"] == "Node"]
        return [REGION if n["provider"] == qcc.ort.PROVIDER else n["op_name"] for n in nodes]


def check(model, folder, inputs, **options):
    """Expects ONNX Runtime's own results, and returns the kernels of the run."""
    session = Session(model, folder, **options)
    assert_same(session.run(**inputs), reference(model, inputs), atol=1e-4, rtol=1e-4)
    return session.kernels()


def around(middle, declared="", **constants):
    """A model whose nodes from `a` to `b` lie between two layers."""
    return parse(
        f"""m (float[n, 16] x) => (float[n, 16] y) <{declared}> {{
              [first] a = MatMul(x, w)
              {middle}
              [second] y = MatMul(b, w) }}""",
        opset=20,
        w=W,
        **constants,
    )


PLAIN = around("[middle] b = Relu(a)")


def test_a_model_that_qcc_has_is_one_region_at_every_size(tmp_path):
    session = Session(PLAIN, tmp_path)
    for rows in 5, 1, 0, 33:
        x = floats(rows, 16)
        assert_same(session.run(x=x), reference(PLAIN, {"x": x}))
    assert session.kernels() == [REGION] * 4


@pytest.mark.parametrize("optimized", [False, True])
def test_the_host_runs_an_operator_that_qcc_lacks(tmp_path, optimized):
    model = around(
        """square = Reshape(a, shape)
           shifted = Add(square, eye)
           inverse = com.microsoft.Inverse(shifted)
           b = Flatten(inverse)""",
        shape=[-1, 4, 4],
        eye=8 * np.eye(4, dtype=np.float32),
    )
    with pytest.raises(qcc.UnsupportedError, match="Inverse"):
        qcc.compile(model)
    assert check(model, tmp_path, {"x": X}, optimized=optimized) == [REGION, "Inverse", REGION]


def test_a_path_around_the_hosts_node_crosses_between_regions(tmp_path):
    model = around("s = Softmax(a)  b = Add(s, a)")
    assert check(model, tmp_path, {"x": X}, block="op:Softmax") == [REGION, "Softmax", REGION]


@pytest.mark.parametrize(
    ("block", "kernels"),
    [
        ("node:middle", [REGION, "Relu", REGION]),
        ("1", [REGION, "Relu", REGION]),
        ("node:first;op:Relu", ["MatMul", "Relu", REGION]),
        ("op:MatMul", ["MatMul", "Relu", "MatMul"]),
    ],
)
def test_block_list(tmp_path, block, kernels):
    assert check(PLAIN, tmp_path, {"x": X}, block=block) == kernels


def test_shape_arithmetic_stays_with_its_reader(tmp_path):
    model = around(
        """shape = Shape(x)
           flat = Reshape(a, minus_one)
           s = Sin(flat)
           b = Reshape(s, shape)""",
        minus_one=[-1],
    )
    assert check(model, tmp_path, {"x": X}, block="op:Sin") == [REGION, "Sin", REGION]


def test_strings_stay_with_the_host(tmp_path):
    model = around("text = Cast<to = 8>(a)  b = Cast<to = 1>(text)")
    assert check(model, tmp_path, {"x": X}) == [REGION, "Cast", "Cast", REGION]


@pytest.mark.parametrize("block", [{}, {"block": "op:Neg"}])
def test_float16_never_crosses_a_border(tmp_path, block):
    model = around("h = Cast<to = 10>(a)  g = Neg(h)  b = Cast<to = 1>(g)")
    session = Session(model, tmp_path, **block)
    assert_same(session.run(x=X), {"y": -(X @ W) @ W}, atol=1e-2)
    assert session.kernels().count(REGION) == 1 + len(block)


def test_sequences_never_cross_a_border(tmp_path):
    model = around(
        "s = SequenceConstruct(a, x)  t = SequenceErase(s)  b = SequenceAt(t, zero)", zero=0
    )
    assert check(model, tmp_path, {"x": X}) == [REGION]


def test_a_classifiers_labels_and_maps_are_the_hosts(tmp_path):
    model = parse(
        """m (float[n, 16] x) => (string[n] label, seq(map(string, float)) chances) {
             a = MatMul(x, w)
             label, p = ai.onnx.ml.LinearClassifier<classlabels_strings = ["no", "yes"],
                 coefficients = [1.0, 2.0, 3.0, -4.0], intercepts = [0.0, 0.5]>(a)
             chances = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(p) }""",
        w=W[:, :2],
    )
    session = Session(model, tmp_path)
    found, expected = session.run(x=X), reference(model, {"x": X})
    assert list(found["label"]) == list(expected["label"])
    assert found["chances"] == [pytest.approx(row, abs=1e-4) for row in expected["chances"]]
    assert session.kernels() == [REGION, "LinearClassifier", "ZipMap"]


def test_random_numbers_are_fresh_unless_there_is_a_seed(tmp_path):
    model = around("r = RandomNormalLike(a)  b = Add(a, r)")
    fresh, seeded = Session(model, tmp_path), Session(model, tmp_path, seed="3")
    assert not np.array_equal(fresh.run(x=X)["y"], fresh.run(x=X)["y"])
    np.testing.assert_array_equal(
        seeded.run(x=X)["y"], qcc.compile(model, quantize="none", seed=3)(X)
    )


@pytest.mark.parametrize("flag", [False, True])
def test_a_branch_is_taken_whole(tmp_path, flag):
    model = parse(
        """m (float[n, 16] x, bool flag) => (float[n, 16] y) {
             a = Relu(x)
             y = If(flag) <then_branch = t () => (float[n, 16] p) { p = MatMul(a, w) },
                           else_branch = e () => (float[n, 16] q) {
                               two = Constant<value = float[1] {2}>()  q = Mul(x, two) }> }""",
        w=W,
    )
    assert check(model, tmp_path, {"x": X, "flag": np.array(flag)}) == [REGION]


def test_an_input_for_the_other_branch_may_be_a_stub(tmp_path):
    model = parse(
        """m (float[n, k, 16] x, float[n, k, 16] cache, bool flag) => (float[n, k, 16] y) {
             y = If(flag) <then_branch = t () => (float[n, k, 16] p) { p = Add(cache, x) },
                           else_branch = e () => (float[n, k, 16] q) { q = MatMul(x, w) }> }""",
        w=W,
    )
    inputs = {"x": floats(2, 3, 16), "cache": floats(2, 0, 16), "flag": np.array(False)}
    assert (check(model, tmp_path, inputs) == [REGION]) == PASSES_IMPLICIT_INPUTS


def test_sizes_that_depend_on_values(tmp_path):
    model = parse(
        """m (float[n, 16] x) => (int64[2, k] y) {
             a = MatMul(x, w)  b = Relu(a)  y = NonZero(b) }""",
        w=W,
    )
    assert check(model, tmp_path, {"x": X}) == [REGION]


def test_axes_of_one_name_may_differ(tmp_path):
    model = parse("m (float[any, any, 16] x) => (float[?, ?, 16] y) { y = MatMul(x, w) }", w=W)
    assert check(model, tmp_path, {"x": floats(2, 3, 16)}) == [REGION]


def test_an_initializer_may_be_overridden(tmp_path):
    model = parse(
        "m (float[n, 16] x, float[16, 16] w) => (float[n, 16] y) { y = MatMul(x, w) }", w=W
    )
    session = Session(model, tmp_path)
    assert_same(session.run(x=X), {"y": X @ W})
    assert_same(session.run(x=X, w=2 * W), {"y": X @ (2 * W)})
    assert session.kernels() == [REGION] * 2


@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize(("name", "factor", "kernel"), [("w", 2, "MatMul"), ("other", 1, REGION)])
def test_a_session_may_replace_a_weight(tmp_path, capfd, optimized, name, factor, kernel):
    model = parse("m (float[n, 16] x) => (float[n, 16] y) { y = MatMul(x, w) }", w=W)
    settings = onnxruntime.SessionOptions()
    replacement = onnxruntime.OrtValue.ortvalue_from_numpy(2 * W)
    settings.add_initializer(name, replacement)
    session = Session(model, tmp_path, optimized=optimized, settings=settings)
    assert_same(session.run(x=X), {"y": X @ (factor * W)})
    assert session.kernels() == [kernel]
    assert ("cannot see the 'w'" in capfd.readouterr().err) == (name == "w")


def test_a_session_may_supply_an_external_weight(tmp_path):
    model = parse("m (float[n, 16] x) => (float[n, 16] y) { y = MatMul(x, w) }", w=W)
    path, settings = tmp_path / "model.onnx", onnxruntime.SessionOptions()
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    replacement = onnxruntime.OrtValue.ortvalue_from_numpy(2 * W)
    settings.add_external_initializers(["w"], [replacement])
    session = Session(path, tmp_path, settings=settings)
    assert_same(session.run(x=X), {"y": X @ (2 * W)})
    assert session.kernels() == [REGION]


def test_local_functions(tmp_path):
    model = parse(
        """m (float[n, 16] x) => (float[n, 16] y) { a = local.Layer(x, w)  y = MatMul(a, w) }
           <domain: "local", opset_import: ["": 18]>
           Layer (x, w) => (y) { p = MatMul(x, w)  y = Tanh(p) }""",
        w=W,
    )
    assert check(model, tmp_path, {"x": X}) == [REGION]


def test_external_weights(tmp_path):
    model, path = around("b = Relu(a)"), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    session = Session(path, tmp_path)
    assert_same(session.run(x=X), {"y": np.maximum(X @ W, 0) @ W})
    assert session.kernels() == [REGION]


@pytest.mark.parametrize("threads", [1, 3])
def test_quantized_results_are_qccs_own_bits(tmp_path, threads):
    x = floats(3000, 16)
    expected = qcc.compile(PLAIN, qconfig="*=default")(x)
    assert not np.allclose(expected, reference(PLAIN, {"x": x})["y"], atol=1e-4)
    session = Session(PLAIN, tmp_path, threads, quantize="auto", qconfig="*=default")
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: session.run(x=x), range(16)):
            np.testing.assert_array_equal(found["y"], expected)


def test_options_reach_the_regions_that_they_concern(tmp_path):
    np.savez(tmp_path / "samples.npz", x=floats(64, 16))
    options = {"quantize": "static", "calibrate": str(tmp_path / "samples.npz"), "dim": "n=5"}
    session = Session(PLAIN, tmp_path, block="op:Relu", qconfig="second=default", **options)
    expected = qcc.compile(PLAIN, qconfig={"second": "default"})(X)
    np.testing.assert_allclose(session.run(x=X)["y"], expected, atol=1e-5)
    assert session.kernels() == [REGION, "Relu", REGION]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speed": "11"}, "there is no option 'speed'"),
        ({"quantize": "int3"}, "found 'int3'"),
        ({"outputs": "a"}, "no option 'outputs'"),
        ({"min_sqnr": "30"}, "'min-sqnr' needs the option 'quantize'"),
        ({"block": "op:Conv"}, "no node that runs matches it"),
        ({"dim": "batch=1"}, "no dimension 'batch'"),
        ({"quantize": "auto", "qconfig": "third=float"}, "names 'third'"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(Exception, match=message):
        Session(PLAIN, tmp_path, **options)


def test_bad_data_is_an_error_and_the_session_goes_on(tmp_path):
    model = parse("m (int64[n] i) => (float[n, 16] y) { a = Gather(w, i)  y = MatMul(a, w) }", w=W)
    session = Session(model, tmp_path)
    with pytest.raises(Exception, match=r"qcc: .*16"):
        session.run(i=np.array([16]))
    assert_same(session.run(i=np.array([3])), {"y": W[[3]] @ W})


def test_an_output_may_be_bound_over_an_input(tmp_path):
    state = X.copy()
    Session(PLAIN, tmp_path).run_bound(state, state)
    assert_same({"y": state}, reference(PLAIN, {"x": X}))


def test_from_c(tmp_path):
    """The manual's example, linked with the library of the Python package."""
    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*"))
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    build, program = Path(qcc.ort.library_path()).resolve().parents[1], tmp_path / "program"
    compiled = next((build / "tests/examples").rglob("in_onnx_runtime.c.o"))
    subprocess.run(["cc", compiled, library, f"-Wl,-rpath,{tmp_path}", "-o", program], check=True)
    onnx.save(PLAIN, tmp_path / "model.onnx")
    command = [program, qcc.ort.library_path(), tmp_path / "model.onnx", "2"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    expected = qcc.compile(PLAIN)(np.ones((2, 16), np.float32))
    np.testing.assert_allclose(float(printed.split()[-1]), expected[0, 0], rtol=1e-4)
