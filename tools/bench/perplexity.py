"""Prints distilgpt2's perplexity on a text, in float and with qcc's default int8.

    PYTHONPATH=build/python python3 tools/bench/perplexity.py BOOK.txt

It fails if int8 raises the perplexity by more than 2%.
"""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import peer_ort
import qcc
import samples
from catalog import MODELS
from contender import Setup
from model_files import onnx_file
from samples import Array, Inputs

Run = Callable[[Inputs], Array]

MODEL = MODELS["distilgpt2"]
LENGTH = 256
GREATEST_RISE = 0.02


def passages(text: str, count: int) -> list[Array]:
    """Runs of tokens, spread evenly over the text. Line breaks count as spaces."""
    path = samples.tokenizer_file(MODEL)
    ids = np.array(Tokenizer.from_file(str(path)).encode(" ".join(text.split())).ids, np.int64)
    if count < 1 or len(ids) < count * LENGTH:
        sys.exit(f"expected 1 to {len(ids) // LENGTH} passages for this text, found {count}")
    return [part[:LENGTH] for part in np.array_split(ids, count)]


def surprise(run: Run, ids: Array) -> float:
    """The mean negative log-likelihood of each token after the first."""
    inputs = {"input_ids": ids[None], "attention_mask": np.ones_like(ids[None])}
    logits = run(inputs)[0, :-1]
    logits = logits - logits.max(axis=1, keepdims=True)
    totals = np.exp(logits).sum(axis=1, dtype=np.float64)
    return float(np.mean(np.log(totals) - logits[np.arange(len(logits)), ids[1:]]))


def perplexity(run: Run, work: list[Array]) -> float:
    return math.exp(np.mean([surprise(run, ids) for ids in work]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("text", type=Path)
    add("--passages", type=int, default=16, help=f"of {LENGTH} tokens each; default: 16")
    add("--also", action="append", default=[], metavar="NAME=VALUE", help="try a qcc option too")
    options = parser.parse_args()

    work = passages(options.text.read_text(errors="replace"), options.passages)
    path = onnx_file(MODEL)
    exact = perplexity(peer_ort.Session(Setup(path)).run, work)
    print(f"ONNX Runtime, float: {exact:.2f}")
    rises = []
    for setting in ["qconfig=default", *options.also]:
        name, _, value = setting.partition("=")
        keywords: dict[str, Any] = {name: value}
        found = perplexity(qcc.compile(path, **keywords), work)
        rises.append(found / exact - 1)
        print(f"qcc, {setting}: {found:.2f} ({rises[-1]:+.2%})", flush=True)
    return 0 if rises[0] <= GREATEST_RISE else 1


if __name__ == "__main__":
    sys.exit(main())
