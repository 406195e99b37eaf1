"""The pickle of a PyTorch module names the classes of qcc/torch/structure.py, and their fields."""

import pickle
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

STORED = Path(__file__).resolve().parents[1] / "Inputs" / "pytorch-1.pickle"


def test_a_stored_pickle_keeps_its_structure():
    """Its forward(x, times=2) gave {"product": x * times, "rest": [-x, None]}."""
    x = torch.tensor([1.0, -3.0])
    found = pickle.loads(STORED.read_bytes())(x, times=2)
    assert found["product"].tolist() == [2, -6]
    assert found["rest"][0].tolist() == [-1, 3]
    assert found["rest"][1] is None
