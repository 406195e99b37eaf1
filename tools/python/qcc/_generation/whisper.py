"""The tokens with which Whisper's decoder starts: they say the language and the task."""

from collections.abc import Mapping
from typing import Any

from qcc._generation.sequences import Sequence
from qcc.errors import UsageError


def _look_up(table: Mapping[str, int], kind: str, name: str) -> int:
    ids = {key.strip("<|>"): token for key, token in table.items()}
    if name not in ids:
        raise UsageError(f"expected a {kind} among {', '.join(sorted(ids))}; found {name!r}")
    return ids[name]


def first_tokens(
    config: Mapping[str, Any], sequence: Sequence, language: str | None, task: str | None
) -> list[int]:
    """With no language, it takes the one that the decoder finds likeliest for the sound."""
    tokens = [config["decoder_start_token_id"]]
    if languages := config.get("is_multilingual", True) and config.get("lang_to_id"):
        if language is None:
            tokens.append(max(languages.values(), key=sequence.feed(tokens).item))
        else:
            tokens.append(_look_up(languages, "language", language))
        tokens.append(_look_up(config["task_to_id"], "task", task or "transcribe"))
    elif language not in (None, "en") or task not in (None, "transcribe"):
        raise UsageError("expected no language or task, since this model only transcribes English")
    return tokens + (
        [config["no_timestamps_token_id"]] if "no_timestamps_token_id" in config else []
    )
