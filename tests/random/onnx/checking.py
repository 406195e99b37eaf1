"""Comparing qcc with ONNX Runtime node by node, each given qcc's own inputs to that node, so that
no later floor or comparison can amplify a difference in rounding."""

import qcc
from tensors import RUNS
from tolerances import CODES, EXACT, SUMMED, assert_close

# The passes may round these otherwise, and with them whatever follows, when no output is between.
REGROUPED = {"Conv", "ConvTranspose", "DequantizeLinear", "Einsum", "Gemm", "MatMul"}

# These pass a rounding error on without making much more of it.
STEADY = """Add AveragePool BatchNormalization Clip Concat Conv ConvTranspose Flatten Gather Gelu
    Gemm GlobalAveragePool HardSwish Identity LeakyRelu MatMul Mul Pad QuantizeLinear ReduceMean
    Relu Reshape Sigmoid Slice Squeeze Sub Tanh Transpose Unsqueeze"""


def feed_of(g, run):
    return {x.name: x.arrays[run] for x in g.inputs}


def run_all(g, model, **options):
    """For each run, qcc's outputs and all that it was given."""
    program = qcc.compile(model, quantize="none", threads=1, progress=False, **options)
    constants = {x.name: x.arrays[0] for x in g.constants}
    return [constants | feed_of(g, run) | program.run(feed_of(g, run)) for run in RUNS]


def all_results(g):
    return [y for step in g.steps for y in step.results]


def check_each_node(g, runs):
    for run, found in enumerate(runs):
        for step in g.steps:
            operands = [found[x.name] for x in step.operands]
            for y, expected in zip(step.results, step.oracle.run(found), strict=True):
                what = f"run {run}, {y.name} = {step.op}"
                assert_close(found[y.name], expected, step.tolerance, operands, what)


def unsettled_values(g):
    """Those whose last bits may depend on which values are outputs."""
    unsettled = set()
    for step in g.steps:
        if step.op in REGROUPED or step.tolerance == CODES or unsettled & set(step.operands):
            unsettled |= set(step.results)
    return unsettled


def last_results(g):
    """The values that nothing reads, and the unsettled ones whose error a reader could amplify."""
    unsettled = unsettled_values(g)
    read = {x for step in g.steps for x in step.operands}
    amplified = {x for step in g.steps if step.op not in STEADY.split() for x in step.operands}
    amplified |= {y for y in unsettled if y.dtype.kind != "f"}
    return [y for y in all_results(g) if y not in read or y in unsettled & amplified]


def check_last_results(g, runs, checked_runs):
    """A settled value must be as it was when every value was an output."""
    unsettled = unsettled_values(g)
    for run, (found, checked) in enumerate(zip(runs, checked_runs, strict=True)):
        known, behind = dict(checked), {}
        for step in g.steps:
            hidden = [array for x in step.operands for array in behind.get(x, [])]
            operands = [known[x.name] for x in step.operands] + hidden
            if step.results[0] not in unsettled:
                tolerance, results = EXACT, [checked[y.name] for y in step.results]
            else:
                loosest = CODES if step.op == "QuantizeLinear" else SUMMED
                tolerance = max(step.tolerance, loosest if hidden else EXACT)
                results = step.oracle.run(known)
            for y, expected in zip(step.results, results, strict=True):
                known[y.name] = found.get(y.name, expected)
                if y.name in found:
                    what = f"run {run} with few outputs, {y.name} = {step.op}"
                    assert_close(found[y.name], expected, tolerance, operands, what)
                elif y in unsettled:
                    behind[y] = operands
