"""What the front end may rely on in PyTorch."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import qcc.torch

FRONT_END = Path(qcc.torch.__file__).parent
# `torch._check` is documented in spite of its name. So are the names of ATen's ops.
PRIVATE = re.compile(
    r"\btorch(?!\.ops\b)(\.\w+)*(\.| import )_(?!check\b|_)\w*|\.node\.\w+|\._schema"
)

WITHOUT_QUANTIZED_TYPES = """
import sys, warnings
import torch
from torch import nn

# PyTorch's own code may still name these types when it is first imported.
warnings.simplefilter("ignore")
module, x = nn.Sequential(nn.Linear(64, 16), nn.ReLU()), torch.ones(2, 64)
torch.export.export(module, (x,)).run_decompositions()
torch.compile(module, backend="aot_eager")(x)
torch.compiler.reset()
for name in list(vars(torch)):
    if name.startswith(("qint", "quint", "quantize_per", "fake_quantize", "per_tensor_affine")):
        delattr(torch, name)
for name in "torch.ao.nn", "torch.ao.quantization":
    sys.modules.update({key: None for key in [name, *sys.modules] if key.startswith(name)})

warnings.simplefilter("error")
import qcc, qcc.torch.backend

backend, options = qcc.torch.backend.compile_graph, {"quantize": "dynamic"}
with torch.no_grad():
    for model in qcc.compile(module, x), torch.compile(module, backend=backend, options=options):
        torch.testing.assert_close(model(x), module(x), rtol=0, atol=0.05)
"""


@pytest.mark.short
def test_only_one_file_uses_private_names():
    sources = (path for path in FRONT_END.rglob("*.py") if path.name != "internals.py")
    assert not {path.name: use[0] for path in sources if (use := PRIVATE.search(path.read_text()))}


def test_float_models_need_no_quantized_types():
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_QUANTIZED_TYPES], capture_output=True, text=True
    )
    assert not done.returncode and not done.stderr, done.stderr
