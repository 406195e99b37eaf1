"""qcc.accelerate, against the module that it stands in for."""

import copy
import inspect
import logging
import pickle

import pytest

import qcc

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.short
nn = torch.nn


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.layer = nn.Embedding(10, 128), nn.Linear(128, 128)
        self.drop, self.gain = nn.Dropout(0.5), 1.0

    def forward(self, ids, mask=None, doubled=False):
        y = self.layer(self.drop(self.table(ids))) * self.gain * (2 if doubled else 1)
        return {"states": y if mask is None else y * mask[..., None]}


def ids(*shape):
    return torch.arange(torch.Size(shape).numel()).reshape(shape) % 10


def assert_quantized(found, expected):
    """Near to float's result, but not float's."""
    noise = (found - expected).norm() / expected.norm()
    assert 1e-4 < noise < 0.03


@pytest.fixture
def compilations(caplog):
    caplog.set_level(logging.INFO, "qcc.torch")
    return lambda: sum("accelerate compiled" in line for line in caplog.messages)


@pytest.fixture
def module():
    return Scorer().eval()


def test_one_compilation_serves_every_size(module, compilations):
    fast = qcc.accelerate(module)
    assert compilations() == 0
    assert type(fast) is Scorer and fast.layer.weight is module.layer.weight
    assert inspect.signature(fast.forward) == inspect.signature(module.forward)
    assert "forward" not in vars(module)
    with torch.inference_mode():
        for shape in (1, 1), (3, 7), (1, 40), (8, 1):
            assert_quantized(fast(ids(*shape))["states"], module(ids(*shape))["states"])
    assert compilations() == 1


def test_other_arguments_compile_again(module, compilations):
    fast, x, mask = qcc.accelerate(module), ids(2, 3), torch.tensor([[1, 1, 0], [1, 0, 0]])
    for _ in range(2):
        for options in {}, {"mask": mask, "doubled": True}:
            assert_quantized(fast(x, **options)["states"], module(x, **options)["states"])
    assert compilations() == 2


def test_images_of_other_sizes(compilations):
    torch.manual_seed(0)
    module = nn.Conv2d(3, 4, 3)
    fast = qcc.accelerate(module, quantize="none")
    for size in 8, 11, 6, 20:
        x = torch.randn(1, 3, size, size + 1)
        torch.testing.assert_close(fast(x), module(x))
    assert compilations() == 2


@pytest.mark.parametrize(
    "change",
    [lambda m: m.layer.weight.data.neg_(), lambda m: setattr(m, "gain", 3.0)],
    ids=["weight", "attribute"],
)
def test_changes_are_noticed(module, change):
    fast, x = qcc.accelerate(module), ids(2, 3)
    fast(x)
    change(fast)
    assert_quantized(fast(x)["states"], Scorer.forward(fast, x)["states"])


def test_bad_data_raises_pytorchs_error(module, compilations):
    fast = qcc.accelerate(module)
    fast(ids(2, 3))
    with pytest.raises(IndexError):
        fast(ids(2, 3) + 9)
    assert compilations() == 1


def test_training_is_pytorchs(compilations):
    fast = qcc.accelerate(Scorer()).train()
    fast(ids(2, 3))["states"].sum().backward()
    x = torch.ones(2, 4, requires_grad=True)
    qcc.accelerate(nn.Linear(4, 4))(x).sum().backward()
    assert fast.layer.weight.grad is not None and x.grad is not None and compilations() == 0


def test_own_hooks_run_once(module):
    module.register_forward_hook(lambda module, args, y: y["states"] + 1)
    assert_quantized(qcc.accelerate(module)(ids(2, 3)), module(ids(2, 3)))


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), qcc.accelerate]
)
def test_copies(module, duplicate):
    fast, x = qcc.accelerate(module), ids(2, 3)
    expected = fast(x)["states"]
    assert torch.equal(duplicate(fast)(x)["states"], expected)


def test_within_a_module_that_is_compiled(module):
    outer = nn.Sequential(module.table, qcc.accelerate(module.layer))
    model = qcc.compile(outer, ids(2, 3), quantize="none")
    torch.testing.assert_close(model(ids(1, 1)), module(ids(1, 1))["states"])


class Branching(nn.Module):
    def forward(self, x):
        return x + 1 if x.sum() > 0 else x - 1


def test_what_cannot_be_compiled_runs_with_one_warning():
    fast = qcc.accelerate(Branching())
    with pytest.warns(UserWarning, match="Branching to PyTorch.*control flow") as caught:
        assert [fast(torch.tensor([x])).item() for x in (1.0, -1.0)] == [2, -2]
    assert len(caught) == 1


def test_mistakes(module):
    with pytest.raises(qcc.UsageError, match="no option 'speed'"):
        qcc.accelerate(module, speed=11)
    with pytest.raises(qcc.UsageError, match="found str"):
        qcc.accelerate("model.onnx")
    with pytest.raises(qcc.UsageError, match="names 'absent'"):
        qcc.accelerate(module, qconfig={"absent": "float"})(ids(2, 3))


def test_a_decoder_keeps_its_cache():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(vocab_size=10, n_embd=16, n_layer=1, n_head=2)
    module = transformers.GPT2LMHeadModel(config).eval()
    fast = qcc.accelerate(module)
    with pytest.warns(UserWarning, match="to PyTorch"):
        assert fast(ids(1, 4)).past_key_values is not None
        found = fast.generate(ids(1, 4), max_new_tokens=3)
    assert torch.equal(found, module.generate(ids(1, 4), max_new_tokens=3))


@pytest.fixture
def bert(tmp_path):
    """The folder of a small classifier."""
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "an", "example"]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=32, num_hidden_layers=1, num_attention_heads=4
    )
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path)
    return str(tmp_path)


TEXTS = ["an example", "example an an an example", "an"]


def test_in_a_sentence_transformer(bert):
    plain = pytest.importorskip("sentence_transformers").SentenceTransformer(bert)
    fast = qcc.accelerate(plain)
    pooled = [model.encode(TEXTS, convert_to_tensor=True) for model in (fast, plain)]
    torch.testing.assert_close(*pooled, atol=0.03, rtol=0)
    tokens = [model.encode(TEXTS, output_value="token_embeddings") for model in (fast, plain)]
    torch.testing.assert_close(*tokens, atol=0.03, rtol=0)
    assert not torch.equal(*pooled) and not torch.equal(tokens[0][0], tokens[1][0])


def test_in_a_cross_encoder(bert, compilations):
    plain = pytest.importorskip("sentence_transformers").CrossEncoder(bert)
    pairs = [("an", text) for text in TEXTS]
    assert qcc.accelerate(plain).predict(pairs) == pytest.approx(plain.predict(pairs), abs=1e-2)
    assert compilations() == 1


def test_in_a_pipeline(bert, compilations):
    transformers = pytest.importorskip("transformers")
    plain = transformers.pipeline("text-classification", bert)
    model = qcc.accelerate(plain.model)
    fast = transformers.pipeline("text-classification", model, tokenizer=plain.tokenizer)
    for texts in ["an"], ["an example", "example an an"]:
        scores = [[r["score"] for r in run(texts, batch_size=2)] for run in (fast, plain)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-3)
    assert compilations() == 1
