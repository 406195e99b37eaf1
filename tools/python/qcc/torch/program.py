"""Translates a functional ExportedProgram."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from qcc.errors import UnsupportedError
from qcc.torch.axes import usual_name
from qcc.torch.dims import Size, divide, is_symbolic, shape_of
from qcc.torch.structure import Place, port_name
from qcc.torch.translate import Translator, is_tensor
from qcc.torch.writer import unused_name

MOST_REFUSALS = 5


def _placeholders(program: ExportedProgram) -> Iterator[tuple[Node, Any]]:
    nodes = program.graph.find_nodes(op="placeholder")
    return zip(nodes, program.graph_signature.input_specs, strict=True)


def _results(program: ExportedProgram) -> Iterator[tuple[Any, Any]]:
    nodes = program.graph.output_node().args[0]
    return zip(nodes, program.graph_signature.output_specs, strict=True)


def user_inputs(program: ExportedProgram) -> list[Node]:
    return [node for node, spec in _placeholders(program) if spec.kind == InputKind.USER_INPUT]


def user_outputs(program: ExportedProgram) -> list[Any]:
    return [result for result, spec in _results(program) if spec.kind == OutputKind.USER_OUTPUT]


def written_inputs(program: ExportedProgram) -> dict[int, Node]:
    """The final value of each input that is changed in place, by its place among the tensors."""
    names = [node.name for node in user_inputs(program) if is_tensor(node)]
    return {
        names.index(spec.target): result
        for result, spec in _results(program)
        if spec.kind == OutputKind.USER_INPUT_MUTATION
    }


def _state(program: ExportedProgram, spec: Any) -> Any:
    return (program.state_dict if spec.target in program.state_dict else program.constants)[
        spec.target
    ]


def run(program: ExportedProgram, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Runs the graph in PyTorch, whatever sizes it was traced for. Returns its outputs, and then
    the final values of its inputs."""
    rest = iter(inputs)
    values = [
        next(rest) if spec.kind == InputKind.USER_INPUT else _state(program, spec)
        for _, spec in _placeholders(program)
    ]
    nodes = program.graph.output_node().args[0]
    results = dict(zip(nodes, program.graph_module(*values), strict=True))
    written = {i: results[node] for i, node in written_inputs(program).items()}
    outputs = [results[node] for node in user_outputs(program)]
    return outputs + [written.get(i, x) for i, x in enumerate(inputs)]


def _refuse_state(program: ExportedProgram, root: str) -> None:
    for spec in program.graph_signature.output_specs:
        if spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION):
            name = spec.target.removeprefix(f"{root}.")
            raise UnsupportedError(f"expected a module that keeps no state, but it writes '{name}'")


def _solve_for_symbols(translator: Translator, sizes: Sequence[Size]) -> None:
    """QIR takes each symbol from an axis. One that is only part of a size, as in 2 * n + 1, is
    given in terms of that size."""
    for size in filter(is_symbolic, sizes):
        unbound = size.free_symbols - set(sizes) - set(translator.symbols.substitutions)
        if not unbound:
            continue
        symbol = unbound.pop()
        factor, offset = sympy.diff(size, symbol), size.subs(symbol, 0)
        if unbound or not factor.is_Integer:
            raise UnsupportedError(f"qcc cannot work out {symbol} from an input's size, {size}")
        whole = sympy.Symbol(f"whole_{symbol}", integer=True, positive=True)
        translator.symbols.substitutions[symbol] = divide(whole - offset, factor)
        translator.symbols.substitutions[size] = whole
        translator.conditions.append(sympy.Eq(sympy.Mod(whole - offset, factor), 0))


def _name_symbols(translator: Translator, given: Mapping[Size, str]) -> None:
    names = translator.method.symbol_names
    names.update(given)
    for value in translator.method.inputs:
        for axis, size in enumerate(value.shape):
            if is_symbolic(size) and size.is_Symbol and size not in names:
                name, taken = usual_name(value.rank, axis), set(names.values())
                stem = "".join(c if c.isalnum() and c.isascii() else "_" for c in value.name)
                names[size] = unused_name(f"{stem}_{name}" if name in taken else name, taken)


def _add_nodes(translator: Translator, graph: torch.fx.Graph) -> None:
    """Goes on past a refusal, so as to report them all at once."""
    refusals: dict[tuple[Any, str], str] = {}
    for node in graph.nodes:
        if node.op == "call_function":
            try:
                translator.add_node(node)
            except UnsupportedError as error:
                if not refusals or translator.has_operands(node):
                    refusal = f"{translator.describe(node)}: {error}"
                    refusals.setdefault((node.target, str(error)), refusal)
                translator.assume(node)
    if refusals:
        raise UnsupportedError(
            "cannot compile "
            + "; nor ".join(list(refusals.values())[:MOST_REFUSALS])
            + '. torch.compile(module, backend="qcc") leaves such ops to PyTorch'
        )


def translate(
    program: ExportedProgram,
    root: str,
    input_places: Sequence[Place],
    output_places: Sequence[Place],
    symbol_names: Mapping[Size, str],
) -> Translator:
    _refuse_state(program, root)
    translator = Translator(root)
    inputs = list(filter(is_tensor, user_inputs(program)))
    sizes = [size for node in inputs for size in shape_of(node.meta["val"])]
    _solve_for_symbols(translator, sizes)
    translator.symbols.allow([translator.symbols.size(size) for size in sizes])
    for node, place in zip(inputs, input_places, strict=True):
        translator.add_input(node, port_name(place))
    _name_symbols(
        translator, {translator.symbols.size(size): name for size, name in symbol_names.items()}
    )
    for node, spec in _placeholders(program):
        if spec.kind != InputKind.USER_INPUT and is_tensor(node):
            translator.add_weight(node, spec.target, _state(program, spec))
    _add_nodes(translator, program.graph)
    outputs = [node for node in user_outputs(program) if isinstance(node, Node)]
    written = written_inputs(program)
    outputs += written.values()
    output_places = [*output_places, *((*input_places[i], "new") for i in written)]
    if not outputs:
        raise UnsupportedError("expected the module to return at least one tensor")
    for node, place in zip(outputs, output_places, strict=True):
        translator.add_output(node, unused_name(port_name(place), translator.method.outputs))
    return translator
