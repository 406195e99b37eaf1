"""What `qcc.generator` returns."""

import ctypes
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from qcc._arrays import Array, is_array
from qcc._generation import audio, replies, sampling, whisper
from qcc._generation.archive import Archive
from qcc._generation.convert import opened
from qcc._generation.replies import Reply
from qcc._generation.sequences import Sequence, check_owner, feed_together, token_array
from qcc._generation.text import Detokenizer, Tokenizer, load_tokenizer
from qcc._options import Options
from qcc._program import Program
from qcc._progress import Listener, ProgressBar
from qcc.errors import DataError, UsageError

# Enough of a prompt's last tokens to tell whether the next one starts with a space.
TOKENS_BEFORE = 4


def _is_chat(prompt: Any) -> bool:
    return isinstance(prompt, list | tuple) and any(isinstance(x, Mapping) for x in prompt)


def _is_batch(prompt: Any) -> bool:
    if is_array(prompt):
        return len(prompt.shape) == 2
    if not isinstance(prompt, list | tuple) or not prompt:
        return False
    return isinstance(prompt[0], str | os.PathLike | list | tuple) or bool(np.ndim(prompt[0]))


def _release_free_memory() -> None:
    """Parsing a tokenizer and compiling free tens of megabytes, which glibc would keep."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


class Generator:
    """A compiled language or speech model. Several threads may use it at once."""

    def __init__(self, archive: Archive, options: Options, context: int | None) -> None:
        self._archive, self._description = archive, archive.description
        self.name: str = self._description.name
        self.weights: str = self._description.weights
        self.context: int = context or self._description.context
        decoder = archive.load("decoder", options)
        decoding = options.plus(context=self.context, dims=self._description.dims)
        # A tokenizer holds Python's lock while it loads, and only off the main thread does
        # compiling never ask for that.
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(Program, decoder, decoding.handle)
            self._tokenizer = load_tokenizer(self._description)
        self._decoder, self._encoder = compiling.result(), None
        if "encoder" in archive:
            self._encoder = Program(archive.load("encoder", options), options.handle)
        del decoder
        _release_free_memory()
        self._spectrograms = (
            audio.Spectrograms(self._description.audio) if self._description.audio else None
        )

    def __repr__(self) -> str:
        return f"<qcc.Generator {self.name}, {self.weights}, {self.context} tokens>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file for `qcc.generator`. A failure leaves any old file as it was."""
        self._archive.copy_to(Path(path))

    # ---- Text and tokens ----

    def _need_tokenizer(self) -> Tokenizer:
        if not self._tokenizer:
            raise UsageError("expected token ids, since the model came with no tokenizer")
        return self._tokenizer

    def encode(self, prompt: Any, template_variables: Mapping[str, Any] | None = None) -> list[int]:
        """The token ids of a string, or of messages in the model's chat template."""
        if isinstance(prompt, str):
            return self._need_tokenizer().encode(prompt)
        if _is_chat(prompt):
            return self._need_tokenizer().encode_chat(prompt, template_variables or {})
        return list(token_array(prompt).tolist())

    def decode(self, token_ids: Iterable[int]) -> str:
        """Leaves out special tokens."""
        ids = list(map(int, token_ids))
        if wrong := [token for token in ids if not 0 <= token < 2**32]:
            raise DataError(f"expected token ids, found {wrong[0]}")
        return self._need_tokenizer().decode(ids)

    # ---- Sequences ----

    def sequence(self, source: Any = None) -> Sequence:
        """An empty sequence. A model with an encoder needs the `source` that its decoder attends
        to: a text, token ids, or one clip of sound."""
        if (source is None) != (self._encoder is None):
            needed, verb = ("a", "has an") if self._encoder else ("no", "has no")
            raise UsageError(f"expected {needed} source, since the model {verb} encoder")
        if not self._spectrograms:
            return self._attending_to(np.array([self.encode(source)]) if self._encoder else None)
        first, *rest = self._spectrograms.clips(source)
        if rest:
            raise DataError("expected one clip of sound; only generate and stream cut longer ones")
        return self._attending_to(self._spectrograms.of(first))

    def _attending_to(self, source: Array | None) -> Sequence:
        sequence = Sequence(self._decoder)
        if encoder := self._encoder:
            outputs = encoder.run(*encoder.bind([source], {}))
            sequence._set_memory({p.name: y for p, y in zip(encoder.outputs, outputs, strict=True)})
        return sequence

    def feed(self, sequences: Iterable[Sequence], token_ids: Iterable[Any]) -> Array:
        """Appends equally many tokens to each sequence, and returns a row of logits for each."""
        sequences = list(sequences)
        for sequence in sequences:
            check_owner(self._decoder, sequence)
        return np.stack(feed_together(self._decoder, sequences, token_ids))

    # ---- Generating ----

    def generate(self, prompt: Any, max_new_tokens: int | None = None, **settings: Any) -> Any:
        """Returns the new text; or for a prompt of token ids, the new ids.

        Args:
            prompt: A string, a list of messages, or token ids. For Whisper, a WAV file's path or an
                array of samples. A list of prompts steps together, and gives a list.
            max_new_tokens: Otherwise it goes on to a stop token, or until the context is full.
            settings: Such as `temperature`, `top_k`, `top_p` and `seed`; see docs/generating.md.
        """
        is_batch = _is_batch(prompt)
        if is_batch and settings.get("sequence") is not None:
            raise UsageError("expected one prompt with a sequence, found a list")
        prompts = list(prompt) if is_batch else [prompt]
        parts = [self._replies(each, max_new_tokens=max_new_tokens, **settings) for each in prompts]
        results: list[Any] = [None] * len(prompts)
        for step in itertools.zip_longest(*parts):
            for _ in replies.run(self._decoder, [reply for reply in step if reply]):
                pass
            for i, reply in enumerate(step):
                if reply:
                    new = reply.text if reply.detokenizer else reply.tokens
                    results[i] = new if results[i] is None else results[i] + new
        return results if is_batch else results[0]

    def stream(
        self, prompt: Any, max_new_tokens: int | None = None, **settings: Any
    ) -> Iterator[Any]:
        """Yields what `generate` returns for one prompt, as it comes: whole characters, or ids."""
        if _is_batch(prompt):
            raise UsageError("expected one prompt to stream, found a list")
        for reply in self._replies(prompt, max_new_tokens=max_new_tokens, **settings):
            for _, piece in replies.run(self._decoder, [reply]):
                if piece or not reply.detokenizer:
                    yield piece if reply.detokenizer else reply.tokens[-1]

    def _replies(self, prompt: Any, **given: Any) -> Iterator[Reply]:
        """A prompt has one reply, except that a sound has one for each clip."""
        if self._spectrograms:
            return self._transcripts(self._spectrograms, prompt, **given)
        return iter([self._reply(prompt, **given)])

    def _transcripts(
        self,
        spectrograms: audio.Spectrograms,
        sound: Any,
        language: str | None = None,
        task: str | None = None,
        sampling_rate: int | None = None,
        **given: Any,
    ) -> Iterator[Reply]:
        config = self._description.generation
        settings = sampling.settle(config, given)
        for clip in spectrograms.clips(sound, sampling_rate):
            sequence = self._attending_to(spectrograms.of(clip))
            first = whisper.first_tokens(config, sequence, language, task)
            detokenizer = Detokenizer(self._tokenizer) if self._tokenizer else None
            yield Reply(sequence, first, settings, self.context, detokenizer)

    def _reply(
        self,
        prompt: Any,
        sequence: Sequence | None = None,
        template_variables: Mapping[str, Any] | None = None,
        **given: Any,
    ) -> Reply:
        config = self._description.generation
        settings, ids = sampling.settle(config, given), self.encode(prompt, template_variables)
        is_text = isinstance(prompt, str) or _is_chat(prompt)
        if given.get("stop_strings") and not is_text:
            raise UsageError("expected a prompt of text with stop_strings, found token ids")
        before = ids[-TOKENS_BEFORE:] if isinstance(prompt, str) and not self._encoder else []
        detokenizer = Detokenizer(self._need_tokenizer(), before) if is_text else None
        if self._encoder and sequence is None:
            sequence, ids = self.sequence(ids), [self._description.first_token]
        elif self._encoder:
            raise UsageError("expected no sequence, since the prompt goes to the encoder")
        sequence = self.sequence() if sequence is None else sequence
        check_owner(self._decoder, sequence)
        if len(ids) > self.context:
            raise DataError(
                f"expected a prompt within the context of {self.context} tokens, found {len(ids)}"
            )
        return Reply(
            sequence, ids or [self._description.first_token], settings, self.context, detokenizer
        )


def generator(
    source: Any,
    weights: str | None = None,
    threads: int | None = None,
    *,
    tokenizer: Any = None,
    context: int | None = None,
    progress: Listener | bool = True,
    **options: Any,
) -> Generator:
    """Quantizes and compiles a model that generates text.

    Args:
        source: A transformers model, its folder or its name on the hub; an ONNX decoder or its
            folder; or a file that `Generator.save` wrote.
        weights: "int8", which is the default, "int4" or "float". A saved file keeps its own.
        threads: The default is the cores that this process may use.
        tokenizer: A tokenizer of transformers or of tokenizers, or its folder, in place of the
            model's own.
        context: The most tokens in a sequence, if that is not what the model's configuration says.
        progress: As for `compile`.
        options: Any other of the command line's, such as `cpu="x86-64-v3"` or `cache=False`.
    """
    if context is not None and (not isinstance(context, int) or context < 1):
        raise UsageError(f"expected a positive integer for context, found {context!r}")
    with ProgressBar(progress) as shown:
        given = Options(Options.spell({"cache": True, "threads": threads, **options}), shown)
        with opened(source, weights, tokenizer, context, given) as archive:
            return Generator(archive, given, context)
