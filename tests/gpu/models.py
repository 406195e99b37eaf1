"""Small models of the usual kinds, and inputs for them."""

import numpy as np

import networks
from graphs import EVERY_LAYER, floats, parse, save

LEVELS = ["sm_80", "sm_90a"]
WORDS, WIDTH, HEADS, SHARED_HEADS, HEAD_WIDTH = 50, 64, 4, 2, 16


def decoder():
    """One block in the manner of Llama."""
    past = f"float[batch, {SHARED_HEADS}, past, {HEAD_WIDTH}]"
    shared = SHARED_HEADS * HEAD_WIDTH
    shapes = {"wq": (WIDTH, WIDTH), "wk": (WIDTH, shared), "wv": (WIDTH, shared)}
    shapes |= {"wo": (WIDTH, WIDTH), "gate": (WIDTH, 176), "up": (WIDTH, 176)}
    shapes |= {"down": (176, WIDTH), "head": (WIDTH, WORDS), "table": (WORDS, WIDTH)}
    shapes |= {"gain": (WIDTH,), "cos": (200, HEAD_WIDTH // 2), "sin": (200, HEAD_WIDTH // 2)}
    return parse(
        f"""g (int64[batch, length] ids, int64[batch, length] places, {past} keys, {past} values)
            => (logits, all_keys, all_values) {{
            x = Gather(table, ids) n = RMSNormalization(x, gain)
            q = MatMul(n, wq) k = MatMul(n, wk) v = MatMul(n, wv)
            rq = RotaryEmbedding<num_heads = {HEADS}>(q, cos, sin, places)
            rk = RotaryEmbedding<num_heads = {SHARED_HEADS}>(k, cos, sin, places)
            a, all_keys, all_values = Attention<
                is_causal = 1, q_num_heads = {HEADS}, kv_num_heads = {SHARED_HEADS}
            >(rq, rk, v, , keys, values)
            o = MatMul(a, wo) y = Add(x, o) m = RMSNormalization(y, gain)
            g = MatMul(m, gate) s = Sigmoid(g) u = MatMul(m, up) gs = Mul(g, s) h = Mul(gs, u)
            d = MatMul(h, down) z = Add(y, d) logits = MatMul(z, head) }}""",
        opset=23,
        **{name: floats(*shape, seed=i) / 2 for i, (name, shape) in enumerate(shapes.items())},
    )


def prompt(batch, length):
    ids = np.random.default_rng(length).integers(WORDS, size=(batch, length))
    empty = np.zeros((batch, SHARED_HEADS, 0, HEAD_WIDTH), np.float32)
    return {"ids": ids, "places": np.indices(ids.shape)[1], "keys": empty, "values": empty}


def next_step(outputs):
    """The inputs that follow a decoder's outputs."""
    logits, keys, values = outputs.values()
    ids = logits[:, -1:].argmax(-1)
    return {"ids": ids, "places": np.full_like(ids, keys.shape[2]), "keys": keys, "values": values}


def write(qcc, name, quantize):
    """Returns the file, and inputs for it."""
    source = decoder() if name == "decoder" else networks.network(name)
    options = [networks.calibration(qcc), EVERY_LAYER] if quantize == "static" else []
    path = qcc.folder / f"{name}.qmod"
    qcc.command(save(qcc, source), f"--quantize={quantize}", *options, "-o", path)
    return path, prompt(2, 19) if name == "decoder" else networks.INPUTS
