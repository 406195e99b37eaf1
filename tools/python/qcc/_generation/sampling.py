"""From logits to the next token. The settings have the names and meanings of transformers'."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from qcc._arrays import Array
from qcc.errors import DataError, UsageError

# Giving one of these asks for sampling, unless `do_sample` is given too.
SAMPLING = ("temperature", "top_k", "top_p", "min_p")

# The kind of each number, its least and its greatest value.
RANGES: dict[str, tuple[Any, float, float]] = {
    "max_new_tokens": (Integral, 0, math.inf),
    "min_new_tokens": (Integral, 0, math.inf),
    "min_length": (Integral, 0, math.inf),
    "temperature": (Real, 0, math.inf),
    "top_k": (Integral, 0, math.inf),
    "top_p": (Real, 0, 1),
    "min_p": (Real, 0, 1),
    "repetition_penalty": (Real, 0.001, 1000),
    "no_repeat_ngram_size": (Integral, 0, math.inf),
    "seed": (Integral, 0, math.inf),
}
TOKEN_LISTS = (
    "eos_token_id",
    "suppress_tokens",
    "begin_suppress_tokens",
    "forced_bos_token_id",
    "forced_eos_token_id",
)


@dataclass(frozen=True)
class Settings:
    max_new_tokens: int | None = None
    min_new_tokens: int = 0
    min_length: int = 0
    do_sample: bool = False
    temperature: float = 1.0
    top_k: int = 50
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    eos_token_id: Sequence[int] = ()
    stop_strings: Sequence[str] = ()
    suppress_tokens: Sequence[int] = ()
    begin_suppress_tokens: Sequence[int] = ()
    forced_bos_token_id: Sequence[int] = ()
    forced_eos_token_id: Sequence[int] = ()


def _checked(name: str, value: Any) -> Any:
    if name in RANGES:
        kind, least, most = RANGES[name]
        if not (isinstance(value, kind) and least <= value <= most and value != math.inf):
            noun = "an integer" if kind is Integral else "a number"
            bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
            raise UsageError(f"expected {name} to be {noun} {bounds}, found {value!r}")
    elif name in TOKEN_LISTS:
        value = np.array(value, object).ravel().tolist()
        if not all(isinstance(token, Integral) and int(token) >= 0 for token in value):
            raise UsageError(f"expected token ids for {name}, found {value!r}")
    elif name == "stop_strings":
        value = list(value) if isinstance(value, list | tuple) else [value]
        if not all(isinstance(text, str) and text for text in value):
            raise UsageError(f"expected strings that are not empty for {name}, found {value!r}")
    return value


def settle(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> Settings:
    """`defaults` are the model's, and may hold other things. None stands for the default."""
    names = [field.name for field in dataclasses.fields(Settings)]
    if unknown := given.keys() - set(names):
        raise UsageError(f"expected one of the settings {', '.join(names)}; found {min(unknown)}")
    given = {name: value for name, value in given.items() if value is not None}
    implied = {"do_sample": True} if given.keys() & set(SAMPLING) else {}
    chosen = {name: defaults[name] for name in names if name in defaults} | implied | given
    return Settings(**{name: _checked(name, value) for name, value in chosen.items()})


def _repeating_tokens(tokens: list[int], size: int) -> list[int]:
    """Those that would end a run of `size` tokens which has occurred before."""
    starts = range(len(tokens) - size + 1)
    recent = tokens[len(starts) :]
    return [tokens[i + size - 1] for i in starts if tokens[i : i + size - 1] == recent]


def _within(scores: Array, tokens: Sequence[int]) -> Array:
    ids = np.array(tokens, np.int64)
    return np.asarray(ids[ids < len(scores)])


def _softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max())
    return np.asarray(weights / weights.sum())


def candidates(scores: Array, settings: Settings) -> tuple[Array, Array]:
    """The tokens that may be drawn, and the probability of each."""
    top_k = settings.top_k if settings.top_k < len(scores) else 0
    least = np.partition(scores, -top_k)[-top_k] if top_k else -np.inf
    ids = np.flatnonzero(scores >= least)
    chances = _softmax((scores[ids] - scores.max()).astype(np.float64) / settings.temperature)
    if settings.top_p < 1:
        rising = np.argsort(chances, kind="stable")
        dropped = np.cumsum(chances[rising[:-1]]) <= 1 - settings.top_p
        chances[rising[:-1][dropped]] = 0
    chances[chances < settings.min_p * chances.max()] = 0
    return ids[chances > 0], chances[chances > 0] / chances.sum()


class Sampler:
    """Chooses the tokens that follow a prompt, and says when they are complete."""

    def __init__(self, settings: Settings, prompt: list[int], context: int) -> None:
        self._settings, self.tokens, self._start = settings, list(prompt), len(prompt)
        wanted = math.inf if settings.max_new_tokens is None else settings.max_new_tokens
        self._end = min(self._start + wanted, max(context, self._start + 1))
        draws = settings.do_sample and settings.temperature > 0
        self._random = np.random.default_rng(settings.seed) if draws else None
        self.has_stopped = False  # Whether the last token is one that ends a text.

    @property
    def is_done(self) -> bool:
        return self.has_stopped or len(self.tokens) >= self._end

    def _banned(self) -> list[int]:
        s, count = self._settings, len(self.tokens)
        banned = list(s.suppress_tokens)
        if count == self._start:
            banned += s.begin_suppress_tokens
        if count < max(s.min_length, self._start + s.min_new_tokens):
            banned += s.eos_token_id
        if s.no_repeat_ngram_size:
            banned += _repeating_tokens(self.tokens, s.no_repeat_ngram_size)
        return banned

    def _forced(self) -> Sequence[int]:
        if len(self.tokens) == self._end - 1 and self._settings.forced_eos_token_id:
            return self._settings.forced_eos_token_id
        return self._settings.forced_bos_token_id if len(self.tokens) == 1 else ()

    def scores(self, logits: Array) -> Array:
        scores, penalty = logits.copy(), np.float32(self._settings.repetition_penalty)
        if penalty != 1:
            seen = scores[self.tokens]
            scores[self.tokens] = np.where(seen < 0, seen * penalty, seen / penalty)
        scores[_within(scores, self._banned())] = -np.inf
        if forced := self._forced():
            scores.fill(-np.inf)
            scores[_within(scores, forced)] = 0
        return scores

    def choose(self, logits: Array) -> int:
        scores = self.scores(logits)
        token = int(scores.argmax())
        if not np.isfinite(scores[token]):
            raise DataError(f"expected a token to have a finite score, found {scores[token]}")
        if self._random:
            ids, chances = candidates(scores, self._settings)
            place = np.searchsorted(np.cumsum(chances[:-1]), self._random.random(), "right")
            token = int(ids[place])
        self.tokens.append(token)
        self.has_stopped = token in self._settings.eos_token_id
        return token
