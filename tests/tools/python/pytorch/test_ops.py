"""ATen ops, by rule or by decomposition, give what eager PyTorch does."""

import itertools
import math

import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch.nn import functional as F

import qcc

attend = F.scaled_dot_product_attention
INDICES = torch.tensor([[2, 0], [-1, 1]])
W = {"1d": normal(6, 2, 3), "2d": normal(6, 2, 3, 2), "3d": normal(6, 2, 2, 3, 2)}


def assigned(x, key, value):
    y = x.clone()
    y[key] = value
    return y


def through_a_view(x):
    y = x * 2
    y.transpose(1, 2)[:, 1:3].relu_().add_(1)
    return y


def ints(x):
    return (x * 7).long()


# Functions of x[batch, 4, length], by topic.
SEQUENCES = {
    "arithmetic": lambda x: [
        *(x + 2, 2 - x, x.sub(x[:, :1], alpha=3), x / 3, 3 / x, x % 0.7, x.fmod(-0.7), -x),
        *(x // 0.3, x.div(0.3, rounding_mode="trunc"), x**2, 2**x, x.abs() ** x, x.sign()),
        *(x.floor(), x.ceil(), x.round(), x.trunc(), x.frac(), x.square(), x.lerp(-x, 0.3)),
        *(x.clamp(-1, 0.5), x.clamp(min=0), x.clamp(max=x[:1]), x.maximum(-x), x.addcmul(x, x)),
    ],
    "functions": lambda x: [
        *(f(x) for f in (torch.exp, torch.sin, torch.cos, torch.erf, torch.tanh, torch.expm1)),
        *(f(x) for f in (torch.sinh, torch.cosh, torch.exp2, torch.erfc)),
        *(f(x.abs()) for f in (torch.log, torch.log1p, torch.log2, torch.log10, torch.rsqrt)),
        *((x * 1e-6).log1p() * 1e6, (x * 1e-6).expm1() * 1e6, (x / 3).tan(), x.log().nan_to_num()),
    ],
    "inverses": lambda x: [
        *(f(x) for f in (torch.asin, torch.acos, torch.atan, torch.asinh, torch.acosh)),
        *(x.atanh(), x.atan2(x[:, :1] - 1), ints(x).atan(), x.angle()),
    ],
    "bits": lambda x: [
        *(ints(x) & 5, ints(x) | ints(-x), ints(x).short() ^ 9, ~ints(x), ints(x).short() * 9999),
        *(ints(x) << 3, ints(x) >> ints(x).abs(), ints(x).byte() << 2, ints(x).to(torch.uint16)),
    ],
    "scans": lambda x: [x.cumprod(2), ints(x).cumprod(1), (x * 300).logcumsumexp(-1)],
    "losses": lambda x: [
        *(F.cross_entropy(x, x.argmin(1), ignore_index=2), F.nll_loss(x, x.argmax(1))),
        *(F.mse_loss(x, -x), F.binary_cross_entropy_with_logits(x, x.sigmoid())),
    ],
    "activations": lambda x: [
        *(f(x * 3) for f in (F.relu, F.relu6, F.gelu, F.silu, F.mish, F.elu, F.selu, F.softplus)),
        *(f(x * 3) for f in (F.hardswish, F.hardsigmoid, F.logsigmoid, F.softsign, F.leaky_relu)),
        *(F.gelu(x, approximate="tanh"), F.celu(x, 2), F.softplus(x, 2, 1), F.glu(x, 1)),
        *(F.threshold(x, 0.1, 5), F.hardshrink(x), F.softshrink(x), F.dropout(x, 0.5, False)),
    ],
    "types": lambda x: [
        *(ints(x) + 0.5, ints(x) / 2, ints(x) // -3, ints(x) % 3, ints(x).int() * ints(x)),
        *(ints(x) > 0.5, ints(x) == x, (x > 0) & (x < 1), ~(x > 0) | x.isnan(), (x > 0) * x),
        *((x > 0) + (x < -1), (x > 0) > (x > 1), ints(x).sqrt(), x.bool(), x.isfinite()),
        *(torch.where(x > 0, 1, 0), torch.where(x > 0, x, 2), x.masked_fill(x > 0, -math.inf)),
        *(ints(x).abs().byte() + 250, ints(x).clamp(-2, 2), x.logical_and(ints(x))),
    ],
    "sizes": lambda x: [
        *(x / x.shape[2], x * math.sqrt(4), x * x.shape[2] ** -0.5, ints(x) + x.shape[0] * 2),
        *(torch.arange(x.shape[2]), torch.arange(x.shape[2], 0, -2), torch.arange(0.5, 3, 0.7)),
        *(x.new_ones(x.shape[0], 2), torch.zeros_like(x), torch.full((2,), x.shape[2])),
        *(torch.eye(x.shape[2]), torch.linspace(0, 1, 5), x + torch.tensor([[1], [2], [3], [4]])),
        *(torch.hann_window(4), x.tril(), x.triu(1)),
    ],
    "views": lambda x: [
        *(x.flatten(), x.mT, x.permute(2, 0, 1).reshape(-1, 2), x[None].squeeze(0), x[..., -1]),
        *(x[:, 1:, ::2], x[..., 1:-1], x[..., -2:], x[:, 9:], x[..., x.shape[2] // 2 :], x[-1]),
        *(*x.chunk(2, 1), *x.split([1, 3], 1), *x.unbind(1), x.unflatten(1, (2, 2))),
        *(torch.stack([x, -x], -1), torch.cat([x, ints(x), torch.empty(0)], 2), x.flip(0, 2)),
        *(x.roll((1, -2), (1, 2)), x.roll(3), x.repeat(2, 1, 2, 3), x.repeat_interleave(2, 1)),
        *(x[:, :1].expand(2, -1, 3, -1), x.unfold(2, 3, 2), x.diagonal(1, 1, 2)),
    ],
    "pads": lambda x: [
        *(F.pad(x, (2, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")),
        F.pad(x, (-1, 2, 1, 0), value=3),
    ],
    "reading": lambda x: [
        *(x[:, INDICES], x[:, INDICES, INDICES[0]], x[None, :, INDICES, None, INDICES]),
        *(x[torch.arange(x.shape[0]), :, x[:, 0].argmax(1)], x.index_select(2, INDICES[0])),
        *(x.gather(2, x.argsort(2)[:, :2]), F.embedding(ints(x).abs() % 6, W["1d"][:, 0])),
        *(F.one_hot(x.argmax(1), 4),),
    ],
    "writing": lambda x: [
        *(assigned(x, (..., slice(1, 3)), 7), assigned(x, (..., slice(0, None, 2)), -x[..., ::2])),
        *(assigned(x, (slice(None), -1), x[:, 0]), assigned(x, x > 0, 2), through_a_view(x)),
        *(assigned(x, (slice(None), INDICES[0], INDICES[1]), x[:, :2, 0]),),
        *(x.scatter(1, x.argmax(1, True), 9), x.scatter_add(1, ints(x).abs() % 4, x)),
        *(x.index_add(1, INDICES[0], x[:, :2]), x.scatter_reduce(1, ints(x).abs() % 4, -x, "amax")),
    ],
    "reductions": lambda x: [
        *(x.sum(), x.sum((0, 2)), (x > 0).sum(1), x.mean(-1, True), x.prod(1), x.amax(1), x.min()),
        *(*x.max(2), *x.min(1, True), x.argmax(), (x > 1).any(1), (x > -1).all(2), (x > 9).any()),
        *(x.var(2), x.std((1, 2), correction=0), *torch.var_mean(x, 1), x.logsumexp(2)),
        *(x.norm(dim=2), x.norm(1, 1), x.norm(3, 2), x.norm(math.inf), F.normalize(x)),
        *(x.softmax(1), x.log_softmax(2), x.cumsum(2), (x > 0).cumsum(1), *x.topk(2), *x.sort()),
        *(F.cosine_similarity(x, x + 1), *x.aminmax(dim=1)),
    ],
    "products": lambda x: [
        *(x @ x.mT, x.mT @ W["1d"][:4, 0], x.mT @ W["1d"][:4, 0, 0], W["1d"][:4, 0, 0] @ x),
        *(torch.einsum("bcl,bdl->bcd", x, x), torch.baddbmm(x[..., :1], x, x.mT, beta=2, alpha=3)),
        *(F.linear(x.mT, W["1d"][:4, 0, 0]), torch.outer(x[0, 0], x[0, 1]), x[0, 0] @ x[0, 1]),
    ],
    "attention": lambda x: [
        *(attend(x.mT, x.mT, -x.mT), attend(x, x, x)),
        attend(x.mT, x.mT, x.mT, is_causal=True, scale=0.3),
        attend(x.mT, x.mT, x.mT, x[:, :1]),
        attend(x.mT, x.mT, x.mT, (x[:, :1] > 0) & (x[:, :1].mT > 0)),  # Some queries see no key.
        attend(x[..., None], x[:, :2, :, None], x[:, 2:, :, None], enable_gqa=True),
    ],
    "windows": lambda x: [
        *(F.conv1d(x, W["1d"], None, 2, 1, groups=2), F.conv1d(x[:, :2], W["1d"], padding="same")),
        *(F.conv_transpose1d(x, W["1d"][:4], W["1d"][:2, 0, 0], 2, 1, 1), F.max_pool1d(x, 2)),
        *(F.avg_pool1d(x, 3, 2, 1), F.adaptive_avg_pool1d(x, 3), F.adaptive_max_pool1d(x, 3)),
        *(F.interpolate(x, scale_factor=2), F.interpolate(x, 5, mode="linear")),
    ],
    "norms": lambda x: [
        *(F.layer_norm(x.mT, [4], None, W["1d"][:4, 0, 0]), F.layer_norm(x, x.shape[1:])),
        *(F.rms_norm(x.mT, [4], W["1d"][:4, 0, 0]), F.group_norm(x, 2, *W["1d"][:4, :, 0].T)),
        *(F.instance_norm(x, weight=W["1d"][:4, 0, 0]), F.batch_norm(x, None, None, training=True)),
        *(F.batch_norm(x, W["1d"][:4, 0, 0], W["1d"][:4, 0, 1].abs()), F.local_response_norm(x, 2)),
    ],
}

# Functions of x[batch, 4, height, width].
IMAGES = {
    "convolutions": lambda x: [
        F.conv2d(x, W["2d"], W["2d"][:, 0, 0, 0], (2, 1), (1, 2), (1, 2), 2),
        *(F.conv2d(x[:, :2], W["2d"], padding="same"), F.conv2d(x[0, :2], W["2d"])),
        F.conv_transpose2d(x, W["2d"][:4], None, 2, 1, (1, 0), 2),
        F.conv3d(torch.stack([x, -x, x * x, x + 1], 1), W["3d"], W["2d"][:, 0, 0, 0], 2, 1, 1, 2),
        *(F.pixel_shuffle(x, 2), F.unfold(x, 3, padding=1), F.channel_shuffle(x, 2)),
    ],
    "pools": lambda x: [
        *(F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, 2, 0, 2, True), F.max_pool2d(x[0], (2, 3))),
        *(F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)),
        *(F.avg_pool2d(x, 2, divisor_override=3),),
        *(F.adaptive_avg_pool2d(x, (3, None)), F.adaptive_max_pool2d(x, (1, 4))),
        *(F.adaptive_avg_pool3d(x, (3, 2, 2)), F.adaptive_avg_pool3d(x, 1)),
    ],
    "resizing": lambda x: [
        *(F.interpolate(x, (7, 20), mode=mode) for mode in ("nearest", "nearest-exact", "area")),
        *(F.interpolate(x, scale_factor=1.7, mode=mode) for mode in ("nearest", "bilinear")),
        *(F.interpolate(x, (7, 20), mode="bicubic", align_corners=on) for on in (False, True)),
        *(F.interpolate(x, (4, 20), mode=m, antialias=True) for m in ("bilinear", "bicubic")),
        F.interpolate(x, (1, 5), mode="bilinear"),
    ],
}

SPECIAL = torch.tensor([0, 1, -1, 5.5, -5.5, 0.1, math.inf, -math.inf, math.nan])


def edge_cases(x, special, twos, tens):
    pixels, scalar = ints(x).abs().byte(), x.sum()
    return [
        *(special[:, None] // special, special // 0, special // math.inf, ints(x) // -4),
        *(twos.log2().floor(), twos.log2().ceil(), tens.log10().floor(), special.log2()),
        *(pixels * -1, pixels + 300, pixels == -1, pixels > 260, torch.where(x > 0, pixels, -1)),
        *((x > 0).any(dim=()), (x > 0).all(dim=()), x.var(1, correction=5)),
        *(scalar.softmax(0), scalar.log_softmax(-1), *scalar.sort()),
        torch.arange(0.5, 5, 1.5, dtype=torch.int64),
        *(
            F.interpolate(x, scale_factor=factor, mode=mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
            for factor in ((1.05, 1.5), 2.05)
        ),
        F.interpolate(x, scale_factor=(1.05, 1.5), mode="bicubic", antialias=True),
        *(F.interpolate(x[0], scale_factor=1.05, mode=mode) for mode in ("nearest", "linear")),
    ]


@pytest.mark.filterwarnings("ignore:var")
def test_edge_cases():
    powers = [torch.tensor([base**n for n in range(-9, 31)]) for base in (2.0, 10.0)]
    compile_float(Function(edge_cases), normal(2, 4, 9, 11), SPECIAL, *powers, dynamic_shapes={})


def test_a_factor_is_refused_at_sizes_where_pytorch_ignores_it():
    module = Function(lambda x: F.interpolate(x, scale_factor=1.125, mode="linear"))
    model = compile_float(module, normal(2, 3, 12))
    assert_same(model, module, normal(2, 3, 8))
    with pytest.raises(qcc.DataError, match="traced_sizes"):
        model(normal(2, 3, 7))


BY_INDEX = {
    "embedding": lambda table, i: F.embedding(i, table),
    "index_select": lambda table, i: table.index_select(0, i),
    "gather": lambda table, i: table.gather(0, i[:, None]),
    "scatter": lambda table, i: table.scatter(0, i[:, None], 1.0),
    "scatter_add": lambda table, i: table.scatter_add(0, i[:, None], table),
    "scatter_reduce": lambda table, i: table.scatter_reduce(0, i[:, None], -table, "amax"),
    "index_add": lambda table, i: table.index_add(0, i, table[:2], alpha=2),
    "index_copy": lambda table, i: table.index_copy(1, i, table[:, 5:7]),
    "one_hot": lambda table, i: F.one_hot(i, 3),
    "max_unpool": lambda table, i: F.max_unpool1d(table[None, :1, :2], i[None, None], 2),
    "nll_loss": lambda table, i: F.nll_loss(table[:2], i),
    "scalar": lambda table, i: table[0, 0].gather(0, i[1]),
}


@pytest.mark.parametrize("name", BY_INDEX)
def test_a_bad_index_is_an_error_where_pytorch_raises_one(name):
    table = normal(300, 64)
    module = Function(lambda i: BY_INDEX[name](table, i))
    models = [compile_float(module, torch.tensor([2, 0]), dynamic_shapes={})]
    models += [qcc.compile(module, torch.tensor([2, 0]), qconfig="compact", dynamic_shapes={})]
    for bad in -1, 300:
        with pytest.raises((IndexError, RuntimeError)):
            module(torch.tensor([2, bad]))
        for model in models:
            with pytest.raises(qcc.DataError, match=f"index {bad} is out of range"):
                model(torch.tensor([2, bad]))


def test_a_negative_index_counts_from_the_end_where_it_does_in_pytorch():
    def function(x, i):
        return x.index_fill(1, i, 7), x.take(i), x[:, i], x.index_put((i,), x[1])

    compile_float(Function(function), normal(3, 4), torch.tensor([0, -1]), dynamic_shapes={})


def extremes(x):
    pairs = torch.stack([x, -x / 2], 1)
    return [
        *(x.erfc().log(), x.erfc(), x.expm1(), x.log1p(), x.sinh(), x.cosh(), x.logit()),
        *(F.softplus(x, 10), F.softplus(x, -2), F.logsigmoid(x), x.logaddexp(x * 0.9)),
        *(x.xlogy(x), pairs.std(1), *torch.std_mean(pairs, 1, keepdim=True), pairs.logsumexp(1)),
    ]


def test_no_function_cancels_or_overflows_where_pytorch_does_not():
    sizes = torch.tensor([1e-30, 1e-7, 0.3, 4, 9, 30, 88.5, 1e3, 1e25, 1e38])
    x = torch.cat([sizes, -sizes])
    found = qcc.compile(Function(extremes), x, quantize="none")(x)
    expected = extremes(x)
    torch.testing.assert_close(found[0], expected[0], rtol=1e-6, atol=1e-7)
    torch.testing.assert_close(found[1:], expected[1:], rtol=1e-5, atol=1e-36, equal_nan=True)
    assert found[0][3].item() == pytest.approx(math.log(math.erfc(4)), rel=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x, scale_factor=0.7),
        lambda x: x[..., : math.ceil(x.shape[2] * 0.55)],
    ],
)
def test_a_size_times_a_decimal_is_pytorchs_or_is_refused(function):
    module, refused = Function(function), []
    model = compile_float(module, normal(2, 3, 40))
    for size in range(3, 200):
        try:
            assert_same(model, module, normal(2, 3, size))
        except qcc.DataError:
            refused.append(size)
    assert refused in ([90, 170, 180], [100, 180])
    compile_float(module, normal(2, 3, refused[0]))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_takes_pytorchs_pixel_at_every_border(mode):
    def function(x, like):
        by_factor = (F.interpolate(x, scale_factor=k, mode=mode) for k in (3, 41, 1.5))
        return F.interpolate(x, like.shape[2], mode=mode), *by_factor

    module, free = Function(function), [{2: "old"}, {2: "new"}]
    model = compile_float(module, normal(1, 2, 9), normal(1, 2, 7), dynamic_shapes=free)
    for old, new in itertools.product(range(2, 50, 4), range(2, 100, 4)):
        assert_same(model, module, normal(1, 2, old), normal(1, 2, new))


@pytest.mark.parametrize("rows", [(), (2,), (130,)])
def test_nearest_takes_pytorchs_pixel_of_doubles(rows):
    def function(x):
        modes = "nearest", "nearest-exact"
        return [F.interpolate(x, (*rows, n), mode=mode) for mode in modes for n in (22, 46, 82)]

    for width in 2, 14, 26:
        compile_float(Function(function), normal(1, 2, *rows, width).double(), dynamic_shapes={})


def test_calibration_leaves_the_coordinates_of_an_interpolation_alone():
    module = Function(lambda x, w: F.interpolate(F.conv2d(x, w), (301, 7)), W["2d"])
    x = normal(2, 2, 400, 9)
    options = {"calibrate": [x], "qconfig": {"*": "default"}}
    model = qcc.compile(module, x, dynamic_shapes=[{2: "height"}], **options)
    torch.testing.assert_close(model(x), module(x), rtol=0, atol=1.5)


SHORT = {"views", "attention", "windows", "norms"}


@pytest.mark.parametrize(
    "topic", [pytest.param(name, marks=[pytest.mark.short] * (name in SHORT)) for name in SEQUENCES]
)
def test_on_sequences(topic):
    module = Function(SEQUENCES[topic])
    model = compile_float(module, normal(2, 4, 7), dynamic_shapes=[{0: "batch", 2: "length"}])
    assert_same(model, module, normal(3, 4, 10))


@pytest.mark.parametrize("topic", IMAGES)
def test_on_images(topic):
    module = Function(IMAGES[topic])
    model = compile_float(module, normal(2, 4, 9, 11), dynamic_shapes=[["n", None, "h", "w"]])
    assert_same(model, module, normal(3, 4, 12, 10))


@pytest.mark.parametrize("topic", [*SEQUENCES, *IMAGES])
def test_on_doubles(topic, monkeypatch):
    for name, weight in W.items():
        monkeypatch.setitem(W, name, weight.double())
    x = (normal(2, 4, 7) if topic in SEQUENCES else normal(2, 4, 9, 11)).double() * 1.1
    module = Function((SEQUENCES | IMAGES)[topic])
    model = qcc.compile(module, x, dynamic_shapes=[{0: "batch", 2: "length"}])
    for i, (found, expected) in enumerate(zip(model(x), module(x), strict=True)):
        most = 1e-13 if expected.dtype == torch.float64 else 1e-5
        torch.testing.assert_close({i: found}, {i: expected}, rtol=most, atol=most, equal_nan=True)
