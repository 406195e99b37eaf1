"""Images of every common kind give what Pillow reads from them."""

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from saving import ALL_INT8, LFS_POINTER, calibrated, model_of, output_of, png, refusal, write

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
    write(qcc.folder / "config.json", '{"pretrained_cfg": {"mean": 0, "std": 1}}')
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


@pytest.mark.parametrize(
    ("name", "endian"),
    [("a.JPG", "<"), ("a.jpg", ">"), ("a.png", ">"), ("a.webp", "<"), ("a.tiff", "<")],
)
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


@pytest.mark.parametrize(
    ("name", "modes", "options"),
    [
        ("a.BMP", "1 L P RGB RGBA", {}),
        ("a.Gif", "L P", {}),
        ("a.WEBP", "L RGB RGBA", {"lossless": True, "exact": True}),
        ("a.webp", "RGB RGBA", {"quality": 80}),
        ("a.TIF", "1 L LA P RGB RGBA", {}),
        ("a.tiff", "L RGB RGBA", {"compression": "tiff_lzw"}),
        ("a.tiff", "RGB", {"big_tiff": True}),
    ],
)
def test_other_formats(read, tmp_path, name, modes, options):
    path = tmp_path / name
    for mode in modes.split():
        Image.fromarray(RGBA).convert(mode).save(path, **options)
        np.testing.assert_array_equal(read(path), Image.open(path).convert("RGB"), mode)


@pytest.mark.parametrize("name", ["a.jfif", "a.tif"])
def test_cmyk(read, tmp_path, name):
    path = tmp_path / name
    Image.frombytes("CMYK", (7, 5), RGBA.tobytes()).save(path)
    np.testing.assert_allclose(read(path).astype(int), Image.open(path).convert("RGB"), 0, 2)


@pytest.mark.parametrize("name", ["a.webp", "a.tif", "a.bmp"])
def test_colour_for_a_grey_input(qcc, tmp_path, name):
    PICTURE.save(tmp_path / name, lossless=True)
    found = output_of(
        qcc, model_of(qcc, "%x: u8[h, w, 1]", "return %x"), f"--input={tmp_path / name}"
    )
    np.testing.assert_allclose(found[..., 0].astype(int), PICTURE.convert("L"), 0, 1)


@pytest.mark.parametrize("name", ["a.webp", "a.tif", "a.gif"])
def test_the_first_of_several_frames(read, tmp_path, name):
    path = tmp_path / name
    PICTURE.save(path, save_all=True, append_images=[ImageOps.invert(PICTURE)], lossless=True)
    np.testing.assert_array_equal(read(path), Image.open(path).convert("RGB"))


def tiff(height, width, bands, blocks, tile=None, sample_format=1):
    """Of 16 bits, big-endian, and in one strip or two tiles. Pillow writes no such colour files."""
    size = len(blocks[0])
    tags = {256: [width], 257: [height], 258: [16], 262: [1 if bands in (1, 2, 9) else 2]}
    tags |= {277: [bands], 339: [sample_format]} | ({338: [2]} if bands in (2, 4) else {})
    starts, sizes = [8 + i * size for i in range(len(blocks))], [size] * len(blocks)
    tags |= (
        {322: [tile], 323: [tile], 324: starts, 325: sizes} if tile else {273: starts, 279: sizes}
    )
    entries = [
        struct.pack(">HHII", tag, 4, 1, *values)
        if len(values) == 1
        else struct.pack(">HHIHH", tag, 3, 2, *values)
        for tag, values in sorted(tags.items())
    ]
    head = struct.pack(">2sHI", b"MM", 42, 8 + sum(sizes))
    return b"".join([head, *blocks, struct.pack(">H", len(entries)), *entries, bytes(4)])


@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_a_tiff_keeps_sixteen_bits(qcc, tmp_path, bands):
    model = model_of(qcc, "%x: f32[h, w, 3]", "return %x")
    values = np.random.default_rng(0).integers(0, 2**16, (16, 32, bands)).astype(">u2")
    strip, tiles = [values[:5, :20].tobytes()], [part.tobytes() for part in np.hsplit(values, 2)]
    expected = values[:5, :20, [0, 1, 2] if bands > 2 else [0, 0, 0]] / 65535
    for contents in (tiff(5, 20, bands, strip), tiff(5, 20, bands, tiles, tile=16)):
        path = write(tmp_path / "a.tif", contents)
        found = output_of(qcc, model, f"--input={path}", "--image-normalize=0..1")
        np.testing.assert_allclose(found, expected, 1e-6)


def test_what_is_too_large_or_no_picture_is_refused(qcc, tmp_path):
    model, pixels = model_of(qcc, "%x: u8[h, w, 3]", "return %x"), [bytes(64)]
    bmp = struct.pack("<2s8xIIiiHH24x", b"BM", 54, 40, 20000, -20000, 1, 24)
    webp = b"RIFF\x16\0\0\0WEBPVP8X\n\0\0\0\2\0\0\0" + (19999).to_bytes(3, "little") * 2
    gif = b"GIF89a" + struct.pack("<HH3x", 20000, 20000)
    too_large = "at most 268435456 pixels, found 20000x20000"
    for contents, cause in [
        *((contents, too_large) for contents in (bmp, webp, gif, tiff(20000, 20000, 1, pixels))),
        (tiff(1, 1, 1, pixels, tile=20000), too_large),
        (tiff(1, 1, 1, pixels, sample_format=2), "expected unsigned integers"),
        (tiff(1, 1, 9, pixels), "found 9 bands"),
    ]:
        assert cause in refusal(qcc, model, f"--input={write(tmp_path / 'a.png', contents)}")


@pytest.mark.parametrize("name", ["a.webp", "a.tif", "a.bmp", "a.gif"])
def test_a_truncated_image_is_refused(qcc, convolution, tmp_path, name):
    path = tmp_path / name
    PICTURE.resize((64, 64)).save(path)
    write(path, path.read_bytes()[:-200])
    (line,) = refusal(qcc, convolution, f"--input={path}").splitlines()
    assert f"{path}: error: the image is truncated" in line


def test_a_jpeg_that_names_a_missing_table_is_refused(qcc, convolution, tmp_path):
    path = tmp_path / "a.jpg"
    PICTURE.save(path)
    scan = b"\xff\xda\0\x0c\3\1"
    write(path, path.read_bytes().replace(scan + b"\0", scan + b"\2"))
    assert "Huffman table 0x02 was not defined" in refusal(qcc, convolution, f"--input={path}")


def test_calibration_skips_no_image(qcc, convolution, tmp_path):
    folder = tmp_path / "photos"
    write(folder / "cars.txt", "BMW, Mercedes-Benz and Volkswagen")
    names = ["a.WebP", "b.BMP", "c.tif", "d.TIFF", "e.jfif", "f.gif", "g.jpe"]
    for name in names:
        PICTURE.save(folder / name)
    for name in ("download", "photo.jpg_large"):
        PICTURE.save(folder / name, "JPEG")
    assert "calibrated on 9 samples" in qcc.command(convolution, f"--calibrate={folder}").stdout

    heic, raw = b"\0\0\0\x18ftypheic", (folder / "c.tif").read_bytes()
    for name, contents in [
        ("x.HEIC", heic),
        ("x.jpg", heic),
        ("x", heic),
        ("x.avif", "?"),
        ("x.NEF", raw),
    ]:
        path = write(folder / name, contents)
        said = refusal(qcc, convolution, f"--calibrate={folder}")
        assert f"{path}: error: qcc cannot read this format" in said
        path.unlink()


def test_arrays_among_images_count_only_if_they_fit(qcc, convolution, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    PICTURE.save(folder / "m.png")
    expected = calibrated(qcc, convolution, f"--calibrate={folder}")
    np.save(folder / "labels.npy", np.arange(9))
    np.save(folder / "names.npy", np.array(["cat"]))
    np.savez(folder / "split.npz", train=np.arange(9))
    assert calibrated(qcc, convolution, f"--calibrate={folder}") == expected

    more = folder / "more.npy"
    np.save(more, np.ones((2, 3, 4, 4)))
    said = qcc.command(convolution, ALL_INT8, f"--calibrate={folder}").stdout
    assert "calibrated on 3 samples" in said
    write(more, more.read_bytes()[:-1])
    assert f"{more}: error: truncated" in refusal(qcc, convolution, f"--calibrate={folder}")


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

    expected = calibrated(qcc, convolution, f"--calibrate={clean}")
    assert calibrated(qcc, convolution, f"--calibrate={untidy}") == expected
    said = qcc.command(convolution, ALL_INT8, f"--calibrate={untidy}").stdout
    assert "calibrated on 3 samples" in said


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
