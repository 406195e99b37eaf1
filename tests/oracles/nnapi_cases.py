"""The ops that PyTorch lowers to Android's NNAPI, each in QIR and in PyTorch.

In QIR, `x_2` is the size of axis 2 of %x. The functions take the torch module first, so that this
file does not need it. Names that start with "refused" are what that lowering turns down.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

END = 2**63 - 1
INPUT_QPARAMS = (1 / 16, 128)
WEIGHT_SCALE = 1 / 64


@dataclass(frozen=True)
class Case:
    qir: str  # Lines, separated by semicolons. The outputs are %y and any %y2.
    function: Callable
    inputs: dict  # Shapes, by name.
    constants: dict = field(default_factory=dict)
    quantized: bool = False  # Whether inputs, outputs and the constant %w are codes.
    inexact: float = 0  # The share of output codes that may be off by one.


CASES = {}


def add(name, qir, function, constants=None, **inputs):
    CASES[name] = Case(qir, function, inputs, constants or {})


def also_quantized(name, inexact=0, function=None):
    case = CASES[name]
    function = function or case.function
    CASES[f"{name}-u8"] = replace(case, function=function, quantized=True, inexact=inexact)


def method(name, *arguments):
    return lambda t, x: getattr(x, name)(*arguments)


def functional(name, **options):
    return lambda t, *operands: getattr(t.nn.functional, name)(*operands, **options)


def in_torch(name, **options):
    return lambda t, *operands: getattr(t, name)(*operands, **options)


def quantized_layer(name, **options):
    def run(t, x, w, b=None):
        layer = getattr(t.ao.nn.quantized.functional, name)
        return layer(x, w, b, scale=0.11, zero_point=120, **options)

    return run


def add_pointwise():
    for slopes in 1, 4:
        qir = f"%s = reshape %a {{shape = [{slopes}, 1, 1]}}; %y = prelu %x, %s"
        add(f"prelu-{slopes}", qir, functional("prelu"), {"a": (slopes,)}, x=(1, 4, 3, 3))
    for op in "relu", "sigmoid":
        add(op, f"%y = {op} %x", in_torch(op), x=(2, 3, 4, 4))
        also_quantized(op)
    for name, low, high in ("hardtanh", -1, 1), ("relu6", 0, 6), ("refused-hardtanh", 0, 5):
        qir = f"%wide = mul %x, 4; %y = hardtanh %wide {{min = {low}.0, max = {high}.0}}"
        add(name, qir, lambda t, x, low=low, high=high: (4 * x).clamp(low, high), x=(40,))
    for op in "add", "sub", "mul", "div":
        qir = f"%y = {op} %x, %z"
        add(op, qir, in_torch(op), x=(2,), z=(2,))
        add(f"{op}-broadcast", qir, in_torch(op), x=(1, 2), z=(2, 2))
        add(f"refused-{op}-ranks", qir, in_torch(op), x=(2,), z=(2, 2))
    for name, operands in ("plus-constant", "%x, %c"), ("constant-plus", "%c, %x"):
        add(name, f"%y = add {operands}", in_torch("add"), {"c": (1, 4, 6, 6)}, x=(2, 4, 6, 6))
    add("gate", "%y = mul %x, %z", in_torch("mul"), x=(2, 3, 4, 4), z=(1, 3, 1, 1))
    qir = "%y = add %x, %z; %y2 = sub %x, %z"
    add("two-outputs", qir, lambda t, x, z: (x + z, x - z), x=(2,), z=(2,))


def add_views():
    for axis in range(-2, 3):
        qir = f"%y = unsqueeze %x {{axis = {axis}}}"
        add(f"unsqueeze{axis}", qir, method("unsqueeze", axis), x=(4, 2, 2))
    for name, shape in ("reshape", [8, -1]), ("refused-reshape", [2, 4]):
        add(name, f"%y = reshape %x {{shape = {shape}}}", method("reshape", shape), x=(4, 2, 1, 1))
    ranges = [(1, -1), (2, 3), (2, 4), (0, -2), (0, 4)]
    for name, shape, first, last in [
        *((f"flatten{first}to{last}", (4, 2, 1, 3, 7), first, last) for first, last in ranges),
        ("flatten-one-channel", (2, 1, 4, 7), 1, -1),
        ("flatten-one-pixel", (2, 3, 1, 1), 1, -1),
        ("refused-flatten-image", (1, 3, 4, 4), 1, -1),
        ("refused-flatten-empty", (4, 2, 0, 0, 7), 1, -1),
        ("refused-flatten-middle", (0, 2, 1, 3, 0), 1, -2),
    ]:
        qir = f"%y = flatten %x {{first = {first}, last = {last}}}"
        add(name, qir, method("flatten", first, last), x=shape)
    qir = (
        f"%rows = slice %x {{axis = 0, start = 1, end = {END}}};"
        "%y = slice %rows {axis = 1, start = 1, end = 5, step = 2}"
    )
    add("refused-slice", qir, lambda t, x: x[1:, 1:5:2], x=(4, 6, 2))
    add("slice", f"%y = slice %x {{axis = 0, start = 3, end = {END}}}", lambda t, x: x[3:], x=(5,))
    for axis, shape in (0, (2, 2, 3, 3)), (1, (1, 4, 3, 3)):
        qir = f"%y = cat %x, %z {{axis = {axis}}}"
        add(f"cat{axis}", qir, lambda t, *parts, d=axis: t.cat(parts, d), x=(1, 2, 3, 3), z=shape)
    add("to-cpu", "%y = copy %x", method("to", "cpu"), x=(1, 2, 3, 3))
    add("detach", "%y = detach %x", method("detach"), x=(1, 2, 3, 3))


def add_reductions():
    for op in "softmax", "log_softmax":
        add(f"{op}0", f"%y = {op} %x {{axis = 0}}", functional(op, dim=0), x=(3, 10))
        for shape, axis in ((5,), 0), ((3, 10), 1), ((2, 3, 4), 0), ((2, 3, 4, 4), 1):
            qir = f"%y = {op} %x {{axis = {axis}}}"
            add(f"{op}-implicit-rank{len(shape)}", qir, functional(op), x=shape)
    for i, (axes, keep) in enumerate(
        [([0], 0), ([1], 0), ([2, 3], 0), ([-1, -2], 0), ([-1, -2], 1)]
    ):
        qir = f"%y = mean %x {{axes = {axes}, keepdim = {'true' if keep else 'false'}}}"
        shape = (2, 3) if len(axes) == 1 else (2, 3, 6, 6)
        add(f"mean{i}", qir, method("mean", axes, bool(keep)), x=shape)


def add_resampling():
    image = (2, 3, 12, 16)
    for op, inexact in ("max_pool2d", 0), ("avg_pool2d", 1):
        for i, (kernel, stride) in enumerate(
            [([2, 2], [2, 2]), ([3, 4], [3, 4]), ([3, 4], [1, 2])]
        ):
            qir = f"%y = {op} %x {{kernel = {kernel}, stride = {stride}}}"
            add(f"{op}-{i}", qir, functional(op, kernel_size=kernel, stride=stride), x=image)
            also_quantized(f"{op}-{i}", inexact)
    for name, size in ("adaptive", [1, 1]), ("refused-adaptive", [2, 2]):
        qir = f"%y = adaptive_avg_pool2d %x {{size = {size}}}"
        add(name, qir, functional("adaptive_avg_pool2d", output_size=size), x=image)
        also_quantized(name, 1)
    sizes = {f"{h}, {w}": {"size": (h, w)} for h, w in [(16, 20), (24, 32), (36, 48)]}
    sizes |= {f"x_2 * {n} / 2, x_3 * {n} / 2": {"scale_factor": n / 2} for n in (3, 4, 6)}
    for i, (size, options) in enumerate(sizes.items()):
        rules = "coordinates = asymmetric, rounding = floor"
        qir = f"%y = resize %x {{shape = [x_0, x_1, {size}], {rules}}}"
        add(f"upsample{i}", qir, functional("interpolate", **options), x=(1, 2, 12, 16))
        also_quantized(f"upsample{i}")


def add_conv2d(name, inputs, outputs, kernel, bias=True, stride=1, padding=0, groups=1):
    constants = {"w": (outputs, inputs // groups, kernel, kernel)}
    constants |= {"b": (outputs,)} if bias else {}
    operands = ", ".join(f"%{name}" for name in constants)
    attributes = f"stride = {[stride] * 2}, pads = {[padding] * 4}, groups = {groups}"
    options = {"stride": stride, "padding": padding, "groups": groups}
    qir = f"%y = conv2d %x, {operands} {{{attributes}}}"
    add(name, qir, functional("conv2d", **options), constants, x=(2, inputs, 9, 8))
    also_quantized(name, 0.03, quantized_layer("conv2d", **options))


def quantized_transposed(t, x, w, b):
    packed = t.ops.quantized.conv_transpose2d_prepack(w, b, [1, 1], [0, 0], [0, 0], [1, 1], 1)
    return t.ops.quantized.conv_transpose2d(x, packed, 0.11, 120)


def add_layers():
    for name, k, n in ("linear", 16, 32), ("narrowing", 32, 16):
        constants = {"w": (n, k), "b": (n,)}
        add(name, "%y = linear %x, %w, %b", functional("linear"), constants, x=(2, k))
    also_quantized("narrowing", 0, quantized_layer("linear"))
    add_conv2d("conv3x3", 4, 8, 3)
    add_conv2d("conv-unbiased", 4, 8, 3, bias=False)
    add_conv2d("conv-padded", 4, 16, 3, padding=1)
    add_conv2d("conv-strided", 8, 8, 3, stride=2)
    add_conv2d("conv-depthwise", 4, 4, 3, groups=4)
    add_conv2d("conv5x5", 4, 8, 5)
    add_conv2d("conv1x1", 8, 4, 1)
    qir, constants = "%y = conv_transpose2d %x, %w, %b", {"w": (5, 7, 2, 2), "b": (7,)}
    add("transposed", qir, functional("conv_transpose2d"), constants, x=(4, 5, 3, 3))
    also_quantized("transposed", 0.1, quantized_transposed)


add_pointwise()
add_views()
add_reductions()
add_resampling()
add_layers()
