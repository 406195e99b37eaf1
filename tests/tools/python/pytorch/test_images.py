"""Photographs are normalized as timm and Transformers themselves would do it."""

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image

import qcc

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
CONVOLUTION = """qir 1
module @m { method @forward(%self, %x: f32[n, 3, 32, 32]) {
  %w = constant [[[[1.0]], [[2.0]], [[-3.0]]]]
  %y = conv2d %x, %w
  return %y
} }"""


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def check_same(model, expected, x):
    """One rounding apart at most, since the two pipelines round floats differently."""
    found, wanted = np.asarray(model(x)), np.asarray(expected(x))
    np.testing.assert_allclose(found, wanted, atol=0.02 * np.abs(wanted).max())


def test_a_timm_module_knows_its_normalization(photo):
    torch.manual_seed(0)
    module = timm.create_model("test_convnext", pretrained_cfg_overlay={"mean": (0, 0.5, 1)}).eval()
    x = timm.data.create_transform(
        32, crop_pct=1, mean=(0, 0.5, 1), std=module.pretrained_cfg["std"]
    )(Image.open(photo))[None]
    check_same(qcc.compile(module, x, calibrate=photo), qcc.compile(module, x, calibrate=[x]), x)

    raw = torch.tensor(PIXELS).permute(2, 0, 1)[None].float()
    told = qcc.compile(module, x, calibrate=photo, image_normalize="0..255")
    check_same(told, qcc.compile(module, x, calibrate=[raw]), raw)
    del module.pretrained_cfg
    with pytest.raises(qcc.UsageError, match="image-normalize=imagenet"):
        qcc.compile(module, x, calibrate=photo)


@pytest.mark.parametrize("family", ["ViT", "CLIP", "MobileViT", "EfficientNet", "Yolos"])
def test_the_file_that_transformers_writes(photo, family):
    processor = getattr(transformers, f"{family}ImageProcessor")(do_resize=False)
    processor.do_center_crop = processor.do_pad = False
    processor.save_pretrained(photo.parent)
    x = processor(Image.open(photo), return_tensors="np")["pixel_values"]
    model = photo.with_name("m.qir")
    model.write_text(CONVOLUTION)
    told, given = (qcc.compile(model, calibrate=c, qconfig={"*": "default"}) for c in (photo, [x]))
    check_same(told, given, x)
