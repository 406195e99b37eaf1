"""The folder where models are kept between runs. Deleting it is always safe."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from catalog import Model

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qcc" / "bench"


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. It is on the same disk as the rest, since /tmp may be small."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER, prefix=".unfinished-") as folder:
        yield Path(folder)


def made_once(target: Path, make: Callable[[Path], object]) -> Path:
    """If the target is missing, `make` writes it, as a file or a folder, at a given path."""
    if not target.exists():
        print(f"making {target}", file=sys.stderr, flush=True)
        with scratch() as folder:
            draft = folder / target.name
            make(draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
    return target


def cached(model: Model, suffix: str, make: Callable[[Path], object]) -> Path:
    """One of a model's files."""
    return made_once(FOLDER / (model.name + suffix), make)


def add_note(model: Model, topic: str, text: str) -> None:
    """Records how a file was made, for the reader of every table. No text, no note."""
    (FOLDER / f"{model.name}.{topic}.note").write_text(text)


def note(model: Model, topic: str) -> str:
    path = FOLDER / f"{model.name}.{topic}.note"
    return path.read_text() if path.exists() else ""
