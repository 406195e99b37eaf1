"""How soon a saved generator answers, and the memory that running and converting take."""

import json
import sys
from pathlib import Path

import cache
from generation.common import run

# The kernel's own record of the peak, since getrusage's carries over from the parent process.
PEAK = """
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
START = f"""
import time
start = time.perf_counter()
import re, sys, qcc
{PEAK}
pieces = qcc.generator(sys.argv[1]).stream([{{"role": "user", "content": "Hello!"}}], 32)
next(pieces)
seconds = time.perf_counter() - start
list(pieces)
print([seconds, peak()])
"""
SEED = """
import sys, torch, transformers
torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=32000, hidden_size=2048, intermediate_size=8192, num_hidden_layers=16,
    num_attention_heads=32, num_key_value_heads=8, tie_word_embeddings=True)
model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.save_pretrained(sys.argv[1])
"""
CONVERT = f"""
import re, sys, qcc
{PEAK}
qcc.generator(sys.argv[1]).sequence().feed([1, 2, 3])
print(peak())
"""


def start(path: Path, rounds: int) -> tuple[float, int]:
    """The seconds from importing qcc to the first token, and the peak of memory in bytes. One more
    run comes first, to fill qcc's cache of machine code."""
    runs = [json.loads(run(sys.executable, "-c", START, path)) for _ in range(rounds + 1)]
    seconds, peak = sorted(runs[1:])[rounds // 2]
    return seconds, peak


def conversion() -> tuple[int, int]:
    """The size of a seeded checkpoint of a billion parameters, and the peak in converting it."""
    with cache.scratch() as folder:
        run(sys.executable, "-c", SEED, folder)
        size = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
        return size, int(run(sys.executable, "-c", CONVERT, folder))
