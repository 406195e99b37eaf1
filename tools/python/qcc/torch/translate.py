"""Translates a graph of ATen ops, node by node."""

import contextlib
import functools
import inspect
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node

from qcc.errors import UnsupportedError
from qcc.torch import rules
from qcc.torch.assertions import Assertion, guarded
from qcc.torch.builder import (
    Builder,
    Frame,
    Method,
    Operand,
    Scope,
    Value,
    Weight,
    live_lines,
    stored_type,
    symbols_in,
)
from qcc.torch.dims import SYMBOLIC, as_check, check_expressible, is_symbolic, plain, shape_of
from qcc.torch.internals import HigherOrderOperator, OpOverload, pytree, schema
from qcc.torch.rounding import rounding_conditions
from qcc.torch.rules.control import as_value
from qcc.torch.symbols import Symbols
from qcc.torch.writer import contains

_ITEMS = torch.ops.aten.item.default, torch.ops.aten._local_scalar_dense.default
# The result's own type and shape say all that these could.
_IGNORED_OPTIONS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


def is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (int, float, *SYMBOLIC))


def is_control(node: Node) -> bool:
    return isinstance(node.target, HigherOrderOperator)


def is_random(node: Node) -> bool:
    """PyTorch also tags attention as random, which it is only with dropout."""
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    parameters = schema(node.target).arguments
    given = {p.name: p.default_value for p in parameters}
    given |= dict(zip(given, node.args, strict=False)) | node.kwargs
    return bool(given.get("dropout_p") != 0)


def _is_complex(node: Node) -> bool:
    return is_tensor(node) and node.meta["val"].is_complex()


def _as_held(traced: Any) -> Any:
    """A complex tensor is held as real and imaginary parts along a new last axis."""
    is_complex = isinstance(traced, torch.Tensor) and traced.is_complex()
    return torch.view_as_real(traced.resolve_conj()) if is_complex else traced


def _attribute(node: Node) -> Any:
    return operator.attrgetter(node.target)(node.graph.owning_module)


def subgraph(node: Node) -> torch.fx.Graph | None:
    """The branch or body that a node names, if it does."""
    return getattr(_attribute(node), "graph", None) if node.op == "get_attr" else None


def _traced_type(argument: Any) -> Any:
    """None unless it is a tensor."""
    is_typed = isinstance(argument, Node) and is_tensor(argument)
    return argument.meta["val"].dtype if is_typed else None


def module_calls(node: Node) -> list[Frame]:
    """The calls that a node lies in, outermost first, by their paths from the traced root."""
    stack = node.meta.get("nn_module_stack") or {}
    return [Frame(_dotted(path), call) for call, (path, _) in stack.items()]


def _dotted(path: str) -> str:
    """Dynamo spells a path as code, such as L['self']._modules['layers'][0].fc."""
    path = re.sub(r"^[LG]\['\w+'\]|\._(modules|parameters|buffers)(?=\[)", "", path)
    return re.sub(r"\['?([^\]']*)'?\]", r".\1", path).strip(".")


def op_name(node: Node) -> str:
    target = node.target
    if isinstance(target, OpOverload):
        return str(target.overloadpacket)
    return str(getattr(target, "__name__", target))


class Translator:
    """Builds a method from nodes given in order. Paths lose the prefix `root`."""

    def __init__(self, root: str = "") -> None:
        self.method, self.symbols = Method(), Symbols()
        self.conditions: list[Any] = []  # On the inputs' sizes.
        self._root = root
        self._values: dict[Node, Any] = {}
        self._constants: dict[Node, Any] = {}
        self._weights: dict[object, Weight] = {}
        self._assertions: list[Assertion] = []  # Those that no output waits for yet.

    def _builder(self, name: str, scope: Scope = ()) -> Builder:
        return Builder(name, scope, self.symbols.late)

    def _known(self, number: Any) -> Any:
        if not self.symbols.knows(number):
            raise UnsupportedError("a size or number depends on values in a way that qcc lacks")
        number = self.symbols.size(number)
        if is_symbolic(number) and all(symbol.is_integer for symbol in number.free_symbols):
            self._require(rounding_conditions(number))
        return number

    def _require(self, conditions: Sequence[Any]) -> None:
        for condition in filter(lambda condition: condition is not sympy.true, conditions):
            if self.symbols.late.occur_in(condition):
                self._assert(Assertion(condition, f"the trace needs {condition}"))
            else:
                self.conditions.append(condition)

    def _assert(self, assertion: Assertion) -> None:
        if assertion.condition is not True and assertion not in self._assertions:
            self._assertions.append(assertion)

    def _expected(self, tensor: torch.Tensor) -> Value:
        """The type of a rule's result, with the symbols that the rule is yet to explain."""
        if tensor.layout != torch.strided:
            raise UnsupportedError(f"expected a dense tensor, found {tensor.layout}")
        shape = [self._known(x) if self.symbols.knows(x) else x for x in shape_of(tensor)]
        for size in shape:
            check_expressible(size)
        return Builder.shaped(Value("", stored_type(tensor.dtype)), shape)

    def _like(self, name: str, tensor: torch.Tensor) -> Value:
        like = self._expected(tensor)
        return Value(name, like.dtype, tuple(map(self._known, like.shape)))

    def _relative(self, path: str) -> str:
        return path[len(self._root) :].removeprefix(".") if contains(self._root, path) else path

    def add_input(self, node: Node, name: str) -> None:
        self._values[node] = self._like(name, node.meta["val"])
        self.method.inputs.append(self._values[node])

    def add_weight(self, node: Node, path: str, tensor: torch.Tensor) -> None:
        """Tied weights become one attribute. One that qcc cannot hold fails only if it is read."""
        self._constants[node] = tensor
        try:
            like = self._like(node.name, tensor)
        except UnsupportedError:
            return
        owner, _, member = self._relative(path).rpartition(".")
        memory = (tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
        weight = Weight(**vars(like), owner=owner, member=member, tensor=tensor)
        self._values[node] = self._weights.setdefault(memory, weight)

    def add_output(self, node: Node, name: str) -> None:
        if _is_complex(node):
            raise UnsupportedError("qcc cannot return complex numbers; use torch.view_as_real")
        self.method.outputs[name] = self._after_assertions(self._argument(node))

    def _after_assertions(self, x: Value) -> Value:
        while self._assertions:
            assertion = self._assertions.pop(0)
            b = self._builder(f"assertion: {assertion.message}")
            x = guarded(b, x, assertion.condition)
            self.method.lines += b.lines
        return x

    def _scope(self, node: Node) -> Scope:
        """Only calls that go down the tree count, since QIR has no others."""
        scope: list[Frame] = []
        for path, call in reversed(module_calls(node)):
            path = self._relative(path)
            if path and not (
                scope and (path == scope[0].path or not contains(path, scope[0].path))
            ):
                scope.insert(0, Frame(path, call))
        return tuple(scope)

    def _argument(self, node: Node) -> Any:
        if is_number(node):
            return self._known(node.meta["val"])
        if graph := subgraph(node):
            return functools.partial(self._inline, graph, self._scope(next(iter(node.users))))
        if node not in self._values:
            if is_tensor(node):
                self._like(node.name, node.meta["val"])  # Says what is wrong with it.
            raise UnsupportedError("qcc cannot hold one of its operands")
        return self._values[node]

    def _apply_rule(self, node: Node, b: Builder) -> Any:
        is_complex = any(map(_is_complex, [node, *node.all_input_nodes]))
        rule = (rules.find_complex if is_complex else rules.find)(node.target)
        if not rule:
            raise UnsupportedError("qcc has no such op" + " on complex numbers" * is_complex)
        results = _as_held(node.meta["val"])
        results = results if isinstance(results, list | tuple) else [results]
        b.like = [self._expected(x) for x in results if isinstance(x, torch.Tensor)]
        b.traced_type, b.traced_arguments = _traced_type(node), list(map(_traced_type, node.args))
        arguments = torch.fx.map_arg(node.args, self._argument)
        options = torch.fx.map_arg(node.kwargs, self._argument)
        options = {key: value for key, value in options.items() if key not in _IGNORED_OPTIONS}
        return _call_rule(rule, b, arguments, options)

    def _evaluate(self, node: Node) -> Any:
        """The value of a node that depends on no input."""
        if is_number(node) and not is_symbolic(plain(node.meta["val"])):
            return plain(node.meta["val"])
        if node not in self._constants:
            if node.op != "call_function" or is_random(node) or is_number(node):
                raise LookupError(node)
            arguments, options = torch.fx.map_arg((node.args, node.kwargs), self._evaluate)
            self._constants[node] = node.target(*arguments, **options)
        return self._constants[node]

    def _fold(self, node: Node) -> bool:
        """Has PyTorch compute what qcc cannot, if it is the same in every run."""
        try:
            value = self._evaluate(node)
        except (LookupError, RecursionError):
            return False
        b = self._builder(node.name, self._scope(node))
        if isinstance(value, torch.Tensor) and not value.is_complex():
            self._values[node] = b.constant(value)
            self.symbols.learn_sizes(node.meta["val"], self._values[node])
        self.method.lines += b.lines
        return True

    def _adopt(self, b: Builder, value: Value, traced: Any) -> Value:
        """Gives a rule's result the type and shape that PyTorch inferred."""
        if not isinstance(traced, torch.Tensor):
            return value
        self.symbols.learn_sizes(traced, value)
        like = self._like("", traced)
        value = b.cast(value, like.dtype)
        operands = [x for line in b.lines for x in line.operands if isinstance(x, Value)]
        if not self.symbols.late.all.isdisjoint(symbols_in(x.shape for x in [value, *operands])):
            # PyTorch may spell a size otherwise, after a `torch._check` that two are equal.
            pairs = zip(value.shape, like.shape, strict=False) if value.rank == like.rank else ()
            self._require([sympy.Eq(*pair) for pair in pairs])
            if value.shape != like.shape:
                value = b("expect_shape", value, shape=like.shape)
        if any(value in line.results for line in b.lines):
            value.shape = like.shape
        return value

    def _add_lines(self, b: Builder) -> None:
        """A symbol is local to a method, so a node that binds one goes in the outermost."""
        if any(line.binds for line in b.lines):
            for line in b.lines:
                line.scope = line.scope if line.layer != b.name else ()
        self.method.lines += b.lines
        self._require(b.conditions)

    def _translate(self, node: Node) -> None:
        if node.target is operator.getitem:
            self._values[node] = self._argument(node.args[0])[node.args[1]]
            return
        # The layers inside a branch or loop make their calls from the outermost method.
        b = self._builder(node.name, () if is_control(node) else self._scope(node))
        result, traced = self._apply_rule(node, b), _as_held(node.meta["val"])
        if is_tensor(node):
            result = self._adopt(b, result, traced)
        else:
            result = [self._adopt(b, *pair) for pair in zip(result, traced, strict=False)]
            if any(user.users and user.args[1] >= len(result) for user in node.users):
                raise UnsupportedError(f"qcc gives only {len(result)} of its results")
            result += [None] * (len(traced) - len(result))
        self._values[node] = result
        self._add_lines(b)

    def _add_number(self, node: Node) -> None:
        b, traced = self._builder(node.name), node.meta["val"]
        if node.target in _ITEMS:
            self.symbols.learn_number(b, traced, self._argument(node.args[0]))
        elif node.target is operator.getitem and is_control(node.args[0]):
            self.symbols.learn_number(b, traced, self._argument(node.args[0])[node.args[1]])
        else:
            self.symbols.learn_rounding(b, traced)
        self._add_lines(b)

    def _check(self, condition: Any) -> None:
        """A condition on the inputs' sizes is among the trace's assumptions, and checked there.
        A symbol that has no meaning here is a view's offset in PyTorch's memory."""
        traced = condition.meta["val"] if isinstance(condition, Node) else condition
        condition = self.symbols.size(traced)
        is_late = self.symbols.late.occur_in(condition) and self.symbols.knows(condition)
        if is_late or condition is False:
            self._assert(Assertion(condition, f"torch._check({condition})"))

    def add_node(self, node: Node) -> None:
        """Raises UnsupportedError, having added no lines, if qcc cannot run the node."""
        if node.target is torch.ops.aten._assert_async.msg:
            self._assert(Assertion(self._argument(node.args[0]), node.args[1]))
        elif node.target is torch.ops.aten._assert_scalar.default:
            self._check(node.args[0])
        elif is_number(node):
            self._add_number(node)
        elif node.users:
            try:
                self._translate(node)
            except UnsupportedError:
                if not self._fold(node):
                    raise

    def _inline(
        self, graph: torch.fx.Graph, around: Scope, b: Builder, *operands: Operand
    ) -> list[Value]:
        """Adds a subgraph's lines to `b`, and returns its results."""
        inner = _SubgraphTranslator(self._root, self.symbols, around)
        results = inner.translate(graph, operands)
        b.lines += inner.method.lines
        b.conditions += inner.conditions
        return results

    def has_operands(self, node: Node) -> bool:
        return all(is_number(x) or subgraph(x) or x in self._values for x in node.all_input_nodes)

    def assume(self, node: Node) -> None:
        """Lets later nodes be tried on a result that PyTorch would compute."""
        with contextlib.suppress(UnsupportedError):
            if is_tensor(node):
                self._values[node] = self._like(node.name, node.meta["val"])

    def usable(self, conditions: Sequence[Any]) -> list[Any]:
        """These conditions and the rules' own, in the method's symbols."""
        roundings = [c for condition in conditions for c in rounding_conditions(condition)]
        stated = map(self.symbols.size, dict.fromkeys([*conditions, *roundings, *self.conditions]))
        return [c for c in stated if is_symbolic(c) and c.free_symbols <= self.symbols.of_inputs]

    def describe(self, node: Node) -> str:
        scope = self._scope(node)
        return op_name(node) + (
            f" in module '{scope[-1].path}'" if scope else " in the root module"
        )

    def add_checks(self, conditions: Sequence[Any]) -> None:
        """Puts checks on sizes in the way of a value that is sure to be needed."""
        method = self.method
        method.lines = live_lines(method.lines, method.outputs.values())
        used = {x for line in method.lines for x in line.operands if isinstance(x, Value)}
        inputs = [value for value in method.inputs if value in used]
        old = new = (inputs or list(method.outputs.values()))[0]
        b = self._builder("traced_sizes")
        for check in dict.fromkeys(map(as_check, conditions)):
            new = b.shaped(b("check_size", new, **vars(check)), old.shape)
        for line in method.lines if inputs else ():
            line.operands = [new if x is old else x for x in line.operands]
        method.outputs = {k: new if x is old else x for k, x in method.outputs.items()}
        method.lines = b.lines + method.lines if inputs else method.lines + b.lines


def _call_rule(
    rule: Callable[..., Any], b: Builder, arguments: Sequence[Any], options: dict[str, Any]
) -> Any:
    try:
        inspect.signature(rule).bind(b, *arguments, **options)
    except TypeError as error:
        raise UnsupportedError(f"qcc lacks this form of it ({error})") from None
    return rule(b, *arguments, **options)


class _SubgraphTranslator(Translator):
    """For a branch or a loop's body, which lies in the calls `around`."""

    def __init__(self, root: str, symbols: Symbols, around: Scope) -> None:
        super().__init__(root)
        self.symbols, self._around = symbols.for_subgraph(), around

    def _scope(self, node: Node) -> Scope:
        """PyTorch keeps no calls here, so a layer goes with the module that has its weight."""
        operands = map(self._values.get, node.all_input_nodes)
        owner = next((x.owner for x in operands if isinstance(x, Weight)), "")
        if owner and not is_control(node):
            return (Frame(owner, node.name),)
        return super()._scope(node) or self._around

    def _apply_rule(self, node: Node, b: Builder) -> Any:
        if is_random(node):
            raise UnsupportedError("qcc draws no random numbers in a branch or a loop")
        return super()._apply_rule(node, b)

    def _add_parameter(self, node: Node, operand: Operand) -> None:
        if is_tensor(node):
            self.symbols.learn_sizes(node.meta["val"], operand)
            self._values[node] = operand
            if isinstance(operand, Weight):
                self._constants[node] = operand.tensor
        elif is_number(node) and not self.symbols.knows(node.meta["val"]):
            b = self._builder(node.name)
            self.symbols.learn_number(b, node.meta["val"], operand)
            self._add_lines(b)

    def translate(self, graph: torch.fx.Graph, operands: Sequence[Operand]) -> list[Value]:
        for node, operand in zip(graph.find_nodes(op="placeholder"), operands, strict=True):
            self._add_parameter(node, operand)
        for node in graph.nodes:
            try:
                if node.op == "call_function":
                    self.add_node(node)
                elif node.op == "get_attr" and not subgraph(node):
                    self._constants[node] = _attribute(node)
            except UnsupportedError as error:
                raise UnsupportedError(f"{op_name(node)} inside it: {error}") from None
        b = self._builder("result")
        results = pytree.tree_leaves(torch.fx.map_arg(graph.output_node().args, self._argument))
        first, *rest = (as_value(b, result) for result in results)
        self._add_lines(b)
        return [self._after_assertions(first), *rest]
