"""Nodes from torch.onnx.export(dynamo=True) are known by their modules, and by their own names."""

import numpy as np
import pytest

import qcc as package
from graphs import floats, parse, save

GRAPH = """g (float[1, 16, 4, 4] x) => (y) {
    [node_Conv_294] a = Conv(x, "layer1.0.conv1.weight")
    [node_conv2d_1] b = Conv(a, "layer10.weight")
    [node_conv2d_2] y = Conv(b, "head.weight")
}"""
# As PyTorch 2.10 writes it. The first convolution has taken in a batch norm, and its scopes.
METADATA = [
    {
        "pkg.torch.onnx.name_scopes": "['', 'layer1', 'layer1.0', 'layer1.0.bn1', 'batch_norm']",
        "pkg.onnxscript.rewriter.rule_name": "RemoveOptionalBiasFromConv, FuseBatchNormIntoConv",
    },
    {"pkg.torch.onnx.name_scopes": "['', 'layer10', 'conv2d_1']"},
    {"pkg.torch.onnx.name_scopes": "['', 'conv2d_2']"},
]
NAMES = ["layer1.0.conv1//node_Conv_294", "layer10//node_conv2d_1", "node_conv2d_2"]


@pytest.fixture
def path(qcc):
    weights = ["layer1.0.conv1.weight", "layer10.weight", "head.weight"]
    model = parse(GRAPH, **{name: floats(16, 16, 1, 1, seed=i) for i, name in enumerate(weights)})
    for node, entries in zip(model.graph.node, METADATA, strict=True):
        for key, value in entries.items():
            node.metadata_props.add(key=key, value=value)
    return save(qcc, model)


def float_layers(path, qconfig):
    model = package.compile(path, calibrate=[floats(1, 16, 4, 4)], qconfig=qconfig)
    assert [layer.name for layer in model.layers] == NAMES
    return [layer.name for layer in model.layers if layer.weight_dtype == np.float32]


@pytest.mark.parametrize(
    "name", ["layer1", "layer1.0.conv1", "*.conv1", "node_Conv_294", "node_Conv_*", NAMES[0]]
)
def test_a_name_selects_its_layer(path, name):
    assert float_layers(path, {name: "float"}) == NAMES[:1]
    kernels = package.load(path, block=f"node:{name}").kernels
    assert [kernel.name for kernel in kernels if kernel.kind == "host"] == NAMES[:1]


def test_a_nodes_own_name_is_exact_and_outranks_its_modules(path):
    assert float_layers(path, {"node:node_Conv_294": "float"}) == NAMES[:1]
    assert float_layers(path, {"node_Conv_294": "minmax", "layer1.0.conv1": "float"}) == []


@pytest.mark.parametrize("quantize", ["auto", "none"])
@pytest.mark.parametrize("name", ["layer2", "head"])
def test_a_name_of_nothing_or_of_a_mere_weight_is_an_error(qcc, path, name, quantize):
    with pytest.raises(package.UsageError, match=f"the qconfig names '{name}'"):
        package.compile(path, qconfig={name: "float"}, quantize=quantize)
    with pytest.raises(package.UsageError, match=f"the block list names 'node:{name}'"):
        package.compile(path, block=f"node:{name}", quantize=quantize)
    done = qcc.command(path, f"--qconfig={name}=float", f"--quantize={quantize}", status=2)
    assert f"the qconfig names '{name}'" in done.stderr
