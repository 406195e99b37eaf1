"""The pages that need PyTorch, with seeded models in place of the pretrained ones."""

import os

import pytest

from manual import PAGES
from reader import Reader

os.environ["HF_HUB_OFFLINE"] = "1"  # It is read on import.
torch, timm, transformers = map(pytest.importorskip, ["torch", "timm", "transformers"])


def write_bert(folder):
    """`from_pretrained` prefers a folder of the model's name to a download."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "an", "example", "."]
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=4,
        intermediate_size=48,
    )
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))


@pytest.fixture(scope="module", autouse=True)
def backend():
    """Installing the package does this, through an entry point that test_backend.py checks."""
    from qcc.torch.backend import compile_graph

    torch._dynamo.register_backend(compile_graph, "qcc")


@pytest.mark.parametrize("page", [page for page in PAGES if page.needs_pytorch], ids=str)
def test_page(page, folder, monkeypatch):
    torch.manual_seed(0)
    write_bert(folder / "bert-base-uncased")
    resnet = timm.create_model("resnet10t", channels=(8, 8, 8, 8))
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained: resnet)
    images = torch.randn(2, 3, 224, 224)
    names = {
        "images": images,
        "batches": images.split(1),
        "texts": ["An example.", "Example."],
        "module": torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU()),
        "x": torch.randn(2, 8),
    }
    Reader(folder, os.environ, names).read(page)
