from collections.abc import Callable, Sequence
from typing import NewType

from qcc._arrays import Array, Names

Options = NewType("Options", object)
Module = NewType("Module", object)
Program = NewType("Program", object)
Context = NewType("Context", object)

_Ports = list[tuple[str, int, list[int | str]]]

version: str

def new_options(
    progress: Callable[[str, int, int], object],
    log: Callable[[bytes], object],
    read: Callable[[int], tuple[Sequence[Array], Names]] | None,
    batches: int,
    /,
) -> Options: ...
def set_option(options: Options, name: str, value: bytes, /) -> None: ...
def load(options: Options, path: bytes, contents: bytes = ..., /) -> Module: ...
def bundle_inputs(
    model: Module, options: Options, arrays: Sequence[Array], names: Names, /
) -> None: ...
def quantize(model: Module, options: Options, /) -> tuple[str, int, str | None, float]: ...
def save(model: Module, options: Options, path: bytes, /) -> None: ...
def write(model: Module, format: str, write: Callable[[bytes], object], /) -> None: ...
def compile(model: Module, options: Options, /) -> Program: ...
def describe(
    program: Program, /
) -> tuple[
    _Ports, _Ports, list[tuple[str, str, int, int]], list[tuple[str, str, str]], int, str, bool
]: ...
def new_context(program: Program, /) -> Context: ...
def run(context: Context, arrays: Sequence[Array], names: Names, /) -> list[Array]: ...
