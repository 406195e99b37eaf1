"""These tests need PyTorch, which `tools/dev test-pytorch` installs."""

import importlib.util

if not importlib.util.find_spec("torch"):
    collect_ignore_glob = ["*"]
