"""The language model's speed and accuracy."""

import functools
import importlib
import json
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import passages
import race
from generation.common import GENERATED, LANGUAGE_MODEL, Case, Contender, cached, checkpoint

# The module and the class of each. They are imported only if they take part.
CONTENDERS = {
    "qcc": ("own", "Qcc"),
    "llama.cpp": ("peer_llama", "Llama"),
    "genai": ("peer_genai", "GenAi"),
}
POSITIONS = 512
SETTLING_SECONDS = 0.3
UNCACHED_BYTES = 1 << 30  # More than any CPU's caches hold.


def contender(name: str, weights: str, threads: int) -> Contender:
    module, kind = CONTENDERS[name]
    found: Contender = getattr(importlib.import_module(f"generation.{module}"), kind)(
        weights, threads
    )
    return found


def _take_turn(entrant: Contender, case: Case, variant: str) -> float:
    """First waits for the last contender's threads, which may spin on in this process."""
    time.sleep(SETTLING_SECONDS)
    return entrant.seconds_per_token(case, variant)


def speeds(entrants: dict[str, Contender], case: Case, rounds: int) -> Iterator[tuple[str, float]]:
    """In tokens a second."""
    turns = {
        (name, variant): functools.partial(_take_turn, entrant, case, variant)
        for name, entrant in entrants.items()
        for variant in entrant.variants
    }
    for (name, _), times in race.run(turns, race.Budget(0, rounds)).items():
        yield name, 1 / statistics.median(times)


def bandwidth(threads: int) -> float:
    """Bytes a second that so many threads can read from memory, at best."""
    parts, times = np.split(np.ones(UNCACHED_BYTES // threads * threads, np.uint8), threads), []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - start)
    return UNCACHED_BYTES / min(times)


def cache_bytes(case: Case) -> int:
    """Of the 16-bit keys and values that a token reads, on average."""
    config = json.loads((checkpoint(LANGUAGE_MODEL) / "config.json").read_text())
    width = config["hidden_size"] // config["num_attention_heads"] * config["num_key_value_heads"]
    return int(2 * 2 * width * config["num_hidden_layers"] * (case.length + GENERATED // 2))


def prose() -> list[int]:
    tokenizer = Tokenizer.from_file(str(checkpoint(LANGUAGE_MODEL) / "tokenizer.json"))
    return list(tokenizer.encode("\n\n".join(passages.longest(8))).ids[:POSITIONS])


def _save_float_logits(path: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL, dtype=torch.float32)
    with torch.no_grad():
        np.save(path, model(torch.tensor([prose()])).logits[0].numpy())


def _log_softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    shifted = (logits - logits.max(1, keepdims=True)).astype(np.float64)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def divergence(entrant: Contender) -> float:
    """The mean KL divergence from PyTorch's float32."""
    exact = _log_softmax(np.load(cached(f"{Path(LANGUAGE_MODEL).name}.npy", _save_float_logits)))
    return float(
        np.mean(np.sum(np.exp(exact) * (exact - _log_softmax(entrant.logits(prose()))), 1))
    )
