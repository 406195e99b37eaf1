"""Seeded random ONNX graphs, against ONNX Runtime. QCC_GRAPHS=FIRST:END gives other seeds."""

import os
import re
from pathlib import Path

import onnx
import pytest

from checking import all_results, check_each_node, check_last_results, last_results, run_all
from exporting import can_compare_export, check_float_export, check_quantized_export
from generating import generate, is_network
from schemas import MICROSOFT
from writing import Writer

SEEDS = range(*map(int, os.environ.get("QCC_GRAPHS", "0:300").split(":")))

# These have suites of their own in tests/frontend/onnx.
LOOPS = {"Loop", "Scan", "GRU", "LSTM", "RNN", MICROSOFT + "DynamicQuantizeLSTM"}
LOOPS |= {"CausalConvWithState", "FlexAttention", "LinearAttention"}

# ONNX Runtime lacks many of these. test_nodes.py, test_standard.py and test_random.py have them.
RARE = """Acos Acosh AffineGrid Asin Asinh Atan Atanh Bernoulli BitCast BitShift BitwiseAnd
    BitwiseNot BitwiseOr BitwiseXor BlackmanWindow CenterCropPad Col2Im Cosh CumProd DeformConv Det
    DFT Expm1 EyeLike GeGLU GlobalLpPool GridSample GroupedMatMul HammingWindow HannWindow Hardmax
    Log1p LogCumSumExp LpPool MaxUnpool MeanVarianceNormalization MelWeightMatrix Multinomial
    NegativeLogLikelihoodLoss OptionalGetElement OptionalHasElement Pack RandomNormal
    RandomNormalLike RandomUniform RandomUniformLike RoiAlign Scatter Shrink Sinh
    SoftmaxCrossEntropyLoss STFT SwiGLU TensorScatter TfIdfVectorizer Unpack"""


def check(seed, g, writer, folder):
    whole, last = writer.model(all_results(g)), writer.model(last_results(g))
    onnx.checker.check_model(whole, full_check=True)
    runs = run_all(g, whole, interpret=True)
    check_each_node(g, runs)
    check_last_results(g, run_all(g, last, interpret=seed % 11 != 0), runs)
    if writer.branches_on_sizes or not can_compare_export(g):
        return
    if is_network(seed):
        check_quantized_export(g, last, folder)
    elif seed % 3 == 0:
        check_float_export(g, whole, folder)


@pytest.fixture(scope="module")
def reached():
    return set()


def test_qcc_agrees_with_onnx_runtime(reached, tmp_path):
    for seed in SEEDS:
        g = generate(seed)
        writer = Writer(g)
        try:
            check(seed, g, writer, tmp_path)
        except Exception as failure:
            text = onnx.printer.to_text(writer.model(last_results(g)))
            failure.add_note(f"QCC_GRAPHS={seed}:{seed + 1}\n{text}")
            raise
        reached |= {f"{node.domain}.{node.op_type}".lstrip(".") for node in writer.nodes}


@pytest.mark.skipif("QCC_GRAPHS" in os.environ, reason="a few seeds need not reach them all")
def test_the_graphs_reach_every_operator_in_the_manual(reached):
    manual = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
    table, _, rest = manual.partition("## Operators")[2].partition("domain:")
    listed = {op for row in re.findall(r"^\|.*\|(.*)\|$", table, re.M)[2:] for op in row.split()}
    listed |= {MICROSOFT + op for op in re.findall(r"[A-Z]\w+", rest.partition("\n\n")[0])}
    assert len(listed) > 100
    assert listed - reached == LOOPS | set(RARE.split())
