"""These tests need PyTorch, which `tools/dev test-pytorch` installs.

Those marked `short` also run in CI, where timm and torchvision are absent.
"""

import importlib.util

import pytest

if not importlib.util.find_spec("torch"):
    collect_ignore_glob = ["*"]


@pytest.fixture(params=["qcc.compile", "torch.compile"])
def compile_by_route(request):
    """A function of a module and its example."""
    import torch

    import qcc
    from qcc.torch.backend import compile_graph

    if request.param == "qcc.compile":
        return qcc.compile
    torch.compiler.reset()
    return lambda module, example: torch.compile(module, backend=compile_graph)
