"""Finds a generator's float graphs and its description: in transformers, or in ONNX files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qcc._generation.description import (
    Description,
    add_tokenizer,
    describe,
    describe_folder,
    read_settings,
)
from qcc._generation.packages import require
from qcc._progress import Listener
from qcc._source import is_path
from qcc.errors import FileError, ModelError, UnsupportedError, UsageError

# What exporters call a decoder that takes its past, the best first.
ONNX_DECODERS = ("decoder_model_merged.onnx", "model.onnx", "decoder_with_past_model.onnx")
CHECKPOINTS = ("*.safetensors", "pytorch_model*.bin")
GENAI_HEAD_WIDTH = "kv_cache_dim"
WHISPER_AUDIO = {"sampling_rate": 16000, "n_fft": 400, "hop_length": 160}


@dataclass
class Graphs:
    description: Description
    paths: dict[str, Path]  # Of the "decoder", and of any "encoder".


def _take_tokenizer(description: Description, tokenizer: Any, scratch: Path) -> None:
    folder = Path(tokenizer) if is_path(tokenizer) else scratch / "tokenizer"
    if hasattr(tokenizer, "save_pretrained"):
        tokenizer.save_pretrained(folder)
    elif hasattr(tokenizer, "to_str"):
        description.tokenizer = tokenizer.to_str()
        return
    add_tokenizer(description, folder)
    if not description.tokenizer:
        raise UsageError("expected a tokenizer that has a tokenizer.json, or the folder of one")


# ---- ONNX ----


def _find_onnx(folder: Path) -> Path | None:
    """A folder that also holds a checkpoint is left to transformers."""
    if any(any(folder.glob(pattern)) for pattern in CHECKPOINTS):
        return None
    found = sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])
    usual = [path for name in ONNX_DECODERS for path in found if path.name == name]
    if not usual and len(found) > 1:
        raise UsageError(f"{folder}: expected one decoder, found {len(found)} files; name one")
    return next(iter(usual + found), None)


def _genai_dims(path: Path, folder: Path) -> dict[str, int]:
    """The builder of ONNX Runtime's GenAI leaves the width of a head to its configuration."""
    decoder = read_settings(folder / "genai_config.json").get("model", {}).get("decoder", {})
    is_open = "head_size" in decoder and GENAI_HEAD_WIDTH.encode() in path.read_bytes()
    return {GENAI_HEAD_WIDTH: decoder["head_size"]} if is_open else {}


def _from_onnx(path: Path, has_tokenizer: bool) -> Graphs:
    folder = path.absolute().parent
    if folder.name == "onnx" and not (folder / "config.json").exists():
        folder = folder.parent
    if read_settings(folder / "config.json").get("is_encoder_decoder"):
        raise UnsupportedError(
            f"{path}: expected a decoder alone; give a model with an encoder as transformers has it"
        )
    description = describe_folder(folder)
    if not has_tokenizer:
        add_tokenizer(description, folder)
    description.dims = _genai_dims(path, folder)
    return Graphs(description, {"decoder": path})


# ---- transformers ----


def _load_model(name: str) -> Any:
    """Keeps the checkpoint's own type of floats, and never runs code that comes with it."""
    require("torch", "converting a transformers model")
    transformers = require("transformers", "converting a transformers model")
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind = "CausalLM"
        if config.is_encoder_decoder:
            kind = "SpeechSeq2Seq" if config.model_type == "whisper" else "Seq2SeqLM"
        loader = getattr(transformers, f"AutoModelFor{kind}")
        return loader.from_pretrained(name, dtype="auto", trust_remote_code=False)
    except (OSError, ValueError) as error:
        failure = FileError if isinstance(error, OSError) else ModelError
        cause = str(error).strip().partition("\n")[0]
        raise failure(f"{name}: expected a file, or a model's folder or name: {cause}") from error


def _own_tokenizer(model: Any) -> Any:
    """None if it has none. For such a folder, transformers makes one up that knows no words."""
    if not model.name_or_path:
        return None
    loader = require("transformers", "converting a transformers model").AutoTokenizer
    try:
        tokenizer = loader.from_pretrained(model.name_or_path, trust_remote_code=False)
    except (OSError, ValueError, TypeError):
        return None
    knows_words = tokenizer.vocab_size > len(tokenizer.all_special_ids) + 1
    return tokenizer if knows_words and tokenizer.is_fast else None


def _from_transformers(
    model: Any, has_tokenizer: bool, scratch: Path, progress: Listener
) -> Graphs:
    if not hasattr(model, "can_generate") or not model.can_generate():
        raise UsageError(
            "expected a path, a name on the hub, or a transformers model that can generate; "
            f"found {type(model).__name__}"
        )
    name = Path(model.name_or_path).name or type(model).__name__
    description = describe(name, model.config.to_dict(), model.generation_config.to_dict())
    if model.config.model_type == "whisper":
        frames = 2 * model.config.max_source_positions
        seconds = frames * WHISPER_AUDIO["hop_length"] / WHISPER_AUDIO["sampling_rate"]
        description.audio = {
            **WHISPER_AUDIO,
            "feature_size": model.config.num_mel_bins,
            "chunk_length": seconds,
        }
    if not has_tokenizer and (tokenizer := _own_tokenizer(model)) is not None:
        _take_tokenizer(description, tokenizer, scratch)
    decoders = require("qcc.torch.decoders", "converting a transformers model")
    return Graphs(description, decoders.export_generator(model, scratch, progress))


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def find_graphs(source: Any, tokenizer: Any, scratch: Path, progress: Listener) -> Graphs:
    """What has to be exported is written into `scratch`."""
    has_tokenizer = tokenizer is not None
    path = Path(source) if is_path(source) else None
    if onnx := path and (path if is_onnx(path) else _find_onnx(path)):
        graphs = _from_onnx(onnx, has_tokenizer)
    else:
        model = _load_model(os.fspath(source)) if path else source
        graphs = _from_transformers(model, has_tokenizer, scratch, progress)
    if has_tokenizer:
        _take_tokenizer(graphs.description, tokenizer, scratch)
    return graphs
