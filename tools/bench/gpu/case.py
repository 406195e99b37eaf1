"""What a case is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = tuple[Array, ...]
Draw: TypeAlias = Callable[[np.random.Generator], Arrays]
Function: TypeAlias = Callable[..., Any]

# From a network on its device to PyTorch's ways of running it, by name. Each is given the inputs,
# and returns the work to time. The first must compute what the model does.
Peers: TypeAlias = Callable[[torch.nn.Module, torch.dtype], Mapping[str, Function]]


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[], torch.nn.Module]
    inputs: Mapping[str, Draw]  # By a label of their size. One compilation takes them all.
    quantize: str = "none"
    qconfig: str | None = None
    free: tuple[Mapping[int, str], ...] = ()  # The named axes of each input.
    qir: str | None = None  # The graph, if it is not to be exported from the network.
    refused: Draw | None = None  # Inputs on which a run must fail.
    peers: Peers | None = None  # A case that has them is timed.

    def network(self) -> torch.nn.Module:
        torch.manual_seed(0)
        return self.build().eval().requires_grad_(False)

    def example(self, seed: int = 0) -> Arrays:
        return next(iter(self.inputs.values()))(np.random.default_rng(seed))


def floats(*shapes: tuple[int, ...]) -> Draw:
    return lambda random: tuple(random.standard_normal(shape, np.float32) for shape in shapes)


def indices(limit: int, *shape: int) -> Draw:
    return lambda random: (random.integers(limit, size=shape),)


def as_tuple(outputs: Any) -> tuple[Any, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)
