"""Inputs for the models that see: photographs, and pages that are printed here."""

import textwrap
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import passages
from photographs import CENTERED, IMAGENET
from published import files, voices
from samples import Array, Inputs

Statistics = tuple[tuple[float, ...], ...]  # Each channel's mean, and its deviation.
UNIT: Statistics = ((0, 0, 0), (1, 1, 1))
BYTES: Statistics = ((0, 0, 0), (1 / 255,) * 3)
PEOPLE = [
    "skimage/data/astronaut.png",
    "ultralytics/assets/zidane.jpg",
    "ultralytics/assets/bus.jpg",
]
WORDS = ["k7mx2p", "W4ybd9", "35hqe8", "tulip"]
PAPER, INK = (245, 243, 238), (30, 30, 40)


def _photograph(member: str) -> Image.Image:
    return Image.open(files.from_wheel(member)).convert("RGB")


def _batch(images: list[Image.Image], size: tuple[int, int], statistics: Statistics) -> Array:
    """NCHW, from a size of (width, height)."""
    mean, deviation = statistics
    pixels = (
        np.stack([np.asarray(image.resize(size)) for image in images]) / 255 - mean
    ) / deviation
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def _each(
    name: str, images: list[Image.Image], size: tuple[int, int], statistics: Statistics
) -> list[Inputs]:
    return [{name: _batch([image], size, statistics)} for image in images]


def _print(image: Image.Image, place: tuple[int, int], text: str, size: int) -> Image.Image:
    ImageDraw.Draw(image).text(place, text, INK, ImageFont.load_default(size))
    return image


def _line(text: str) -> Image.Image:
    width = int(ImageFont.load_default(32).getlength(text)) + 16
    return _print(Image.new("RGB", (width, 48), PAPER), (8, 4), text, 32)


def _table(rows: int, columns: int) -> Image.Image:
    image, random = Image.new("RGB", (488, 488), PAPER), np.random.default_rng(rows)
    width = 480 // columns
    for row, column in np.ndindex(rows, columns):
        left, top = 4 + column * width, 4 + row * 36
        ImageDraw.Draw(image).rectangle((left, top, left + width, top + 36), outline=INK)
        text = f"{random.uniform(0, 999):.1f}" if row else f"Part {column + 1}"
        _print(image, (left + 10, top + 8), text, 18)
    return image


def _pages() -> list[Image.Image]:
    """An article with a photograph and a table, and a scan."""
    page = _print(Image.new("RGB", (900, 1200), PAPER), (80, 60), "Looking up a name", 40)
    for index, passage in enumerate(passages.longest(2)):
        _print(page, (80, 150 + 570 * index), textwrap.fill(passage[:640], 80), 20)
    page.paste(_photograph("skimage/data/coffee.png").resize((420, 280)), (240, 400))
    page.paste(_table(5, 4), (200, 970))
    return [page, _photograph("skimage/data/page.png")]


def _lines() -> list[Image.Image]:
    words = " ".join(voices.SENTENCES)
    return [_line(text) for text in textwrap.wrap(words, 22)[:6]]


def for_text_detection(_model: Path) -> list[Inputs]:
    article, scan = _pages()
    return _each("x", [article], (736, 992), CENTERED) + _each("x", [scan], (1472, 736), CENTERED)


def for_text_recognition(_model: Path) -> list[Inputs]:
    """Six lines at a time, as RapidOCR reads them."""
    scan = _photograph("skimage/data/page.png")
    scanned = [scan.crop((0, top, 384, top + 22)) for top in (10, 47, 65, 83)]
    return [
        {"x": _batch(_lines(), (320, 48), CENTERED)},
        {"x": _batch(scanned, (832, 48), CENTERED)},
    ]


def for_text_direction(_model: Path) -> list[Inputs]:
    turned = [[line.rotate(angle) for line in _lines()] for angle in (0, 180)]
    return [{"x": _batch(lines, (192, 48), CENTERED)} for lines in turned]


def for_captchas(_model: Path) -> list[Inputs]:
    lines = [_line(word) for word in WORDS]
    sized = [_batch([line], (line.width * 4 // 3, 64), CENTERED) for line in lines]
    return [{"input1": each[:, :1].copy()} for each in sized]


def for_captcha_detection(_model: Path) -> list[Inputs]:
    scenes = [_photograph(f"skimage/data/{name}.png") for name in ("coffee", "chelsea")]
    marked = [_print(scene, (60, 100), "R  7  K  m", 80) for scene in scenes]
    return _each("images", marked, (416, 416), BYTES)


def for_layout(_model: Path) -> list[Inputs]:
    return _each("image", _pages(), (608, 800), IMAGENET)


def for_orientation(_model: Path) -> list[Inputs]:
    turned = [page.rotate(angle, expand=True) for page in _pages() for angle in (0, 90, 180, 270)]
    return _each("x", turned, (224, 224), IMAGENET)


def for_table_structure(_model: Path) -> list[Inputs]:
    return _each("x", [_table(8, 4), _table(5, 3)], (488, 488), IMAGENET)


def for_yolo(_model: Path) -> list[Inputs]:
    return _each("images", [*map(_photograph, PEOPLE)], (320, 320), UNIT)
