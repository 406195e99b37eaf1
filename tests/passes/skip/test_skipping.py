"""Skipping padding and unread rows changes no bit. The interpreter computes every row."""

import json

import numpy as np
import pytest

import qcc as package
from graphs import floats, parse, save

WIDTH, HEADS, WORDS = 16, 2, 50

# Each gives `m$` from the scores `s$`. `keep` and `amount` are the mask as [batch, 1, 1, length].
MASKINGS = {
    "added": "m$ = Add(s$, bias)",
    "filled": "m$ = Where(keep, s$, lowest)",
    "infinite": "b$ = Where(keep, zero, minus_infinity) m$ = Add(s$, b$)",
    "causal": "c$ = Where(seen, s$, lowest) m$ = Add(c$, bias)",
    "relative": "r$ = Add(s$, nearness) m$ = Add(r$, bias)",
    "weak": "b$ = Where(keep, zero, minus_five) m$ = Add(s$, b$)",
    "logarithmic": "b$ = Log(amount) m$ = Add(s$, b$)",
}
READERS = {
    "first": "y = Gather<axis = 1>(x2, index0)",
    "listed": "y = Gather<axis = 1>(x2, listed)",
    "last": "y = Gather<axis = 1>(x2, index_last)",
    "sum": "w = Mul(x2, column) y = ReduceSum<keepdims = 0>(w, axis1)",
    "expanded sum": "full = Shape(x2) wide = Expand(column, full) w = Mul(wide, x2) "
    "y = ReduceSum(w, axis1)",
    "max": "k = Cast<to = 9>(column) w = Where(k, x2, lowest) y = ReduceMax(w, axis1)",
    "unmasked sum": "y = ReduceSum(x2, axis1)",
    "tokens first": "t = Transpose<perm = [1, 0, 2]>(x2) y = Gather(t, listed)",
    "two": "f = Gather<axis = 1>(x2, index0) g = Tanh(f) w = Mul(x2, column) "
    "p = ReduceSum<keepdims = 0>(w, axis1) y = Concat<axis = 1>(g, p)",
}
MASKS = """
    real = Cast<to = 1>(mask) column = Unsqueeze(real, axis2) amount = Unsqueeze(real, axes12)
    keep = Cast<to = 9>(amount) gone = Sub(one, amount) bias = Mul(gone, lowest)
    size = Shape<start = 1>(ids) count = Squeeze(size) keys = Range(index0, count, index1)
    queries = Unsqueeze(keys, axis1) seen = LessOrEqual(keys, queries)
    apart = Sub(keys, queries) distance = Cast<to = 1>(apart) nearness = Cos(distance)
    x0 = Gather(table, ids)
"""
SPLIT_HEADS = """
    {0}p$ = MatMul(x$, w{0}) {0}r$ = Reshape({0}p$, split) {0}$ = Transpose<perm = {1}>({0}r$)
"""
SEPARATE = "d$ = MatMul(q$, k$) s$ = Mul(d$, half) {} p$ = Softmax(m$) a$ = MatMul(p$, v$)"
# As torch.nn.MultiheadAttention has it, with samples and heads on one axis.
MERGED = """
    qs$ = Concat<axis = 0>(stack, size, depth) qm$ = Reshape(q$, qs$) vm$ = Reshape(v$, qs$)
    ks$ = Concat<axis = 0>(stack, depth, size) km$ = Reshape(k$, ks$) d$ = MatMul(qm$, km$)
    ss$ = Concat<axis = 0>(samples, heads, size, size) s$ = Reshape(d$, ss$) {}
    ms$ = Concat<axis = 0>(stack, size, size) mm$ = Reshape(m$, ms$) p$ = Softmax(mm$)
    am$ = MatMul(p$, vm$) as$ = Shape(q$) a$ = Reshape(am$, as$)
"""
JOIN_HEADS = """
    at$ = Transpose<perm = [0, 2, 1, 3]>(a$) j$ = Reshape(at$, joined) o$ = MatMul(j$, wo)
    sum$ = Add(o$, x$) x{} = LayerNormalization(sum$, gain, shift)
"""


def encoder(masking="added", reader="first", attention=SEPARATE, shape="batch, length", **changed):
    body = MASKS + "samples = Shape<end = 1>(ids) stack = Mul(samples, heads)"
    for layer in range(2):
        text = SPLIT_HEADS.format("q", [0, 2, 1, 3]) + SPLIT_HEADS.format("k", [0, 2, 3, 1])
        text += SPLIT_HEADS.format("v", [0, 2, 1, 3]) + attention.format(MASKINGS[masking])
        body += (text + JOIN_HEADS.format(layer + 1)).replace("$", str(layer))
    constants = {f"w{name}": floats(WIDTH, WIDTH, seed=ord(name)) / 4 for name in "qkvo"}
    constants |= {
        "table": floats(WORDS, WIDTH),
        "gain": floats(WIDTH),
        "shift": floats(1, WIDTH)[0],
    }
    reals = {"zero": 0, "half": 0.5, "one": 1, "minus_five": -5, "minus_infinity": -np.inf}
    reals["lowest"] = np.finfo(np.float32).min
    integers = {"index0": 0, "index1": 1, "index_last": -1, "listed": [2, 0], "axes12": [1, 2]}
    integers |= {"axis1": [1], "axis2": [2], "heads": [HEADS], "depth": [WIDTH // HEADS]}
    integers |= {"split": [0, 0, HEADS, WIDTH // HEADS], "joined": [0, 0, WIDTH]}
    constants |= {name: np.float32(value) for name, value in reals.items()}
    constants |= {name: np.int64(value) for name, value in integers.items()}
    text = f"g (int64[{shape}] ids, float[{shape}] mask) => (y) {{ {body} {READERS[reader]} }}"
    return parse(text, **(constants | changed))


def masks(random, batch, length):
    right = np.float32(np.arange(length) < random.integers(1, length + 1, (batch, 1)))
    yield from (right, right[:, ::-1], np.ones_like(right), np.zeros_like(right))
    yield right * (random.random(right.shape) < 0.6)
    yield right * (np.arange(length) > 0)
    yield right * random.choice([-1, 0.5, 1, 2], right.shape)
    odd = random.choice([np.nan, np.inf, -np.inf, -0.0, 1e-30], right.shape)
    yield np.where(random.random(right.shape) < 0.02, odd, right)


def bits(array):
    return np.where(np.isnan(array), np.float32(np.nan), array).view(np.uint32)


def assert_same_bits(model, shapes=((1, 3), (6, 37), (0, 4)), **options):
    options = {"quantize": "none"} | options
    compiled = package.compile(model, **options)
    interpreted = package.compile(model, interpret=True, **options)
    random = np.random.default_rng(0)
    for shape in shapes:
        for mask in masks(random, *shape):
            inputs = random.integers(0, WORDS, shape), np.ascontiguousarray(mask, np.float32)
            np.testing.assert_array_equal(bits(compiled(*inputs)), bits(interpreted(*inputs)))


def after_skipping(qcc, model, quantize):
    options = f"--quantize={quantize}", "--print-after=skip-padding", "-o", qcc.folder / "x.ll"
    done = qcc.command(save(qcc, model), *options)
    return done.stdout + done.stderr


def skips_padding(qcc, model):
    return "= loop" in after_skipping(qcc, model, "none")


@pytest.mark.parametrize(
    ("masking", "reader", "attention"),
    [
        ("added", "sum", MERGED),
        ("causal", "first", SEPARATE),
        ("relative", "max", SEPARATE),
        ("logarithmic", "two", SEPARATE),
    ],
    ids=lambda text: text.split()[0],
)
def test_integer_attention(qcc, masking, reader, attention):
    model = encoder(masking, reader, attention)
    text = after_skipping(qcc, model, "dynamic")
    assert "= loop" in text and text.count("= attention") == 2
    assert_same_bits(model, ((5, 37),), quantize="dynamic")


@pytest.mark.parametrize("masking", MASKINGS)
def test_each_way_of_masking(qcc, masking):
    model = encoder(masking)
    assert skips_padding(qcc, model)
    assert_same_bits(model)


@pytest.mark.parametrize("reader", list(READERS)[1:])
def test_each_reader(qcc, reader):
    model = encoder("filled", reader)
    assert skips_padding(qcc, model) == (reader not in ("last", "unmasked sum"))
    assert_same_bits(model)


def test_samples_and_heads_on_one_axis(qcc):
    model = encoder(attention=MERGED)
    assert skips_padding(qcc, model)
    assert_same_bits(model)


@pytest.mark.parametrize("shape", [(1, 40), (WIDTH, WIDTH)])
def test_fixed_sizes(qcc, shape):
    model = encoder(shape=f"{shape[0]}, {shape[1]}")
    assert skips_padding(qcc, model)
    assert_same_bits(model, [shape])


def test_more_samples_of_one_length_than_fit_a_group():
    assert_same_bits(encoder(), [(70, 9)])


@pytest.mark.parametrize("preset", ["default", "default_dynamic"])
def test_dynamic_layers(preset):
    assert_same_bits(encoder(), [(9, 45)], quantize="dynamic", qconfig={"*": preset})


def test_static_layers():
    data = {"ids": np.arange(40).reshape(4, 10), "mask": np.ones((4, 10), np.float32)}
    assert_same_bits(encoder(), quantize="static", calibrate=data, qconfig={"*": "minmax"})


@pytest.mark.parametrize(("masking", "reader"), [("added", "first"), ("infinite", "sum")])
def test_samples_of_nearly_one_length_run_together_at_that_length(qcc, masking, reader):
    mask = np.float32(np.arange(60) < np.array([[7], [41], [9], [8]]))
    np.savez(qcc.folder / "x.npz", ids=np.ones(mask.shape, np.int64), mask=mask)
    model = save(qcc, encoder(masking, reader))
    done = qcc.command(model, f"--input={qcc.folder / 'x.npz'}", "--profile", "--json")
    kernels = json.loads(done.stdout)["kernels"]
    attention = next(kernel for kernel in kernels if kernel["kind"] == "attention")
    assert attention["runs"] == 2 and attention["shape"][:3] == [3, HEADS, 9]  # The last turn's.


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_hidden_token_that_spoils_its_sample_still_does(value):
    table = floats(WORDS, WIDTH)
    table[0] = value
    model = package.compile(encoder(table=table), quantize="none")
    y = model(np.int64([[1, 2, 0], [1, 2, 3]]), np.float32([[1, 1, 0], [1, 1, 0]]))
    assert np.isnan(y[0]).all() and np.isfinite(y[1]).all()


def test_scores_that_could_outweigh_a_mask_keep_their_padding(qcc):
    assert not skips_padding(qcc, encoder(table=floats(WORDS, WIDTH) * np.float32(1e18)))


def test_a_hidden_token_must_still_be_in_the_table():
    model = package.compile(encoder())
    with pytest.raises(package.Error, match=str(WORDS + 7)):
        model(np.int64([[1, 2, WORDS + 7]]), np.float32([[1, 1, 0]]))


@pytest.mark.parametrize("batch", [0, 2])
def test_there_must_still_be_a_first_token(batch):
    model = package.compile(encoder())
    with pytest.raises(package.Error, match="index"):
        model(np.zeros((batch, 0), np.int64), np.zeros((batch, 0), np.float32))
