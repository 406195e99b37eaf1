"""Crops of the photographs that come with scikit-image and scikit-learn."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIZE = 224
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CENTERED = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

# No photograph is in both lists.
FOR_CALIBRATION = [
    ("skimage.data", "astronaut.png"),
    ("skimage.data", "coffee.png"),
    ("sklearn.datasets.images", "china.jpg"),
    ("skimage.data", "ihc.png"),
    ("skimage.data", "camera.png"),
    ("skimage.data", "grass.png"),
    ("skimage.data", "hubble_deep_field.jpg"),
    ("skimage.data", "coins.png"),
]
FOR_EVALUATION = [
    ("skimage.data", "chelsea.png"),
    ("skimage.data", "motorcycle_left.png"),
    ("sklearn.datasets.images", "flower.jpg"),
    ("skimage.data", "rocket.jpg"),
]
PAGE = ("skimage.data", "page.png")  # Of printed text.


@cache
def _load(package: str, name: str) -> Image.Image:
    with (files(package) / name).open("rb") as file:
        return Image.open(file).convert("RGB")


def _crop(image: Image.Image, size: int, random: np.random.Generator) -> Image.Image:
    side = min(image.size) * random.uniform(0.55, 1.0)
    left, top = (random.uniform(0, extent - side) for extent in image.size)
    box = (left, top, left + side, top + side)
    return image.resize((size, size), Image.Resampling.BICUBIC, box)


def crops(
    photographs: list[tuple[str, str]],
    count: int,
    statistics: tuple[tuple[float, ...], ...],
    size: int = SIZE,
) -> NDArray[np.float32]:
    """Seeded crops of each photograph in turn, normalized by (mean, deviation), as NCHW."""
    random = np.random.default_rng(0)
    images = [_crop(_load(*photographs[i % len(photographs)]), size, random) for i in range(count)]
    mean, deviation = statistics
    pixels = (np.stack([np.asarray(image) for image in images]) / 255 - mean) / deviation
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), dtype=np.float32)
