"""One call of a stand-in: which compiled models may serve it, and making one that does."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch.export import Dim
from torch.nn.parameter import is_lazy

from qcc._compile import compile
from qcc._model import Model
from qcc._samples import Arguments
from qcc.errors import DataError, UnsupportedError, UsageError
from qcc.torch.snapshot import is_same, preserved
from qcc.torch.structure import Place, parts_of, take_apart


def _form_of(part: Any) -> Any:
    if isinstance(part, torch.Tensor):
        return part.dtype, part.dim()
    return part if isinstance(part, int | float | str | torch.dtype) else type(part)


@contextlib.contextmanager
def in_eval_mode(module: torch.nn.Module) -> Iterator[None]:
    """A stand-in shares its children with the original, which may be in training mode."""
    training = [child for child in module.modules() if child.training]
    for child in training:
        child.training = False
    try:
        yield
    finally:
        for child in training:
            child.training = True


@contextlib.contextmanager
def _undone(module: torch.nn.Module) -> Iterator[None]:
    """Also undoes writes into tensors. Parameters are too large to copy, and are seldom written."""
    parameters = dict(module.named_parameters(remove_duplicate=False))
    with preserved(module) as start:
        saved = [(x, x.clone()) for path, x in start.tensors() if path not in parameters]
        try:
            yield
        finally:
            for x, old in saved:
                if not is_same(x, old):
                    x.copy_(old)


def _autocast_type() -> torch.dtype | None:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None


class Call:
    """Raises UnsupportedError if no compiled model could take the arguments."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], has_device: bool) -> None:
        self._args, self._kwargs = args, kwargs
        arguments = dict(enumerate(args)) | kwargs
        self._tensors: dict[Place, torch.Tensor] = {}
        take_apart(arguments, (), self._tensors)
        tensors = self._tensors.values()
        if not has_device and not all(x.is_cpu for x in tensors):
            raise UnsupportedError('its inputs are not on the CPU; see the option device="cuda"')
        self.needs_gradients = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        # Calls of one form differ only in their tensors' sizes and contents.
        parts = frozenset((place, _form_of(x)) for place, x in parts_of(arguments).items())
        self.form = parts, _autocast_type()

    def _copy(self) -> Arguments:
        """A module may write to its arguments, which must happen only once."""
        clones = {id(x): x.detach().clone() for x in self._tensors.values()}
        return Arguments(*copy.deepcopy((self._args, self._kwargs), clones))

    def fits(self, model: Model) -> bool:
        try:
            model(*(given := self._copy()).args, **given.kwargs)
        except DataError:
            return False
        return True

    def compile(self, module: torch.nn.Module, options: dict[str, Any], frees_all: bool) -> Model:
        """First runs the module, so that bad arguments raise PyTorch's own error."""
        # Weights that were made in inference mode can be traced only there.
        is_inference = any(x.is_inference() for x in module.parameters() if not is_lazy(x))
        with torch.inference_mode(is_inference), torch.no_grad():
            with in_eval_mode(module), _undone(module):
                self._check_result(module(*(given := self._copy()).args, **given.kwargs))
            options = {"threads": torch.get_num_threads(), "progress": False} | options
            if frees_all and "dynamic_shapes" not in options:
                try:
                    return self._compile(module, options | {"dynamic_shapes": self._all_axes()})
                except (UnsupportedError, UsageError):
                    pass  # A model for these sizes alone is the next best.
            return self._compile(module, options)

    @staticmethod
    def _check_result(result: Any) -> None:
        """A trace leaves out a decoder's cache, which its caller may count on."""
        try:
            take_apart(result, (), {})
        except UnsupportedError as error:
            raise UnsupportedError(
                f"in its result, {error}. For a decoder, pass use_cache=False or use qcc.generator"
            ) from None

    def _compile(self, module: torch.nn.Module, options: dict[str, Any]) -> Model:
        try:
            model = compile(module, self._copy(), **options)
        except UsageError as error:
            if error.__cause__ is None:  # Otherwise torch.export has failed.
                raise
            raise UnsupportedError(str(error)) from error
        if not self.fits(model):
            raise UnsupportedError("the compiled model refuses the call's data")
        return model

    def _all_axes(self) -> dict[Any, Any]:
        """A `dynamic_shapes` that frees whatever the module allows, such as an image's size."""
        shapes: dict[Any, Any] = {}
        for place, x in self._tensors.items():
            entry = shapes
            for key in place:
                entry = entry.setdefault(key, {})
            entry |= {axis: Dim.AUTO for axis, size in enumerate(x.shape) if size > 1 or not axis}
        return shapes
