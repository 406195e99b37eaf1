"""rapidocr reads a rendered page, with ONNX Runtime's sessions and with qcc's in their place."""

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR
from rapidocr.inference_engine.onnxruntime import main as engine

import passages
import qcc
import race
from integrations import turns

LINES, COLUMNS, POINTS = 24, 60, 26


def _page(lines: Sequence[str]) -> Any:
    page = Image.new("RGB", (POINTS * 36, POINTS * 2 * (LINES + 1)), "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(POINTS)
    for i, line in enumerate(lines):
        draw.text((POINTS * 2, POINTS * (1 + 2 * i)), line, "black", font)
    return np.asarray(page)


def _reader(session_class: Any, threads: int, page: Any) -> Any:
    settings = {"EngineConfig.onnxruntime.intra_op_num_threads": threads}
    with mock.patch.object(engine, "InferenceSession", session_class):
        reader = RapidOCR(params={"Global.log_level": "error", **settings})
        reader(page)  # It makes its sessions when it first needs them.
    return reader


def _agreeing(a: Sequence[str], b: Sequence[str]) -> int:
    return sum(x == y for x, y in zip(a, b, strict=False))


def report(threads: Sequence[int], rounds: int) -> None:
    lines = textwrap.wrap(" ".join(passages.longest(3)), COLUMNS)[:LINES]
    page = _page(lines)
    columns = f"Lines of {LINES} read rightly", "By ONNX Runtime", "Read alike", "Times as fast"
    turns.heading("rapidocr's direction classifier", "Threads", *columns)
    for count in threads:
        readers = [
            _reader(s, count, page) for s in (qcc.InferenceSession, onnxruntime.InferenceSession)
        ]
        for classifies in True, False:
            own, peer = (partial(reader, page, use_cls=classifies) for reader in readers)
            found, expected = own().txts, peer().txts
            counts = _agreeing(found, lines), _agreeing(expected, lines), _agreeing(found, expected)
            times = turns.of_calls({"own": own, "peer": peer}, rounds)
            lead = f"{race.ratio(times['peer'], times['own']):.2f}"
            turns.row("on" if classifies else "off", count, *counts, lead)
