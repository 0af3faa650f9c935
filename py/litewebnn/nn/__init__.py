"""Layers to build networks of, and the loss to train classifiers by."""

from litewebnn.nn.layers import Conv2d, Dropout, Embedding, LayerNorm, Linear, Sequential
from litewebnn.nn.losses import cross_entropy
from litewebnn.nn.module import Module
from litewebnn.nn.pretrained import Pretrained
from litewebnn.nn.transformer import GPT, CausalSelfAttention, TransformerBlock

__all__ = [
    "GPT",
    "CausalSelfAttention",
    "Conv2d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "Module",
    "Pretrained",
    "Sequential",
    "TransformerBlock",
    "cross_entropy",
]
