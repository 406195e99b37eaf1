"""Real prose: the paragraphs of Python's language reference, which every installation has.

They are the Python Software Foundation's, and are read from `pydoc_data`.
"""

import random
from collections.abc import Callable
from pydoc_data.topics import topics

QUERY = "how does python look up an attribute of an object"
FEWEST_WORDS = 20  # A search index leaves out headings and fragments.

Batch = list[str]


def _paragraphs() -> list[str]:
    """Without code and tables, shortest first."""
    found = {" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")}
    prose = [text for text in found if sum(map(str.isalpha, text)) > 0.77 * len(text)]
    return sorted(prose, key=lambda text: (len(text), text))


def longest(count: int) -> Batch:
    return _paragraphs()[-count:]


def padding(lengths: list[int]) -> float:
    """Its share of a batch that is padded to its longest text."""
    return 1 - sum(lengths) / (len(lengths) * max(lengths))


def batches(size: int, tokens: Callable[[str], int]) -> list[Batch]:
    """All the passages, dealt at random. The batches are in order of their share of padding."""
    passages = [text for text in _paragraphs() if len(text.split()) >= FEWEST_WORDS]
    if size > len(passages):
        raise RuntimeError(f"expected a batch of at most {len(passages)} passages, found {size}")
    random.Random(0).shuffle(passages)
    dealt = [passages[end - size : end] for end in range(size, len(passages) + 1, size)]
    return sorted(dealt, key=lambda batch: padding([tokens(text) for text in batch]))
