"""Small models, and ways to run them, for the tests of files as people save them."""

import struct
import zlib

import numpy as np

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
# Layers as small as these stay in float, and are not observed, unless a pattern names them.
ALL_INT8 = "--qconfig=*=default"


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def model_of(qcc, inputs, body):
    text = f"qir 1\nmodule @m {{\nmethod @forward(%self, {inputs}) {{\n{body}\n}}\n}}\n"
    return write(qcc.folder / "model.qir", text)


def output_of(qcc, model, *options):
    """The only output of a run."""
    target = qcc.folder / "output.npy"
    qcc.command(model, "--interpret", f"--output={target}", *options)
    return np.load(target)


def quantized(qcc, model, *options):
    """The bytes of the saved model, which hold every scale."""
    target = qcc.folder / "quantized.qmod"
    qcc.command(model, "--interpret", "-o", target, *options)
    return target.read_bytes()


def calibrated(qcc, model, *options):
    return quantized(qcc, model, ALL_INT8, *options)


def refusal(qcc, *arguments):
    return qcc.command(*arguments, "--interpret", status=1).stderr


def png(height, width, depth, colour_type, stream):
    """Pillow writes neither 16-bit colour nor a stream that belies the header."""
    header = struct.pack(">IIBB3x", width, height, depth, colour_type)
    chunks = [b"IHDR" + header, b"IDAT" + stream, b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
