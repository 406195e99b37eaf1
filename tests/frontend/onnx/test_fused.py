"""The operators that ONNX Runtime's optimizers write, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

import qcc
from graphs import assert_same, codes, floats, one_node, parse, reference
from runs import in_float

B, S, PAST, HEADS, SIZE = 2, 5, 3, 4, 16
WIDTH = HEADS * SIZE
X = floats(B, S, WIDTH)


def ints(*values):
    return np.array(values, np.int32)


def padding(keys):
    return (np.arange(keys) < np.array([[keys], [keys - 2]])).astype(np.int32)


def node(op, first, *rest, outputs=("y",), **attributes):
    """A model of one node, and its input. Every operand but the first is a constant."""
    constants = {f"c{i}": value for i, value in enumerate(rest)}
    model = one_node(f"com.microsoft.{op}", {"x": first}, constants, 21, outputs, **attributes)
    for port in [port for port in model.graph.output if not port.name]:
        model.graph.output.remove(port)
    return model, {"x": first}


def check(op, *operands, atol=2e-5, **attributes):
    model, feed = node(op, *operands, **attributes)
    assert_same(in_float(model, interpret=True).run(feed), reference(model, feed), atol=atol)


@pytest.mark.parametrize(
    ("a", "b", "flags"),
    [
        ((2, 3, 4, 5), (2, 3, 6, 5), {"transB": 1}),
        ((5, 4), (6, 5), {"transA": 1, "transB": 1}),
        ((4, 2, 3, 5), (6, 2, 3, 5), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
        ((5,), (5, 3), {"transA": 1}),
    ],
)
def test_matmul(a, b, flags):
    check("FusedMatMul", floats(*a), floats(*b), alpha=0.25, **flags)


@pytest.mark.parametrize(
    "more",
    [
        {"activation": "Relu"},
        {"activation": "LeakyRelu", "activation_alpha": 0.3},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.4},
    ],
)
def test_gemm(more):
    check("FusedGemm", floats(3, 4), floats(5, 4), floats(5), transB=1, alpha=0.5, **more)


@pytest.mark.parametrize("addend", [None, floats(1, 4, 5, 5)])
@pytest.mark.parametrize(
    "more",
    [
        {"activation": "Sigmoid"},
        {"activation": "Clip", "activation_params": [-0.5, 2.0]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ],
)
def test_conv(addend, more):
    operands = floats(1, 2, 5, 5), floats(4, 2, 3, 3), floats(4), addend
    check("FusedConv", *operands, pads=[1] * 4, **more)


@pytest.mark.parametrize("skip", [(B, S, WIDTH), (S, WIDTH)])
@pytest.mark.parametrize(("kind", "vectors"), [("", 1), ("", 3), ("Simplified", 2)])
def test_skip_norm(skip, kind, vectors):
    rest = [floats(*skip, seed=1)] + [floats(WIDTH, seed=i) for i in range(vectors)]
    check(f"Skip{kind}LayerNormalization", X, *rest, outputs=("y", "", "", "sum"), epsilon=0.1)


IDS, SEGMENTS = codes(np.int32, B, S, low=0, high=8), codes(np.int32, B, S, low=0, high=1)


@pytest.mark.parametrize(
    ("segments", "mask", "positions"),
    [(SEGMENTS, padding(S), None), (None, None, ints([4, 3, 2, 1, 0]))],
)
def test_embeddings(segments, mask, positions):
    tables = floats(9, 8), floats(7, 8), None if segments is None else floats(2, 8)
    rest = floats(8), floats(8, seed=1), mask, positions
    check("EmbedLayerNormalization", IDS, segments, *tables, *rest, outputs=("y", "n", "sum"))


def test_quantized_embeddings():
    tables = [codes(np.uint8, *shape) for shape in [(9, 8), (7, 8), (2, 8), (8,), (8,)]]
    scales, zeros = np.float32([0.1, 0.2, 0.3, 0.01, 0.02]), np.uint8([120, 130, 100, 90, 140])
    operands = IDS, SEGMENTS, *tables, padding(S), *scales, *zeros
    check("QEmbedLayerNormalization", *operands, outputs=("y", "n"))


@pytest.mark.parametrize(("bits", "has_zeros"), [(4, False), (4, True), (8, True)])
def test_few_bits(bits, has_zeros):
    blocks, zeros = 3, codes(np.uint8, 6, -(-3 * bits // 8)) if has_zeros else None
    weight = codes(np.uint8, 6, blocks, 2 * bits), floats(6, blocks) / 2**bits, zeros
    check(
        "MatMulNBits", floats(2, 40), *weight, None, floats(6), K=40, N=6, bits=bits, block_size=16
    )


# ---- Attention ----

PROJECTION = floats(WIDTH, 3 * WIDTH) / 8, floats(3 * WIDTH)
MASKS = {
    "none": None,
    "lengths": ints(5, 2),
    "bounds": ints(5, 4, 0, 2),
    "flags": padding(S),
    "square": np.tile(np.triu(np.ones((S, S), np.int32)), (B, 1, 1)),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    check("Attention", X, *PROJECTION, MASKS[mask], num_heads=HEADS)


def test_attention_to_nothing_but_padding():
    """Adding -10,000 leaves the scores three decimals."""
    check("Attention", X, *PROJECTION, np.zeros((B, S), np.int32), num_heads=HEADS, atol=5e-3)


def test_attention_of_unequal_parts():
    operands = *PROJECTION, padding(S), None, floats(1, HEADS, S, S)
    more = {"qkv_hidden_sizes": [48, 48, 96], "scale": 0.1, "mask_filter_value": -2.0}
    check("Attention", X, *operands, num_heads=HEADS, **more)


def test_attention_with_a_past():
    operands = *PROJECTION, padding(PAST + S), floats(2, B, HEADS, PAST, SIZE)
    check("Attention", X, *operands, outputs=("y", "present"), num_heads=HEADS, unidirectional=1)


@pytest.mark.parametrize("columns", [(), (3 * WIDTH,)])
def test_quantized_attention(columns):
    weight = codes(np.uint8, WIDTH, 3 * WIDTH), floats(3 * WIDTH)
    scales = np.float32(0.01), np.float32(0.001 + 0.001 * np.abs(floats(3 * WIDTH)))
    zeros = np.uint8(120), codes(np.uint8, 3 * WIDTH, low=120, high=130)
    scales, zeros = ((a, b if columns else b[0]) for a, b in (scales, zeros))
    x = codes(np.uint8, B, S, WIDTH)
    check("QAttention", x, *weight, *scales, padding(S), *zeros, num_heads=HEADS)


@pytest.mark.parametrize("keys", [(B, 7, WIDTH), (B, HEADS, 7, SIZE)])
def test_cross_attention(keys):
    operands = floats(*keys), floats(*keys, seed=1), floats(3 * WIDTH), padding(7)
    check("MultiHeadAttention", X, *operands, floats(B, 1, S, 7), num_heads=HEADS)


def test_multi_head_attention_with_a_past():
    new = [floats(B, S, WIDTH, seed=i) for i in (1, 2)]
    past = [floats(B, HEADS, PAST, SIZE, seed=i) for i in (1, 2)]
    operands = *new, None, None, None, *past
    more = {"outputs": ("y", "keys", "values"), "unidirectional": 1}
    check("MultiHeadAttention", X, *operands, num_heads=HEADS, **more)


@pytest.mark.parametrize(
    ("x", "positions", "pairs", "more"),
    [
        (X, [3], 8, {}),
        (X, [[1, 2, 3, 4, 5], [0, 0, 1, 9, 3]], 8, {"interleaved": 1}),
        (X, [0], 2, {"rotary_embedding_dim": 4, "num_heads": HEADS}),
        (floats(B, HEADS, S, SIZE), [2], 8, {}),
    ],
)
def test_rotary_embedding(x, positions, pairs, more):
    tables = floats(10, pairs), floats(10, pairs, seed=1)
    check("RotaryEmbedding", x, np.int64(positions), *tables, **more)


TABLES = floats(12, SIZE // 2), floats(12, SIZE // 2, seed=1)


@pytest.mark.parametrize(
    ("tokens", "past", "lengths"),
    [(S, 0, [S, S]), (1, 6, [7, 4]), (1, 9, [7, 4]), (3, 4, [7])],
    ids=["prompt", "growing", "roomy", "several"],
)
@pytest.mark.parametrize(
    ("extra", "more"),
    [
        ((), {"softcap": 2.0, "scale": 0.5}),
        ((), {"local_window_size": 2, "smooth_softmax": 1}),
        ((*TABLES, None, None, floats(HEADS)), {"do_rotary": 1, "rotary_interleaved": 1}),
    ],
)
def test_grouped_attention(tokens, past, lengths, extra, more):
    batch = len(lengths)
    new = [floats(batch, tokens, heads * SIZE, seed=i) for i, heads in enumerate((HEADS, 2, 2))]
    new = [np.concatenate(new, -1), None, None] if extra else new
    cache = [floats(batch, 2, past, SIZE, seed=i) for i in (1, 2)]
    operands = *new, *cache, ints(*lengths) - 1, np.int32(max(lengths)), *extra
    heads = {"num_heads": HEADS, "kv_num_heads": 2}
    check("GroupQueryAttention", *operands, outputs=("y", "keys", "values"), **heads, **more)


def test_one_compiled_decoder_serves_every_step():
    model = parse(
        """g (float[1, n, 64] x, float[1, 1, p, 16] k, float[1, 1, p, 16] v, int32[1] last,
              int32 total) => (y, keys, values) {
            y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1,
                do_rotary = 1>(x, , , k, v, last, total, cos, sin)
        }""",
        cos=TABLES[0],
        sin=TABLES[1],
    )
    program, k, v = in_float(model), floats(1, 1, 0, 16), floats(1, 1, 0, 16)
    for tokens in (4, 1, 1):
        total = k.shape[2] + tokens
        feed = {"x": floats(1, tokens, 64, seed=total), "k": k, "v": v}
        feed |= {"last": ints(total - 1), "total": np.array(total, np.int32)}
        found = program.run(feed)
        assert_same(found, reference(model, feed))
        k, v = found["keys"], found["values"]
    with pytest.raises(qcc.Error, match="seqlens_k"):
        program.run(feed | {"last": ints(40)})


def test_fused_classifier_is_quantized_and_skips_padding(capsys):
    model = parse(
        """g (int32[b, n] ids, int32[b, n] mask) => (y) {
            e, lengths = com.microsoft.EmbedLayerNormalization(ids, , words, places, , g, h, mask)
            a = com.microsoft.Attention<num_heads = 4>(e, weight, bias, lengths)
            s = com.microsoft.SkipLayerNormalization(a, e, g, h)
            y = Gather<axis = 1>(s, first)
        }""",
        **dict(zip(("weight", "bias"), PROJECTION, strict=True)),
        words=floats(9, WIDTH),
        places=floats(S, WIDTH),
        g=floats(WIDTH),
        h=floats(WIDTH, seed=1),
        first=0,
    )
    program = qcc.compile(model, threads=1, progress=False, print_after="skip-padding")
    assert " loop " in capsys.readouterr().err
    assert [layer.weight_dtype for layer in program.layers if "linear" in layer.op] == [np.int8] * 3
    feed = {"ids": IDS, "mask": padding(S)}
    assert_same(program.run(feed), reference(model, feed), atol=0.1)


def test_what_the_optimizer_writes(tmp_path):
    model = parse(
        """g (float[1, 4, 6, 6] x) => (y) {
            c = Conv(x, kernel) r = Relu(c) f = Flatten<axis = 2>(r)
            d = Gemm(f, weight) t = Tanh(d)
            u = Transpose(t) p = MatMul(t, u) y = Div(p, two)
        }""",
        kernel=floats(8, 4, 3, 3),
        weight=floats(16, 5) / 20,
        two=np.float32(2),
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    assert b"FusedGemm" in (tmp_path / "optimized.onnx").read_bytes()
    feed = {"x": floats(1, 4, 6, 6)}
    assert_same(in_float(tmp_path / "optimized.onnx").run(feed), reference(model, feed))


def test_layout_for_one_cpu():
    model, _ = node("nchwc.ReorderInput", floats(1, 8, 2, 2))
    with pytest.raises(qcc.UnsupportedError, match=r"NCHWc.*ORT_ENABLE_EXTENDED"):
        in_float(model)
