"""Every op's case is exported, run by ONNX Runtime, and loaded back."""

import ast
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from exports import export
from graphs import reference

ROOT = Path(__file__).parents[4]
HARNESS = (ROOT / "tests/ir/ops/agreement_test.c").read_text()
PARAMS = re.findall(r'\{"(\w+)", "([^"]*)\[([^"]*)\]"(?:, (\w+))?\}', HARNESS)
DTYPES = {"f32": "f4", "i8": "i1", "u8": "u1", "i32": "i4", "i64": "i8", "bool": "?"}
SETS = {
    "BYTES": "i8 u8",
    "INTEGERS": "i8 u8 i32 i64",
    "any integer": "i8 u8 i32 i64",
    "NUMBERS": "f32 i8 u8 i32 i64",
    "any but bool": "f32 i8 u8 i32 i64",
    "ANY_TENSOR": " ".join(DTYPES),
    "any tensor": " ".join(DTYPES),
}
REFUSED = [
    "bitcast",
    "rough_exp",
    "finite_range",
    "update_summary",
    "update_histogram",
    "least_error_range",
    "trimmed_range",
]
ROWS, LENGTH = 5, 23

# What ONNX has direct operators for only in part.
MORE_CASES = [
    "%y = max_pool2d %image {kernel = [1, 2], stride = [3, 3], ceil_mode = true}",
    "%y = max_pool2d %image {kernel = [3, 3], stride = [2, 3], ceil_mode = true}",
    "%y = max_pool2d %image {kernel = [?, #]}",
    "%y = avg_pool2d %image {kernel = [2, 2], dilation = [2, 3], ceil_mode = true}",
    "%y = avg_pool2d %image {kernel = [3, 3], stride = [3, 3], pads = [1, 1, 1, 1], "
    "ceil_mode = true, count_include_pad = true}",
    "%y = avg_pool2d %image {kernel = [1, #]}",
    "%y = adaptive_avg_pool2d %image {size = [1, 1]}",
    "%y = conv2d %image, %filters {stride = [2, 2], pads = [? % 2, # % 2, 1, 1]}",
    "%y = conv_transpose2d %image, %filters {dilation = [2, 2], output_padding = [1, 0]}",
    "%y = resize %image {shape = [2, 5, 2 * ?, 3 * #]}",
    "%k = constant [1.0, 1.0, 2.0, 2.0]\n"
    "%y = resize %image, %k {shape = [2, 5, 2 * ?, 2 * #], mode = linear}",
    "%k = constant [1.0, 1.0, 1.5, 0.7]\n"
    "%y = resize %image, %k {shape = [2, 5, 3 * ? / 2, 7 * # / 10], mode = cubic}",
    "%y = pad %a {before = [1, -2], after = [-1, 3]}",
    "%y = pad %a {before = [1, 2], after = [0, 3], mode = edge}",
    "%y = narrow %a {axis = 1, start = # - 2, size = # / 3, step = -3}",
    "%y = sizes {values = [(? - #) / 4, (? - #) % 4, # / (? - 9), # % ?, min(?, #), max(?, 7)]}",
    "%y = layer_norm %a",
    "%k = constant 0.5\n%w = expand %k {shape = [23]}\n%y = rms_norm %a, %w",
    "%y = linear %cube, %square, %row",
    "%y = clamp %a, -0.5, 0.5",
]


def dtypes_in(text):
    for name, members in SETS.items():
        text = text.replace(name, f" {members} ")
    return set(re.findall("|".join(DTYPES), text.lower())) or {"f32"}


def last_definition(body):
    return re.findall(r"^ *(%[%\w, ]+) = (\w+)", body.split(" do ")[0], re.MULTILINE)[-1]


def read_cases():
    """Pairs of QIR and the element types for it, as agreement_test.c reads them."""
    macros = "\n".join(re.findall(r"^#define .*", HARNESS, re.MULTILINE))
    source = f"{macros}\n{(ROOT / 'tests/ir/ops/cases.def').read_text()}"
    text = subprocess.run(["cc", "-E", "-P", "-"], input=source, capture_output=True, text=True)
    manual = (ROOT / "docs/ops.md").read_text()
    accepts = dict(re.findall(r"^\| `(\w+)` \| (?:`\w+`)?([^|<]*)", manual, re.MULTILINE))
    cases = re.findall(r'\{((?:\s*"(?:[^"\\]|\\.)*")+)([^}]*)\}', text.stdout)
    cases = [(ast.literal_eval(f"({literals})"), given) for literals, given in cases]
    return [
        (body, dtypes_in(given.strip() or accepts[last_definition(body)[1]]))
        for body, given in cases
    ] + [(body, {"f32"}) for body in MORE_CASES]


CASES = read_cases()


def sized(text, rows, length):
    return text.replace("?", str(rows)).replace("#", str(length))


def write_model(qcc, bodies, dtype, rows="rows", length="length"):
    """One method for all the cases. Returns its path, and the case of each output."""
    lines, results, sources = [], [], []
    names = {param[0] for param in PARAMS} | {"self"}
    for index, body in enumerate(bodies):
        own = re.sub(r"%(\w+)", lambda m, i=index: m[0] + f"_{i}" * (m[1] not in names), body)
        lines.append(re.sub(r"(?<=\[)k\b", f"k{index}", own))  # A bound size needs its own name.
        results += last_definition(own)[0].split(", ")
        sources += [body] * (len(results) - len(sources))
    params = ", ".join(f"%{name}: {element}[{shape}]" for name, element, shape, _ in PARAMS)
    body = "\n".join(lines)
    text = f"""module @m {{
        attr @state: f32[2] = [1.0, 2.5]
        method @twice(%self, %x: $[i, j]) {{\n %y = cat %x, %x {{axis = 0}}\n return %y\n }}
        method @forward(%self, {params}) {{\n {body}\n return {", ".join(results)}\n }}\n}}"""
    path = qcc.folder / "cases.qir"
    path.write_text(sized(text.replace("$", dtype), rows, length))
    return path, sources


def make_inputs(dtype):
    """Integers are small, since ONNX does not say what an overflow gives."""
    rng, inputs = np.random.default_rng(0), {}
    for name, element, shape, content in PARAMS:
        element = DTYPES[element.replace("$", dtype)]
        shape = [int(n) for n in re.findall(r"\d+", sized(shape, ROWS, LENGTH))]
        if content == "SCALE":
            array = rng.uniform(0.01, 0.1, shape)
        elif content:
            array = rng.integers(
                *{"INDEX": (-5, 5), "NONZERO": (1, 4)}.get(content, (0, 99)), shape
            )
        elif element == "f4":
            array = rng.standard_normal(shape) * 2
        elif name in ("codes", "weight", "filters8"):
            array = rng.integers(-128, 128, shape)
        else:
            array = rng.integers(0 if element in ("u1", "?") else -2, 3, shape)
        inputs[name] = np.asarray(array).astype(element)
    return inputs


def differences(found, expected, sources):
    assert list(found) == list(expected)
    wrong = []
    for (name, array), source in zip(expected.items(), sources, strict=True):
        other = found[name]
        rounds = array.itemsize == 1 and re.search("quantize|resize", source)
        if (other.dtype, other.shape) != (array.dtype, array.shape) or not np.allclose(
            other.astype("f8"), array, 1e-4 * (array.dtype == "f4"), 1 if rounds else 1e-4, True
        ):
            wrong.append(source)
    return wrong


@pytest.mark.parametrize("sizes", [(), (ROWS, LENGTH)], ids=["named", "fixed"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_cases(qcc, dtype, sizes):
    refused = re.compile("|".join([*REFUSED, "set_attr", "attention", "attend"]))
    bodies = [body for body, dtypes in CASES if dtype in dtypes and not refused.search(body)]
    assert len(bodies) > 20
    path, sources = write_model(qcc, bodies, dtype, *sizes)
    inputs, options = make_inputs(dtype), ("--quantize=none", "--interpret")
    target, model = export(qcc, path, "--quantize=none")
    path.write_text(path.read_text().replace("_dynamic16", ""))  # Those are exported as float.
    expected = qcc.run(path, inputs, *options)
    assert differences(reference(model, inputs), expected, sources) == []
    assert differences(qcc.run(target, inputs, *options), expected, sources) == []


def test_bits_of_u64(qcc):
    path = qcc.folder / "bits.qir"
    path.write_text("""module @m { method @forward(%self, %x: u64[n], %count: u64[n]) {
        %left = shift_left %x, %count
        %right = shift_right %x, %count
        %inverse = bitwise_not %x
        return %left, %right, %inverse
    } }""")
    x, count = np.uint64([2**64 - 1, 2**63 + 5, 7, 2**63]), np.uint64([1, 63, 0, 64])
    found = reference(export(qcc, path)[1], {"x": x, "count": count})
    np.testing.assert_array_equal(list(found.values()), [x << count, x >> count, ~x])


def test_attention_is_exported_in_float(qcc):
    body = "%y = attention %pixels, %pixels, %pixels, %square, %row {scale = 0.25, cap = 2.0}"
    path, _ = write_model(qcc, [body], "f32")
    inputs = make_inputs("f32")
    inputs["square"][0] = -np.inf
    x = inputs["pixels"].astype("f8")
    weights = np.exp(2 * np.tanh(x @ x.swapaxes(2, 3) / 4) + inputs["square"] + inputs["row"])
    expected = weights / weights.sum(3, keepdims=True).clip(1e-300) @ x
    (found,) = reference(export(qcc, path, "--quantize=none")[1], inputs).values()
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("op", [*REFUSED, "set_attr"])
def test_what_onnx_lacks_is_refused_by_name(qcc, op):
    path, _ = write_model(qcc, [body for body, _ in CASES if op in body], "f32")
    target = qcc.folder / "old.onnx"
    target.write_text("old")
    message = qcc.command(path, "--quantize=none", "-o", target, status=1).stderr
    assert re.search(rf"cases.qir:\d+:\d+: error: {op}.*: cannot export", message)
    assert target.read_text() == "old"
