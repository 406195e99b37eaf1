"""The structure of a file: graphs, functions, tensors' encodings and external data."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from graphs import assert_same, check, floats, imported, parse, refusal, save

X = {"x": floats(2, 3)}
LAYER = """g (float[n, 3] x) => (y) {
    h = MatMul(x, w)
    y = Add(h, b)
}"""
WEIGHTS = {"w": floats(3, 40), "b": floats(40)}


def test_nodes_in_any_order(qcc):
    model = parse(LAYER, **WEIGHTS)
    model.graph.node.reverse()
    check(qcc, model, X)


def test_unneeded_nodes_are_skipped(qcc):
    model = parse("g (float[2, 3] x) => (y) { unused = MaxRoiPool(x) \n y = Neg(x) }")
    assert_same(qcc.run(save(qcc, model), X), {"y": -X["x"]})


def test_outputs_that_are_inputs_constants_or_equal(qcc):
    model = parse("g (float[2, 3] x) => (x, b, y, z) { y = Neg(x) \n z = Identity(y) }", **WEIGHTS)
    expected = {"x": X["x"], "b": WEIGHTS["b"], "y": -X["x"], "z": -X["x"]}
    assert_same(qcc.run(save(qcc, model), X), expected)


def test_long_chain_in_reverse(qcc):
    count = 100_000
    model = parse(f"g (float[2, 3] v0) => (v{count}) {{}}")
    model.graph.node.extend(
        helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))
    )
    assert imported(qcc, model).count("= neg ") == count


@pytest.mark.parametrize("name", ["self", "0", 'a "b"\\c: %d/\n', "größe 大"])
def test_any_name_survives_qir(qcc, name):
    model = parse(LAYER, **WEIGHTS)
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = f"{name} + 1"
    model.graph.output[0].name = model.graph.node[1].output[0] = model.graph.node[1].name = (
        f"{name}!"
    )
    source, target, result = qcc.folder / "x.npy", qcc.folder / "model.qir", qcc.folder / "y.npz"
    np.save(source, X["x"])
    qcc.command(save(qcc, model), "--quantize=none", "-o", target)
    qcc.command(target, "--quantize=none", f"--input={name}={source}", f"--output={result}")
    assert_same(dict(np.load(result)), {f"{name}!": X["x"] @ WEIGHTS["w"] + WEIGHTS["b"]})


@pytest.mark.parametrize("mode", ["none", "dynamic"])
def test_qir_loads_back_to_the_same_results(qcc, mode):
    path, target = save(qcc, parse(LAYER, **WEIGHTS)), qcc.folder / "model.qir"
    qcc.command(path, f"--quantize={mode}", "-o", target)
    expected = qcc.run(path, X, f"--quantize={mode}")
    assert_same(qcc.run(target, X, "--quantize=none"), expected, rtol=0, atol=0)


def test_local_functions(qcc):
    model = parse(
        """g (float[n, 3] x) => (y, z) {
            y = local.Twice<slope = 0.5>(x, low)
            z = local.Twice(x)
        }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Twice <slope: float = 0.25> (x, low) => (y) {
            h = local.Once<rate: float = @slope>(x)
            g = local.Once<rate: float = @slope>(h)
            y = Clip(g, low)
        }
        <domain: "local", opset_import: ["": 18]>
        Once <rate> (x) => (y) {
            always = Constant<value = bool {1}>()
            y = If<then_branch = a () => (p) { p = LeakyRelu<alpha: float = @rate>(x) },
                   else_branch = b () => (q) { q = Identity(x) }>(always)
        }""",
        low=np.float32(-0.1),
    )
    x = X["x"]
    expected = {"y": np.maximum(np.maximum(x, x / 4), np.float32(-0.1)), "z": np.maximum(x, x / 16)}
    assert_same(qcc.run(save(qcc, model), X), expected)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "element", ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT8", "UINT8", "INT32", "INT64", "BOOL"]
)
def test_tensor_encodings(qcc, element, raw):
    number = getattr(TensorProto, element)
    values = np.array([-3, 0, 1, 96]).astype(helper.tensor_dtype_to_np_dtype(number))
    model = parse("g (float[4] x) => (y) { real = Cast<to = 1>(w) \n y = Add(x, real) }")
    data = values.tobytes() if raw else values
    model.graph.initializer.append(helper.make_tensor("w", number, [4], data, raw))
    found = qcc.run(save(qcc, model), {"x": np.zeros(4, np.float32)})
    assert_same(found, {"y": values.astype(np.float32)}, rtol=0, atol=0)


def test_large_half_tensor(qcc):
    weight = floats(2_500_000).astype(np.float16)
    found = qcc.run(save(qcc, parse("g () => (w) {}", w=weight)), {})
    assert_same(found, {"w": weight.astype(np.float32)}, rtol=0, atol=0)


def test_half_model_is_computed_in_f32(qcc):
    weights = {name: array.astype(np.float16) for name, array in WEIGHTS.items()}
    model = parse(LAYER.replace("float", "float16"), **weights)
    x = X["x"].astype(np.float16)
    expected = x.astype(np.float32) @ weights["w"].astype(np.float32) + weights["b"]
    assert_same(qcc.run(save(qcc, model), {"x": x}, "--quantize=none"), {"y": expected})


def with_external_weight(folder, location="data/w.bin", **settings):
    """Writes a model into `folder` whose weight lies at `location`."""
    model = parse(LAYER, b=WEIGHTS["b"])
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[3, 40])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **settings}.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "data").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_runs_layer(qcc, path):
    expected = {"y": X["x"] @ WEIGHTS["w"] + WEIGHTS["b"]}
    assert_same(qcc.run(path, X, "--quantize=none"), expected)


@pytest.mark.parametrize("offset", [0, 3, 5 << 30])
def test_external_data(qcc, offset):
    path = with_external_weight(qcc.folder, offset=offset, length=480)
    with (qcc.folder / "data/w.bin").open("wb") as file:
        file.seek(offset)  # This leaves a hole, which takes no space.
        file.write(WEIGHTS["w"].tobytes())
    assert_runs_layer(qcc, path)


def test_external_data_as_onnx_saves_it(qcc):
    path = qcc.folder / "model.onnx"
    onnx.save(parse(LAYER, **WEIGHTS), path, save_as_external_data=True, size_threshold=0)
    assert_runs_layer(qcc, path)


def test_external_data_in_a_hugging_face_cache(qcc):
    blobs, snapshot = qcc.folder / "blobs", qcc.folder / "snapshots" / "main"
    with_external_weight(blobs, "model.onnx_data").rename(blobs / "1")
    (blobs / "2").write_bytes(WEIGHTS["w"].tobytes())
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2")
    assert_runs_layer(qcc, snapshot / "model.onnx")


@pytest.mark.parametrize(
    ("location", "settings", "message"),
    [
        ("data/other.bin", {}, "'data/other.bin' of 'w' is missing"),
        ("data/w.bin", {"offset": 4}, "is too short: expected at least 484 bytes, found 480"),
        ("data/w.bin", {"offset": -4}, "has the offset '-4'"),
        ("data/w.bin", {"length": 400}, "should have the length 480, but has '400'"),
        ("data/../../w.bin", {}, "lies outside the model's folder"),
        ("{outside}", {}, "has an absolute path"),
        ("link.bin", {}, "is a link to"),
        ("data", {}, "it is a folder"),
        ("pointer.bin", {}, "Git LFS pointer"),
        ("", {}, "to have a location"),
    ],
)
def test_bad_external_data(qcc, location, settings, message):
    folder, outside = qcc.folder / "model", qcc.folder / "w.bin"
    path = with_external_weight(folder, location.format(outside=outside), **settings)
    for copy in [outside, folder / "data/w.bin"]:
        copy.write_bytes(WEIGHTS["w"].tobytes())
    (folder / "link.bin").symlink_to(outside)
    (folder / "pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\nsize 480\n")
    assert message in refusal(qcc, path)
