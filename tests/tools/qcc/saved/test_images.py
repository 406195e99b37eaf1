"""Images of every common kind give what Pillow reads from them."""

import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from saving import LFS_POINTER, model_of, output_of, png, quantized, refusal, write

RGBA = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
PICTURE = Image.fromarray(RGBA[..., :3])


@pytest.fixture
def read(qcc):
    """Gives the RGB bytes that a model sees."""
    model = model_of(qcc, "%x: u8[h, w, 3]", "return %x")
    return lambda path: output_of(qcc, model, f"--input={path}")


@pytest.fixture
def convolution(qcc):
    body = "%w = constant [[[[1.0]], [[2.0]], [[3.0]]]]\n%y = conv2d %x, %w\nreturn %y"
    return model_of(qcc, "%x: f32[batch, 3, 4, 4]", body)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png_modes(read, tmp_path, mode):
    image = Image.fromarray(RGBA).convert(mode)
    image.save(tmp_path / "a.PNG")
    np.testing.assert_array_equal(read(tmp_path / "a.PNG"), image.convert("RGB"))


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bits(read, tmp_path, colour_type, channels):
    values = (RGBA[..., :channels].astype(int) * 257).astype(">u2")
    stream = zlib.compress(b"".join(b"\0" + row.tobytes() for row in values))
    found = read(write(tmp_path / "a.png", png(5, 7, 16, colour_type, stream)))
    np.testing.assert_array_equal(found, RGBA[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_modes(read, tmp_path, mode):
    path = tmp_path / "a.JPEG"
    PICTURE.convert(mode).save(path, subsampling=0, progressive=mode == "RGB")
    # Decoders round differently.
    np.testing.assert_allclose(read(path).astype(int), Image.open(path).convert("RGB"), 0, 2)


@pytest.mark.parametrize(("name", "endian"), [("a.JPG", "<"), ("a.jpg", ">"), ("a.png", ">")])
def test_exif_orientation(read, tmp_path, name, endian):
    path = tmp_path / name
    PICTURE.save(path)
    stored = Image.fromarray(read(path))
    for orientation in range(10):
        exif = stored.getexif()
        exif.endian = endian
        exif.update({ExifTags.Base.Make: "A camera", ExifTags.Base.Orientation: orientation})
        PICTURE.save(path, exif=exif)
        np.testing.assert_array_equal(read(path), ImageOps.exif_transpose(stored), orientation)


def test_calibration_takes_any_kind_and_skips_strays(qcc, convolution, tmp_path):
    clean, untidy = tmp_path / "clean", tmp_path / "my photos, été"
    for folder in (clean, untidy / "b", untidy / "empty.png"):
        folder.mkdir(parents=True)
    grey, exif = PICTURE.convert("L"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for index, image in enumerate([PICTURE, grey.convert("RGB"), PICTURE.rotate(-90, expand=True)]):
        image.save(clean / f"{index}.png")
    Image.fromarray(RGBA).save(untidy / "a.PNG")
    grey.save(untidy / "b" / "grey.png")
    PICTURE.save(untidy / "c.png", exif=exif)
    strays = [".DS_Store", "._a.png", "Thumbs.db", "README", "labels.csv", "__MACOSX/._c.png"]
    for name in [*strays, ".ipynb_checkpoints/a.png", "b/desktop.ini"]:
        write(untidy / name, "stray")
    (untidy / "latest").symlink_to("nowhere")
    (untidy / "b" / "loop").symlink_to("..")

    expected = quantized(qcc, convolution, f"--calibrate={clean}")
    assert quantized(qcc, convolution, f"--calibrate={untidy}") == expected
    assert "calibrated on 3 samples" in qcc.command(convolution, f"--calibrate={untidy}").stdout


def test_a_sample_that_is_not_there_is_an_error(qcc, convolution, tmp_path):
    path = write(tmp_path / "data" / "b.jpg", b"")
    PICTURE.save(path.with_name("a.jpg"))
    whole = path.with_name("a.jpg").read_bytes()
    for contents, cause in [
        (b"", "an empty file"),
        (LFS_POINTER, "Git LFS"),
        (whole[:-20], "truncated"),
    ]:
        write(path, contents)
        said = refusal(qcc, convolution, f"--calibrate={path.parent}")
        assert f"{path}: error: " in said and cause in said
    path.unlink()
    path.symlink_to("nowhere")
    assert "it is a broken link" in refusal(qcc, convolution, f"--calibrate={path.parent}")
