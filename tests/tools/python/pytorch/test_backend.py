"""torch.compile with the qcc backend."""

import importlib.metadata
import re
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from comparing import Function, assert_same, normal
from safetensors.torch import load_file, save_file
from torch import nn

import qcc
from qcc.torch.backend import compile_graph


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def compiled(module, dynamic=None, **options):
    regions = []
    options["on_region"] = regions.append
    return torch.compile(module, backend=compile_graph, dynamic=dynamic, options=options), regions


def sandwich(middle):
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), middle, nn.Linear(16, 4), nn.Softmax(-1))


@pytest.mark.short
def test_an_unsupported_op_leaves_two_regions():
    module = sandwich(Function(lambda x: (x + 1).lgamma()))
    model, regions = compiled(module)
    assert_same(model, module, normal(3, 8))
    assert [region.ops for region in regions] == [
        ("aten.linear", "aten.relu", "aten.add"),
        ("aten.linear", "aten._softmax"),
    ]
    assert regions[1].modules == ("3", "4")
    assert {layer.weight_dtype.name for r in regions for layer in r.model.layers} == {"float32"}


def test_the_entry_point_names_the_backend():
    project = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["torch_dynamo_backends"]["qcc"]
    assert importlib.metadata.EntryPoint("qcc", target, "").load() is compile_graph


@pytest.mark.parametrize("entry", ["op:layer_norm", "node:2", nn.LayerNorm])
def test_the_block_list(entry):
    module = sandwich(nn.LayerNorm(16))
    model, regions = compiled(module, block=[entry])
    assert_same(model, module, normal(3, 8))
    assert [region.modules for region in regions] == [("0", "1"), ("3", "4")]


@pytest.mark.parametrize("options", [{"block": ["node:9"]}, {"qconfig": {"9": "float"}}])
def test_a_name_of_no_module_is_an_error(options):
    model, _ = compiled(sandwich(nn.Identity()), **options)
    with pytest.raises(Exception, match="names '9', but no module is called that"):
        model(normal(3, 8))


def test_quantizing_on_request():
    module, x = sandwich(Function(torch.special.i0e)), normal(3, 8)
    model, regions = compiled(module, quantize="dynamic", qconfig={"0": "default", "3": "float"})
    assert 0 < (model(x) - module(x)).abs().max() < 0.01
    assert [region.model.layers[0].weight_dtype for region in regions] == [np.int8, np.float32]


def warnings_of(module, x, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model, _ = compiled(module, **options)
        model(x), model(x)
    return [str(w.message) for w in caught if str(w.message).startswith("qcc")]


LINEAR, CONVOLUTION = nn.Sequential(nn.Linear(64, 16)), nn.Sequential(nn.Conv1d(3, 4, 1))
NOTICES = {
    "no op is supported": (Function(torch.lgamma), {}, "compiled nothing .*aten.lgamma"),
    "all is blocked": (LINEAR, {"block": [nn.Linear]}, "compiled nothing .*aten.linear"),
    "float by default": (LINEAR, {}, 'quantized nothing .*"quantize": "dynamic"'),
    "no linear layer": (CONVOLUTION, {"quantize": "dynamic"}, "quantized nothing .*calibrate"),
    "float on request": (LINEAR, {"quantize": "none"}, None),
    "int8": (LINEAR, {"quantize": "dynamic"}, None),
    "no weights": (Function(torch.exp), {}, None),
}


@pytest.mark.short
@pytest.mark.parametrize("name", NOTICES)
def test_it_says_once_when_it_compiled_or_quantized_nothing(name):
    module, options, expected = NOTICES[name]
    found = warnings_of(module, normal(2, 3, 64), **options)
    assert len(found) == bool(expected)
    assert all(re.search(expected, message) for message in found)


@pytest.mark.parametrize("dropout", [0.0, 0.5])
@pytest.mark.short
def test_attention_stays_in_pytorch_only_if_it_is_random(dropout):
    attend = nn.functional.scaled_dot_product_attention
    model, regions = compiled(lambda x: attend(x, x, x, dropout_p=dropout).exp())
    model(normal(2, 3, 5, 8))
    assert ("aten.scaled_dot_product_attention" in regions[0].ops) == (not dropout)


@pytest.mark.short
def test_one_compilation_serves_every_size():
    def function(x):
        rows = x.flatten(0, 1).lgamma()
        return (rows.view(x.shape).relu() / x.shape[1]).mT, rows[rows > 0].sum() * 2

    model, regions = compiled(function, dynamic=True)
    assert_same(model, function, normal(2, 3, 4))
    count = len(regions)
    assert_same(model, function, normal(5, 7, 6))
    assert len(regions) == count > 0


def test_attention_is_one_kernel():
    module = nn.Sequential(nn.Linear(8, 8), Function(lambda x: (x @ x.mT).softmax(-1) @ x))
    model, regions = compiled(module, dynamic=True)
    assert_same(model, module, normal(2, 3, 5, 8))
    assert any(kernel.ops.count("matmul") == 2 for kernel in regions[0].model.kernels)


def test_aliases_layouts_and_writes_are_pytorchs():
    def function(x, total):
        y = x * 2
        total.add_(y.sum())
        return y, y[:, 1], y.permute(0, 2, 3, 1).lgamma().view(-1), y.as_strided((2, 2), (3, 1), 1)

    x = normal(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    (model, regions), totals = compiled(function), torch.zeros(2)
    found, expected = model(x, totals[:1].clone()), function(x, totals[1:])
    torch.testing.assert_close(found, expected, check_stride=True)
    assert regions and found[1].data_ptr() == found[0][:, 1].data_ptr()
    model(x, total := torch.zeros(1))
    torch.testing.assert_close(total, totals[1:])


def test_graph_breaks_and_doubles():
    def function(x):
        y = x.exp()
        return y.double() / 3 if y.sum() > 0 else y

    model, regions = compiled(function)
    assert model(torch.zeros(2)).tolist() == [1 / 3] * 2
    assert regions


def incrementer(array):
    return lambda: np.add(array, 1, out=array)


def from_numpy(weight, folder):
    array = weight.numpy().copy()
    weight.data = torch.from_numpy(array)
    return incrementer(array)


def from_a_file(weight, folder):
    save_file({"weight": weight.data}, folder / "weights")
    weight.data = load_file(folder / "weights")["weight"]
    return lambda: weight.data.add_(1)


CHANGES = {
    "in place": lambda weight, _: lambda: weight.mul_(2),
    "through data": lambda weight, _: lambda: weight.data[1, 2].add_(1),
    "replaced": lambda weight, _: lambda: setattr(weight, "data", weight * 2),
    "shared with NumPy": lambda weight, _: incrementer(weight.numpy()),
    "owned by NumPy": from_numpy,
    "mapped": from_a_file,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.short
def test_changed_weights_are_noticed(change, tmp_path):
    module, x = nn.Sequential(nn.Linear(8, 4)), normal(3, 8)
    apply = CHANGES[change](module[0].weight, tmp_path)
    model, regions = compiled(module)
    for count in 1, 2:
        for _ in range(3):
            assert_same(model, module, x)
        assert len(regions) == count
        apply()


def test_weights_that_keep_changing_are_compiled_once_they_settle():
    module, x = nn.Sequential(nn.Linear(8, 4)), normal(3, 8)
    model, regions = compiled(module)
    for _ in range(8):
        module[0].bias += 1
        assert_same(model, module, x)
    assert len(regions) == 3
    for _ in range(10):
        assert_same(model, module, x)
    assert len(regions) == 4


def test_modules_of_one_class_keep_their_own_weights():
    def call(layer, x):
        return layer(x)

    (model, regions), layers = compiled(call), [nn.Linear(8, 4), nn.Linear(8, 4)]
    for layer in layers * 2:
        assert_same(model, call, layer, normal(3, 8))
    assert len(regions) == 2


def test_training_mode_keeps_its_statistics():
    module = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4, momentum=1.0), nn.Dropout(0.5))
    (model, _), x = compiled(module), normal(100, 8)
    assert 100 < (model(x) == 0).sum() < 300
    torch.testing.assert_close(module[1].running_mean, module[0](x).mean(0))
    assert_same(model, module.eval(), x)


def test_gradients_come_from_pytorch():
    module, x = nn.Sequential(nn.Linear(8, 1)), normal(3, 8)
    model, regions = compiled(module)
    with torch.enable_grad(), pytest.warns(UserWarning, match="no gradients"):
        model(x).sum().backward()
    torch.testing.assert_close(module[0].weight.grad[0], x.sum(0))
    assert not regions
    with torch.inference_mode():
        assert_same(model, module, x)
    assert regions


def test_a_function_may_turn_gradients_off_itself():
    layer = nn.Linear(8, 2)

    def function(x):
        with torch.no_grad():
            return x @ layer.weight.T

    model, regions = compiled(function)
    with torch.enable_grad():
        assert_same(model, function, normal(3, 8))
    assert regions


def test_bad_data_raises_what_pytorch_does():
    model, _ = compiled(nn.Sequential(nn.Embedding(5, 4)))
    with pytest.raises(IndexError):
        model(torch.tensor([5]))


@pytest.mark.parametrize("options", [{"block": [3]}, {"quantise": "none"}, {"calibrate": []}])
def test_bad_options(options):
    with pytest.raises(qcc.UsageError):
        compile_graph(None, [], options)
