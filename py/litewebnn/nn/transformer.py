"""Causal attention, the block that language models stack, and such a model."""

from typing import Any

from litewebnn.autograd.tensor import Tensor
from litewebnn.errors import ShapeError
from litewebnn.nn.attention import attend, check_heads, future
from litewebnn.nn.layers import Dropout, Embedding, Linear
from litewebnn.nn.module import Module
from litewebnn.nn.norms import LayerNorm


class CausalSelfAttention(Module):
    """Multi-head attention over [batch, time, width], in which a place sees only itself and those before it."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0):
        check_heads(width, heads)
        self.heads = heads
        self.query, self.key, self.value, self.output = (Linear(width, width) for _ in range(4))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Any:
        if x.ndim != 3:
            raise ShapeError(f"attention takes [batch, time, width], not {list(x.shape)}")
        masks = [future(x.shape[1], x.shape[1])]
        y, _ = attend(self.query(x), self.key(x), self.value(x), self.heads, masks, self.dropout)
        return self.output(y)


class TransformerBlock(Module):
    """GPT-2's: causal attention and then a GELU network of four times the width, each normalized first and added on."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0):
        self.attention_norm, self.attention = LayerNorm(width), CausalSelfAttention(width, heads, dropout)
        self.network_norm, self.up, self.down = (
            LayerNorm(width),
            Linear(width, 4 * width),
            Linear(4 * width, width),
        )
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Any:
        x = x + self.dropout(self.attention(self.attention_norm(x)))
        return x + self.dropout(self.down(self.up(self.network_norm(x)).gelu()))


class GPT(Module):
    """A language model.

    From ids [batch, time] it gives the logits [batch, time, vocabulary] of each next id. Time is at most `context`.
    """

    def __init__(
        self, vocabulary: int, context: int, width: int, heads: int, layers: int, dropout: float = 0.0
    ):
        self.tokens, self.places = Embedding(vocabulary, width, std=0.02), Embedding(context, width, std=0.02)
        self.blocks = [TransformerBlock(width, heads, dropout) for _ in range(layers)]
        self.norm, self.head = LayerNorm(width), Linear(width, vocabulary)

    def forward(self, ids: Tensor) -> Any:
        if ids.ndim != 2 or ids.shape[1] > len(self.places.weight):
            raise ShapeError(
                f"GPT takes ids [batch, at most {len(self.places.weight)}], not {list(ids.shape)}"
            )
        x = self.tokens(ids) + self.places.weight[: ids.shape[1]]
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))
