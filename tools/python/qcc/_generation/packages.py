"""Imports the packages that only generating needs, when it needs them."""

import importlib
from typing import Any

from qcc.errors import UnsupportedError


def require(name: str, purpose: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as missing:
        package = (missing.name or name).partition(".")[0]
        raise UnsupportedError(f"{purpose} needs {package}: run pip install {package}") from None
