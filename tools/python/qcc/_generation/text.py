"""Between text and token ids."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from qcc._generation.description import Description
from qcc._generation.packages import require
from qcc.errors import DataError, Error, ModelError, UsageError

# One of Unicode's noncharacters, which are set aside for a program's own use. Inside a message, it
# breaks up each spelling of a special token until the template has been rendered.
BREAK = "\ufdd0"
UNFINISHED = "\ufffd"  # What decoding gives for a part of a character.
# From these, transformers' `clean_up_tokenization_spaces` drops the spaces.
LOOSE = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def _edited(value: Any, edit: Callable[[str], str]) -> Any:
    """A copy with every string edited."""
    if isinstance(value, Mapping):
        return {_edited(key, edit): _edited(item, edit) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_edited(item, edit) for item in value]
    return edit(value) if isinstance(value, str) else value


def _encode(tokenizer: Any, text: str, add_special_tokens: bool) -> list[int]:
    try:
        text.encode()
    except UnicodeError as error:
        raise DataError(f"expected valid Unicode text: {error}") from None
    return list(tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)


class Tokenizer:
    def __init__(self, description: Description) -> None:
        self._description = description
        self._tokenizer = self._load()
        self._loose = LOOSE if description.cleans_up_spaces else ()
        # Text that ends with one of these may change when the next token comes.
        self.open_ends = (UNFINISHED, *(x[:end] for x in self._loose for end in range(1, len(x))))

    def _load(self) -> Any:
        tokenizers = require("tokenizers", "reading text")
        try:
            tokenizer = tokenizers.Tokenizer.from_str(self._description.tokenizer)
        except Exception as error:  # The library has no class of its own.
            raise ModelError(f"the tokenizer is damaged: {error}") from None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def encode(self, text: str) -> list[int]:
        return _encode(self._tokenizer, text, add_special_tokens=True)

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(ids, skip_special_tokens=True)
        for loose in self._loose:
            text = text.replace(loose, loose.strip())
        return text

    @cached_property
    def _template(self) -> Any:
        if not self._description.chat_template:
            raise UsageError("expected a string, since the model has no chat template for messages")
        templates = require("qcc._generation.templates", "a chat template")
        return templates.ChatTemplate(self._description.chat_template)

    @cached_property
    def _special(self) -> re.Pattern[str]:
        added = self._tokenizer.get_added_tokens_decoder().values()
        spellings = sorted((token.content for token in added if token.special), key=len)
        return re.compile(f"({'|'.join(map(re.escape, reversed(spellings))) or '(?!)'})")

    @cached_property
    def _literal_tokenizer(self) -> Any:
        """One that takes the spelling of a special token for plain text."""
        tokenizer = self._load()
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _break_special_tokens(self, text: str) -> str:
        while (broken := self._special.sub(lambda m: BREAK.join(m[0]), text)) != text:
            text = broken
        return text

    def encode_chat(self, messages: Any, variables: Mapping[str, Any]) -> list[int]:
        """Only the template makes special tokens, so no message can end its turn or start one."""
        if not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise DataError('expected messages such as {"role": "user", "content": "Hello"}')
        safe = _edited(messages, self._break_special_tokens)
        defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
        text = self._template.render(
            {**self._description.special_tokens, **defaults, **variables, "messages": safe}
        )
        if BREAK not in text:
            return _encode(self._tokenizer, text, add_special_tokens=False)
        ids = []
        for i, part in enumerate(self._special.split(text)):  # Text and special tokens alternate.
            tokenizer = self._tokenizer if i % 2 else self._literal_tokenizer
            ids += _encode(tokenizer, part.replace(BREAK, ""), add_special_tokens=False)
        return ids


def load_tokenizer(description: Description) -> Tokenizer | None:
    """Also compiles any chat template. If that fails, the first chat says why."""
    tokenizer = Tokenizer(description) if description.tokenizer else None
    with contextlib.suppress(Error):
        _ = tokenizer and tokenizer._template
    return tokenizer


class Detokenizer:
    """Gives the text of tokens as they come, in whole characters.

    A token's text may depend on those before it, as a leading space does. So each is decoded
    together with the tokens of the last piece, whose own text is then cut off."""

    def __init__(self, tokenizer: Tokenizer, before: Sequence[int] = ()) -> None:
        self._decode, self._open_ends = tokenizer.decode, tokenizer.open_ends
        self._shown = list(before)
        # A ByteFallback decoder spoils a whole run of bytes that starts inside a character.
        while self._decode(self._shown).startswith(UNFINISHED):
            del self._shown[0]
        self._waiting: list[int] = []

    def rest(self) -> str:
        """The text of the tokens that are held back."""
        return self._decode(self._shown + self._waiting)[len(self._decode(self._shown)) :]

    def add(self, token: int) -> str:
        self._waiting.append(token)
        piece = self.rest()
        if not piece or piece.endswith(self._open_ends):
            return ""
        self._shown, self._waiting = self._waiting, []
        return piece
