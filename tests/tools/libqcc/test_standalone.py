"""Objects and shared libraries give the JIT's bits, with no compiler in the process."""

import ctypes
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest

from standalone_model import ModelError, Standalone, as_arrays, assert_same, write

# A layer that a pattern names is never left in float for the sake of accuracy.
ALL_INT8 = "--qconfig=*=default"
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def save_onnx(path, graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    onnx.save(model, path)
    return path


@pytest.fixture
def text_model(tmp_path):
    """The second layer is shallow enough for the xor kernel."""
    graph = """g (int64[batch, length] ids) => (float[batch, length, 80] y) {
        x = Gather(table, ids)
        h = MatMul(x, w1)
        a = Softmax(h)
        y = MatMul(a, w2)
    }"""
    weights = {"table": floats(50, 96), "w1": floats(96, 40), "w2": floats(40, 80)}
    return save_onnx(tmp_path / "text.onnx", graph, **weights)


@pytest.fixture
def image_model(tmp_path):
    graph = """g (float[n, 3, h, w] x) => (float[n, 32, h2, w2] y) {
        a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w1)
        b = Relu(a)
        c = Conv<pads = [1, 1, 1, 1]>(b, w2)
        y = Conv<group = 32, pads = [1, 1, 1, 1]>(c, w3)
    }"""
    weights = {"w1": floats(32, 3, 3, 3), "w2": floats(32, 32, 3, 3), "w3": floats(32, 1, 3, 3)}
    return save_onnx(tmp_path / "image.onnx", graph, **weights)


def tokens(batch, length):
    return {"ids": RANDOM.integers(0, 50, (batch, length))}


@pytest.mark.parametrize("quantize", ["dynamic", "none"])
def test_any_packing_serves_any_size(qcc, text_model, quantize):
    options = [f"--quantize={quantize}", ALL_INT8]
    cases = [tokens(*shape) for shape in [(1, 1), (1, 2), (1, 5), (3, 43), (0, 4)]]
    expected = [qcc.run(text_model, inputs, *options) for inputs in cases]
    for length in [1, 64]:
        library = write(qcc, f"text{length}", text_model, *options, example=tokens(1, length))
        for threads in [1, 2, 3]:
            model = Standalone(library, threads)
            for inputs, outputs in zip(cases, expected, strict=True):
                assert_same(model.run(inputs), outputs)


def test_4_bit_weights_stay_small(qcc, tmp_path):
    graph = "wide (float[n, 512] x) => (float[n, 1000] y) { y = MatMul(x, w) }"
    path = save_onnx(tmp_path / "wide.onnx", graph, w=floats(512, 1000))
    library = write(qcc, "int4", path, "--qconfig=int4", example={"x": floats(1, 512)})
    for inputs in [{"x": floats(1, 512)}, {"x": floats(20, 512)}]:
        assert_same(Standalone(library, 2).run(inputs), qcc.run(path, inputs, "--qconfig=int4"))
    saved = write(qcc, "int8", path).stat().st_size - library.stat().st_size
    assert saved > 0.4 * 512 * 1000


def test_convolutions_with_and_without_winograd(qcc, image_model):
    np.savez(qcc.folder / "data.npz", x=floats(4, 3, 16, 16))
    options = [f"--calibrate={qcc.folder / 'data.npz'}", ALL_INT8]
    fast, small = (
        write(qcc, "fast", image_model, *options),
        write(qcc, "small", image_model, *options, "--no-winograd"),
    )
    for shape in [(1, 3, 1, 1), (2, 3, 37, 50)]:
        inputs = {"x": floats(*shape)}
        expected = qcc.run(image_model, inputs, *options)
        for library in [fast, small]:
            assert_same(Standalone(library, 2).run(inputs), expected)


def test_an_object_without_winograd_is_smaller(qcc, image_model):
    """On AVX2, since Winograd's method does not pay on CPUs with VNNI."""
    np.savez(qcc.folder / "data.npz", x=floats(4, 3, 16, 16))
    path, sizes = qcc.folder / "image.o", []
    command = [image_model, f"--calibrate={qcc.folder / 'data.npz'}", ALL_INT8, "-o", path]
    for options in [[], ["--no-winograd"]]:
        qcc.command(*command, "--target=x86_64-linux-gnu", "--cpu=x86-64-v3", *options)
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0]


def test_a_weight_is_stored_once(qcc, tmp_path):
    graph = "g (float[n, 1024] x) => (float[n, 2048] y) { y = MatMul(x, w) }"
    write(qcc, "wide", save_onnx(tmp_path / "wide.onnx", graph, w=floats(1024, 2048)))
    assert 2 << 20 < (tmp_path / "wide.o").stat().st_size < 2.2 * (1 << 20)


LAYER = """
    %w = get_attr %self, @w
    %y = linear %x, %w
"""
ODD_METHODS = {
    "many_axes": ("%x: f32[a, b, c, d, e, 8]", LAYER + "return %y", {"x": (1, 2, 1, 2, 1, 8)}),
    "decoder": (
        "%x: f32[b, n, 8], %past: f32[b, 1, p, 1], %mask: f32[b, 1, n, p + n]",
        LAYER + "return %y, %past, %mask",
        {"x": (1, 2, 8), "past": (1, 1, 3, 1), "mask": (1, 1, 2, 5)},
    ),
    "stateful": (
        "%x: f32[n, 8], %next: f32[1, 8]",
        LAYER + "set_attr %self, @w, %next\nreturn %y",
        {"x": (3, 8), "next": (1, 8)},
    ),
    "routine": (
        '%x: f32[n, 8], %"*/": f32[0]',
        LAYER + '%top, %at = topk %x {k = 2}\nreturn %y, %top, %at, %"*/"',
        {"x": (3, 8), "*/": (0,)},
    ),
}


@pytest.mark.parametrize("name", ODD_METHODS)
def test_odd_methods_are_packed_and_run(qcc, name):
    parameters, body, shapes = ODD_METHODS[name]
    weight = np.arange(1, 9, dtype=np.float32)[None] / 16
    model = qcc.folder / "odd.qir"
    model.write_text(f"""module @m {{
        attr @w: f32[1, 8] = {weight.tolist()}
        method @forward(%self, {parameters}) {{ {body}
        }}
    }}""")
    inputs = {input: floats(*shape) for input, shape in shapes.items()}
    library = write(qcc, name, model, "--quantize=none")
    assert weight.tobytes() not in library.read_bytes()
    assert_same(Standalone(library).run(inputs), qcc.run(model, inputs, "--quantize=none"))


def test_errors_name_their_cause(qcc, text_model):
    model = Standalone(write(qcc, "text", text_model, "--dim=length<=8"))
    with pytest.raises(ModelError, match=r"text\.onnx: error: .*50"):
        model.run({"ids": np.array([[50]])})
    with pytest.raises(ModelError, match="axis 1, length, to be at most 8, found 9"):
        model.run(tokens(1, 9))
    with pytest.raises(ModelError, match="there is no method 'other'; the object has 'forward'"):
        model.run({}, "other")


def test_cancelling_and_misuse(qcc, tmp_path):
    graph = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
    model = Standalone(write(qcc, "negate", save_onnx(tmp_path / "negate.onnx", graph)))
    inputs, context = {"x": floats(5)}, ctypes.c_void_p()
    model.call("context_new", model.model, None, ctypes.byref(context))
    model.function("cancel")(context)
    for _ in range(2):
        with pytest.raises(ModelError, match="cancelled"):
            model.call("run", context, *as_arrays(inputs))
    model.function("resume")(context)
    model.call("run", context, *as_arrays(inputs))
    assert_same(dict(model.outputs(context)), {"y": -inputs["x"]})
    model.function("context_free")(context)

    for function, arguments, expected in [
        ("open", [None, None], "a place for the model"),
        ("context_new", [model.model, None, None], "a place for the context"),
        ("context_new", [None, None, ctypes.byref(context)], "a model"),
        ("infer_shapes", [None, *as_arrays(inputs)], "a context"),
    ]:
        with pytest.raises(ModelError, match=f"expected {expected}, found NULL"):
            model.call(function, *arguments)
    assert not context
    with pytest.raises(ModelError, match="threads, found -1"):
        Standalone(qcc.folder / "negate.so", threads=-1)


def test_a_packed_attribute_can_be_read_and_replaced(qcc):
    """Rows span 255, so their codes and every sum are exact."""
    model = qcc.folder / "swap.qir"
    model.write_text("""module @m {
        attr @packed: packed[2, 2] = packed([[1, 2], [-3, 4]], [0.5, 0.5], [0, 0], [0.0, 0.0])
        method @forward(%self, %x: f32[n, 2], %next: i8[2, 2]) {
            %packed = get_attr %self, @packed
            %y = linear_dynamic %x, %packed
            %new = linear_prepack %next, 0.5, 0
            set_attr %self, @packed, %new
            return %y
        }
    }""")
    first, second = np.int8([[1, 2], [-3, 4]]), np.int8([[5, -6], [7, 8]])
    standalone = Standalone(write(qcc, "swap", model))
    x = np.float32([[0, 255], [255, 51]])
    for weight in [first, second]:
        (y,) = standalone.run({"x": x, "next": second}).values()
        np.testing.assert_array_equal(y, x @ weight.T / 2)
    standalone.function("close")(standalone.model)


def test_a_device_quantizes_with_no_compiler(qcc, examples):
    digits = examples / "digits.qir"
    inputs = {"pixels": np.load(examples / "digits-test.npz")["pixels"]}
    library = write(qcc, "device", digits, "--quantize=prepare-on-device", example=inputs)
    model, untouched = Standalone(library), Standalone(library)
    with pytest.raises(ModelError, match="has no value"):
        model.run(inputs, "quantized_forward")
    example = model.run({}, "bundled_inputs_forward")
    model.run({}, "reset_observers_forward")
    model.run(example, "observe_forward")
    model.run(example, "quantize_forward")
    for rows in [1, 2, 450]:
        some = {"pixels": inputs["pixels"][:rows]}
        assert_same(model.run(some, "quantized_forward"), qcc.run(digits, some))
    assert_same(untouched.run(inputs), qcc.run(digits, inputs, "--quantize=none"))


def test_a_shared_library_stands_alone(qcc, text_model):
    library = qcc.folder / "my-text.SO"
    qcc.command(text_model, "-o", library)
    library = library.rename(qcc.folder / "my_text.so")
    inputs = tokens(2, 9)
    assert_same(Standalone(library).run(inputs), qcc.run(text_model, inputs))

    facts = subprocess.check_output(["readelf", "-dW", library], text=True)
    needed = {line.split("[")[1].split(".")[0] for line in facts.splitlines() if "NEEDED" in line}
    assert needed <= {"libc", "libm", "libpthread"}
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert all(name.startswith("my_text_") for name in exported.split())


HOST = """
#include "text.h"
#include "image.h"
#include <stdio.h>
int main(void)
{
    static qcc_error error;
    text_model *text;
    image_model *image;
    text_context *context;
    if (text_open(NULL, &text, &error) || image_open(NULL, &image, &error) ||
        text_context_new(text, NULL, &context, &error))
        return puts(error.message), 1;
    printf("%s %s", text_input_port(context, 0)->name, text_output_port(context, 0)->dim_names[1]);
    return text_run(context, NULL, 0, NULL) != QCC_BAD_DATA;
}
"""


def build_host(qcc, compiler="cc", source="host.c"):
    (qcc.folder / source).write_text(HOST)
    runtime = qcc.path.parent.parent / "lib" / "libqcc_runtime.a"
    command = [compiler, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-s", "-o", "host", source]
    command += ["-Wl,--gc-sections"]  # As pkg-config and CMake link the runtime.
    subprocess.run([*command, "text.o", "image.o", runtime, "-lm"], cwd=qcc.folder, check=True)
    return qcc.folder / "host"


def section_bytes(path):
    text, data = subprocess.check_output(["size", path], text=True).splitlines()[1].split()[:2]
    return int(text) + int(data)


def test_two_models_share_a_small_runtime(qcc, text_model, image_model):
    for name, model in [("text", text_model), ("image", image_model)]:
        qcc.command(model, "-o", qcc.folder / f"{name}.o")
    for compiler, source in [("c++", "host.cc"), ("cc", "host.c")]:
        host = build_host(qcc, compiler, source)
        assert subprocess.check_output([host], text=True) == "ids length"
    models = sum(section_bytes(qcc.folder / name) for name in ["text.o", "image.o"])
    assert section_bytes(host) - models < 150_000


def test_a_missing_feature_is_an_error(qcc, text_model, image_model):
    for name, model in [("text", text_model), ("image", image_model)]:
        qcc.command(model, "-o", qcc.folder / f"{name}.o", "--cpu=haswell")
    command = ["qemu-x86_64", "-cpu", "Nehalem", build_host(qcc)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "avx2" in done.stdout


def test_an_object_is_the_same_every_time(qcc, text_model):
    path, contents = qcc.folder / "text.o", set()
    for threads in [1, 2]:
        qcc.command(text_model, "-o", path, f"--threads={threads}")
        contents.add(path.read_bytes())
    assert len(contents) == 1


def test_refusals_leave_nothing(qcc, text_model, monkeypatch):
    (qcc.folder / "mine.h").write_text("int mine;")
    monkeypatch.setenv("TMPDIR", str(qcc.folder))
    before = set(qcc.folder.iterdir())
    for name, compiler, options, status, message in [
        ("mine.o", "", [], 1, "mine.h: error: the object's header belongs here"),
        ("qcc.o", "", [], 2, "'qcc' belongs to qcc or the C library"),
        ("sem.o", "", [], 2, "'sem' belongs to qcc or the C library"),
        ("a.o", "", ["--target=x86_64-linux-gnux32"], 2, "expected a target for 64-bit Linux"),
        ("a.o", "", ["--target=aarch64-linux-gnu_ilp32"], 2, "expected a target for 64-bit Linux"),
        ("a.so", "no-such-cc -g", [], 1, "cannot run the C compiler 'no-such-cc'"),
        ("a.so", "false", [], 1, "the C compiler 'false' failed to link"),
        ("a.so", "", ["--target=aarch64-linux-android29"], 1, "'aarch64-linux-android29-clang'"),
        ("a.o", "", ["--block=op:Softmax"], 1, "the host runs this one"),
    ]:
        monkeypatch.setenv("CC", compiler)
        done = qcc.command(text_model, "-o", qcc.folder / name, *options, status=status)
        assert message in done.stderr
    assert set(qcc.folder.iterdir()) == before
