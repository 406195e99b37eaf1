"""Generates the continuations of prompts, which step together."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from qcc._arrays import Array
from qcc._generation.sampling import Sampler, Settings
from qcc._generation.sequences import Sequence, feed_together
from qcc._generation.text import Detokenizer
from qcc._program import Program


@dataclass
class Reply:
    """The continuation of one prompt. With no detokenizer, it has tokens but no text."""

    sequence: Sequence
    prompt: list[int]
    settings: Settings
    context: int
    detokenizer: Detokenizer | None = None
    tokens: list[int] = field(default_factory=list)
    text: str = ""

    def __post_init__(self) -> None:
        self._sampler = Sampler(self.settings, self.prompt, self.context)
        self.is_done = self._sampler.is_done

    def read_prompt(self) -> Array:
        """Keeps as much as the sequence has in common with the prompt."""
        pairs = zip(self.sequence.tokens, self.prompt[:-1], strict=False)
        same = [old == new for old, new in pairs]
        kept = [*same, False].index(False)
        self.sequence.truncate(kept)
        return self.sequence.feed(self.prompt[kept:])

    def step(self, logits: Array) -> str:
        """Chooses a token, and returns the text that it adds."""
        self.tokens.append(self._sampler.choose(logits))
        self.is_done = self._sampler.is_done
        if not self.detokenizer:
            return ""
        piece = "" if self._sampler.has_stopped else self.detokenizer.add(self.tokens[-1])
        self.is_done |= any(
            stop in self.text[-len(stop) :] + piece for stop in self.settings.stop_strings
        )
        piece += self.detokenizer.rest() if self.is_done else ""
        self.text += piece
        return piece


def run(program: Program, replies: list[Reply]) -> Iterator[tuple[Reply, str]]:
    """After each token, gives the reply that it belongs to and its text."""
    active = [reply for reply in replies if not reply.is_done]
    logits = [reply.read_prompt() for reply in active]
    while active:
        for reply, row in zip(active, logits, strict=True):
            yield reply, reply.step(row)
        if active := [reply for reply in active if not reply.is_done]:
            sequences = [reply.sequence for reply in active]
            logits = feed_together(program, sequences, (reply.tokens[-1] for reply in active))
