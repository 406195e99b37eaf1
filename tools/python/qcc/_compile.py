"""From a source and keyword arguments to a compiled model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from qcc._host_ops import HostOps, checked
from qcc._library import native
from qcc._model import Model, Quantization
from qcc._observations import Observations
from qcc._options import Options
from qcc._program import Program
from qcc._progress import Listener, Progress
from qcc._samples import Samples, arguments_of
from qcc._source import Source, is_path, open_file, open_source
from qcc.errors import UsageError

Data: TypeAlias = str | os.PathLike[str] | Iterable[Any]
QConfig: TypeAlias = str | os.PathLike[str] | Mapping[str, str] | Sequence[str]


def _timm_normalization(source: Any, options: Options) -> dict[str, Any]:
    """A timm module knows how its images are normalized. The options come first."""
    config = getattr(source, "pretrained_cfg", None)
    given = dict(options.settings).keys() & {"image-normalize", "image-mean", "image-std"}
    if given or not isinstance(config, Mapping):
        return {}
    mean, std = (tuple(config.get(key) or ()) for key in ("mean", "std"))
    # What the options would refuse must not stop a model that is never given an image.
    fits = {len(mean), len(std)} <= {1, 3} and all(0 <= x <= 1 for x in mean + std) and all(std)
    return {"image_mean": mean, "image_std": std} if fits else {}


def _prepare(
    source: Any, example: Any, shapes: Any, calibrate: Data | None, options: Options
) -> tuple[Source, Options]:
    """Loads the model, and adds the calibration data to the options."""
    opened = replace(open_source(source, example, shapes, options), example=example)
    if calibrate is None:
        return opened, options
    if is_path(calibrate):
        return opened, options.plus(calibrate=calibrate, **_timm_normalization(source, options))
    samples = Samples(calibrate, options.progress, opened.structure)
    return opened, replace(options, samples=samples)


def _give_example(source: Source, options: Options, example: Any, bundle: bool) -> None:
    args, kwargs = arguments_of(example)
    if source.structure:
        args, kwargs = tuple(source.structure.flatten(args, kwargs)), {}
    # A program for the interpreter costs next to nothing, and knows the inputs' types.
    inputs = Program(
        source.module, options.lasting().plus(interpret=True, private_state=False).handle
    )
    give = native.bundle_inputs if bundle else native.set_example_inputs
    give(source.module, options.handle, *inputs.bind(args, kwargs))


def _quantized(
    source: Any, example: Any, shapes: Any, calibrate: Data | None, options: Options, bundle: bool
) -> tuple[Source, Options]:
    only_files = is_path(source) and (calibrate is None or is_path(calibrate))
    if only_files and example is None and shapes is None:  # The library's cache may have it.
        options = options.plus(calibrate=calibrate)
        return open_file(source, options.handle, quantize=True), options
    lazy = options.plus(lazy_weights=True)
    opened, options = _prepare(source, example, shapes, calibrate, lazy)
    if example is not None:
        _give_example(opened, options, example, bundle)
    native.quantize(opened.module, options.handle)
    return opened, options


def compile(
    source: Any,
    example_inputs: Any = None,
    *,
    calibrate: Data | None = None,
    observations: Observations | None = None,
    min_sqnr: float | None = None,
    quantize: str = "auto",
    qconfig: QConfig | None = None,
    dims: Mapping[str, int] | None = None,
    dynamic_shapes: Any = None,
    threads: int | None = None,
    bundle_inputs: bool = False,
    host_ops: HostOps | None = None,
    progress: Listener | bool = True,
    **options: Any,
) -> Model:
    """Quantizes a model, and compiles it.

    Args:
        source: A .onnx, .qir or .qmod file or its bytes, an `onnx.ModelProto`, a `torch.nn.Module`
            or a `torch.export.ExportedProgram`.
        example_inputs: One batch: an array, a tuple of them, or a dictionary by name. A PyTorch
            module is traced on it. It serves `min_sqnr` and `Model.report` without `calibrate`.
        calibrate: An iterable of batches, or the path of a file or folder. It makes the
            quantization static.
        observations: What `observe` found, in place of `calibrate`.
        min_sqnr: Layers stay in float until every output has this many decibels of signal to noise.
        quantize: "auto", "none", "dynamic", "static", "prepare-on-device" or "on-device".
        qconfig: A preset, a dictionary from layers' names to presets, or a .qconfig file.
        dims: Fixes named dimensions.
        dynamic_shapes: For a PyTorch module, as for `torch.export.export`.
        threads: For each call. The default is the cores that this process may use.
        bundle_inputs: Whether saved files and pickles are to hold `example_inputs`.
        host_ops: Functions by operators' names, such as "com.example.Swish". Each takes a node's
            inputs in order and its attributes by name, and returns an array or a tuple of them.
        progress: Whether to show it on a terminal; or a function of a stage, the steps done and
            their total, which may raise an exception to stop.
        options: Any other of the command line's, such as `device="cuda"` or `optimize=1`.
    """
    if observations is not None and min_sqnr is not None:
        raise UsageError("min_sqnr changes what is observed, so it cannot use observations")
    if bundle_inputs and example_inputs is None:
        raise UsageError("bundle_inputs needs example_inputs")
    options |= {"min_sqnr": min_sqnr, "quantize": quantize, "qconfig": qconfig}
    options |= {"dims": dims, "threads": threads}
    with Progress(progress) as shown:
        given = Options(
            Options.spell(options), shown, observations=observations, host_ops=checked(host_ops)
        )
        opened, settled = _quantized(
            source, example_inputs, dynamic_shapes, calibrate, given, bundle_inputs
        )
        kind, samples, choice, sqnr = native.quantization(opened.module)
        quantization = Quantization(kind, samples, choice, None if choice is None else sqnr)
        return Model(opened, settled, quantization)


def observe(
    source: Any,
    example_inputs: Any = None,
    *,
    calibrate: Data,
    dynamic_shapes: Any = None,
    host_ops: HostOps | None = None,
    progress: Listener | bool = True,
    **options: Any,
) -> Observations:
    """Calibrates on a part of the data. Give `compile` the merged parts, and the same arguments."""
    options["quantize"] = "static"
    with Progress(progress) as shown:
        given = Options(Options.spell(options), shown, host_ops=checked(host_ops))
        opened, settled = _prepare(source, example_inputs, dynamic_shapes, calibrate, given)
        native.quantize(opened.module, settled.handle)
        return Observations(native.observations_of(opened.module))


def load(path: str | os.PathLike[str], **options: Any) -> Model:
    """Compiles a saved model as it stands, adding no quantization. Options are `compile`'s."""
    return compile(path, **{"quantize": "none", **options})
