"""A seeded decoder of one layer with grouped heads, in the forms that exporters write, and a
tokenizer whose tokens are bytes."""

import json

import numpy as np
import onnx
import onnxruntime
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from graphs import parse

SPECIAL = ["<|end|>", "<|turn|>"]
END, TURN = 256, 257
VOCABULARY, WIDTH, CONTEXT = 258, 64, 96
TEMPLATE = """{% for message in messages %}
<|turn|>{{ message.role[0] }}:{{ message.content }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}<|turn|>a:{% endif %}"""

PAST = "float[batch,2,past,16] past_key, float[batch,2,past,16] past_value"
INPUTS = f"""int64[batch,length] input_ids, int64[batch,total] attention_mask,
    int64[batch,length] position_ids, {PAST}"""
PROJECTIONS = """
    words = Gather(table, input_ids) places = Gather(positions, position_ids) x = Add(words, places)
    q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)"""
OUTPUT = """
    mixed = MatMul(joined, wo) y = Add(x, mixed) head = Transpose(table) logits = MatMul(y, head)"""

# Four heads of queries share two of keys and values.
ATTENTION = """
    q4 = Reshape(q, split4) qh = Transpose<perm = [0, 2, 1, 3]>(q4)
    k4 = Reshape(k, split2) kh = Transpose<perm = [0, 2, 1, 3]>(k4)
    v4 = Reshape(v, split2) vh = Transpose<perm = [0, 2, 1, 3]>(v4)
    keys = Concat<axis = 2>(past_key, kh) values = Concat<axis = 2>(past_value, vh)
    k5 = Unsqueeze(keys, two) k6 = Expand(k5, twice) every_key = Reshape(k6, heads4)
    v5 = Unsqueeze(values, two) v6 = Expand(v5, twice) every_value = Reshape(v6, heads4)
    seen = Shape<start = 2, end = 3>(past_key) all = Shape<start = 2, end = 3>(keys)
    first = Squeeze(seen, zeros) end = Squeeze(all, zeros)
    rows = Range(first, end, one) row = Unsqueeze(rows, ones) column = Range(zero, end, one)
    causal = LessOrEqual(column, row)
    present = Cast<to = 9>(attention_mask) real = Unsqueeze(present, middle)
    visible = And(causal, real) bias = Where(visible, nothing, lowest)
    kt = Transpose<perm = [0, 1, 3, 2]>(every_key) products = MatMul(qh, kt)
    scaled = Mul(products, scale) scores = Add(scaled, bias) shares = Softmax(scores)
    heard = MatMul(shares, every_value) ordered = Transpose<perm = [0, 2, 1, 3]>(heard)
    joined = Reshape(ordered, join)"""
FUSED_ATTENTION = """
    counts = ReduceSum<keepdims = 0>(attention_mask, ones) last = Sub(counts, one)
    lengths = Cast<to = 6>(last) sizes = Shape(attention_mask) size = Gather(sizes, one)
    longest = Cast<to = 6>(size)
    joined, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
        q, k, v, past_key, past_value, lengths, longest)"""
PLAIN = PROJECTIONS + ATTENTION + OUTPUT
# As optimum merges them, one branch ignores the past.
WITHOUT_PAST = (
    PLAIN.replace("Concat<axis = 2>(past_key, kh)", "Identity(kh)")
    .replace("Concat<axis = 2>(past_value, vh)", "Identity(vh)")
    .replace("Shape<start = 2, end = 3>(past_key)", "Identity(zeros)")
)
MERGED = f"""out, out_keys, out_values = If(use_cache_branch) <
    then_branch = cached () => (logits, keys, values) {{ {PLAIN} }},
    else_branch = fresh () => (logits, keys, values) {{ {WITHOUT_PAST} }} >"""
OUTPUTS = "float[batch,length,258] {}, float[batch,2,total,16] {}, float[batch,2,total,16] {}"
USUAL = OUTPUTS.format("logits", "keys", "values")
FORMS = {
    "plain": f"g ({INPUTS}) => ({USUAL}) {{ {PLAIN} }}",
    "fused": f"g ({INPUTS}) => ({USUAL}) {{ {PROJECTIONS + FUSED_ATTENTION + OUTPUT} }}",
    "merged": f"""g ({INPUTS}, bool[1] use_cache_branch)
        => ({OUTPUTS.format("out", "out_keys", "out_values")}) {{ {MERGED} }}""",
}
NAMES = {"past_key": "past_key_values.0.key", "past_value": "past_key_values.0.value"}


def _constants():
    random = np.random.default_rng(0)
    shapes = {"table": (VOCABULARY, WIDTH), "positions": (CONTEXT, WIDTH)}
    shapes |= {"wq": (WIDTH, WIDTH), "wk": (WIDTH, 32), "wv": (WIDTH, 32), "wo": (WIDTH, WIDTH)}
    constants = {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}
    constants["positions"] *= 4  # Or else each token would predict itself.
    constants |= {"split4": [0, 0, 4, 16], "split2": [0, 0, 2, 16], "join": [0, 0, WIDTH]}
    constants |= {"twice": [1, 1, 2, 1, 1], "heads4": [0, 4, -1, 16], "middle": [1, 2]}
    constants |= {"zero": 0, "one": 1, "zeros": [0], "ones": [1], "two": [2]}
    floats = {"nothing": 0, "lowest": np.finfo("f4").min, "scale": 0.03}
    return constants | {name: np.float32(value) for name, value in floats.items()}


def _rename(graph):
    for port in graph.input:
        port.name = NAMES.get(port.name, port.name)
    for node in graph.node:
        node.input[:] = [NAMES.get(name, name) for name in node.input]
        for attribute in node.attribute:
            _rename(attribute.g) if attribute.HasField("g") else None


def model(form="plain"):
    text = FORMS[form].replace("kv_num_heads = 2", "kv_num_heads = 2, scale = 0.03")
    parsed = parse(text, **_constants())
    _rename(parsed.graph)
    return parsed


def tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    made = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(SPECIAL)
    return made


def write(folder, form="plain", template=TEMPLATE, **generation):
    folder.mkdir(exist_ok=True)
    onnx.save(model(form), folder / "model.onnx")
    tokenizer().save(str(folder / "tokenizer.json"))
    files = {
        "config": {"max_position_embeddings": CONTEXT, "eos_token_id": END},
        "generation_config": generation,
        "tokenizer_config": {"eos_token": {"content": SPECIAL[0]}, "chat_template": template},
    }
    for name, settings in files.items():
        (folder / f"{name}.json").write_text(json.dumps(settings))
    return folder


class Reference:
    """The plain form in ONNX Runtime, with no cache."""

    def __init__(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(model().SerializeToString(), options)

    def logits(self, tokens):
        ids = np.array([tokens])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs["position_ids"] = np.arange(len(tokens))[None]
        inputs |= {name: np.zeros((1, 2, 0, 16), "f4") for name in NAMES.values()}
        return self.session.run(["logits"], inputs)[0][0, -1]

    def greedy(self, tokens, count):
        new = []
        while len(new) < count and END not in new:
            new.append(int(self.logits(tokens + new).argmax()))
        return new
