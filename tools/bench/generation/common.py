"""The models, the cases, and where their files are kept."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

import cache

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPEECH_MODEL = "openai/whisper-base"
FOLDER = cache.FOLDER / "generation"
GENERATED = 64  # Tokens that are timed, in a case of generating.


@dataclass(frozen=True)
class Case:
    """Reading a prompt of `length` tokens, or generating after one."""

    generates: bool
    length: int

    def __str__(self) -> str:
        return f"{'after' if self.generates else 'prompt'}-{self.length}"

    def tokens(self) -> list[int]:
        """Random ones, as llama-bench takes. The last GENERATED stand for those generated."""
        return list(np.random.default_rng(0).integers(100, 30000, self.length + GENERATED).tolist())


CASES = [*(Case(False, n) for n in (128, 512, 2048)), Case(True, 128), Case(True, 2048)]


class Contender(Protocol):
    """A language model with some weights, on some number of threads."""

    variants: tuple[str, ...]  # Settings of which the fastest counts.
    path: Path

    def seconds_per_token(self, case: Case, variant: str) -> float: ...
    def logits(self, tokens: list[int]) -> np.typing.NDArray[np.float32]:
        """After each token, fed one at a time."""


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """If the file or folder is missing, `make` writes it at a given path."""
    target = FOLDER / name
    if not target.exists():
        print(f"making {target}", file=sys.stderr, flush=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with cache.scratch() as folder:
            make(folder / name)
            (folder / name).replace(target)
    return target


def run(*command: object) -> str:
    """Returns what it prints, and shows its complaints only if it fails."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def checkpoint(name: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.txt", "model.safetensors"]
    return Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=["*/*"]))
