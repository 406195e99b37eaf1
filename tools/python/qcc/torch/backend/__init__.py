"""The backend of `torch.compile(model, backend="qcc")`."""

import traceback
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.eval_frame import OptimizedModule
from torch._export.utils import _special_op_to_preserve_cia
from torch.export.exported_program import _override_composite_implicit_decomp
from torch.utils import _pytree as pytree

from qcc.errors import UsageError
from qcc.torch import rules
from qcc.torch.backend.graph import CompiledGraph
from qcc.torch.backend.region import Region
from qcc.torch.backend.settings import Settings

__all__ = ["Region", "compile_graph"]


def _records_gradients(graph: torch.fx.GraphModule) -> bool:
    results = [
        node.meta.get("example_value") for node in graph.graph.nodes if node.op != "placeholder"
    ]
    return any(getattr(x, "grad_fn", None) for x in pytree.tree_leaves(results))


def _compiled_module() -> torch.nn.Module | None:
    """What was given to torch.compile, if that is a module. A backend is not told, but is called
    from within the module's wrapper."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is OptimizedModule.__call__.__code__:
            return frame.f_locals["self"]._orig_mod
    return None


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
    if (root := _compiled_module()) is not None:
        settings.check_names(root)
    if _records_gradients(graph):
        warnings.warn(
            "qcc computes no gradients, so this graph stays in PyTorch; "
            "call the model under torch.no_grad() to run it compiled",
            stacklevel=1,
        )
        return graph.forward
    compiled: list[CompiledGraph] = []

    def compile_functional(functional: torch.fx.GraphModule, inputs: Any) -> CompiledGraph:
        facts = torch._guards.TracingContext.get().fw_metadata
        weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
        compiled.append(CompiledGraph(functional, weights, settings))
        return compiled[0]

    backend = aot_autograd(
        inference_compiler=compile_functional,
        fw_compiler=lambda functional, inputs: functional,
        decompositions=rules.decompositions(composites=False),
    )
    kept = dict.fromkeys(rules.kept_composites(), _special_op_to_preserve_cia)
    with _override_composite_implicit_decomp(kept):
        function = backend(graph, example_inputs)
    # AOTAutograd may yet have traced for training, and the ops that were kept have no gradients.
    return function if compiled else graph.forward
