"""qcc.accelerate under PyTorch's modes and tracers."""

import pytest

import qcc

torch = pytest.importorskip("torch")
nn = torch.nn
X = torch.linspace(-1, 1, 16).reshape(4, 4)
needs_torchscript = pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="no TorchScript")


def in_float(module):
    return qcc.accelerate(module, quantize="none")


@pytest.mark.parametrize("rows", [1, 4])
def test_a_module_in_training_mode_keeps_its_statistics(rows):
    module = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    found = in_float(module)(X[:rows])
    assert module[1].training and not module[1].running_mean.any()
    torch.testing.assert_close(found, module.eval()(X[:rows]))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls, self.drop = nn.Buffer(torch.zeros(())), nn.Dropout(0.9)

    def forward(self, x):
        return self.drop(x) + self.calls.add_(1)


def test_pytorch_runs_a_call_once_and_in_eval_mode():
    fast = in_float(Counter())
    with pytest.warns(UserWarning, match="writes 'calls'"):
        assert torch.equal(fast(X), X + 1)


def test_autocast_is_part_of_a_call():
    fast = in_float(nn.Linear(4, 4))
    assert fast(X).dtype == torch.float32
    with torch.autocast("cpu"):
        assert fast(X).dtype == torch.bfloat16


@pytest.mark.filterwarnings("error:qcc.accelerate")
def test_a_module_that_was_made_in_inference_mode():
    with torch.inference_mode():
        module = nn.Linear(4, 4)
        torch.testing.assert_close(in_float(module)(X), module(X))


@pytest.mark.filterwarnings("ignore:.*jit.trace")
@pytest.mark.parametrize(
    "trace",
    [
        pytest.param(lambda m: torch.jit.trace(m, X, check_trace=False), marks=needs_torchscript),
        lambda m: torch.export.export(m, (X,)).module(),
        lambda m: torch.fx.symbolic_trace(nn.Sequential(m)),
        torch.vmap,
    ],
    ids=["jit", "export", "fx", "vmap"],
)
def test_tracers_see_the_original(trace):
    module = nn.Sequential(nn.Linear(4, 4))
    torch.testing.assert_close(trace(qcc.accelerate(module))(2 * X), module(2 * X))


@needs_torchscript
@pytest.mark.filterwarnings("ignore:.*jit.trace")
def test_torchscript_is_refused():
    with pytest.raises(qcc.UnsupportedError, match="found TorchScript"):
        qcc.accelerate(torch.jit.trace(nn.Linear(4, 4), X))
