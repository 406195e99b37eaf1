"""What every contender offers. Each is a module, imported only by the processes that run it."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from catalog import CONVOLUTIONS, HEADLINE, RERANKER, Model

if TYPE_CHECKING:
    from samples import Array, Inputs

QCC, ORT, OPENVINO, TORCH = "qcc", "ort", "openvino", "torch"
STANDALONE = "standalone"  # A model that qcc compiled ahead of time.
PEERS = [ORT, OPENVINO, TORCH]
TITLES = {QCC: "qcc", ORT: "ONNX Runtime", OPENVINO: "OpenVINO", TORCH: "PyTorch"}


@dataclass(frozen=True)
class Setup:
    """One way to run a model."""

    path: Path
    threads: int = 0  # 0 for the contender's default.
    int8: bool = True  # For a contender that quantizes as it loads.
    shapes: dict[str, tuple[int, ...]] | None = None  # Each input's, if they are to be fixed.
    cache: Path | None = None  # A folder for compiled models.


class Session(Protocol):
    def run(self, inputs: "Inputs") -> "Array":
        """Returns the first output."""

    def bind(self, inputs: "Inputs") -> Callable[[], object]:
        """Returns the call to be timed, with nothing left to convert. `inputs` must outlive it."""


class Contender(Protocol):
    def version(self) -> str: ...

    def model_file(self, model: Model, int8: bool) -> Path:
        """Makes the file on first need."""

    def open_session(self, setup: Setup) -> Session: ...


def peers_of(model: Model, wanted: list[str]) -> list[str]:
    """Those that are compared on this model."""
    if model in CONVOLUTIONS:
        return [peer for peer in wanted if peer == ORT]
    return [peer for peer in wanted if peer != TORCH or model in [*HEADLINE, RERANKER]]


def find(name: str) -> Contender:
    return importlib.import_module({QCC: "own", STANDALONE: "standalone"}.get(name, f"peer_{name}"))
