"""Generating text with a decoder, and with an encoder before it. See docs/generating.md."""

from qcc._generation.model import Generator, generator
from qcc._generation.sequences import Sequence

__all__ = ["Generator", "Sequence", "generator"]
