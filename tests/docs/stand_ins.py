"""Small seeded models and data, under the names that the manual gives to real ones."""

import subprocess
import sys

import numpy as np
import onnx
import tiny_decoder

import qcc
from graphs import floats, parse
from manual import ROOT

IMAGES = floats(8, 3, 16, 16)
IDS = np.arange(12).reshape(2, 6)
MASK = np.ones_like(IDS)

# What the Python blocks use without defining it.
NAMES = {
    "x": IMAGES[:1],
    "batches": np.split(IMAGES, 4),
    "shards": np.split(IMAGES, 2),
    "ids": IDS,
    "mask": MASK,
}


def named(model, **names):
    """Names the nodes that give these outputs."""
    for node in model.graph.node:
        node.name = names.get(node.output[0], "")
    return model


def image_model():
    model = parse(
        """g (float[batch,3,16,16] x) => (float[batch,8] logits) {
            a = Conv(x, first) b = Relu(a) c = Conv(b, second) d = Relu(c)
            e = GlobalAveragePool(d) f = Flatten(e) logits = Gemm(f, last) }""",
        first=floats(8, 3, 3, 3),
        second=floats(8, 8, 3, 3),
        last=floats(8, 8),
    )
    return named(model, a="/conv1/Conv", c="/layer4/Conv", logits="/fc/Gemm")


def text_model():
    return parse(
        """g (int64[batch,length] input_ids, int64[batch,length] attention_mask) => (hidden) {
            a = Gather(table, input_ids) b = MatMul(a, weight)
            c = Cast<to = 1>(attention_mask) d = Unsqueeze(c, axes) hidden = Mul(b, d) }""",
        table=floats(12, 16),
        weight=floats(16, 16),
        axes=[2],
    )


def unsupported_model():
    model = parse(
        """g (string[length] text) => (y) {
            a = local.Phonemes(text) b = Gelu<approximate = "fast">(a)
            y = Gelu<approximate = "fast">(b) }""",
        opset=20,
    )
    return named(model, a="/phonemes", b="/encoder/Gelu", y="/decoder/Gelu")


def write_photos(folder):
    folder.mkdir()
    for index, colour in enumerate(["200 30 90", "10 220 140", "90 90 250"]):
        script = ROOT / "tests/tools/qcc/Inputs/png.py"
        command = [sys.executable, script, folder / f"{index}.png", "20", "24", *colour.split()]
        subprocess.run(command, check=True)


def write_generator(folder):
    qcc.generator(tiny_decoder.write(folder / "decoder")).save(folder / "smollm.qgen")


def write(folder):
    for name in ("model", "resnet18", "resnet50"):
        onnx.save(image_model(), folder / f"{name}.onnx")
    onnx.save(text_model(), folder / "bert.onnx")
    onnx.save(unsupported_model(), folder / "speech.onnx")
    swish = parse("g (float[n,4] x) => (y) { y = local.Swish<beta = 1.5>(x) }")
    onnx.save(swish, folder / "swish.onnx")
    np.savez(folder / "in.npz", x=IMAGES[:1])
    np.savez(folder / "samples.npz", x=IMAGES)
    np.savez(folder / "text.npz", input_ids=IDS, attention_mask=MASK)
    write_photos(folder / "photos")
