"""ONNX Runtime's GenAI package, on what its own builder makes of the checkpoint."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as genai
from numpy.typing import NDArray

import cache
from generation.common import GENERATED, LANGUAGE_MODEL, Case, cached, checkpoint, run


def _build(weights: str, path: Path) -> None:
    with cache.scratch() as scratch:
        builder = (sys.executable, "-m", "onnxruntime_genai.models.builder")
        places = ("-i", checkpoint(LANGUAGE_MODEL), "-o", path, "-c", scratch)
        run(*builder, *places, "-p", weights, "-e", "cpu", "--extra_options", "hf_token=false")


class GenAi:
    variants: tuple[str, ...] = ("",)

    def __init__(self, weights: str, threads: int) -> None:
        name = f"{Path(LANGUAGE_MODEL).name}-genai-{weights}"
        folder = cached(name, lambda path: _build(weights, path))
        self.path = folder / "model.onnx.data"
        config = genai.Config(str(folder))
        session = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self._model = genai.Model(config)

    def _generator(self, length: int) -> Any:
        settings = genai.GeneratorParams(self._model)
        settings.set_search_options(max_length=length + 1)
        return genai.Generator(self._model, settings)

    def seconds_per_token(self, case: Case, variant: str) -> float:
        tokens = case.tokens()
        self._generator(GENERATED).append_tokens(tokens[:GENERATED])  # To warm up.
        generator, start = self._generator(len(tokens)), time.perf_counter()
        generator.append_tokens(tokens[: case.length])
        if not case.generates:
            return (time.perf_counter() - start) / case.length
        start = time.perf_counter()
        for token in tokens[case.length :]:
            generator.append_tokens([token])
        return (time.perf_counter() - start) / GENERATED

    def logits(self, tokens: list[int]) -> NDArray[np.float32]:
        generator, rows = self._generator(len(tokens)), []
        for token in tokens:
            generator.append_tokens([token])
            rows.append(np.ravel(generator.get_logits()).copy())
        return np.stack(rows)
