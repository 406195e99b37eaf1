"""Writes a method as QIR text, with a `call_method` wherever PyTorch called a submodule."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from qcc._progress import Listener
from qcc.torch.builder import (
    HALF_FORMATS,
    TYPE_NAMES,
    Block,
    Line,
    Method,
    Value,
    Weight,
    live_lines,
)
from qcc.torch.dims import Size, dim_text, is_symbolic
from qcc.torch.tensor_file import TensorFile

INDENT = "  "


def _quoted(text: str) -> str:
    return '"' + re.sub(r'[\x00-\x1f\x7f"\\]', lambda c: f"\\x{ord(c[0]):02x}", text) + '"'


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name, re.ASCII) else _quoted(name)


def _literal(number: Any) -> str:
    return str(number).lower() if isinstance(number, bool) else str(number)


def unused_name(stem: str, taken: Container[str], separator: str = "_") -> str:
    names = (f"{stem}{separator}{i}" if i else stem for i in itertools.count())
    return next(name for name in names if name not in taken)


def contains(outer: str, inner: str) -> bool:
    """Whether a module is another, or lies above it."""
    return not outer or inner == outer or inner.startswith(f"{outer}.")


def _steps(outer: str, inner: str) -> list[str]:
    return inner[len(outer) :].removeprefix(".").split(".") if inner != outer else []


@dataclass
class _Module:
    children: dict[str, _Module] = field(default_factory=dict)
    members: dict[str, list[str]] = field(default_factory=dict)  # Their lines, by name.

    def find(self, path: str) -> _Module:
        module = self
        for step in _steps("", path):
            module = module.children.setdefault(step, _Module())
        return module

    def text(self, name: str) -> Iterator[str]:
        yield f"module @{_name(name)} {{"
        parts = [child.text(key) for key, child in self.children.items()]
        yield from (INDENT + line for line in itertools.chain(*parts, *self.members.values()))
        yield "}"


class _Call:
    """A run of lines that one call of a module made."""

    def __init__(self, path: str, lines: list[Line], depth: int = 0) -> None:
        self.path, self.depth = path, depth
        nested = [inner for line in lines for inner in line.nested()]
        self.made = [value for line in nested for value in line.results]
        self.made += [x for line in nested for block in line.blocks for x in block.parameters]
        self.uses = Counter(x for line in lines for x in line.reads())
        self.items: list[Line | _Call] = []
        for frames, run in itertools.groupby(lines, lambda line: line.scope[depth : depth + 1]):
            inner = list(run)
            self.items += [_Call(frames[0].path, inner, depth + 1)] if frames else inner

    def owns(self, value: Value) -> bool:
        return isinstance(value, Weight) and contains(self.path, value.owner)

    def parameters(self) -> list[Value]:
        made = set(self.made)
        return [value for value in self.uses if value not in made and not self.owns(value)]


class _MethodWriter:
    """Writes one call as a method of its module.

    A symbol is local to a method. So a parameter's size that is an expression gets a symbol of
    its own, and a symbol that no parameter has comes in as the size of an extra one.
    """

    def __init__(self, model: _ModelWriter, call: _Call, parameters: Sequence[Value]) -> None:
        self.model, self.call, self.parameters = model, call, parameters
        self.body: list[str] = []
        self.taken = {"self"}
        self.names = {value: self._new_name(value.name) for value in parameters}
        self.modules = {call.path: "%self"}
        self.symbols: dict[Size, str] = {}
        self.extra_symbols: list[Size] = []
        sizes = [size for value in parameters for size in value.shape if is_symbolic(size)]
        bound = {size for size in sizes if size.is_Symbol}
        for size in dict.fromkeys(sizes):
            if size.is_Symbol:
                self.symbols[size] = model.symbol_name(size)
            elif call.path or not size.free_symbols <= bound:
                self.symbols[size] = f"size.{len(self.symbols)}"

    def _new_name(self, stem: str) -> str:
        name = unused_name(stem, self.taken)
        self.taken.add(name)
        return f"%{_name(name)}"

    def _define(self, results: Sequence[Value]) -> str:
        self.names.update((value, self._new_name(value.name)) for value in results)
        return self.operands(results)

    def _symbol_for(self, size: Size) -> str | None:
        if size.is_Symbol and size not in self.symbols:
            self.symbols[size] = self.model.symbol_name(size)
            self.extra_symbols.append(size)
        return self.symbols.get(size)

    def attribute(self, value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.attribute, value))}]"
        if is_symbolic(value):
            return dim_text(value, self._symbol_for)
        return TYPE_NAMES[value] if isinstance(value, torch.dtype) else _literal(value)

    def type_of(self, value: Value) -> str:
        return TYPE_NAMES[value.dtype] + self.attribute(value.shape)

    def module(self, path: str) -> str:
        if path not in self.modules:
            parent, _, member = path.rpartition(".")
            source = f"{self.module(parent)}, @{_name(member)}"
            self.modules[path] = self._new_name(f"self.{'.'.join(_steps(self.call.path, path))}")
            self.body.append(f"{self.modules[path]} = get_attr {source}")
        return self.modules[path]

    def operand(self, value: Any) -> str:
        if not isinstance(value, Value):
            return _literal(value)
        if isinstance(value, Weight) and value not in self.names:
            self.names[value] = self._new_name(value.member)
            self.body.append(f"{self.names[value]} = {self._read(value)}")
        return self.names[value]

    def _read(self, weight: Weight) -> str:
        if self.model.frozen:
            return f"constant {self.model.data_of(weight)} : {self.type_of(weight)}"
        self.model.declare(weight)
        return f"get_attr {self.module(weight.owner)}, @{_name(weight.member)}"

    def operands(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self.operand, values))

    def add_line(self, line: Line) -> None:
        self.symbols |= {symbol: str(symbol) for symbol in line.binds}
        parts = [self._define(line.results), "="] if line.results else []
        parts += [line.op, self.operands(line.operands)]
        if line.constant is not None:
            value = line.results[0]
            parts += [self.model.tensor(value, line.constant), ":", self.type_of(value)]
        if line.attributes:
            pairs = (f"{key} = {self.attribute(value)}" for key, value in line.attributes.items())
            parts.append(f"{{{', '.join(pairs)}}}")
        if line.op == "if":
            parts += [":", ", ".join(map(self.type_of, line.results))]
        if not self.call.path and line.constant is None:  # Others are named after their module.
            parts += ["from", _quoted(line.layer)]
        self.body.append(" ".join(filter(None, parts)))
        for word, block in zip(("do", "else"), line.blocks, strict=False):
            self._add_block(word, block)

    def _add_block(self, word: str, block: Block) -> None:
        """Continues the last line. What the block defines is unknown after it."""
        around = self.body, dict(self.names), dict(self.modules)
        parameters = f"({self._define(block.parameters)}) " if block.parameters else ""
        self.body[-1] += f" {word} {parameters}{{"
        self.body = []
        self._add_items(_Call(self.call.path, block.lines, self.call.depth), block.results)
        inside = [INDENT + line for line in self.body]
        self.body, self.names, self.modules = around
        self.body += [*inside, "}"]

    def _add_items(self, call: _Call, results: Sequence[Value]) -> None:
        for item in call.items:
            self.add_line(item) if isinstance(item, Line) else self.add_call(item)
        self.body.append(f"return {self.operands(results)}")

    def add_call(self, call: _Call) -> None:
        results = [value for value in call.made if self.model.uses[value] > call.uses[value]]
        callee = _MethodWriter(self.model, call, call.parameters())
        method = callee.write(results)
        arguments = [self.operand(value) for value in callee.parameters]
        for symbol in callee.extra_symbols:
            empty, shape = self._new_name("empty"), self.attribute([symbol, 0])
            arguments.append(self._new_name("size"))
            self.body.append(f"{empty} = constant []")
            self.body.append(f"{arguments[-1]} = expand {empty} {{shape = {shape}}}")
        target = f"{self.module(call.path)}, @{method}({', '.join(arguments)})"
        self.body.append(f"{self._define(results)} = call_method {target}")

    def write(self, results: Sequence[Value], result_names: Iterable[str] = ()) -> str:
        """Adds the method to its module, and returns its name."""
        self._add_items(self.call, results)
        named = zip(result_names, results, strict=False)
        returns = ", ".join(f"%{_name(name)}: {self.type_of(value)}" for name, value in named)
        parameters = [f"{self.names[value]}: {self.type_of(value)}" for value in self.parameters]
        for symbol in self.extra_symbols:
            parameters.append(f"{self._new_name('size')}: f32[{self.symbols[symbol]}, 0]")
        members = self.model.root.find(self.call.path).members
        name = unused_name("forward", members, ".")
        head = f"method @{name}({', '.join(['%self', *parameters])})"
        head += f" -> ({returns}) {{" if returns else " {"
        members[name] = [head, *(INDENT + line for line in self.body), "}"]
        return name


class _ModelWriter:
    def __init__(self, method: Method, frozen: bool) -> None:
        self.frozen = frozen
        self.method, self.root, self.tensors = method, _Module(), TensorFile()
        self.call = _Call("", live_lines(method.lines, method.outputs.values()))
        self.uses = self.call.uses + Counter(method.outputs.values())

    def symbol_name(self, symbol: Size) -> str:
        return self.method.symbol_names.get(symbol, str(symbol))

    def tensor(self, value: Value, tensor: torch.Tensor, key: str = "") -> str:
        stays_half = tensor.dtype in HALF_FORMATS and value.dtype == torch.float32
        tensor = tensor.detach().to("cpu", tensor.dtype if stays_half else value.dtype)
        if tensor.dim() == 0:
            return _literal(tensor.item())
        key = key or unused_name(f".{value.name}", self.tensors)  # Subgraphs repeat names.
        return f"weights({_quoted(self.tensors.add(key, tensor))})"

    def data_of(self, weight: Weight) -> str:
        key = f"{weight.owner}.{weight.member}".removeprefix(".")
        return self.tensor(weight, weight.tensor, key)

    def declare(self, weight: Weight) -> None:
        members = self.root.find(weight.owner).members
        if weight.member not in members:
            kind = f"{TYPE_NAMES[weight.dtype]}{list(weight.shape)}"
            data = self.data_of(weight)
            members[weight.member] = [f"attr @{_name(weight.member)}: {kind} = {data}"]


def write(
    method: Method, name: str, path: Path, frozen: bool = False, progress: Listener | None = None
) -> list[Size]:
    """Writes `path`, and the weights beside it. If `frozen`, those are constants in place of
    attributes, which lets them stay in their file while the model is quantized.

    Returns the symbols that no input has as a size. For each, the model takes one more input, an
    f32[symbol, 0].
    """
    model = _ModelWriter(method, frozen)
    forward = _MethodWriter(model, model.call, method.inputs)
    forward.write(list(method.outputs.values()), method.outputs)
    weights = path.with_suffix(".safetensors")
    model.tensors.write(weights, progress)
    lines = ["qir 1", f"weights {_quoted(weights.name)}", "", *model.root.text(name), ""]
    path.write_text("\n".join(lines), encoding="utf-8")
    return forward.extra_symbols
