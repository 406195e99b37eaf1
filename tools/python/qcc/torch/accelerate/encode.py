"""Tells a stand-in which of its results a SentenceTransformer's `encode` is going to read.

That model's `forward` also returns a vector for each token, padding included. Compiled without
those, it can skip the padding, which is often a third of a batch.
"""

import contextvars
import functools
import inspect
import sys
from typing import Any

import torch

KEY = "sentence_embedding"

_encoding: contextvars.ContextVar[Any] = contextvars.ContextVar("qcc encodes", default=None)


def has_known_encode(module: torch.nn.Module) -> bool:
    """A subclass's own `encode` might read anything."""
    kind = getattr(sys.modules.get("sentence_transformers"), "SentenceTransformer", None)
    return kind is not None and getattr(type(module), "encode", None) is kind.encode


def wants_only_embedding(module: torch.nn.Module) -> bool:
    return _encoding.get() is module


def drop_all_but_embedding(module: torch.nn.Module) -> None:
    forward = module.forward

    @functools.wraps(forward)
    def embed(features: Any, /, **options: Any) -> dict[str, Any]:
        return {KEY: forward(dict(features), **options)[KEY]}

    module.forward = embed


class Encode:
    """The `encode` of a stand-in."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._module = module

    @property
    def __wrapped__(self) -> Any:
        return functools.partial(type(self._module).encode, self._module)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(self.__wrapped__).bind_partial(*args, **kwargs).arguments
        token = _encoding.set(self._module if given.get("output_value", KEY) == KEY else None)
        try:
            return self.__wrapped__(*args, **kwargs)
        finally:
            _encoding.reset(token)
