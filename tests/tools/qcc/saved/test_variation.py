"""Calibration data must vary, though not in every input."""

import numpy as np
import pytest
from PIL import Image
from saving import ALL_INT8, model_of, refusal

REAL = np.arange(12, dtype=np.float32).reshape(3, 4)
ZEROS, ONES = np.zeros_like(REAL), np.ones_like(REAL)
LAYER = "%w = constant [[1.0, 2.0, 3.0, 4.0], [4.0, 3.0, 2.0, 1.0]]\n%y = linear %x, %w\nreturn %y"


def prepare(qcc, arrays):
    """A model that takes these arrays, and the option that calibrates it on them."""
    types = {name: "f32" if array.dtype.kind == "f" else "i64" for name, array in arrays.items()}
    model = model_of(qcc, ", ".join(f"%{name}: {t}[n, 4]" for name, t in types.items()), LAYER)
    np.savez(qcc.folder / "data.npz", **arrays)
    return model, f"--calibrate={qcc.folder / 'data.npz'}"


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": ZEROS},
        {"x": ZEROS[:1]},
        {"x": ONES / 2},
        {"x": ZEROS * (REAL - 5)},
        {"x": ZEROS, "gain": ONES},
        {"x": ZEROS, "attention_mask": np.tri(3, 4, dtype=int), "position_ids": REAL.astype(int)},
    ],
)
def test_refused(qcc, arrays):
    assert "data.npz: error: the data does not vary" in refusal(qcc, *prepare(qcc, arrays))


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": REAL[:1]},
        {"x": REAL[[0, 0, 0]]},
        {"x": np.concatenate([ZEROS, ONES])},
        {"x": REAL, "state": ZEROS},
        {"x": ZEROS, "ids": REAL.astype(int), "mask": ONES, "token_type_ids": ZEROS.astype(int)},
    ],
)
def test_accepted(qcc, arrays):
    said = qcc.command(*prepare(qcc, arrays), ALL_INT8, "--interpret").stdout
    assert f"calibrated on {len(arrays['x'])} sample" in said


def test_a_folder_is_judged_as_a_whole(qcc):
    model, folder = model_of(qcc, "%x: f32[n, 4]", LAYER), qcc.folder / "data"
    folder.mkdir()
    for name in "ac":
        np.save(folder / name, ZEROS)
    assert f"{folder}: error: the data does not" in refusal(qcc, model, f"--calibrate={folder}")
    np.save(folder / "b", REAL)
    said = qcc.command(model, ALL_INT8, f"--calibrate={folder}", "--interpret").stdout
    assert "on 9 samples" in said


@pytest.mark.parametrize("shape", ["n, 3, 4, 4", "n, 4, 4, 3"])
@pytest.mark.parametrize("colour", ["black", "orange"])
def test_a_blank_image_does_not_vary_by_being_normalized_or_resized(qcc, shape, colour):
    model, path = model_of(qcc, f"%x: f32[{shape}]", "return %x"), qcc.folder / "a.png"
    Image.new("RGB", (13, 11), colour).save(path)
    assert "does not vary" in refusal(qcc, model, f"--calibrate={path}", "--image-normalize=clip")


def test_a_budget_is_not_met_on_a_placeholder(qcc):
    model, calibrate = prepare(qcc, {"x": ZEROS})
    given = calibrate.replace("--calibrate", "--input")
    for options in ([given], [calibrate, "--quantize=dynamic"]):
        assert "does not vary" in refusal(qcc, model, "--min-sqnr=30", *options)
