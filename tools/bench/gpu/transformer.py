"""BERT, with the structure of Hugging Face's, and a small decoder."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gpu.case import Arrays, Draw


def layer_norm(width: int) -> nn.Module:
    """With a gain and a bias that no pass can drop."""
    norm = nn.LayerNorm(width, eps=1e-12)
    nn.init.normal_(norm.weight, 1, 0.1)
    nn.init.normal_(norm.bias, 0, 0.05)
    return norm


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.query, self.key, self.value, self.dense = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        batch, length, width = x.shape
        q, k, v = (
            layer(x).view(batch, length, self.heads, width // self.heads).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        y = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=self.causal)
        return self.dense(y.transpose(1, 2).reshape(batch, length, width))


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention, self.attention_norm = Attention(width, heads), layer_norm(width)
        self.intermediate, self.output = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.output_norm = layer_norm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.attention_norm(self.attention(x, mask) + x)
        return self.output_norm(self.output(functional.gelu(self.intermediate(x))) + x)


class Bert(nn.Module):
    """BERT-base by default, without the pooler."""

    def __init__(
        self, vocabulary: int = 30522, width: int = 768, heads: int = 12, depth: int = 12
    ) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.positions, self.types = nn.Embedding(512, width), nn.Embedding(2, width)
        self.norm = layer_norm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))

    def forward(self, ids: Tensor, attention_mask: Tensor, token_types: Tensor) -> Tensor:
        places = torch.arange(ids.shape[1], device=ids.device)
        x = self.norm(self.words(ids) + self.types(token_types) + self.positions(places))
        # Given booleans, PyTorch would convert the mask again in every layer.
        mask = (1 - attention_mask[:, None, None, :].to(x.dtype)) * -10000
        for layer in self.layers:
            x = layer(x, mask)
        return x


def sentences(vocabulary: int, batch: int, length: int) -> Draw:
    """Bert's inputs: pairs of sentences, padded by up to half."""

    def draw(random: np.random.Generator) -> Arrays:
        ends = random.integers((length + 1) // 2, length + 1, (batch, 1))
        mask = (np.arange(length) < ends).astype(np.int64)
        ids = random.integers(vocabulary, size=(batch, length))
        return ids * mask, mask, (np.arange(length) > ends // 2) * mask

    return draw


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = layer_norm(width), nn.RMSNorm(width, 1e-6)
        self.attention = Attention(width, heads, causal=True)
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        h = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(h)) * self.up(h))


def decoder(vocabulary: int) -> nn.Module:
    layers = (DecoderLayer(96, 3, 250) for _ in range(2))
    return nn.Sequential(
        nn.Embedding(vocabulary, 96), *layers, layer_norm(96), nn.Linear(96, vocabulary)
    )
