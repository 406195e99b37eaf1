"""`resize` against ONNX's reference implementation."""

import itertools

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ONNX_NAMES = {
    "coordinates": "coordinate_transformation_mode",
    "rounding": "nearest_mode",
    "cubic_a": "cubic_coeff_a",
}
SAMPLINGS = [
    *(
        {"mode": "nearest", "rounding": r}
        for r in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    ),
    {"mode": "linear"},
    {"mode": "linear", "antialias": True},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_a": -0.5, "exclude_outside": True},
    {"mode": "cubic", "antialias": True},
]
SIZES = [(2, 16, 12), (2, 4, 1), (1, 5, 17)]
# The last leaves a size as it is, yet moves the samples.
SCALES = [(1, 2, 1.5), (1, 0.375, 0.75), (1, 1.0625, 3)]


def reference(x, attributes, scales=None, sizes=None):
    inputs = {"x": x, "scales": scales} if sizes is None else {"x": x, "sizes": np.array(sizes)}
    names = ["x", "", "scales"] if sizes is None else ["x", "", "", "sizes"]
    attributes = {ONNX_NAMES.get(name, name): value for name, value in attributes.items()}
    return ReferenceEvaluator(helper.make_node("Resize", names, ["y"], **attributes)).run(
        None, inputs
    )[0]


def resize_line(name, operands, shape, attributes):
    written = "".join(f", {key} = {str(value).lower()}" for key, value in attributes.items())
    return f"%{name} = resize {operands} {{shape = {list(shape)}{written}}}"


def run_lines(qcc, tmp_path, x, x_type, lines, count, option):
    results = ", ".join(f"%y{i}" for i in range(count))
    model = tmp_path / "resize.qir"
    body = "\n".join(lines)
    model.write_text(
        f"qir 1\nmodule @m {{\nmethod @forward(%self, %x: {x_type}) {{\n"
        f"{body}\nreturn {results}\n}}\n}}\n"
    )
    return qcc.run(model, {"x": x}, option).values()


@pytest.mark.parametrize("option", ["--interpret", "-O2"])
@pytest.mark.parametrize("dims", ["2, 8, 6", "channels, height, width"])
@pytest.mark.parametrize("sampling", SAMPLINGS, ids=lambda s: "-".join(map(str, s.values())))
def test_matches_onnx(qcc, tmp_path, sampling, dims, option):
    x = np.random.default_rng(0).normal(size=(2, 8, 6)).astype(np.float32)
    lines, expected = [], []
    for transform, (sizes, scales) in itertools.product(
        TRANSFORMS, zip(SIZES, SCALES, strict=True)
    ):
        attributes, i = sampling | {"coordinates": transform}, len(expected)
        expected += [
            reference(x, attributes, sizes=sizes),
            reference(x, attributes, np.float32(scales)),
        ]
        lines += [
            resize_line(f"y{i}", "%x", sizes, attributes),
            f"%s{i} = constant {list(map(float, scales))}",
            resize_line(f"y{i + 1}", f"%x, %s{i}", expected[-1].shape, attributes),
        ]
    found = run_lines(qcc, tmp_path, x, f"f32[{dims}]", lines, len(expected), option)
    # The reference works out cubic weights in f32, where they lose several bits.
    tolerance = 5e-6 if sampling["mode"] == "cubic" else 1e-6
    for i, (y, wanted) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_allclose(
            y, wanted, 0, tolerance, err_msg=f"%y{i} of {lines}", strict=True
        )


@pytest.mark.parametrize("option", ["--interpret", "-O2"])
def test_bytes_round_and_saturate(qcc, tmp_path, option):
    x = np.array([0, 0, 255, 255, 3, 4, 0, 255], np.uint8)
    samplings = [{"mode": mode} for mode in ("nearest", "linear", "cubic")]
    lines = [resize_line(f"y{i}", "%x", [16], sampling) for i, sampling in enumerate(samplings)]
    for y, sampling in zip(
        run_lines(qcc, tmp_path, x, "u8[n]", lines, 3, option), samplings, strict=True
    ):
        exact = reference(x.astype(np.float32), sampling, sizes=[16])
        np.testing.assert_array_equal(y, np.rint(exact).clip(0, 255).astype(np.uint8), strict=True)


def test_inexact_scale_keeps_its_ties(qcc, tmp_path):
    attributes = {"coordinates": "asymmetric", "rounding": "floor"}
    lines = ["%s = constant [1.1]", resize_line("y0", "%x, %s", [33], attributes)]
    (y,) = run_lines(qcc, tmp_path, np.arange(30), "i64[30]", lines, 1, "-O2")
    np.testing.assert_array_equal(y, np.arange(33) * 10 // 11)
