"""Exports a transformers model that generates, as graphs whose past is among their inputs.

No architecture is known here. The model is traced with a cache of transformers' own, which holds
those inputs, so its attention reads `cat(past, new)`. That is the pattern which the compiler turns
into a sequence's cache. An encoder's outputs are the keys and values that cross-attention reads.
"""

import copy
import inspect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import cache_utils
from transformers.modeling_outputs import BaseModelOutput

from qcc._progress import Listener
from qcc.errors import Error, UnsupportedError
from qcc.torch import guards, program, tracing, writer
from qcc.torch.builder import HALF_FORMATS
from qcc.torch.dims import is_symbolic, shape_of

# The sizes that are traced. They differ, so that PyTorch takes no two axes to be the same.
EXAMPLE = {"batch": 2, "length": 3, "past": 5, "total": 8, "source": 7}
TOKEN_AXIS = 2

Shape = Sequence[int | str]


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    dtype: torch.dtype = torch.float32

    def example(self) -> torch.Tensor:
        sizes = [EXAMPLE[size] if isinstance(size, str) else size for size in self.shape]
        return torch.ones(sizes, dtype=self.dtype)

    def free_axes(self) -> dict[int, str]:
        return {axis: size for axis, size in enumerate(self.shape) if isinstance(size, str)}


class Skeleton:
    """A copy of a model that computes in f32, with plain attention, and takes no memory.

    In place of each 16-bit matrix it has floats that are never written, and so have no pages."""

    def __init__(self, model: Any) -> None:
        self._originals: dict[int, torch.Tensor] = {}
        tensors = itertools.chain(model.parameters(), model.buffers())
        self.model = copy.deepcopy(model, {id(x): self._stand_in(x) for x in tensors}).eval()
        self.model.set_attn_implementation("eager")
        self._parameters = inspect.signature(self.model.forward).parameters

    def _stand_in(self, x: torch.Tensor) -> torch.Tensor:
        y = x.detach().cpu()
        if y.dtype in HALF_FORMATS and y.dim() > 1:
            stand_in = torch.empty(y.shape)
            self._originals[stand_in.data_ptr()], y = y, stand_in
        y = y.float() if y.dtype in HALF_FORMATS else y
        return torch.nn.Parameter(y, False) if isinstance(x, torch.nn.Parameter) else y

    def original(self, x: torch.Tensor) -> torch.Tensor:
        return self._originals.get(x.data_ptr(), x)

    def takes(self, name: str) -> bool:
        return name in self._parameters

    def call(self, cache: Any, **arguments: Any) -> Any:
        arguments["cache" if self.takes("cache") else "past_key_values"] = cache
        return self.model(**arguments, use_cache=True, return_dict=True)


def _cache_of(tensors: Sequence[torch.Tensor] = ()) -> Any:
    """Its layers keep every token, so a sliding window shows only in the mask."""
    cache = cache_utils.DynamicCache()
    for keys, values in zip(tensors[::2], tensors[1::2], strict=True):
        layer = cache_utils.DynamicLayer()
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


def _tensors_of(cache: Any) -> list[torch.Tensor]:
    tensors = [x for layer in cache.layers for x in (layer.keys, layer.values)]
    if not tensors or any(x is None or x.dim() != 4 for x in tensors):
        raise UnsupportedError("expected a model whose layers all keep keys and values")
    return tensors


def _cache_names(prefix: str, part: str, count: int) -> list[str]:
    return [f"{prefix}.{i // 2}.{part}{('key', 'value')[i % 2]}" for i in range(count)]


def _cache_inputs(cache: Any, part: str, tokens: str) -> list[Input]:
    tensors = _tensors_of(cache)
    named = zip(_cache_names("past_key_values", part, len(tensors)), tensors, strict=True)
    return [Input(name, ("batch", x.shape[1], tokens, x.shape[3])) for name, x in named]


class Graph(torch.nn.Module):
    """Takes and gives flat tensors."""

    inputs: list[Input]
    outputs: list[str]

    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__()
        self.add_module(tracing.ROOT, skeleton.model)
        self.skeleton = skeleton

    def forward(self, *tensors: torch.Tensor) -> Sequence[torch.Tensor]:
        sizes: dict[str, Any] = {}
        for port, x in zip(self.inputs, tensors, strict=True):
            for axis, name in port.free_axes().items():
                torch._check(x.shape[axis] == sizes.setdefault(name, x.shape[axis]))
        if "total" in sizes:
            torch._check(sizes["total"] == sizes["past"] + sizes["length"])
        return self.compute({port.name: x for port, x in zip(self.inputs, tensors, strict=True)})

    def compute(self, given: Mapping[str, torch.Tensor]) -> Sequence[torch.Tensor]:
        raise NotImplementedError


class Decoder(Graph):
    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__(skeleton)
        self._has_encoder = skeleton.model.config.is_encoder_decoder
        self._prefix = "decoder_" if self._has_encoder else ""
        self.inputs, self.outputs = (
            [Input("input_ids", ("batch", "length"), torch.int64)],
            ["logits"],
        )
        if skeleton.takes(f"{self._prefix}position_ids"):  # Then sequences can be padded.
            self.inputs.append(Input("attention_mask", ("batch", "total"), torch.int64))
            self.inputs.append(Input("position_ids", ("batch", "length"), torch.int64))
        self.inputs += self._find_past()

    def _call(self, tokens: Mapping[str, torch.Tensor], own: Any, cross: Any, source: Any) -> Any:
        arguments: dict[str, Any] = {self._prefix + name: x for name, x in tokens.items()}
        if not self._has_encoder:
            return self.skeleton.call(own, **arguments)
        # Cross-attention finds its keys and values in the cache, and needs only this one's shape.
        width = self.skeleton.model.config.hidden_size
        hidden = torch.zeros(tokens["input_ids"].shape[0], source, width)
        arguments["encoder_outputs"] = BaseModelOutput(last_hidden_state=hidden)
        return self.skeleton.call(cache_utils.EncoderDecoderCache(own, cross), **arguments)

    def _find_past(self) -> list[Input]:
        own, cross = _cache_of(), _cache_of()
        self._call({"input_ids": torch.zeros(1, 1, dtype=torch.int64)}, own, cross, 1)
        if not self._has_encoder:
            return _cache_inputs(own, "", "past")
        return _cache_inputs(own, "decoder.", "past") + _cache_inputs(cross, "encoder.", "source")

    def compute(self, given: Mapping[str, torch.Tensor]) -> Sequence[torch.Tensor]:
        tokens = {name: x for name, x in given.items() if "." not in name}
        cross = [x for name, x in given.items() if ".encoder." in name]
        own = [x for name, x in given.items() if "." in name and ".encoder." not in name]
        source = cross[0].shape[TOKEN_AXIS] if cross else 0
        return (self._call(tokens, _cache_of(own), _cache_of(cross), source).logits,)


class Encoder(Graph):
    """Runs the decoder on one token too, of which only the cross keys and values are kept."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder.skeleton)
        model = decoder.skeleton.model
        self.inputs = [self._input_of(model.main_input_name, model.config)]
        count = sum(".encoder." in port.name for port in decoder.inputs)
        self.outputs = _cache_names("present", "encoder.", count)

    @staticmethod
    def _input_of(name: str, config: Any) -> Input:
        if name == "input_ids":
            return Input(name, (1, "source"), torch.int64)
        if config.model_type == "whisper":  # Its convolutions halve the number of frames.
            return Input(name, (1, config.num_mel_bins, 2 * config.max_source_positions))
        raise UnsupportedError(f"expected an encoder of text, or Whisper's; found one of {name}")

    def compute(self, given: Mapping[str, torch.Tensor]) -> Sequence[torch.Tensor]:
        cross = _cache_of()
        first = torch.zeros(1, 1, dtype=torch.int64)
        cache = cache_utils.EncoderDecoderCache(_cache_of(), cross)
        self.skeleton.call(cache, **given, decoder_input_ids=first)
        return _tensors_of(cross)


def _symbol_names(graph: Graph, traced: Any) -> Iterator[tuple[Any, str]]:
    for port, node in zip(graph.inputs, program.user_inputs(traced), strict=True):
        for axis, name in port.free_axes().items():
            size = shape_of(node.meta["val"])[axis]
            if not is_symbolic(size):
                raise UnsupportedError(f"it fixes the size of axis {axis} of '{port.name}'")
            if size.is_Symbol:
                yield size, name


def _export(graph: Graph, path: Path, progress: Listener) -> None:
    stage = f"trace the {path.stem}"
    progress(stage, 0, 3)
    free = [list(port.free_axes()) for port in graph.inputs]
    traced = tracing.trace(graph, [port.example() for port in graph.inputs], free)
    progress(stage, 1, 3)
    own_guards = guards.own_guards(traced)
    traced = tracing.functional(traced)
    progress(stage, 2, 3)
    for table in traced.state_dict, traced.constants:
        table.update({name: graph.skeleton.original(x) for name, x in table.items()})
    inputs, outputs = [(port.name,) for port in graph.inputs], [(name,) for name in graph.outputs]
    symbols = dict(_symbol_names(graph, traced))
    translator = program.translate(traced, tracing.ROOT, inputs, outputs, symbols)
    translator.add_checks(translator.usable(guards.conditions(traced, own_guards)))
    progress(stage, 3, 3)
    writer.write(translator.method, path.stem, path, frozen=True, progress=progress)


def export_generator(model: Any, folder: Path, progress: Listener) -> dict[str, Path]:
    """Writes the "decoder", and any "encoder", into `folder` as QIR and its weights."""
    name = type(model).__name__
    try:
        with torch.no_grad():
            decoder = Decoder(Skeleton(model))
            graphs: dict[str, Graph] = {"decoder": decoder}
            if model.config.is_encoder_decoder:
                graphs["encoder"] = Encoder(decoder)
            for part, graph in graphs.items():
                _export(graph, folder / f"{part}.qir", progress)
    except Error as error:
        raise type(error)(f"{name}: {error}") from None
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UnsupportedError(f"{name}: it cannot be traced with a cache: {cause}") from error
    return {part: folder / f"{part}.qir" for part in graphs}
