"""The models of the lit tests, of each op and of control flow, and the op reference's words."""

import json
import re
import struct

from test_export_control import BODIES, FAILURES, module_of
from test_export_ops import CASES, PARAMS, last_definition

from corpus import ROOT

TESTS = ROOT / "tests"

# A model whose tensors lie in a file, in formats that are used as they are and that are converted.
WEIGHTED = b"""module @m {
attr @w: f32[2, 4] = weights("w")
attr @p: packed[2, 4] = packed(weights("codes"), [0.5, 0.25], [0, 0], weights("bias"))
method @forward(%self, %x: f32[n, 4]) {
%w = get_attr %self, @w
%b = constant weights("bias")
%y = linear %x, %w, %b
return %y
}
}"""
TENSORS = {
    "w": {"dtype": "F32", "shape": [2, 4], "data_offsets": [0, 32]},
    "codes": {"dtype": "I8", "shape": [2, 4], "data_offsets": [32, 40]},
    "bias": {"dtype": "F16", "shape": [2], "data_offsets": [40, 44]},
}
DATA = struct.pack("<8f8b2e", *range(8), *range(-4, 4), 0.5, -1)


def lit_models():
    for path in sorted([*TESTS.glob("**/*.qir"), *TESTS.glob("**/*.test")]):
        for section in re.split(rb"(?m)^(?://|#)--- .*\n", path.read_bytes()):
            lines = (line.partition(b"//")[0].strip() for line in section.splitlines())
            text = b"\n".join(filter(None, lines))
            if re.match(rb"qir|weights|module", text):
                yield text


def op_model(body, params, dtype, rows, folded):
    """With `folded`, the operands are constants."""
    signature = "".join(f", %{name}: {type}" for name, type in params.items() if not folded)
    for name, type in params.items() if folded else ():
        element, bracket, shape = type.replace("$", dtype).partition("[")
        one = f"%{name}1 = constant {'true' if element == 'bool' else 1} : {element}[]"
        body = f"{one}\n%{name} = expand %{name}1 {{shape = {bracket}{shape}}}\n{body}"
    results = last_definition(body)[0]
    text = f"module @m {{\nmethod @forward(%self{signature}) {{\n{body}\nreturn {results}\n}}\n}}"
    return text.replace("$", dtype).replace("?", rows).replace("#", "7").encode()


def op_models():
    types = {name: f"{element}[{shape}]" for name, element, shape, _ in PARAMS}
    for body, dtypes in CASES:
        params = {name: types[name] for name in re.findall(r"%(\w+)", body) if name in types}
        yield op_model(body, params, min(dtypes), "n", folded=False)
        yield op_model(body, params, max(dtypes), "3", folded=False)
        yield op_model(body, params, min(dtypes), "3", folded=True)


def seeds():
    yield from lit_models()
    yield from op_models()
    yield from (module_of(body).encode() for body in (BODIES | FAILURES).values())
    header = json.dumps(TENSORS).encode()
    weights = struct.pack("<Q", len(header)) + header + DATA
    yield b'weights "weights.safetensors"\n' + WEIGHTED + b"\0" + weights


def words():
    for page in ("ops.md", "qir.md"):
        yield from re.findall(rb"`([!-_a-~]{2,40})`", (ROOT / "docs" / page).read_bytes())
