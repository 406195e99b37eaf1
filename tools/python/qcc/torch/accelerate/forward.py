"""The `forward` of a stand-in. It keeps a compiled model for each form of call, and leaves to
PyTorch what none can serve."""

import contextlib
import contextvars
import functools
import logging
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from qcc._model import Model
from qcc.errors import DataError, UnsupportedError
from qcc.torch.accelerate import encode
from qcc.torch.accelerate.call import Call, in_eval_mode
from qcc.torch.accelerate.fingerprint import TABLES, Fingerprint
from qcc.torch.internals import is_transforming

# Each takes seconds, and keeps a copy of the weights.
MOST_COMPILATIONS = 8
HOOK_TABLES = [name for name in TABLES if "forward" in name and "hook" in name]

_log = logging.getLogger("qcc.torch")
_compiling = threading.RLock()  # Tracing changes PyTorch's global state.
_is_suspended = contextvars.ContextVar("qcc.accelerate is suspended", default=False)


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Has stand-ins run as their originals, as they must within a module that is being traced."""
    token = _is_suspended.set(True)
    try:
        yield
    finally:
        _is_suspended.reset(token)


def _is_traced(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """A tracer cannot see into qcc, and might record its results as constants."""
    return (
        torch.compiler.is_compiling()
        or _is_suspended.get()
        or torch.jit.is_tracing()
        or is_transforming()
        or any(isinstance(x, torch.fx.Proxy) for x in (*args, *kwargs.values()))
    )


def shallow_copy(module: torch.nn.Module) -> torch.nn.Module:
    """It shares the weights and the children, has hooks of its own, and is not accelerated."""
    result = object.__new__(type(module))
    attributes = vars(result)
    attributes |= vars(module)
    attributes |= {name: attributes[name].copy() for name in TABLES}
    if isinstance(attributes.get("forward"), CompiledForward):
        attributes.pop("forward").restore(result)
    if isinstance(attributes.get("encode"), encode.Encode):
        del attributes["encode"]
    return result


class CompiledForward:
    def __init__(self, module: torch.nn.Module, options: dict[str, Any]) -> None:
        self._module, self._options = module, options
        self._replaced = vars(module).get("forward")  # Some libraries set one on the instance.
        self._start_afresh()

    def _start_afresh(self) -> None:
        # A form of call with no models is one that PyTorch runs.
        self._models: dict[Any, list[Model]] = {}
        self._fingerprint: Fingerprint | None = None
        self._compilations = 0
        self._warnings: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle compiles again."""
        return {name: vars(self)[name] for name in ("_module", "_options", "_replaced")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    @property
    def __wrapped__(self) -> Any:
        """The original, whose signature libraries read to choose their arguments."""
        return self._replaced or functools.partial(type(self._module).forward, self._module)

    @property
    def __code__(self) -> Any:
        """torch.export reads it."""
        return type(self._module).forward.__code__

    def restore(self, module: torch.nn.Module) -> None:
        if self._replaced:
            module.forward = self._replaced

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._module.training or _is_traced(args, kwargs):
            return self.__wrapped__(*args, **kwargs)
        try:
            call = Call(args, kwargs, has_device="device" in self._options)
        except UnsupportedError as error:
            self._warn(error)
            return self._fall_back(args, kwargs)
        if call.needs_gradients:
            return self._fall_back(args, kwargs)
        known = self._models_for(call)
        for model in known or ():
            with contextlib.suppress(DataError):  # Other sizes, or data that PyTorch refuses too.
                return model(*args, **kwargs)
        if known != [] and (new := self._compile_for(call, known or [])):
            return new(*args, **kwargs)
        return self._fall_back(args, kwargs)

    def _fall_back(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with in_eval_mode(self._module):
            return self.__wrapped__(*args, **kwargs)

    def _key(self, call: Call) -> Any:
        return call.form, self._gives_only_embedding()

    def _gives_only_embedding(self) -> bool:
        """A hook might read the other results."""
        return encode.wants_only_embedding(self._module) and not any(
            vars(self._module)[name] for name in HOOK_TABLES
        )

    def _models_for(self, call: Call) -> list[Model] | None:
        if self._fingerprint and not self._fingerprint.holds():
            with _compiling:
                if self._fingerprint and not self._fingerprint.holds():
                    self._models, self._fingerprint = {}, None
        return self._models.get(self._key(call))

    def _compile_for(self, call: Call, known: list[Model]) -> Model | None:
        with _compiling, suspended():
            latest = self._models.get(self._key(call), [])
            if len(latest) > len(known) and call.fits(latest[-1]):  # Another thread has made it.
                return latest[-1]
            if self._compilations == MOST_COMPILATIONS:
                self._warn(f"it has been compiled {MOST_COMPILATIONS} times already")
                return None
            try:
                model = call.compile(self._to_trace(), self._options, frees_all=bool(known))
                self._models[self._key(call)] = [*latest, model]
                self._announce(model)
            except UnsupportedError as error:
                model, self._models[self._key(call)] = None, latest
                self._warn(error)
            self._compilations += 1
            self._fingerprint = Fingerprint(self._module)
            return model

    def _to_trace(self) -> torch.nn.Module:
        module = shallow_copy(self._module)
        for name in HOOK_TABLES:  # The stand-in's own hooks run around `forward`.
            vars(module)[name].clear()
        if self._gives_only_embedding():
            encode.drop_all_but_embedding(module)
        return module

    def _announce(self, model: Model) -> None:
        _log.info("accelerate compiled %r", model)
        quantized = any(layer.weight_dtype == "int8" for layer in model.layers)
        if not quantized and self._options.get("quantize") != "none":
            name = type(self._module).__name__
            warnings.warn(f"qcc.accelerate compiled {name}, but quantized nothing", stacklevel=1)

    def _warn(self, cause: object) -> None:
        name = type(self._module).__name__
        text = f"qcc.accelerate leaves a call of {name} to PyTorch: {cause}"
        if text not in self._warnings:
            self._warnings.add(text)
            warnings.warn(text, stacklevel=1)
