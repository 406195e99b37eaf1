"""What is too large is refused before memory or time is spent on it."""

import io
import json
import resource
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
from onnx import parser
from saving import model_of, png, write

MIB = 2**20


def refusal(qcc, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    command = [qcc.path, *arguments, "--threads=1"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=300)
    assert done.returncode == 1, done.stderr
    return done.stderr


def npy_header(*shape):
    stream = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


def deflated_zeros(mebibytes):
    """After a full flush, a block stands alone, and so may be repeated."""
    packer = zlib.compressobj()
    first, again = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + again * (mebibytes - 1) + packer.flush()


@pytest.fixture
def matrix(qcc):
    body = "%w = constant [[1.0]]\n%y = linear %x, %w\nreturn %y"
    return model_of(qcc, "%x: f32[batch, length, 1]", body)


def archive_claiming(qcc, mebibytes, samples):
    """A file of 1 MiB, whose array has only its header."""
    path = qcc.folder / "a.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes", bytes(MIB), zipfile.ZIP_STORED)
        archive.writestr("x.npy", header := npy_header(samples, mebibytes * MIB // 4 // samples, 1))
        archive.getinfo("x.npy").file_size = len(header) + mebibytes * MIB
    return path


@pytest.mark.parametrize(
    ("option", "mebibytes", "samples", "ratio"),
    [("--input", 512, 2**20, 100), ("--calibrate", 512, 1, 100), ("--calibrate", 768, 2**20, 500)],
)
def test_archive_that_unpacks_too_far(qcc, matrix, option, mebibytes, samples, ratio):
    said = refusal(qcc, matrix, f"{option}={archive_claiming(qcc, mebibytes, samples)}")
    assert f"takes the archive past 256 MiB plus {ratio} times its size" in said


def test_many_small_samples_may_unpack_further(qcc, matrix):
    """Masks and padded tokens shrink that much. qcc gets as far as missing the first sample."""
    said = refusal(qcc, matrix, "--interpret", f"--calibrate={archive_claiming(qcc, 512, 2**20)}")
    assert "shorter than the archive says" in said


@pytest.mark.parametrize(
    ("length", "cause"), [(2**40, "it has over 1099511627776 elements"), (2**39, "truncated")]
)
def test_array_with_a_vast_shape(qcc, matrix, length, cause):
    path = write(qcc.folder / "a.npy", npy_header(2, length, 1))
    for option in ("--input", "--calibrate"):
        assert cause in refusal(qcc, matrix, f"{option}={path}")


def test_images_that_unpack_too_far(qcc):
    model, stream = model_of(qcc, "%x: u8[h, w, 3]", "return %x"), deflated_zeros(1024)
    jpeg = b"\xff\xd8\xff\xc0" + struct.pack(">HBHHB3B", 11, 8, 20000, 20000, 1, 1, 0x11, 0)
    for contents, cause in [
        (png(2, 3, 8, 0, stream), "unpacks to more than its 2x3 pixels need"),
        (png(16385, 16384, 8, 0, stream), "at most 268435456 pixels, found 16385x16384"),
        (png(2**31, 2**31, 16, 6, stream), "at most 268435456 pixels"),
        (jpeg, "at most 268435456 pixels, found 20000x20000"),
    ]:
        assert cause in refusal(qcc, model, f"--input={write(qcc.folder / 'a.png', contents)}")


def test_tensors_in_models(qcc):
    side = 2**21
    model = model_of(qcc, f"%x: f32[{side}, {side}]", "return %x")
    assert "elements" in refusal(qcc, model)
    model = model_of(qcc, f"%a: f32[{side}, 1], %b: f32[{side}]", "%y = add %a, %b\nreturn %y")
    assert "elements" in refusal(qcc, model)

    graph = f"g (float[{side}, {side}] x) => (y) {{ y = Relu(x) }}"
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {graph}')
    assert "elements" in refusal(qcc, write(qcc.folder / "a.onnx", model.SerializeToString()))

    header = json.dumps({"w": {"dtype": "F32", "shape": [side, side], "data_offsets": [0, 0]}})
    contents = struct.pack("<Q", len(header)) + header.encode()
    assert "2^40 elements" in refusal(qcc, write(qcc.folder / "a.qmod", contents))


def test_a_tensor_within_the_limit_but_not_the_memory(qcc):
    model = model_of(qcc, "%a: f32[65536, 1], %b: f32[65536]", "%y = add %a, %b\nreturn %y")
    assert f"out of memory: these inputs need {4 << 32} bytes" in refusal(qcc, model)
    assert "out of memory for a tensor of f32[65536, 65536]" in refusal(qcc, model, "--interpret")
