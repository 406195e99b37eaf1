"""The folder where models are kept between runs. Deleting it is always safe."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from catalog import Model

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qcc" / "bench"


def cached(model: Model, suffix: str, make: Callable[[Path], object]) -> Path:
    """One of a model's files. If it is missing, `make` writes it to the path that it is given."""
    target = FOLDER / (model.name + suffix)
    if not target.exists():
        print(f"making {target}", file=sys.stderr, flush=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER, prefix=".unfinished-") as folder:
            draft = Path(folder) / target.name
            make(draft)
            draft.replace(target)
    return target


def add_note(model: Model, topic: str, text: str) -> None:
    """Records how a file was made, for the reader of every table. No text, no note."""
    (FOLDER / f"{model.name}.{topic}.note").write_text(text)


def notes(model: Model) -> list[str]:
    texts = [path.read_text() for path in sorted(FOLDER.glob(f"{model.name}.*.note"))]
    return [text for text in texts if text]
