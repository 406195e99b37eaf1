"""Small seeded models of real architectures, from one sample, against eager PyTorch."""

import numpy as np
import pytest
import torch
import transformers
from comparing import normal
from torch.utils import _pytree as pytree

import qcc
from qcc.torch.backend import compile_graph

WIDTHS = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 1, "vocab_size": 99}
ENCODER = {**WIDTHS, "intermediate_size": 48}
TEXT = {
    "bert": ENCODER,
    "gpt2": WIDTHS,
    "llama": {**ENCODER, "num_key_value_heads": 2},
    "t5": {**WIDTHS, "d_kv": 8, "d_ff": 48, "num_decoder_layers": 1},
}
IMAGES = {
    "resnet10t": {},
    "mobilenetv3_small_050": {},
    "convnext_atto": {"depths": (1, 1, 1, 1)},
    "vit_tiny_patch16_224": {"img_size": 64, "depth": 1},
    "swin_tiny_patch4_window7_224": {
        "img_size": 64,
        "window_size": 4,
        "depths": (2,),
        "num_heads": (3,),
    },
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def transformer(name, **config):
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **config))


def sqnr(found, expected):
    assert type(found) is type(expected)
    pairs = list(zip(*map(pytree.tree_leaves, (found, expected)), strict=True))
    assert all(a.shape == b.shape for a, b in pairs)
    return min(20 * torch.log10(b.norm() / (a - b).norm()) for a, b in pairs)


def text(name, batch, length):
    inputs = {"input_ids": torch.randint(3, 99, (batch, length))}
    inputs["attention_mask"] = (torch.arange(length) < length - torch.arange(batch)[:, None]).long()
    return inputs | ({"decoder_input_ids": torch.randint(99, (batch, 3))} if name == "t5" else {})


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.short] * (name == "bert")) for name in TEXT]
)
def test_text(name):
    module = transformer(name, **TEXT[name]).eval()
    model = qcc.compile(module, text(name, 1, 9), quantize="none")
    for sizes in (3, 14), (1, 1):
        inputs = text(name, *sizes)
        assert sqnr(model(**inputs), module(**inputs, use_cache=False)) > 100
    assert sum(kernel.kind == "attention" for kernel in model.kernels) == (3 if name == "t5" else 1)


@pytest.mark.parametrize("name", IMAGES)
def test_images(name):
    import timm  # The short tests run without it.

    module, x = timm.create_model(name, **IMAGES[name]).eval(), normal(3, 3, 64, 64)
    assert sqnr(qcc.compile(module, x[:1], quantize="none")(x), module(x)) > 100


def test_speech():
    module = transformer("wav2vec2", **ENCODER, conv_dim=[16] * 7, num_conv_pos_embeddings=8).eval()
    model, x = qcc.compile(module, normal(1, 4000), quantize="none"), normal(2, 5555)
    assert sqnr(model(x), module(x)) > 100


def test_static_int8_in_one_call():
    import torchvision

    module, x = torchvision.models.resnet18().eval(), normal(8, 3, 32, 32)
    qconfig = {"*": "default", "layer1.0": "float"}  # Untrained, it might otherwise be mended.
    model = qcc.compile(module, x[:1], calibrate=x.split(2), qconfig=qconfig)
    floats = [layer.name for layer in model.layers if layer.weight_dtype != np.int8]
    assert floats == ["layer1.0.conv1", "layer1.0.conv2"]
    assert sqnr(model(x), module(x)) > 25


@pytest.mark.short
def test_a_transformer_is_one_region():
    module, regions = transformer("bert", **ENCODER).eval(), []
    options = {"on_region": regions.append}
    model = torch.compile(module, backend=compile_graph, dynamic=True, options=options)
    for sizes in (2, 9), (3, 14):
        inputs = text("bert", *sizes)
        assert sqnr(model(**inputs), module(**inputs)) > 100
    assert len(regions) == 1 and len(regions[0].model.layers) == 7
