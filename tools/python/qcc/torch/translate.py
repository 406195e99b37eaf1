"""Translates a graph of ATen ops, node by node."""

import contextlib
import inspect
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from qcc.errors import UnsupportedError
from qcc.torch import rules
from qcc.torch.builder import INDEX, Builder, Frame, Method, Scope, Value, Weight, stored_type
from qcc.torch.dims import SYMBOLIC, Size, as_check, check_expressible, is_symbolic, plain, shape_of
from qcc.torch.rounding import rounding_conditions
from qcc.torch.writer import contains, live_lines

# The result's own type and shape say all that these could.
_IGNORED_OPTIONS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}


def is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (int, float, *SYMBOLIC))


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
    if isinstance(target, torch._ops.OpOverload):
        return str(target.overloadpacket)
    return str(getattr(target, "__name__", target))


class Translator:
    """Builds a method from nodes given in order. Paths lose the prefix `root`."""

    def __init__(self, root: str = "") -> None:
        self.method = Method()
        self.conditions: list[Any] = []
        self.substitutions: dict[Size, Size] = {}
        self._root = root
        self._values: dict[Node, Any] = {}
        self._constants: dict[Node, Any] = {}
        self._weights: dict[object, Weight] = {}
        self._symbols: set[Size] = set()
        self._assertions: list[tuple[Value, str]] = []  # Those that no output waits for yet.

    def size(self, size: Any) -> Size:
        size = plain(size)
        if self.substitutions and is_symbolic(size):
            return plain(size.subs(self.substitutions))
        return size

    def allow_symbols(self, sizes: Sequence[Size]) -> None:
        self._symbols.update(*(size.free_symbols for size in sizes if is_symbolic(size)))

    def _known(self, number: Any) -> Any:
        number = self.size(number)
        if is_symbolic(number) and not number.free_symbols <= self._symbols:
            raise UnsupportedError("a size or number depends on the values in a tensor")
        if is_symbolic(number):
            self.conditions += rounding_conditions(number)
        return number

    def _like(self, name: str, tensor: torch.Tensor) -> Value:
        if tensor.layout != torch.strided:
            raise UnsupportedError(f"expected a dense tensor, found {tensor.layout}")
        shape = [self._known(size) for size in shape_of(tensor)]
        for size in shape:
            check_expressible(size)
        return Builder.shaped(Value(name, stored_type(tensor.dtype)), shape)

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
        output = self._argument(node)
        while self._assertions:
            output = self._asserting(output, *self._assertions.pop(0))
        self.method.outputs[name] = output

    def _asserting(self, x: Value, condition: Value, message: str) -> Value:
        """`x`, picked from a stack of one by an index that is out of range if `condition` fails."""
        b = Builder(f"assertion: {message}", ())
        fails = b("logical_not", b.cast(b.reshape(condition, ()), torch.bool))
        y = b("index_select", b.unsqueeze(x, 0), b.cast(fails, INDEX), wrap=False)
        self.method.lines += b.lines
        return b.shaped(y, x.shape)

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
        if node not in self._values:
            if is_tensor(node):
                self._like(node.name, node.meta["val"])  # Says what is wrong with it.
            raise UnsupportedError("qcc cannot hold one of its operands")
        return self._values[node]

    def _apply_rule(self, node: Node, b: Builder) -> Any:
        rule = rules.find(node.target)
        if not rule:
            raise UnsupportedError("qcc has no such op")
        results = node.meta["val"]
        results = results if isinstance(results, list | tuple) else [results]
        b.like = [self._like("", result) for result in results if result is not None]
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
            is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            if node.op != "call_function" or is_random or is_number(node):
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
        b = Builder(node.name, self._scope(node))
        if isinstance(value, torch.Tensor) and not value.is_complex():
            self._values[node] = b.constant(value)
        self.method.lines += b.lines
        return True

    def _translate(self, node: Node) -> None:
        if node.target is operator.getitem:
            self._values[node] = self._argument(node.args[0])[node.args[1]]
            return
        b = Builder(node.name, self._scope(node))
        result = self._apply_rule(node, b)
        if is_tensor(node):
            result = _adopt(b, result, b.like[0])
        else:
            result = [_adopt(b, *pair) for pair in zip(result, b.like, strict=False)]
            if any(user.users and user.args[1] >= len(result) for user in node.users):
                raise UnsupportedError(f"qcc gives only {len(result)} of its results")
            result += [None] * (len(node.meta["val"]) - len(result))
        self._values[node] = result
        self.method.lines += b.lines
        self.conditions += b.conditions

    def _refuse_check_of_values(self, condition: Any) -> None:
        """A condition on sizes is among the trace's assumptions, and is checked with them."""
        condition = self.size(condition.meta["val"] if isinstance(condition, Node) else condition)
        if is_symbolic(condition) and not condition.free_symbols <= self._symbols:
            raise UnsupportedError("expected a check of sizes; for values, use torch._assert_async")

    def add_node(self, node: Node) -> None:
        """Raises UnsupportedError, having added nothing, if qcc cannot run the node."""
        if node.target is torch.ops.aten._assert_async.msg:
            self._assertions.append((self._argument(node.args[0]), node.args[1]))
        elif node.target is torch.ops.aten._assert_scalar.default:
            self._refuse_check_of_values(node.args[0])
        if is_number(node) or not node.users:
            return
        try:
            self._translate(node)
        except UnsupportedError:
            if not self._fold(node):
                raise

    def has_operands(self, node: Node) -> bool:
        return all(is_number(x) or x in self._values for x in node.all_input_nodes)

    def assume(self, node: Node) -> None:
        """Lets later nodes be tried on a result that PyTorch would compute."""
        with contextlib.suppress(UnsupportedError):
            if is_tensor(node):
                self._values[node] = self._like(node.name, node.meta["val"])

    def usable(self, conditions: Sequence[Any]) -> list[Any]:
        """These conditions and the rules' own, in the method's symbols."""
        roundings = [c for condition in conditions for c in rounding_conditions(condition)]
        stated = map(self.size, dict.fromkeys([*conditions, *roundings, *self.conditions]))
        return [c for c in stated if is_symbolic(c) and c.free_symbols <= self._symbols]

    def describe(self, node: Node) -> str:
        scope = self._scope(node)
        return op_name(node) + (
            f" in module '{scope[-1].path}'" if scope else " in the root module"
        )

    def add_checks(self, conditions: Sequence[Any]) -> None:
        """Puts checks on sizes in the way of a value that is sure to be needed."""
        method = self.method
        method.lines = live_lines(method)
        used = {x for line in method.lines for x in line.operands if isinstance(x, Value)}
        inputs = [value for value in method.inputs if value in used]
        old = new = (inputs or list(method.outputs.values()))[0]
        b = Builder("traced_sizes", ())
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


def _adopt(b: Builder, value: Value, like: Value) -> Value:
    """Gives a rule's result the type and shape that PyTorch inferred."""
    value = b.cast(value, like.dtype)
    if any(value in line.results for line in b.lines):
        value.shape = like.shape
    return value
