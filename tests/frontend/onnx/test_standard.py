"""Operators whose node tests are small and of fixed size, here on random data of named sizes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import qcc as package
from graphs import assert_same, codes, floats, one_node, parse, reference


def with_named_sizes(model, named):
    """Gives a name to each size of an input that is among `named`."""
    for port in model.graph.input:
        for dim in port.type.tensor_type.shape.dim:
            if dim.dim_value in named:
                dim.dim_param = f"n{dim.dim_value}"
    return model


def run(model, inputs, **options):
    return package.compile(model.SerializeToString(), quantize="none", **options).run(**inputs)


def check(op, inputs, constants=None, version=22, oracle=reference, **attributes):
    """The sizes 2, 9 and 11 are named."""
    model = one_node(op, inputs, constants, version, **attributes)
    expected = oracle(model, inputs)
    assert_same(run(with_named_sizes(model, {2, 9, 11}), inputs), expected, 1e-4, 1e-4)


def onnx_reference(model, inputs):
    return {"y": np.asarray(ReferenceEvaluator(model).run(None, inputs)[0])}


IMAGE = floats(2, 4, 9, 11)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "aligned"), [("linear", 0), ("nearest", 1), ("cubic", 1)])
def test_grid_sample(mode, aligned, padding):
    inputs = {
        "x": floats(2, 3 if padding == "border" else 19, 9, 11),
        "grid": floats(2, 5, 9, 2) * (0.3 if mode == "cubic" else 2),
    }
    model = one_node(
        "GridSample", inputs, None, 20, mode=mode, padding_mode=padding, align_corners=aligned
    )
    assert_same(run(with_named_sizes(model, {9, 11}), inputs), reference(model, inputs))


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_points_far_outside_read_the_border(mode):
    far = np.float32([1e3, 1e7, 1e9, 1e30, np.inf])
    inputs = {"x": IMAGE[:1], "grid": np.stack([far, -far], -1)[None, None]}
    model = one_node("GridSample", inputs, None, 20, mode=mode, padding_mode="border")
    corner = IMAGE[:1, :, :1, -1:]
    assert_same(run(model, inputs), {"y": corner.repeat(len(far), -1)})


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize(("mode", "version"), [("avg", 16), ("max", 16), ("avg", 10)])
def test_roi_align(mode, version, ratio):
    corners = np.sort(floats(9, 2, 2) * 8 + 10, axis=1).reshape(9, 4)
    inputs = {"x": IMAGE, "rois": corners, "images": codes(np.int64, 9, low=0, high=1)}
    sizes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    check("RoiAlign", inputs, None, version, mode=mode, sampling_ratio=ratio, **sizes)


def test_deform_conv():
    inputs = {"x": IMAGE, "w": floats(6, 2, 3, 2), "offsets": floats(2, 24, 5, 10) * 2}
    inputs |= {"bias": floats(6), "mask": floats(2, 12, 5, 10)}
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    model = one_node("DeformConv", inputs, None, 22, group=2, offset_group=2, **window)
    assert_same(run(model, inputs), onnx_reference(model, inputs), 1e-4, 1e-4)


def test_col2im():
    shapes = {"image": np.int64([6, 7]), "block": np.int64([3, 2])}
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    check("Col2Im", {"x": floats(2, 24, 18)}, shapes, **window)


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_lp_pool(ceil_mode):
    window = {"kernel_shape": [4, 3], "strides": [2, 3], "pads": [1, 0, 1, 0]}
    check("LpPool", {"x": IMAGE}, p=3, ceil_mode=ceil_mode, **window)


@pytest.mark.parametrize("length", [20, 400, 1024])
def test_stft(length):
    constants = {"step": np.int64(length // 4), "window": np.hanning(length).astype(np.float32)}
    inputs = {"x": floats(2, 3 * length + 1, 1) / length**0.5}
    model = one_node("STFT", inputs, constants, 17)
    expected = reference(model, inputs)
    assert_same(run(with_named_sizes(model, inputs["x"].shape[:2]), inputs), expected, 0, 1e-4)


def test_scans_and_determinants():
    check(
        "CumProd", {"x": IMAGE}, {"axis": np.int64(-1)}, 26, onnx_reference, reverse=1, exclusive=1
    )
    check("LogCumSumExp", {"x": IMAGE * 500}, None, 29, onnx_reference, axis=2)
    matrices = floats(2, 3, 9, 9)
    matrices[0, 0, 0, 0] = matrices[0, 1, :, 4] = 0
    check("Det", {"x": matrices})


def test_einsum_takes_diagonals():
    inputs = {"a": floats(9, 3, 9, 9), "b": floats(3, 2, 2)}
    for equation in "ijii,jkk->ki", "ijii,jkk":
        expected = {"y": np.asarray(np.einsum(equation, *inputs.values()))}
        check("Einsum", inputs, oracle=lambda *_, y=expected: y, equation=equation)


def test_one_compilation_serves_any_axes():
    model = parse("""g (float[n, 1, m] x, int64[2] summed, int64[1] dropped) => (y, z) {
        y = ReduceSum<keepdims = 0>(x, summed)
        z = Squeeze(x, dropped)
    }""")
    compiled, x = package.compile(model.SerializeToString()), floats(1, 1, 5)
    for summed, dropped in [([0, 1], 0), ([2, 0], -2), ([-1, 1], 1)]:
        y, z = compiled(x, summed, [dropped])
        np.testing.assert_allclose(y, x.sum(tuple(summed)), 1e-6)
        np.testing.assert_array_equal(z, x.squeeze(dropped), strict=True)
    for summed in [0, 3], [1, -2], [-4, 0]:
        with pytest.raises(package.DataError, match="different axes, each from -3 to 2"):
            compiled(x, summed, [1])
    with pytest.raises(package.DataError):
        compiled(x, [0, 1], [2])


# ---- Types ----


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize("name", ["int16", "uint16", "uint32", "uint64"])
def test_the_rare_integers_over_their_whole_range(name, interpret):
    model = parse(f"""g ({name}[n] a, {name}[n] b) => (sum, quotient, less, most, real, best, at) {{
        sum = Add(a, b)  quotient = Div(a, b)  less = Less(a, b)  most = ReduceMax(a)
        real = Cast<to = 11>(a)  k = Constant<value_ints = [3]>()  best, at = TopK(a, k)
    }}""")
    a, b = codes(np.dtype(name), 37), codes(np.dtype(name), 1, 37, low=1)[0]
    order = np.argsort(a)[:-4:-1]
    quotient = (a - np.fmod(a, b)) // b
    expected = [a + b, quotient, a < b, a.max(keepdims=True), a.astype(float), a[order], order]
    found = run(model, {"a": a, "b": b}, interpret=interpret)
    assert_same(found, dict(zip(found, expected, strict=True)))


@pytest.mark.parametrize("name", ["int16", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("suffix", ["qir", "qmod", "onnx"])
def test_the_rare_integers_pass_through_files(qcc, name, suffix):
    limits = np.iinfo(name)
    ends, x = np.array([limits.min, limits.max], name), codes(np.dtype(name), 99, 2)
    text = f"g ({name}[99, 2] x) => (y) {{ z = Max(x, many) y = BitwiseXor(z, ends) }}"
    source, target = qcc.folder / "source.onnx", qcc.folder / f"saved.{suffix}"
    source.write_bytes(parse(text, ends=ends, many=x[::-1]).SerializeToString())
    qcc.command(source, "-o", target)
    assert_same(qcc.run(target, {"x": x}), {"y": np.maximum(x, x[::-1]) ^ ends})


FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]


def every_code(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    return np.uint8([*range(2**bits), 1]).view(dtype)


@pytest.mark.parametrize("name", [*FLOATS, "float8_e8m0fnu", "int4", "uint4", "int2", "uint2"])
def test_every_code_of_a_narrow_type_is_read(name):
    stored, model = every_code(name), parse("g () => (y) { y = Cast<to = 1>(w) }", 25)
    model.graph.initializer.append(numpy_helper.from_array(stored, "w"))
    np.testing.assert_array_equal(run(model, {}, interpret=True)["y"], stored.astype(np.float32))


@pytest.mark.parametrize("name", FLOATS)
def test_a_cast_to_a_narrow_float_rounds_ties_to_even(name):
    stored = every_code(name)
    exact = np.unique(stored.astype(np.float32))
    exact = exact[np.isfinite(exact)]
    ties = (exact[1:] + exact[:-1]) / 2
    x = np.concatenate([exact, ties, ties * 1.001, ties * 0.999, exact * 2])
    element = helper.np_dtype_to_tensor_dtype(stored.dtype)
    found = run(one_node("Cast", {"x": x}, None, 25, to=element, saturate=0), {"x": x})["y"]
    np.testing.assert_array_equal(found, x.astype(stored.dtype).astype(np.float32))


def test_a_layer_with_four_bit_weights_in_blocks():
    weights = codes(np.int8, 64, 24, low=-8, high=7).astype(ml_dtypes.int4)
    text = """g (float[n, 64] x) => (y) {
        real = DequantizeLinear<axis = 0, block_size = 16>(w, scales)  y = MatMul(x, real) }"""
    model, inputs = parse(text, 21, w=weights, scales=floats(4, 24)), {"x": floats(3, 64)}
    found = package.compile(model.SerializeToString(), quantize="none").run(**inputs)
    assert_same(found, reference(model, inputs), 1e-4, 1e-4)
