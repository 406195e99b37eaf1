"""Images are normalized as the options or the model's own files say, and never by a guess."""

import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image
from saving import ALL_INT8, calibrated, model_of, output_of, write

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
UNIT = PIXELS / 255
MEAN, STD = [0.1, 0.2, 0.3], [0.5, 0.25, 0.125]
HUGGING_FACE = {"do_normalize": True, "image_mean": MEAN, "image_std": STD}
TIMM = {"architecture": "resnet18", "pretrained_cfg": {"mean": MEAN, "std": STD}}
CONVOLUTION = "%w = constant [[[[1.0]], [[2.0]], [[3.0]]]]\n%y = conv2d %x, %w\nreturn %y"


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "photos" / "a.png"
    path.parent.mkdir()
    Image.fromarray(PIXELS).save(path)
    return path


@pytest.fixture
def identity(qcc):
    return model_of(qcc, "%x: f32[h, w, 3]", "return %x")


@pytest.fixture
def check(qcc, photo):
    def check(model, expected, *options):
        found = output_of(qcc, model, f"--input={photo}", *options)
        np.testing.assert_allclose(found, expected, 1e-5, 1e-4)

    return check


def describe(folder, config, name="preprocessor_config.json"):
    return write(folder / name, json.dumps(config))


@pytest.mark.parametrize("shape", ["n, 3, h, w", "n, 1, h, w", "h, w, 3", "n, h, w, 1"])
def test_with_nothing_to_go_by_it_offers_choices(qcc, photo, shape):
    model = model_of(qcc, f"%x: f32[{shape}]", "return %x")
    describe(qcc.folder, {"model_type": "vit"}, "config.json")
    for option in (f"--input={photo}", f"--calibrate={photo}", f"--calibrate={photo.parent}"):
        said = qcc.command(model, option, status=2).stderr
        assert f"{photo}: error: cannot tell how the model wants images normalized" in said
        for name in ("imagenet", "clip", "caffe", "0..1", "-1..1", "0..255"):
            assert f"image-normalize={name} " in said


@pytest.mark.parametrize(("given", "missing"), [("mean", "std"), ("std", "mean")])
def test_half_is_not_enough(qcc, identity, photo, given, missing):
    said = qcc.command(identity, f"--input={photo}", f"--image-{given}=0.5", status=2).stderr
    assert f"image-{given} is given, but image-{missing} is not" in said


def test_options(check, identity):
    clip = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
    for name, expected in {
        "imagenet": (UNIT - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        "clip": (UNIT - clip[0]) / clip[1],
        "caffe": PIXELS[..., ::-1] - [103.939, 116.779, 123.68],
        "0..1": UNIT,
        "-1..1": PIXELS / 127.5 - 1,
        "0..255": PIXELS,
    }.items():
        check(identity, expected, f"--image-normalize={name}")
    check(identity, UNIT - 0.5, "--image-mean=0.5", "--image-normalize=0..1")
    own = "--image-mean=0.1,0.2,0.3", "--image-std=0.5,0.25,0.125"
    check(identity, ((UNIT - MEAN) / STD)[..., ::-1], *own, "--image-channels=bgr")


def test_bytes_need_no_normalization(qcc, check):
    model = model_of(qcc, "%x: u8[3, h, w]", "return %x")
    describe(qcc.folder, HUGGING_FACE)
    check(model, PIXELS.transpose(2, 0, 1))
    check(model, PIXELS.transpose(2, 0, 1)[::-1], "--image-channels=bgr")


def test_grey_takes_no_numbers_by_colour(qcc, photo):
    model = model_of(qcc, "%x: f32[h, w, 1]", "return %x")
    said = qcc.command(model, f"--input={photo}", "--image-normalize=imagenet", status=1).stderr
    assert "a grey image needs one mean and one deviation" in said


def test_preprocessing_files(qcc, check, identity):
    normalized = (UNIT - MEAN) / STD
    offset = {"rescale_factor": 1 / 127.5, "rescale_offset": True, "include_top": True}
    for name, config, expected in [
        ("config.json", TIMM, normalized),
        ("processor_config.json", {"image_processor": HUGGING_FACE}, normalized),
        *(
            ("preprocessor_config.json", config, expected)
            for config, expected in [
                (HUGGING_FACE, normalized),
                (HUGGING_FACE | {"do_normalize": False}, UNIT),
                (HUGGING_FACE | {"do_rescale": False}, (PIXELS - np.array(MEAN)) / STD),
                (HUGGING_FACE | offset, (PIXELS / 127.5 - 1 - MEAN) / STD / STD),
                ({"image_mean": 0.5, "image_std": [0.5]}, 2 * UNIT - 1),
                ({"do_rescale": False, "do_normalize": False}, PIXELS),
                ({"do_flip_channel_order": True, "image_mean": None}, UNIT[..., ::-1]),
            ]
        ),
    ]:
        path = describe(qcc.folder, config, name)
        check(identity, expected)
        check(identity, PIXELS, "--image-normalize=0..255")
        path.unlink()


def test_where_the_file_may_lie(qcc, check, identity, photo):
    """As in Hugging Face's cache, the model is a link that leads out of its repository."""
    repository = qcc.folder / "repository"
    describe(repository, HUGGING_FACE)
    for name in ("onnx", "another"):
        (repository / name).mkdir()
        (repository / name / "m.qir").symlink_to(identity)
    model = repository / "onnx" / "m.qir"
    check(model, (UNIT - MEAN) / STD)
    subprocess.run([qcc.path, "m.qir", f"--input={photo}"], cwd=model.parent, check=True)
    qcc.command(repository / "another" / "m.qir", f"--input={photo}", status=2)
    describe(model.parent, HUGGING_FACE | {"do_normalize": False})
    check(model, UNIT)
    os.mkfifo(qcc.folder / "config.json")
    qcc.command(identity, f"--input={photo}", status=2)


def test_a_file_that_does_not_settle_it(qcc, check, identity, photo):
    for contents, cause in [
        ("{", "expected JSON, but at line 1"),
        ([], "does not say how"),
        ({"do_normalize": False, "sampling_rate": 16000}, "does not say how"),
        ({"do_rescale": True, "do_normalize": True}, "one number or three for 'image_mean'"),
        (HUGGING_FACE | {"image_std": [1, 1]}, "one number or three for 'image_std'"),
        (HUGGING_FACE | {"image_std": 0}, "above 0"),
        (HUGGING_FACE | {"rescale_factor": "1/255"}, "above 0"),
        (HUGGING_FACE | {"do_rescale": "no"}, "true or false for 'do_rescale'"),
    ]:
        text = contents if isinstance(contents, str) else json.dumps(contents)
        path = write(qcc.folder / "preprocessor_config.json", text)
        said = qcc.command(identity, f"--input={photo}", status=1).stderr
        assert f"{path}: error: " in said and cause in said
    check(identity, UNIT, "--image-normalize=0..1")


def test_calibration_goes_by_the_file_even_with_the_cache(qcc, photo):
    model = model_of(qcc, "%x: f32[n, 3, h, w]", CONVOLUTION)
    calibrate, cache = f"--calibrate={photo.parent}", f"--cache-dir={qcc.folder / 'cache'}"
    told = calibrated(qcc, model, calibrate, "--image-normalize=0..255")
    describe(qcc.folder, HUGGING_FACE)
    output_of(qcc, model, ALL_INT8, calibrate, cache, f"--input={photo}")

    path = describe(qcc.folder, {"do_rescale": False, "do_normalize": False})
    assert calibrated(qcc, model, calibrate) == told
    for _ in ("made", "cached"):
        found = output_of(qcc, model, ALL_INT8, calibrate, cache, f"--input={photo}")
        np.testing.assert_allclose(found[0, 0], PIXELS @ [1, 2, 3], atol=8)
    qcc.command(model, ALL_INT8, calibrate, "--min-sqnr=20")
    path.unlink()
    qcc.command(model, "--interpret", ALL_INT8, calibrate, cache, status=2)
