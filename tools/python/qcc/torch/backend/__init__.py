"""The backend of `torch.compile(model, backend="qcc")`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch

from qcc.errors import UsageError
from qcc.torch import internals, rules
from qcc.torch.backend import notices
from qcc.torch.backend.graph import CompiledGraph
from qcc.torch.backend.region import Region
from qcc.torch.backend.settings import Settings
from qcc.torch.internals import pytree

__all__ = ["Region", "compile_graph"]


def _records_gradients(graph: torch.fx.GraphModule) -> bool:
    results = [
        node.meta.get("example_value") for node in graph.graph.nodes if node.op != "placeholder"
    ]
    return any(getattr(x, "grad_fn", None) for x in pytree.tree_leaves(results))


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
    if (root := internals.module_being_compiled()) is not None:
        settings.check_names(root)
    if _records_gradients(graph):
        notices.warn_of_gradients()
        return graph.forward
    compiled: list[CompiledGraph] = []

    def compile_functional(functional: torch.fx.GraphModule, weights: Collection[int]) -> Any:
        compiled.append(CompiledGraph(functional, weights, settings))
        return compiled[0]

    tables = rules.decompositions(composites=False), rules.kept_composites()
    function = internals.compile_for_inference(graph, example_inputs, compile_functional, *tables)
    if compiled:
        return function
    # AOTAutograd has traced for training after all, and the ops that were kept have no gradients.
    notices.warn_of_gradients()
    return graph.forward
