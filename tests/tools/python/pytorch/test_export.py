"""What users hand to the front end: signatures, free sizes, state, and what it must refuse."""

import copy
import dataclasses
import pickle
from typing import NamedTuple

import numpy as np
import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch import nn
from torch.export import Dim

import qcc
from qcc.torch import export_module


class Pair(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor | None


@dataclasses.dataclass
class Record:
    value: torch.Tensor


class Nested(nn.Module):
    def forward(self, x, extras, scale=1.0, *, mask=None, unused=None):
        y = (x + extras["a"] - extras["b"][0]) * scale * mask
        return {"pair": Pair(y, None), "list": [y, x], "count": 3, "top": y.max(1)}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.register = nn.Linear(8, 8), nn.Identity()
        self.register_buffer("shift", normal(8), persistent=False)
        self.gain = normal(8)

    def forward(self, x):
        return self.fc(x).relu_() * self.gain + self.shift


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(50, 8), nn.Linear(8, 50, bias=False)
        self.blocks = nn.ModuleDict({"a b": Block(), "self": Block()})
        self.head.weight = self.embed.weight

    def forward(self, ids):
        x = self.embed(ids)
        for name in "a b", "self", "a b":
            x = self.blocks[name](x)
        return self.head(x)


def shapes(model):
    return [port.shape for port in model.inputs]


def tokens(*shape):
    return torch.randint(50, shape)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.short
def test_nested_arguments_and_results():
    x, extras = normal(2, 3), {"a": normal(1, 3), "b": [normal(3)]}
    example = {"mask": x > 0, "x": x, "extras": extras, "scale": 2.0}
    model = qcc.compile(Nested(), example)
    assert [port.name for port in model.inputs] == ["x", "extras.a", "extras.b.0", "mask"]
    assert model.outputs[0].name == "pair.first"
    assert_same(model, Nested(), x, extras, 2.0, mask=x < 0, unused=None)
    assert_same(pickle.loads(pickle.dumps(model)), Nested(), **example)
    with pytest.raises(qcc.DataError, match=r"'scale': expected 2.0, as traced, found 3"):
        model(**{**example, "scale": 3})
    with pytest.raises(qcc.DataError, match=r"\(x, extras, scale, mask\), as traced, found \(x, m"):
        model(x, maks=x)
    with pytest.raises(qcc.DataError, match=r"'extras': expected the items \['a', 'b'\]"):
        model(**{**example, "extras": {"a": x}})


def test_numpy_inputs_and_a_dataclass_result():
    x = np.float32([[1, -2]])
    result = qcc.compile(Function(lambda x: Record(x.relu())), x)(x)
    assert type(result) is Record and result.value.tolist() == [[1, 0]]


def test_an_example_of_doubles_suits_a_module_of_floats():
    module, x = nn.Linear(3, 2), normal(2, 3)
    assert_same(qcc.compile(module, x.double().numpy(), quantize="none"), module, x)


def test_an_input_a_module_and_an_op_may_share_a_name():
    class Alike(nn.Module):
        def __init__(self):
            super().__init__()
            self.relu = nn.ReLU()

        def forward(self, relu):
            return self.relu(relu) - relu

    assert compile_float(Alike(), normal(2, 3)).inputs[0].name == "relu"


@pytest.mark.short
def test_the_module_tree_stays(tmp_path):
    text = export_module(Tied(), tokens(1, 1), None, tmp_path).path.read_text()
    assert 'module @"a b" {' in text and "method @forward.1(" in text
    assert text.count(": f32[50, 8] = weights(") == 1
    model = qcc.compile(Tied(), tokens(1, 1), qconfig={"*": "default", "blocks.a b": "float"})
    types = {layer.name: layer.weight_dtype for layer in model.layers}
    assert types == {"blocks.a b.fc": np.float32, "blocks.self.fc": np.int8, "head": np.int8}


def test_batch_and_length_are_free_from_the_smallest_example():
    module = Tied()
    model = compile_float(module, tokens(1, 1))
    assert shapes(model) == [("batch", "length")]
    assert_same(model, module, tokens(3, 5))


@pytest.mark.short
def test_an_image_keeps_its_size_unless_asked():
    module = nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.MaxPool2d(3, 2, 1), nn.Flatten(2))
    assert shapes(compile_float(module, normal(1, 3, 9, 9))) == [("batch", 3, 9, 9)]
    free = {"input": {0: Dim("n"), 2: Dim.DYNAMIC, 3: Dim("w", max=20)}}
    model = compile_float(module, normal(1, 3, 16, 17), dynamic_shapes=free)
    assert shapes(model) == [("n", 3, "height", "w")]
    for size in range(3, 12):
        assert_same(model, module, normal(2, 3, size, size + 2))
    with pytest.raises(qcc.DataError, match="expected w to be at most 20, found 21"):
        model(normal(1, 3, 16, 21))


@pytest.mark.parametrize(
    "function", [lambda x: x + 1 if len(x.shape) and x.shape[0] == 1 else x * 2, torch.squeeze]
)
@pytest.mark.short
def test_a_special_case_for_one_sample_is_never_missed(function):
    assert shapes(compile_float(Function(function), normal(1, 3)))[0][0] == 1
    model = compile_float(Function(function), normal(2, 3))
    assert_same(model, Function(function), normal(5, 3))
    with pytest.raises(qcc.DataError, match="expected batch to be at least 2, found 1"):
        model(normal(1, 3))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
@pytest.mark.parametrize("size", [0, 1])
def test_a_special_case_is_found_whatever_the_example_holds(size, dtype):
    module = Function(lambda x: x.sum(0) * 2 + (1 - size) if x.shape[0] == size else x.sum(0))
    model = compile_float(module, torch.zeros(4, 3, dtype=dtype))
    assert_same(model, module, torch.ones(5, 3, dtype=dtype))
    with pytest.raises(qcc.DataError, match=f"expected batch to be at least {size + 1}"):
        model(torch.ones(size, 3, dtype=dtype))


def test_only_the_small_sizes_that_differ_are_refused():
    module = Function(lambda x: -x if x.shape[0] == 1 and x.shape[1] != 1 else x + x)
    model = compile_float(module, torch.zeros(4, 3))
    for shape in (1, 1), (2, 1), (2, 0):
        assert_same(model, module, normal(*shape))
    with pytest.raises(qcc.DataError, match="traced_sizes"):
        model(normal(1, 3))


def test_a_small_size_that_the_module_refuses_is_refused():
    def function(x):
        assert x.shape[0] > 1
        return x + 1

    with pytest.raises(qcc.DataError, match="traced_sizes"):
        compile_float(Function(function), normal(4, 3))(normal(1, 3))


def test_the_example_may_be_any_dlpack_object():
    class Foreign:
        def __init__(self, x):
            self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    module, x = nn.Linear(3, 2), normal(2, 3)
    found = qcc.compile(module, Foreign(x), quantize="none")(Foreign(x))
    np.testing.assert_allclose(found, module(x).detach(), rtol=1e-5)


@pytest.mark.parametrize("condition", [lambda n: n > 4, lambda n: n % 2 == 0, lambda n: n != 3])
def test_a_saved_model_refuses_sizes_that_take_another_branch(condition, tmp_path):
    module = Function(lambda x: x + 1 if condition(x.shape[1]) else x - 1)
    compile_float(module, normal(2, 6)).save(tmp_path / "branch.qmod")
    model = qcc.load(tmp_path / "branch.qmod")
    assert_same(model, module, normal(3, 8))
    with pytest.raises(qcc.DataError, match="traced_sizes"):
        model(normal(2, 3))


def test_an_input_of_size_one_may_still_broadcast():
    module = Function(lambda x, gain: x * gain)
    model = compile_float(module, normal(1, 4), normal(1))
    assert_same(model, module, normal(3, 4), normal(1))


@pytest.mark.parametrize("decomposed", [False, True])
def test_an_exported_program(decomposed):
    module = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    free = {"src": {0: Dim("n"), 1: 2 * Dim("half", max=9)}}
    program = torch.export.export(module, (normal(2, 4, 8),), dynamic_shapes=free)
    model = qcc.compile(program.run_decompositions() if decomposed else program, quantize="none")
    assert_same(model, module, src=normal(3, 6, 8))
    assert len(model.layers) == 4


@pytest.mark.parametrize("condition", [lambda n: n % 2 == 0, lambda n: n != 7])
@pytest.mark.short
def test_a_program_from_a_file_keeps_its_conditions(condition, tmp_path):
    module = Function(lambda x: x + 1 if condition(x.shape[1]) else x - 1)
    program = torch.export.export(module, (normal(2, 6),), dynamic_shapes=(({1: Dim.AUTO},),))
    torch.export.save(program, tmp_path / "branch.pt2")
    model = qcc.compile(torch.export.load(tmp_path / "branch.pt2"))
    assert_same(model, module, normal(2, 8))
    with pytest.raises(qcc.DataError, match="traced_sizes"):
        model(normal(2, 7))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_modules_of_16_bit_floats_are_computed_in_f32(dtype):
    module, x = nn.Sequential(nn.Linear(8, 4), nn.LayerNorm(4)).to(dtype), normal(3, 8).to(dtype)
    expected = copy.deepcopy(module).float()(x.float()).to(dtype)
    loosest = torch.finfo(dtype).eps
    found = qcc.compile(module, x, quantize="none")(x)
    torch.testing.assert_close(found, expected, rtol=loosest, atol=loosest)


def test_a_module_in_training_is_compiled_for_inference_and_left_alone():
    module = nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4))
    module = module.append(nn.Dropout()).to(memory_format=torch.channels_last)
    module[2].running_mean += 1
    x, before = normal(2, 3, 5, 5), copy.deepcopy(module.state_dict())
    model = qcc.compile(module, x, quantize="none")
    assert module.training and module[3].training and x.min() < 0
    torch.testing.assert_close(module.state_dict(), before)
    assert_same(model, module.eval(), x)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return x + self.calls.add_(1)


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        (Function(lambda x: x.lgamma().digamma()), r"lgamma in module '1'.*digamma in module '1'"),
        (Function(lambda x: x + torch.randperm(3)), "aten.randperm in module '1'"),
        (Function(lambda x: torch.fft.fft(x).exp().abs()), "in module '1'"),
        (Function(torch.fft.fft), "cannot return complex numbers"),
        (Function(lambda x: x if x.sum() > 0 else -x), "control flow depends on the values"),
        (Function(lambda x: object()), "output: expected tensors.*found object"),
        (Counter(), "writes '1.calls'"),
    ],
)
def test_refusals(inner, message):
    with pytest.raises(qcc.UnsupportedError, match=message):
        qcc.compile(nn.Sequential(nn.ReLU(), inner), normal(2, 3))


@pytest.mark.parametrize(
    ("example", "free", "message"),
    [
        (None, None, "expected example_inputs"),
        (normal(2, 5), None, "failed on the example"),
        (normal(2, 3), {"x": {0: "n"}}, r"expected one of \['input'\], found 'x'"),
        (normal(2, 3), {"input": {2: "n"}}, "'input' has no axis 2"),
        (normal(2, 3), {"input": {1: "n"}}, "fixes the size of axis 1 of 'input'"),
    ],
)
def test_bad_usage(example, free, message):
    with pytest.raises(qcc.UsageError, match=message):
        qcc.compile(nn.Linear(3, 2), example, dynamic_shapes=free)


def test_a_numpy_number_is_fixed_as_any_other_is():
    model = compile_float(Function(lambda x, k: x * float(k)), normal(2, 3), np.float32(2))
    with pytest.raises(qcc.DataError, match="as traced"):
        model(normal(2, 3), np.float32(3))


def test_a_tensor_without_data_is_bad_data():
    model = compile_float(Function(torch.relu), normal(2, 3))
    with pytest.raises(qcc.DataError, match="expected an array of float32"):
        model(torch.empty(2, 3, device="meta"))


def test_trying_size_one_warns_of_nothing(recwarn, capfd):
    compile_float(Function(lambda x: x.var(1)), normal(2, 3))
    assert not [warning for warning in recwarn if "degrees of freedom" in str(warning.message)]
    assert not capfd.readouterr().err


def test_the_example_is_stored_only_when_asked(tmp_path):
    module, example = nn.Linear(32, 4).eval(), normal(2, 32)
    for is_asked in (False, True):
        model = qcc.compile(module, example, bundle_inputs=is_asked)
        model.save(tmp_path / "model.qmod")
        for stored in (pickle.dumps(model), (tmp_path / "model.qmod").read_bytes()):
            assert (example.numpy().tobytes() in stored) == is_asked
