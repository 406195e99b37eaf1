"""The backend of `torch.compile(model, backend="qcc")`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._export.utils import _special_op_to_preserve_cia
from torch.export.exported_program import _override_composite_implicit_decomp

from qcc.errors import UsageError
from qcc.torch import rules
from qcc.torch.backend.graph import CompiledGraph
from qcc.torch.backend.region import Region
from qcc.torch.backend.settings import Settings

__all__ = ["Region", "compile_graph"]


def compile_graph(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """Compiles what qcc supports of one graph, and leaves the rest to PyTorch.

    Args:
        options: `block`, a list of "op:NAME", "node:NAME" and module classes; `on_region`, which is
            called with each `Region` as it is compiled; and those of `qcc.compile`, though
            `quantize` is "none" unless it is given.
    """
    if mode not in (None, "default"):
        raise UsageError(f"the qcc backend has no modes, found {mode!r}; pass options instead")
    settings = Settings.read(options or {})
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in example_inputs):
        warnings.warn(
            "qcc computes no gradients, so this graph stays in PyTorch; "
            "call the model under torch.no_grad() to run it compiled",
            stacklevel=1,
        )
        return graph.forward

    def compile_functional(functional: torch.fx.GraphModule, inputs: Any) -> Callable[..., Any]:
        facts = torch._guards.TracingContext.get().fw_metadata
        weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
        return CompiledGraph(functional, weights, settings)

    backend = aot_autograd(
        inference_compiler=compile_functional,
        # The graph itself may turn gradients on.
        fw_compiler=lambda module, inputs: torch._functorch.aot_autograd.make_boxed_func(module),
        decompositions=rules.decompositions(composites=False),
    )
    kept = dict.fromkeys(rules.kept_composites(), _special_op_to_preserve_cia)
    with _override_composite_implicit_decomp(kept):
        return backend(graph, example_inputs)
