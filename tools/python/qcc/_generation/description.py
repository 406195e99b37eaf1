"""All that a generator needs to know of a model, apart from its graphs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qcc.errors import FileError, ModelError

# What configurations call the most tokens that a decoder takes. The first that one has counts.
CONTEXT_NAMES = (
    "max_target_positions",
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "context_length",
)
DEFAULT_CONTEXT = 2048
TOKEN_IDS = ("decoder_start_token_id", "bos_token_id", "eos_token_id")


@dataclass
class Description:
    name: str
    context: int
    weights: str = "float"
    dims: dict[str, int] = field(default_factory=dict)  # Named sizes that are really fixed.
    generation: dict[str, Any] = field(default_factory=dict)  # As in generation_config.json.
    tokenizer: str | None = None  # The text of a tokenizer.json.
    special_tokens: dict[str, str] = field(default_factory=dict)  # Such as "bos_token".
    cleans_up_spaces: bool = False  # Whether decoding drops a space before punctuation.
    chat_template: str | None = None
    audio: dict[str, Any] | None = None  # As in Whisper's preprocessor_config.json.

    @property
    def first_token(self) -> int:
        """The token with which the decoder starts a text."""
        ids = [self.generation[name] for name in TOKEN_IDS if name in self.generation]
        return int(np.ravel(ids[0])[0]) if ids else 0


def describe(name: str, config: Mapping[str, Any], generation: Mapping[str, Any]) -> Description:
    config = {**config, **(config.get("text_config") or {})}
    context = next((config[key] for key in CONTEXT_NAMES if config.get(key)), DEFAULT_CONTEXT)
    settings = [*((key, config.get(key)) for key in TOKEN_IDS), *generation.items()]
    return Description(name, context, generation={k: v for k, v in settings if v is not None})


def _read_text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise FileError(f"{path}: cannot read the file: {error.strerror}") from None
    except ValueError:
        raise ModelError(f"{path}: expected text in UTF-8") from None


def read_settings(path: Path) -> dict[str, Any]:
    """A file that is missing has none."""
    text = _read_text(path)
    try:
        settings = json.loads(text or "{}")
    except ValueError as error:
        raise ModelError(f"{path}: expected JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ModelError(f"{path}: expected a JSON object")
    return settings


def describe_folder(folder: Path) -> Description:
    """Reads the files that transformers saves, or that ONNX Runtime's GenAI does."""
    genai = read_settings(folder / "genai_config.json")
    config = genai.get("model", {}) | read_settings(folder / "config.json")
    return describe(folder.resolve().name, config, read_settings(folder / "generation_config.json"))


def add_tokenizer(description: Description, folder: Path) -> None:
    """Reads what a tokenizer's `save_pretrained` writes, as far as the folder has it."""
    if tokenizer := read_settings(folder / "tokenizer.json"):
        description.tokenizer = json.dumps(tokenizer, separators=(",", ":"))  # Half the size.
    config = read_settings(folder / "special_tokens_map.json")
    config |= read_settings(folder / "tokenizer_config.json")
    for name, token in config.items():
        text = token.get("content") if isinstance(token, dict) else token
        if name.endswith("_token") and isinstance(text, str):
            description.special_tokens[name] = text
    is_bpe = tokenizer.get("model", {}).get("type") == "BPE"  # Those keep every space.
    description.cleans_up_spaces = bool(config.get("clean_up_tokenization_spaces")) and not is_bpe
    template = _read_text(folder / "chat_template.jinja") or config.get("chat_template")
    if isinstance(template, list):
        template = {item["name"]: item["template"] for item in template}.get("default")
    description.chat_template = template
