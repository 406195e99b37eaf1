"""Checking what qcc writes as ONNX in ONNX Runtime, each node reading qcc's own values."""

import re

import numpy as np
import onnx

import qcc
from checking import all_results, feed_of
from exports import NAME, cut_at_outputs, expose_layers
from oracle import open_session
from tensors import RUNS
from tolerances import CODES, DYNAMIC, SUMMED, assert_close

OPTIONS = {"interpret": True, "threads": 1, "progress": False}


def full_runs(g):
    """ONNX Runtime cannot be trusted with empty tensors in operators that were not drawn for it."""
    values = [*g.inputs, *(x for step in g.steps for x in step.operands + step.results)]
    return [run for run in RUNS if all(x.arrays[run].size for x in values)]


def can_compare_export(g):
    """MaxPool's indices come from comparing two readings of its input, which a cut could part."""
    finds_maxima = any(step.op == "MaxPool" and len(step.results) > 1 for step in g.steps)
    return bool(full_runs(g)) and not finds_maxima


def rows_with_no_tie(x):
    """Those with no element so near the middle of two codes that it could go either way."""
    with np.errstate(all="ignore"):
        low, high = (f(x, axis=-1, keepdims=True, initial=0) for f in (np.min, np.max))
        steps = x.astype(np.float64) * 255 / (high - low)
        return ~(np.abs(steps % 1 - 0.5) < 1e-3).any(axis=-1)


def compare_export(g, program, folder, tolerances, dynamic_layers=()):
    """Each dynamic layer is the places of its input and its result among the outputs."""
    program.save(folder / "exported.onnx")
    model = onnx.load(folder / "exported.onnx")
    onnx.checker.check_model(model, full_check=True)
    cut_at_outputs(model)
    session = open_session(model)
    for run in full_runs(g):
        found = program.run(feed_of(g, run))
        feed = feed_of(g, run) | {f"given {name}": array for name, array in found.items()}
        own, exported = list(found.values()), session.run(None, feed)
        for name, array, tolerance in zip(found, exported, tolerances, strict=True):
            what = f"exported, run {run}, {name}"
            assert_close(array, found[name], tolerance, feed.values(), what)
        for x, y in dynamic_layers:
            rows, what = rows_with_no_tie(own[x]), f"exported, run {run}, output {y}, without ties"
            assert_close(exported[y][rows], own[y][rows], SUMMED, [own[x]], what)


def check_float_export(g, model, folder):
    """Every value is an output. No float need be exact, since a node may now read past one."""
    tolerances = [max(step.tolerance, SUMMED) for step in g.steps for _ in step.results]
    compare_export(g, qcc.compile(model, quantize="none", **OPTIONS), folder, tolerances)


def check_quantized_export(g, model, folder):
    """Quantizes the model, statically or dynamically, and makes outputs of its codes."""
    samples = [feed_of(g, run) for run in full_runs(g)]
    finite = all(np.isfinite(x.elements).all() for x in g.inputs + all_results(g))
    calibrate = g.maybe(samples, 0.7) if finite and g.inputs else None
    path = folder / "quantized.qir"
    try:
        quantized = qcc.compile(model, calibrate=calibrate, **OPTIONS)
    except qcc.DataError as refusal:
        if "does not vary" not in str(refusal):
            raise
        quantized = qcc.compile(model, **OPTIONS)
    quantized.save(path)
    expose_layers(path)
    text = path.read_text()
    dynamic = dict(re.findall(rf"({NAME}) = linear_dynamic ({NAME})", text))
    returned = re.findall(NAME, text.rpartition("return ")[2])
    tolerances = [DYNAMIC if name in dynamic else CODES for name in returned]
    layers = [(returned.index(x), returned.index(y)) for y, x in dynamic.items()]
    compare_export(g, qcc.load(path, **OPTIONS), folder, tolerances, layers)
