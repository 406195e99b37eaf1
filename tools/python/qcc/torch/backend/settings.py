"""The backend's options."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch.fx import Node

from qcc._options import Options
from qcc.errors import UsageError
from qcc.torch.translate import module_calls, op_name

# A region has neither the model's inputs nor its outputs.
_FOR_WHOLE_MODELS = (
    "calibrate",
    "min_sqnr",
    "dims",
    "dim",
    "dynamic_shapes",
    "example_inputs",
    "bundle_inputs",
)


def _covers(pattern: str, path: str) -> bool:
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*")


def _op_names(node: Node) -> set[str]:
    """What the op is called in ATen, before and after decomposition, and in Python."""
    names = {op_name(node), str(getattr(node.meta.get("original_aten"), "overloadpacket", ""))}
    for name, function in (node.meta.get("source_fn_stack") or [])[-1:]:
        names |= {re.sub(r"_\d+$", "", name), str(getattr(function, "__name__", function))}
    return names | {name.rpartition(".")[2] for name in names}


def _blocks(entry: str | type, node: Node) -> bool:
    if isinstance(entry, type):
        kinds = (kind for _, kind in (node.meta.get("nn_module_stack") or {}).values())
        return any(isinstance(kind, type) and issubclass(kind, entry) for kind in kinds)
    kind, _, name = entry.partition(":")
    if kind == "op":
        return name in _op_names(node)
    return any(_covers(name, frame.path) for frame in module_calls(node))


def _block_list(entries: Any) -> list[str | type]:
    listed = list(entries) if isinstance(entries, list | tuple | set) else [entries]
    for entry in listed:
        is_class = isinstance(entry, type) and issubclass(entry, torch.nn.Module)
        if not is_class and not (isinstance(entry, str) and entry.startswith(("op:", "node:"))):
            raise UsageError(
                f"block: expected 'op:NAME', 'node:NAME' or a module's class, found {entry!r}"
            )
    return listed


@dataclass(frozen=True)
class Settings:
    block: list[str | type]
    on_region: Callable[[Any], object] | None
    compile_options: dict[str, Any]
    asked_quantize: str | None  # None if the option was left out.

    @staticmethod
    def read(options: Mapping[str, Any]) -> "Settings":
        rest = {"quantize": "none", **options}
        block, on_region = _block_list(rest.pop("block", [])), rest.pop("on_region", None)
        if rest["quantize"] not in ("none", "dynamic", "auto"):
            raise UsageError(f"quantize: expected none, dynamic or auto, found {rest['quantize']}")
        for name in _FOR_WHOLE_MODELS:
            if name in rest:
                raise UsageError(f"'{name}' needs a whole model: use qcc.compile")
        _ = Options(Options.spell(rest)).handle  # Refuses a bad option now, not in the first run.
        return Settings(block, on_region, rest, options.get("quantize"))

    def check_names(self, root: torch.nn.Module) -> None:
        """After a graph break, a path may start at any submodule."""
        paths = [path.split(".") for path, _ in root.named_modules(remove_duplicate=False)]
        ends = {".".join(parts[i:]) for parts in paths for i in range(len(parts))}
        entries = (entry for entry in self.block if isinstance(entry, str))
        blocked = [entry.removeprefix("node:") for entry in entries if entry.startswith("node:")]
        for option, names in ("block", blocked), ("qconfig", self._qconfigs() or ()):
            for name in names:
                if name and not any(_covers(name, path) for path in ends):
                    raise UsageError(f"{option} names '{name}', but no module is called that")

    def _qconfigs(self) -> Mapping[str, str] | None:
        """The presets by name, unless the option is a file."""
        qconfig = self.compile_options.get("qconfig")
        if isinstance(qconfig, str) and "=" in qconfig:
            qconfig = [qconfig]
        if isinstance(qconfig, list | tuple):
            return dict(entry.rpartition("=")[::2] for entry in qconfig)
        return qconfig if isinstance(qconfig, Mapping) else None

    def blocks(self, node: Node) -> bool:
        return any(_blocks(entry, node) for entry in self.block)

    def for_modules(self, paths: Iterable[str]) -> dict[str, Any]:
        """A qconfig may name only what is in the region."""
        options = {"threads": torch.get_num_threads(), "progress": False, **self.compile_options}
        qconfig, paths = self._qconfigs(), list(paths)
        if qconfig is not None:
            options["qconfig"] = {
                name: preset
                for name, preset in qconfig.items()
                if not name or any(_covers(name, path) for path in paths)
            }
        return options
