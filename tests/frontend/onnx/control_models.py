"""Models with branches and loops, sound and malformed, for tests and as fuzz seeds."""

import numpy as np

from graphs import floats, parse

CONSTANTS = {"zero": 0, "one": 1, "two": 2, "first": [0], "second": [1], "yes": True}
CONSTANTS |= {"none": np.float32(0), "ten": np.float32(10), "weight": floats(3, 3)}


def model_of(text, opset=18):
    return parse(text, opset, **CONSTANTS)


def looping(body, results="y", operands="m, , x", before=""):
    """A Loop whose body takes `i`, `c` and `v`, and gives `d`, `w`, and for a second result `e`."""
    stacked = ", e" if "," in results else ""
    return model_of(
        f"""g (float[n, 3] x, int64 m, bool go) => ({results}) {{
            {before}
            [turns] {results} = Loop<body = b (int64 i, bool c, float[] v) => (d, w{stacked}) {{
                {body}
            }}>({operands})
        }}"""
    )


GOES_ON = "d = Identity(c) "
LAYER = "h = MatMul(v, weight)  w = Tanh(h) "
UNTIL_LARGE = "w = Add(v, v)  a = Abs(w)  most = ReduceMax<keepdims = 0>(a)  d = Less(most, ten) "
GROWING = "w = Concat<axis = 0>(v, x) "

BODIES = {
    "layer": GOES_ON + LAYER + "e = Neg(w)",
    "turn number": GOES_ON + "f = Cast<to = 1>(i)  w = Add(v, f)  e = Mul(i, i)",
    "early end": UNTIL_LARGE + "e = Identity(most)",
    "unchanged": GOES_ON + "w = Identity(v)  e = Identity(v)",
    "replaced": GOES_ON + "w = Identity(weight)  e = Size(v)",
    "growing": GOES_ON + GROWING + "e = ReduceSum(w, first)",
    "growing until long": GROWING + "e = Size(w)  f = Cast<to = 1>(e)  d = Less(f, ten)",
    "transposed": GOES_ON + "w = Transpose(v)  e = Shape(w)",
    "shrinking": GOES_ON + "s = Shape<end = 1>(v)  w = Slice(v, second, s, first)  e = Shape(w)",
    "size found inside": GOES_ON + LAYER + "p = Greater(x, none)  e = NonZero(p)",
    "size found inside, early end": UNTIL_LARGE + "p = Greater(v, none)  e = NonZero(p)",
    "moving slice": GOES_ON
    + """a = Unsqueeze(i, first)  z = Add(a, second)  t = Concat<axis = 0>(weight, weight)
         e = Slice(t, a, z, first)  w = Add(v, e)""",
    "branch": GOES_ON
    + """r = Mod(i, two)  odd = Equal(r, one)  e = Identity(odd)
         w = If<then_branch = t () => (p) { p = Concat<axis = 0>(v, x) },
                else_branch = f () => (q) { q = MatMul(v, weight) }>(odd)""",
    "inner loop": GOES_ON
    + """w = Loop<body = inner (int64 j, bool k, float[] u) => (l, t) {
             l = Identity(k)  s = Sin(u)  t = Concat<axis = 0>(s, x)
         }>(i, , v)
         e = Shape(w)""",
}


BODY = "body = b (i, c, v) => (d, w) { d = Identity(c)  w = Neg(v) }"
STEP = "body = b (v, a) => (w, e) { w = Add(v, a)  e = Neg(a) }"

MALFORMED = [
    ("y = Loop(two, yes, x)", "expected the attribute 'body'"),
    ("y = Loop<body = 1>(two, yes, x)", "for 'body'"),
    (f"y = Loop<{BODY}>(two, yes)", "expected the body to have 2 inputs, found 3"),
    (f"y = Loop<{BODY}>(two, yes, x, x)", "expected the body to have 4 inputs, found 3"),
    (f'y = Loop<{BODY}>(two, yes, "")', "expected input 3, which is missing"),
    (f"z, y = Loop<{BODY}>(two, yes, x)", "at least 3 outputs, found 2"),
    (f"y = Loop<{BODY}>(x, yes, x)", "'M'"),
    (f"y = Loop<{BODY}>(two, x, x)", "one bool for the condition"),
    (f"y = Loop<{BODY}>(two, ten, x)", "one bool for the condition"),
    (f"y = Loop<{BODY.replace('Identity(c)', 'Identity(i)')}>(two, yes, x)", "one bool for"),
    (f"y = Loop<{BODY.replace('Identity(c)', 'IsNaN(v)')}>(two, yes, x)", "one bool for"),
    (f"y = Loop<{BODY.replace('Neg(v)', 'Size(v)')}>(two, yes, x)", "keep its rank and element"),
    (f"y = Loop<{BODY.replace('Neg(v)', 'Neg(ghost)')}>(two, yes, x)", "which nothing defines"),
    (f"y = Loop<{BODY.replace('Neg(v)', 'Identity(w)')}>(two, yes, x)", "no cycle"),
    (f"y = Loop<{BODY.replace('Neg(v)', 'MaxRoiPool(v)')}>(two, yes, x)", "operator MaxRoiPool"),
    (f"y = Scan<{STEP}>(x, x)", "'num_scan_inputs'"),
    (f"y = Scan<num_scan_inputs = 0, {STEP}>(x, x)", "'num_scan_inputs'"),
    (f"y = Scan<num_scan_inputs = 3, {STEP}>(x, x)", "at most 2 for 'num_scan_inputs'"),
    (f"y = Scan<num_scan_inputs = 1, {STEP}>(x)", "expected the body to have 1 input"),
    (f"y = Scan<num_scan_inputs = 1, {STEP}>(x, ten)", "found axis 0"),
    (f"y = Scan<num_scan_inputs = 1, scan_input_axes = [2], {STEP}>(x, x)", "found axis 2"),
    (f"y = Scan<num_scan_inputs = 1, scan_output_axes = [2], {STEP}>(x, x)", "found axis 2"),
    (f"y = Scan<num_scan_inputs = 2, scan_input_axes = [0], {STEP}>(x, x)", "at least 2 values"),
    (f"y = Scan<num_scan_inputs = 2, {STEP}>(x, weight)", "'y'"),
    ("y = If<then_branch = a () => (p) { p = Neg(x) }>(go)", "'else_branch'"),
    (
        "y = If<then_branch = a () => (p) { p = Neg(x) }, "
        "else_branch = b () => (q) { q = IsNaN(x) }>(go)",
        "'y'",
    ),
]


def malformed(node):
    return model_of(f"g (float[2, 3] x, bool go) => (y) {{ {node} }}")
