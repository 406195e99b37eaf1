"""SentenceTransformer.encode under qcc.accelerate, and under its own int8 backends."""

import random
import re
import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import nncf
import onnxruntime
import torch
from optimum.intel import OVConfig, OVQuantizationConfig, OVQuantizer
from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

import cache
import passages
import qcc
import race
from integrations import turns

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TIMED, CALIBRATING = 256, 300
OPENVINO_FILE = "openvino/openvino_model.xml"

# The library has ONNX Runtime quantize for one kind of CPU. The benchmark takes the fastest.
ONNX_KINDS = {"avx2": "onnx/model_quint8_avx2.onnx"}
ONNX_KINDS["avx512_vnni"] = "onnx/model_qint8_avx512_vnni.onnx"


def _sentences() -> list[str]:
    """Of 3 to about 80 words, in a seeded order."""
    found = {s for text in passages.longest(900) for s in re.split(r"(?<=\.) (?=[A-Z])", text)}
    return random.Random(0).sample(
        sorted(s for s in found if s.count(" ") >= 2), TIMED + CALIBRATING
    )


def _write_onnx(folder: Path) -> None:
    model = SentenceTransformer(NAME, backend="onnx")
    model.save(str(folder))
    for kind in ONNX_KINDS:
        export_dynamic_quantized_onnx_model(model, kind, str(folder))


def _write_openvino(folder: Path) -> None:
    """What export_static_quantized_openvino_model does, but with text that needs no download."""
    model = SentenceTransformer(NAME, backend="openvino")
    model.save(str(folder))
    tokens = [dict(model.tokenizer(text, return_tensors="np")) for text in _sentences()[TIMED:]]
    OVQuantizer.from_pretrained(model.transformers_model).quantize(
        nncf.Dataset(tokens),
        save_directory=folder,
        ov_config=OVConfig(quantization_config=OVQuantizationConfig()),
    )


def _peers(threads: int) -> dict[str, Any]:
    def load(backend: str, write: Any, **options: Any) -> Any:
        folder = cache.made_once(cache.FOLDER / f"sentence-transformers-{backend}", write)
        return SentenceTransformer(str(folder), backend=backend, model_kwargs=options)

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    peers = {
        f"ONNX, {kind}": load("onnx", _write_onnx, file_name=file, session_options=settings)
        for kind, file in ONNX_KINDS.items()
    }
    config = {"INFERENCE_NUM_THREADS": str(threads)}
    peers["OpenVINO"] = load("openvino", _write_openvino, file_name=OPENVINO_FILE, ov_config=config)
    return peers


def report(threads: Sequence[int], rounds: int) -> None:
    texts, original = _sentences()[:TIMED], SentenceTransformer(NAME)
    expected = original.encode(texts)
    peers = {count: _peers(count) for count in threads}  # Making them prints.
    turns.heading("encode", "Threads", "Sentences a second", "qcc's speed over it", "Least cosine")
    for count in threads:
        torch.set_num_threads(count)
        models = {"qcc.accelerate": qcc.accelerate(original), **peers[count]}
        cosines = {k: (m.encode(texts) * expected).sum(axis=1).min() for k, m in models.items()}
        times = turns.of_calls({k: partial(m.encode, texts) for k, m in models.items()}, rounds)
        for name in models:
            speed, lead = (
                TIMED / statistics.median(times[name]),
                race.ratio(times[name], times["qcc.accelerate"]),
            )
            turns.row(name, count, f"{speed:.0f}", f"{lead:.2f}", f"{cosines[name]:.4f}")
