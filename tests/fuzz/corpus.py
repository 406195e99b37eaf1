"""Writes a fuzz target's first inputs and its dictionary: corpus.py NAME FOLDER DICTIONARY

They come from NAME_seeds.py, whose seeds() and words() yield bytes, and from any findings that are
kept in Inputs/NAME/.
"""

import hashlib
import importlib
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TARGETS = sorted(path.name.removesuffix("_fuzz.c") for path in HERE.glob("*_fuzz.c"))

# Seeds are made from the cases of the tests there.
sys.path += [str(ROOT / "tests/frontend/onnx"), str(ROOT / "tests/frontend/onnx/export")]


def write_seeds(name, folder):
    kept = [path.read_bytes() for path in HERE.glob(f"Inputs/{name}/*")]
    folder.mkdir(parents=True, exist_ok=True)
    for seed in [*importlib.import_module(f"{name}_seeds").seeds(), *kept]:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def write_dictionary(name, path):
    words = sorted(set(importlib.import_module(f"{name}_seeds").words()))
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
    path.write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
    write_dictionary(sys.argv[1], Path(sys.argv[3]))
